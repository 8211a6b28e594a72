#include "format/paths.h"

#include "base/checksum.h"
#include "format/names.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    sc_paths files, folders;
} listing;

static void add(sc_paths *paths, const char *path) {
    *SC_APPEND(paths->items, paths->count) = sc_copy(path, strlen(path) + 1);
}

void sc_paths_free(sc_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
    *paths = (sc_paths){0};
}

static void free_listing(listing *all) {
    sc_paths_free(&all->files);
    sc_paths_free(&all->folders);
}

static int by_number(const void *a, const void *b, void *shared) {
    return sc_name_compare(*(char *const *)a + *(size_t *)shared, *(char *const *)b + *(size_t *)shared);
}

/* Passes over the first `shared` characters, which are the same in all. */
static void sort(sc_paths *paths, size_t shared) {
    if (paths->count)
        qsort_r(paths->items, paths->count, sizeof *paths->items, by_number, &shared);
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool list_folder(const char *folder, listing *all, sc_error *err) {
    DIR *stream = opendir(folder);
    if (!stream)
        return sc_refuse(err, "%s: %s", folder, strerror(errno));
    SC_SCOPED char *path = SC_NEW(char, strlen(folder) + 1 + PATH_MAX);
    char *leaf = stpcpy(stpcpy(path, folder), *sc_leaf(folder) ? "/" : "");
    for (const struct dirent *entry; (entry = readdir(stream));) {
        stpcpy(leaf, entry->d_name);
        if (*leaf != '.')
            add(entry->d_type != DT_REG && is_folder(path) ? &all->folders : &all->files, path);
    }
    closedir(stream);
    sort(&all->files, (size_t)(leaf - path));
    sort(&all->folders, (size_t)(leaf - path));
    return true;
}

/* Not a script, a picture, a note or a half-written file. */
static bool may_hold_data(const char *path) {
    static const char *const endings[] = {".md",  ".py",   ".ipynb", ".m",       ".c",    ".h",
                                          ".sh",  ".xml",  ".cfg",   ".json",    ".yaml", ".yml",
                                          ".png", ".jpg",  ".pdf",   ".log",     ".ini",  ".html",
                                          ".tmp", ".part", ".db",    ".partial", ".bak",  ".pem"};
    for (size_t i = 0; i < SC_COUNT(endings); i++)
        if (strcasecmp(sc_extension(path), endings[i]) == 0)
            return false;
    return strncasecmp(sc_leaf(path), "readme", 6) != 0 && strncasecmp(sc_leaf(path), "licen", 5) != 0;
}

static bool differ_in_numbers_only(const char *a, const char *b) {
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) || !*a)
            return !*a && !*b;
    }
}

/* Whether only the values of digits differ, which never changes what a name means. */
static bool renumbered(const char *a, const char *b) {
    for (; *a == *b || (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)); a++, b++)
        if (!*a)
            return true;
    return false;
}

/* The higher, the surer that a folder's file holds traces; 0 if it does not. */
static int traces_merit(const char *path) {
    if (strcmp(sc_leaf(path), "zarr.json") == 0 || strcasecmp(sc_extension(path), ".cwp") == 0)
        return 3;
    int subject = sc_name_of_file(path).subject;
    return !may_hold_data(path) || subject < SC_FIELD_COUNT ? 0 : subject == SC_SUBJECT_TRACES ? 2 : 1;
}

static bool find_in_folder(const char *folder, bool may_descend, sc_paths *paths, sc_paths *near,
                           sc_error *err) {
    SC_CLEANUP(free_listing) listing all = {0};
    if (!list_folder(folder, &all, err))
        return false;
    int best = 1, merit = 0;
    for (size_t i = 0; i < all.files.count; i++) {
        if (!i || !renumbered(all.files.items[i - 1], all.files.items[i]))
            merit = traces_merit(all.files.items[i]);
        if (merit > best)
            sc_paths_free(paths);
        best = SC_MAX(best, merit);
        if (merit == best)
            add(paths, all.files.items[i]);
    }
    if (!paths->count && all.folders.count == 1 && may_descend)
        return find_in_folder(all.folders.items[0], false, paths, near, err);
    for (size_t i = 1; i < paths->count; i++)
        if (!differ_in_numbers_only(sc_leaf(paths->items[0]), sc_leaf(paths->items[i])))
            return sc_refuse(
                err, "%s holds different sets, such as %s and %s; name one file, or several by a glob",
                folder, sc_leaf(paths->items[0]), sc_leaf(paths->items[i]));
    *near = all.files;
    all.files = (sc_paths){0};
    return true;
}

bool sc_paths_expand(const char *path, sc_paths *paths, sc_error *err) {
    *paths = (sc_paths){0};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        listing all = {0};
        bool ok = list_folder(path, &all, err);
        *paths = all.files;
        sc_paths_free(&all.folders);
        return ok;
    }
    if (stat(path, &status) == 0 || !strpbrk(path, "*?[")) {
        add(paths, path);
        return true;
    }
    glob_t matches = {0};
    glob(path, GLOB_NOSORT, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add(paths, matches.gl_pathv[i]);
    globfree(&matches);
    sort(paths, 0);
    return true;
}

bool sc_paths_find_among(const char *path, sc_paths *paths, sc_paths *near, sc_error *err) {
    *paths = *near = (sc_paths){0};
    if (is_folder(path) ? find_in_folder(path, true, paths, near, err) : sc_paths_expand(path, paths, err))
        return true;
    sc_paths_free(paths);
    return false;
}

bool sc_paths_find(const char *path, sc_paths *paths, sc_error *err) {
    SC_CLEANUP(sc_paths_free) sc_paths near = {0};
    return sc_paths_find_among(path, paths, &near, err);
}

/* Leaves those of a folder's files that are not traces. Both lists are in order. */
static void drop_traces(const sc_paths *traces, sc_paths *files) {
    size_t kept = 0, next = 0;
    for (size_t i = 0; i < files->count; i++) {
        int order = 1;
        while (next < traces->count &&
               (order = sc_name_compare(sc_leaf(traces->items[next]), sc_leaf(files->items[i]))) < 0)
            next++;
        if (order == 0)
            free(files->items[i]);
        else
            files->items[kept++] = files->items[i];
    }
    files->count = kept;
}

/* Whether files without a name of their own, such as "key.txt", could belong to some other traces. */
static bool has_rivals(const sc_paths *traces, const sc_paths *files) {
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];

        int merit = traces_merit(path);
        if (merit > 1 || (merit && strcmp(sc_extension(path), sc_extension(traces->items[0])) == 0))
            return true;
    }
    return false;
}

static void match_names(const sc_paths *traces, const sc_paths *files, bool alone, sc_paths *found) {
    sc_name first = sc_name_of_file(traces->items[0]);
    const char *general[SC_FIELD_COUNT] = {0};
    bool settled[SC_FIELD_COUNT];
    for (int field = 0; field < SC_FIELD_COUNT; field++)
        settled[field] = found[field].count;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        if (!may_hold_data(path))
            continue;
        sc_name name = sc_name_of_file(path);
        if (name.subject >= SC_FIELD_COUNT || settled[name.subject])
            continue;
        sc_paths *own = &found[name.subject];
        if (own->count < traces->count && (*name.owner || first.subject == SC_SUBJECT_TRACES) &&
            strcmp(name.owner, sc_name_of_file(traces->items[own->count]).owner) == 0)
            add(own, path);
        else if (alone && !general[name.subject] && strncmp(name.owner, first.owner, strlen(name.owner)) == 0)
            general[name.subject] = path;
    }
    for (int field = 0; field < SC_FIELD_COUNT; field++)
        if (!found[field].count && general[field])
            add(&found[field], general[field]);
}

void sc_paths_beside(const sc_paths *traces, sc_paths *near, sc_paths found[SC_FIELD_COUNT]) {
    SC_POOL pool = {0};
    SC_CLEANUP(free_listing) listing here = {*near};
    *near = (sc_paths){0};
    SC_CLEANUP(free_listing) listing above = {0};
    sc_error ignored;
    const char *folder = sc_parent(&pool, traces->items[0]);
    if (!here.files.count && !list_folder(folder, &here, &ignored))
        return;
    drop_traces(traces, &here.files);
    bool alone = !has_rivals(traces, &here.files);
    match_names(traces, &here.files, alone, found);
    if (alone && sc_name_of_file(folder).subject == SC_SUBJECT_TRACES &&
        list_folder(sc_parent(&pool, folder), &above, &ignored) && !has_rivals(traces, &above.files)) {
        size_t trace_folders = 0;
        for (size_t i = 0; i < above.folders.count; i++)
            trace_folders += sc_name_of_file(above.folders.items[i]).subject == SC_SUBJECT_TRACES;
        if (trace_folders == 1)
            match_names(traces, &above.files, true, found);
    }
}

static size_t last_number(const char *path) {
    const char *end = sc_extension(path), *leaf = sc_leaf(path);
    while (end > leaf && !isdigit((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > leaf && isdigit((unsigned char)start[-1]))
        start--;
    return start < end ? strtoull(start, NULL, 10) : SIZE_MAX;
}

bool sc_paths_pair_up(const sc_paths *a, const sc_paths *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        size_t x = last_number(a->items[i]), y = last_number(b->items[i]);
        if (x != y && x != SIZE_MAX && y != SIZE_MAX)
            return false;
    }
    return true;
}

bool sc_paths_numbered(const sc_paths *paths, size_t *first) {
    *first = last_number(paths->items[0]);
    for (size_t i = 1; i < paths->count; i++)
        if (last_number(paths->items[i]) != *first + i)
            return false;
    return *first <= 1;
}

void sc_paths_under(const char *folder, sc_paths *paths) {
    SC_CLEANUP(free_listing) listing all = {0};
    sc_error ignored;
    list_folder(folder, &all, &ignored);
    for (size_t i = 0; i < all.files.count; i++)
        add(paths, all.files.items[i]);
    for (size_t i = 0; i < all.folders.count; i++)
        sc_paths_under(all.folders.items[i], paths);
}

uint64_t sc_path_fingerprint(const char *path, uint64_t hash) {
    struct stat status = {0};
    stat(path, &status);
    int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return sc_checksum(facts, sizeof facts, sc_checksum(path, strlen(path), hash));
}
