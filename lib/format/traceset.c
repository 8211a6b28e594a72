#include "format/traceset_parts.h"

#include "format/paths.h"

#include <string.h>

enum { SCANNED_BYTES = 1 << 16 };

void sc_traceset_close(sc_traceset *set) {
    if (!set)
        return;
    sc_pool_clear(&set->pool);
    for (int series = 0; series < SC_SERIES_COUNT; series++)
        free(set->series[series].pieces);
    free(set->info.left_out);
    free(set->info.notes);
    free(set->info.arrays);
    free(set->info.paths);
    free(set);
}

const sc_traceset_info *sc_traceset_describe(const sc_traceset *set) {
    return &set->info;
}

uint64_t sc_traceset_fingerprint(const sc_traceset *set) {
    uint64_t hash = 0;
    for (size_t i = 0; i < set->info.path_count; i++)
        hash = sc_path_fingerprint(set->info.paths[i], hash);
    return hash;
}

static const sc_piece *piece_at(const sc_series *series, size_t row) {
    size_t low = 0, high = series->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(series->pieces[middle].first <= row ? &low : &high) = middle;
    }
    return &series->pieces[low];
}

const char *sc_traceset_file_at(const sc_traceset *set, size_t row, sc_range *rows) {
    const sc_series *series = &set->series[SC_SERIES_SAMPLES];
    const sc_piece *first = piece_at(series, row), *last = first;
    while (first > series->pieces && first[-1].path == first->path)
        first--;
    while (last + 1 < series->pieces + series->count && last[1].path == last->path)
        last++;
    *rows = (sc_range){first->first, SC_MIN(last->first + last->rows, set->info.traces)};
    return first->path;
}

static const sc_strand *reopen(const sc_traceset *set, int series, const sc_piece *piece, sc_pool *pool,
                               sc_error *err) {
    const sc_contents *contents = sc_traceset_file(set, pool, piece->path, SC_SERIES_SAMPLES, err);
    sc_segment *segment = SC_POOL_NEW(pool, sc_segment, 1);
    if (!contents || !sc_segment_choose(set, contents, 0, 0, segment, err))
        return NULL;
    const sc_array *samples = &segment->strands[SC_SERIES_SAMPLES].array;
    if (samples->rows == piece->rows && samples->cols >= set->info.samples &&
        sc_element_dtype(samples->element) == set->info.type &&
        segment->strands[series].width >= set->series[series].bytes.end)
        return &segment->strands[series];
    sc_refuse(err, "it has changed since it was opened");
    return NULL;
}

static bool read_bytes(const sc_strand *strand, sc_range rows, sc_range bytes, uint8_t *out, sc_error *err) {
    size_t count = sc_range_length(rows), width = sc_range_length(bytes);
    if (!strand->constant && width == strand->width)
        return sc_array_read_bytes(&strand->array, rows, width, out, err);
    SC_SCOPED uint8_t *whole = SC_NEW_ALIGNED(uint8_t, (strand->constant ? 1 : count) * strand->width);
    if (!sc_array_read_bytes(&strand->array, strand->constant ? (sc_range){0, 1} : rows, strand->width, whole,
                             err))
        return false;
    sc_grid_copy((sc_grid){out, width, 1},
                 (sc_grid){whole + bytes.first, strand->constant ? 0 : strand->width, 1}, count, width, 1);
    return true;
}

/* For a field, the one span is of bytes. */
static bool read_series(const sc_traceset *set, int series, sc_range rows, const sc_range *spans,
                        size_t span_count, uint8_t *out, sc_error *err) {
    size_t row_size = 0;
    for (size_t i = 0; i < span_count; i++)
        row_size +=
            sc_range_length(spans[i]) * (series == SC_SERIES_SAMPLES ? sc_dtype_size(set->info.type) : 1);
    for (size_t row = rows.first; row_size && row < rows.end;) {
        const sc_piece *piece = piece_at(&set->series[series], row);
        sc_range part = {row - piece->first, SC_MIN(rows.end - piece->first, piece->rows)};
        SC_POOL pool = {0};
        const sc_strand *strand = piece->strand ? piece->strand : reopen(set, series, piece, &pool, err);
        if (!strand)
            return sc_wrap(err, "%s", piece->path);
        if (series == SC_SERIES_SAMPLES ? !sc_array_read(&strand->array, part, spans, span_count, out, err)
                                        : !read_bytes(strand, part, *spans, out, err))
            return sc_wrap(err, "%s%s%s", piece->path, *strand->array.name ? ": " : "", strand->array.name);
        out += sc_range_length(part) * row_size;
        row += sc_range_length(part);
    }
    return true;
}

bool sc_traceset_read(sc_traceset *set, sc_range rows, const sc_range *spans, size_t span_count,
                      void *samples, sc_error *err) {
    return read_series(set, SC_SERIES_SAMPLES, rows, spans, span_count, samples, err);
}

bool sc_traceset_read_field(sc_traceset *set, sc_field_id field, sc_range rows, uint8_t *bytes,
                            sc_error *err) {
    return read_series(set, field, rows, &set->series[field].bytes, 1, bytes, err);
}

bool sc_traceset_locate(const sc_traceset *set, sc_range rows, sc_plain_rows *plain) {
    const sc_piece *piece = piece_at(&set->series[SC_SERIES_SAMPLES], rows.first);
    if (!piece->strand || rows.end > piece->first + piece->rows)
        return false;
    const sc_array *array = &piece->strand->array;
    sc_element stored = array->element, wanted = sc_element_of(set->info.type);
    if (!array->blob || !array->blob->path || array->outer_step || array->col_step != wanted.size ||
        stored.kind != wanted.kind || stored.size != wanted.size || stored.big_endian ||
        array->row_step < array->cols * wanted.size)
        return false;
    size_t in_blob = array->offset + (rows.first - piece->first) * array->row_step;
    size_t offset = array->blob->offset + in_blob;
    *plain = (sc_plain_rows){array->blob->path, offset, array->row_step, array->blob->data + in_blob};
    return offset % wanted.size == 0 && array->row_step % wanted.size == 0;
}

bool sc_traceset_first_change(sc_traceset *set, sc_field_id field, sc_range rows, size_t *row,
                              sc_error *err) {
    size_t width = set->info.fields[field].width, step = SCANNED_BYTES / SC_MAX(width, 1) + 1;
    SC_SCOPED uint8_t *first = SC_NEW(uint8_t, width);
    SC_SCOPED uint8_t *block = SC_NEW(uint8_t, step * width);
    for (*row = rows.first; *row < rows.end;) {
        sc_range part = {*row, SC_MIN(rows.end, *row + step)};
        if (!sc_traceset_read_field(set, field, part, block, err))
            return false;
        if (part.first == rows.first)
            memcpy(first, block, width);
        for (; *row < part.end; ++*row)
            if (memcmp(first, block + (*row - part.first) * width, width) != 0)
                return true;
    }
    return true;
}
