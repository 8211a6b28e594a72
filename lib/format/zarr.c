/* ChipWhisperer's newer projects: a Zarr v3 group of uncompressed arrays. */
#include "format/archive.h"
#include "format/names.h"
#include "format/paths.h"
#include "format/tiles.h"

#include <jansson.h>
#include <string.h>

enum { LONGEST_METADATA = 1 << 24 };

typedef struct {
    sc_archive *archive;
    const char *prefix, *separator; /* of a chunk's name */
    bool flat;                      /* it has one axis */
    size_t chunk_size;
    sc_element element;
    uint8_t fill[8];
} store;

static void release_json(void *json) {
    json_decref(json);
}

/* The set depends on every file in an array's folder. */
static void list_chunks(sc_contents *contents, const char *folder) {
    SC_CLEANUP(sc_paths_free) sc_paths files = {0};
    sc_paths_under(folder, &files);
    for (size_t i = 0; i < files.count; i++)
        *SC_APPEND(contents->paths, contents->path_count) =
            sc_pool_format(&contents->pool, "%s", files.items[i]);
}

static json_t *load_metadata(sc_contents *contents, sc_archive *archive, const char *name, sc_error *err) {
    const sc_blob *blob = sc_archive_get(archive, &contents->pool, name, err);
    if (blob && blob->size > LONGEST_METADATA) {
        sc_refuse(err, "%s is too large to be Zarr metadata", name);
        return NULL;
    }
    const uint8_t *text = blob ? sc_blob_data(blob, err) : NULL;
    if (!text)
        return NULL;

    json_error_t problem;
    json_t *json = json_loadb((const char *)text, blob->size, 0, &problem);
    if (!json)
        sc_refuse(err, "%s:%d: %s", name, problem.line, problem.text);
    if (json_object_get(json, "shape") && blob->path && !blob->offset)
        list_chunks(contents, sc_parent(&contents->pool, blob->path));
    return json ? sc_pool_own(&contents->pool, json, release_json) : NULL;
}

static const uint8_t *load_chunk(void *context, size_t band, size_t column, uint8_t *room, sc_pool *pool,
                                 sc_error *err) {
    const store *chunks = context;
    const char *name =
        chunks->flat ? sc_pool_format(pool, "%s%zu", chunks->prefix, band)
                     : sc_pool_format(pool, "%s%zu%s%zu", chunks->prefix, band, chunks->separator, column);
    if (!sc_archive_has(chunks->archive, name)) {
        for (size_t at = 0; at < chunks->chunk_size; at += chunks->element.size)
            memcpy(room + at, chunks->fill, chunks->element.size);
        return room;
    }
    const sc_blob *blob = sc_archive_get(chunks->archive, pool, name, err);
    if (blob && blob->size != chunks->chunk_size) {
        sc_refuse(err, "%s has %zu bytes, and a chunk has %zu", name, blob->size, chunks->chunk_size);
        return NULL;
    }
    return blob ? sc_blob_data(blob, err) : NULL;
}

static sc_element decode_type(const char *name) {
    static const char *const kinds[] = {"int", "uint", "float"};
    for (size_t i = 0; i < SC_COUNT(kinds); i++)
        if (strncmp(name, kinds[i], strlen(kinds[i])) == 0)
            return (sc_element){kinds[i][0], (uint8_t)(strtoul(name + strlen(kinds[i]), NULL, 10) / 8)};
    return strcmp(name, "bool") == 0 ? SC_BYTE_ELEMENT : (sc_element){0};
}

static bool read_codecs(json_t *codecs, sc_element *element, sc_error *err) {
    size_t i;
    json_t *codec;
    json_array_foreach (codecs, i, codec) {
        const char *name = "", *endian = "little";
        json_unpack(codec, "{s:s, s?{s?s}}", "name", &name, "configuration", "endian", &endian);
        if (strcmp(name, "bytes") != 0)
            return sc_refuse(err, "the Zarr codec '%s' is not read; save the arrays uncompressed", name);
        element->big_endian = strcmp(endian, "big") == 0;
    }
    return true;
}

/* A fill value that is text stands for NaN or an infinity, and neither is a measurement. */
static void encode_fill(store *chunks, const json_t *fill) {
    uint64_t bits = (uint64_t)json_integer_value(fill);
    size_t size = chunks->element.size;
    double wide = json_number_value(fill);
    float narrow = (float)wide;
    if (chunks->element.kind == 'f' && (json_is_string(fill) || size == 2))
        bits = wide || json_is_string(fill) ? UINT64_MAX : 0;
    else if (chunks->element.kind == 'f')
        bits = sc_load_integer(size == 4 ? (const void *)&narrow : (const void *)&wide, size, false);
    for (size_t i = 0; i < size; i++)
        chunks->fill[chunks->element.big_endian ? size - 1 - i : i] = (uint8_t)(bits >> 8 * i);
}

static bool read_lengths(const json_t *list, size_t lengths[2]) {
    lengths[1] = 1;
    for (size_t axis = 0; axis < json_array_size(list) && axis < 2; axis++)
        lengths[axis] = (size_t)SC_MAX(json_integer_value(json_array_get(list, axis)), 0);
    return json_array_size(list) == 1 || json_array_size(list) == 2;
}

/* `folder` is empty or ends with a slash. */
static bool add_array(sc_contents *contents, sc_archive *archive, json_t *metadata, const char *folder,
                      const char *name, sc_error *err) {
    store *chunks = SC_POOL_NEW(&contents->pool, store, 1);
    json_t *shape, *chunk_shape, *codecs, *fill = NULL;
    const char *type, *encoding = "default";
    size_t lengths[2] = {0}, tile[2] = {0};
    if (json_unpack(metadata, "{s:o, s:s, s:{s:{s:o}}, s:o, s?o, s?{s?s, s?{s?s}}}", "shape", &shape,
                    "data_type", &type, "chunk_grid", "configuration", "chunk_shape", &chunk_shape, "codecs",
                    &codecs, "fill_value", &fill, "chunk_key_encoding", "name", &encoding, "configuration",
                    "separator", &chunks->separator) != 0 ||
        !read_lengths(shape, lengths) || !read_lengths(chunk_shape, tile) || !tile[1])
        return sc_refuse(err, "%szarr.json does not describe a Zarr v3 array of one or two axes", folder);
    sc_array array = {name, .element = decode_type(type)};
    if (!sc_element_valid(array.element))
        return sc_refuse(err, "%szarr.json: the type '%s' is not read", folder, type);
    if (!read_codecs(codecs, &array.element, err))
        return sc_wrap(err, "%szarr.json", folder);
    sc_array_shape(&array, lengths, json_array_size(shape), false);
    bool modern = strcmp(encoding, "default") == 0;
    const char *separator = chunks->separator ? chunks->separator : modern ? "/" : ".";
    *chunks = (store){archive,
                      modern ? sc_pool_format(&contents->pool, "%sc%s", folder, separator) : folder,
                      separator,
                      array.axes == 1,
                      sc_times(sc_times(tile[0], tile[1]), array.element.size),
                      array.element};
    encode_fill(chunks, fill);
    sc_tiling tiling = {tile[0],    tile[1], array.element.size, array.cols / tile[1] + 1, false,
                        load_chunk, chunks};
    array.tiles = sc_tiles_new(&contents->pool, tiling, err);
    if (array.tiles)
        sc_contents_add(contents, array);
    return array.tiles;
}

/* Rows are allocated ahead, so the group's `len` says how many are filled. */
static bool cut_to_length(sc_contents *contents, const json_t *length, sc_error *err) {
    size_t filled = (size_t)json_integer_value(length), allocated = contents->arrays[0].rows;
    if (!json_is_integer(length))
        return true;
    if (filled > allocated)
        return sc_refuse(err, "the project promises %zu traces, and its array has %zu rows", filled,
                         allocated);
    sc_leave_out(&contents->left_out, &contents->left_out_count, "spare rows", allocated - filled);
    for (size_t i = 0; i < contents->array_count; i++)
        contents->arrays[i].rows = SC_MIN(contents->arrays[i].rows, filled);
    return true;
}

bool sc_zarr_read(sc_contents *contents, sc_archive *archive, const char *name, sc_error *err) {
    static const char *const arrays[] = {"traces", "plaintexts", "ciphertexts", "keys"};
    contents->format = "zarr";
    sc_pool *pool = &contents->pool;
    const char *root = sc_pool_format(pool, "%.*s", (int)(sc_leaf(name) - name), name);
    json_t *group = load_metadata(contents, archive, name, err),
           *attributes = json_object_get(group, "attributes");
    if (!group)
        return false;
    if (json_object_get(group, "shape"))
        return add_array(contents, archive, group, root, "", err);
    for (size_t i = 0; i < SC_COUNT(arrays); i++) {
        const char *folder = sc_pool_format(pool, "%s%s/", root, arrays[i]);
        const char *path = sc_pool_format(pool, "%szarr.json", folder);
        if (i && (!sc_archive_has(archive, path) ||
                  json_is_false(json_object_get(json_object_get(attributes, arrays[i]), "exists"))))
            continue;
        json_t *metadata = load_metadata(contents, archive, path, err);
        if (!metadata || !add_array(contents, archive, metadata, folder, arrays[i], err))
            return false;
    }
    return cut_to_length(contents, json_object_get(attributes, "len"), err);
}
