/* The input files, named so that a report can be tied to them. */
#include "stages/ingest/ingest.h"

#include "base/checksum.h"
#include "base/json.h"
#include "format/blob.h"

#include <inttypes.h>

enum { LISTED_FILES = 12, SMALL_FILE = 256 << 10, SAMPLED_BLOCKS = 16, BLOCK_SIZE = 4096 };

/* Of the size, and of blocks evenly spread from the first byte to the last. */
static uint64_t sampled_checksum(const sc_blob *file) {
    uint64_t sum = file->size;
    for (size_t block = 0; block < SAMPLED_BLOCKS; block++)
        sum = sc_checksum(file->data + (file->size - BLOCK_SIZE) * block / (SAMPLED_BLOCKS - 1), BLOCK_SIZE,
                          sum);
    return sum;
}

static bool list_file(const char *path, bool full, json_t *files, sc_error *err) {

    SC_POOL pool = {0};
    const sc_blob *file = sc_blob_open(&pool, path, err);
    if (!file)
        return sc_wrap(err, "%s", path);
    full |= file->size <= SMALL_FILE;
    uint64_t sum = full ? sc_checksum(file->data, file->size, 0) : sampled_checksum(file);
    json_array_append_new(files, json_pack("{s:o, s:I, s:s}", "path", sc_json_text(path), "bytes",
                                           (json_int_t)file->size, full ? "checksum" : "sampled_checksum",
                                           sc_pool_format(&pool, "%016" PRIx64, sum)));
    return true;
}

json_t *sc_ingest_list_files(const sc_traceset_info *info, bool full, sc_error *err) {
    json_t *files = json_array();
    for (size_t i = 0; i < info->path_count; i++) {
        bool listed = full || i < LISTED_FILES / 2 || i + LISTED_FILES / 2 >= info->path_count;
        if (listed && !list_file(info->paths[i], full, files, err)) {
            json_decref(files);
            return NULL;
        }
    }
    return files;
}
