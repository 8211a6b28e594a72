/* A source's files: opened by its stage, or beforehand by a process that forks many runs on them. */
#include "stages/ingest/ingest.h"

#include "base/memory.h"

#include <string.h>

typedef struct {
    const char *name;
    sc_ingest opened;
} held_source;

static SC_LIST(held_source) held;

static const sc_ingest *find_held(const sc_node *node) {
    for (size_t i = 0; i < held.count; i++)
        if (strcmp(held.items[i].name, node->name) == 0)
            return &held.items[i].opened;
    return NULL;
}

bool sc_ingest_open_files(const sc_node *node, sc_ingest *ingest, sc_error *err) {
    const sc_ingest *opened = find_held(node);
    if (opened) {
        *ingest = *opened;
        return true;
    }
    const sc_ingest_options *options = node->options;
    sc_traceset_options files = sc_ingest_files(node);
    if (!(ingest->set = sc_traceset_open(&files, err)))
        return false;
    ingest->fingerprint = sc_traceset_fingerprint(ingest->set);
    ingest->files = sc_ingest_list_files(sc_traceset_describe(ingest->set), options->full_checksums, err);
    return ingest->files;
}

/* What is packed in one stream is unpacked whole at its first use. A failure here recurs in the stage. */
static void unpack(sc_traceset *set, sc_range rows) {
    enum { MOST_FILES = 64 };
    const sc_traceset_info *info = sc_traceset_describe(set);
    sc_error ignored;
    sc_range file = {0, rows.first};
    for (size_t i = 0; i < MOST_FILES && file.end < SC_MIN(rows.end, info->traces); i++) {
        sc_range row = {file.end, file.end + 1};
        sc_traceset_read(set, row, &(sc_range){0, 1}, 1, &(double){0}, &ignored);
        for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
            SC_SCOPED uint8_t *bytes = SC_NEW(uint8_t, info->fields[field].width);
            if (info->fields[field].width)
                sc_traceset_read_field(set, field, row, bytes, &ignored);
        }
        sc_traceset_file_at(set, row.first, &file);
    }
}

bool sc_ingest_hold(const sc_node *node, sc_error *err) {
    const sc_ingest_options *options = node->options;
    sc_ingest opened = {0};
    if (find_held(node))
        return true;
    if (!sc_ingest_open_files(node, &opened, err))
        return sc_wrap(err, "stage '%s'", node->name);
    unpack(opened.set, options->range.end ? options->range : (sc_range){0, SIZE_MAX});
    *SC_APPEND(held.items, held.count) = (held_source){node->name, opened};
    return true;
}
