/* ChipWhisperer's classic projects: a .cwp file names segments, each a .cfg file with .npy files beside it.
 */
#include "format/archive.h"
#include "format/names.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_SETTINGS = 1 << 24 };

typedef struct {
    const char *key, *value;
} setting;

typedef struct {
    setting *items; /* ordered by key, with numbers as numbers */
    size_t count;
} settings;

typedef struct {
    sc_contents *contents;
    sc_archive *archive;
    const char **seen; /* the segments read so far, by their files' common start */
    size_t seen_count;
} project;

static char *trim(char *text) {
    const char *padding = " \t\"'\xef\xbb\xbf";
    text += strspn(text, padding);
    for (char *end = text + strlen(text); end > text && strchr(" \t\"'", end[-1]);)
        *--end = '\0';
    return text;
}

static int by_key(const void *a, const void *b) {
    return sc_name_compare(((const setting *)a)->key, ((const setting *)b)->key);
}

static const sc_blob *get_file(project *all, const char *name, sc_error *err) {
    sc_contents *contents = all->contents;
    const sc_blob *blob = sc_archive_get(all->archive, &contents->pool, name, err);
    if (blob && blob->path && !blob->offset)
        *SC_APPEND(contents->paths, contents->path_count) = blob->path;
    return blob;
}

/* The keys that matter occur in one section each, so sections are ignored. */
static bool load_settings(project *all, const char *name, settings *out, sc_error *err) {
    sc_pool *pool = &all->contents->pool;
    const sc_blob *blob = get_file(all, name, err);
    if (blob && blob->size > LONGEST_SETTINGS)
        return sc_refuse(err, "%s is too large to be a project's settings", name);
    const uint8_t *data = blob ? sc_blob_data(blob, err) : NULL;
    if (!data)
        return false;
    *out = (settings){0};
    char *rest = sc_pool_format(pool, "%.*s", (int)blob->size, data);
    for (char *value; (value = strsep(&rest, "\r\n"));) {
        char *key = strsep(&value, "=");
        if (value)
            *SC_APPEND(out->items, out->count) = (setting){trim(key), trim(value)};
    }
    if (!out->items)
        return sc_refuse(err, "%s holds no settings", name);
    qsort(sc_pool_own(pool, out->items, free), out->count, sizeof *out->items, by_key);
    return true;
}

static const char *value_of(const settings *all, const char *key) {
    const setting *found = bsearch(&(setting){key}, all->items, all->count, sizeof *all->items, by_key);
    return found ? found->value : NULL;
}

/* `name` as seen from the folder of `beside`. */
static char *path_beside(project *all, const char *beside, const char *name) {
    char *path =
        sc_pool_format(&all->contents->pool, "%.*s%s", (int)(sc_leaf(beside) - beside), beside, name);
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return path;
}

/* Adds the array in file STEM + NAME + ".npy", if there is one; ChipWhisperer pickles what it lacks. */
static bool add_array(project *all, const char *stem, const char *name, sc_array **added, sc_error *err) {
    sc_contents *contents = all->contents;
    const char *path = sc_pool_format(&contents->pool, "%s%s.npy", stem, name);
    size_t before = contents->array_count;
    *added = NULL;
    if (!sc_archive_has(all->archive, path))
        return true;
    const sc_blob *blob = get_file(all, path, err);
    if (!blob)
        return false;
    if (!sc_npy_read(contents, blob, name, err))
        return sc_wrap(err, "%s", path);
    if (contents->array_count == before + 1 && !contents->arrays[before].unusable &&
        contents->arrays[before].rows)
        *added = &contents->arrays[before];
    else
        contents->array_count = before;
    return true;
}

static bool add_segment(project *all, const char *stem, size_t count, sc_error *err) {
    sc_contents *contents = all->contents;
    sc_array *array;
    if (!add_array(all, stem, "traces", &array, err))
        return false;
    if (!array || array->rows < count)
        return sc_refuse(err, "the project promises %zu traces in %straces.npy, and %zu can be read", count,
                         stem, array ? array->rows : 0);
    sc_leave_out(&contents->left_out, &contents->left_out_count, "spare rows", array->rows - count);
    array->rows = count;
    if (!add_array(all, stem, "textin", &array, err) || !add_array(all, stem, "textout", &array, err) ||
        !add_array(all, stem, "keylist", &array, err) ||
        (!array && !add_array(all, stem, "knownkey", &array, err)))
        return false;
    *SC_APPEND(contents->segment_ends, contents->segment_count) = contents->array_count;
    return true;
}

static bool seen_before(project *all, const char *stem) {
    for (size_t i = 0; i < all->seen_count; i++)
        if (strcmp(all->seen[i], stem) == 0)
            return true;
    *SC_APPEND(all->seen, all->seen_count) = stem;
    return false;
}

static bool read_segment(project *all, const char *path, bool enabled, sc_error *err) {
    sc_contents *contents = all->contents;
    settings segment;
    if (!load_settings(all, path, &segment, err)) {
        if (!enabled)
            sc_contents_note(contents,
                             "The disabled segment %s cannot be read, so its traces are not counted.", path);
        return !enabled;
    }
    const char *prefix = value_of(&segment, "prefix"), *count_text = value_of(&segment, "numTraces");
    const char *format = value_of(&segment, "format");
    if (!prefix || !count_text || !isdigit((unsigned char)*count_text))
        return sc_refuse(err, "%s lacks 'prefix' or 'numTraces'", path);
    if (enabled && format && strcmp(format, "native") != 0)
        return sc_refuse(err, "%s has the format '%s', and only 'native' is read", path, format);
    size_t count = strtoull(count_text, NULL, 10);
    const char *stem = path_beside(all, path, prefix);
    const char *unused = !enabled ? "disabled segments" : seen_before(all, stem) ? "repeated segments" : NULL;
    if (unused)
        sc_leave_out(&contents->left_out, &contents->left_out_count, unused, count);
    return unused || !count || add_segment(all, stem, count, err);
}

bool sc_chipwhisperer_read(sc_contents *contents, sc_archive *archive, const char *name, sc_error *err) {
    contents->format = "chipwhisperer";
    project all = {contents, archive};
    settings list = {0};
    bool ok = load_settings(&all, name, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        if (strncmp(list.items[i].key, "tracefile", 9) != 0)
            continue;
        SC_SCOPED char *key = sc_format("enabled%s", list.items[i].key + 9);
        const char *enabled = value_of(&list, key);
        ok = read_segment(&all, path_beside(&all, name, list.items[i].value),
                          enabled && strcmp(enabled, "True") == 0, err);
    }
    free(all.seen);
    return ok &&
           (contents->segment_count || sc_refuse(err, "the project has no enabled segment with traces"));
}
