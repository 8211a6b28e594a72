#include "format/array.h"

#include "base/hex.h"
#include "format/tiles.h"

#include <math.h>
#include <string.h>

enum { SHORTEST_HEX_BLOCK = 32, WIDEST_FIELD = 1 << 16 };

bool sc_element_valid(sc_element element) {
    size_t size = element.size;
    return size && size <= 8 && !(size & (size - 1)) && element.kind && strchr("iufc", element.kind) &&
           !(element.kind == 'f' && size == 1);
}

sc_dtype sc_element_dtype(sc_element element) {
    if (element.kind == 'f')
        return element.size <= 4 ? SC_F32 : SC_F64;
    if (element.kind == 'i')
        return element.size == 1 ? SC_I8 : element.size == 2 ? SC_I16 : element.size == 4 ? SC_I32 : SC_F64;
    return element.size == 1 ? SC_U8 : element.size == 2 ? SC_U16 : SC_F64;
}

sc_element sc_element_of(sc_dtype type) {
    return (sc_element){sc_dtype_names[type][0], (uint8_t)sc_dtype_size(type)};
}

size_t sc_array_shape(sc_array *array, const size_t *lengths, size_t axes, bool column_major) {
    size_t size = array->element.size;
    array->axes = axes;
    array->rows = axes ? lengths[0] : 1;
    array->cols = 1;
    for (size_t axis = 1; axis < axes; axis++)
        array->cols = sc_times(array->cols, lengths[axis]);
    array->inner = axes > 2 ? lengths[axes - 1] : 0;
    array->row_step = column_major ? size : sc_times(array->cols, size);
    array->col_step = column_major ? sc_times(array->rows, size) : size;
    if (column_major && axes == 3) {
        array->outer_step = array->col_step;
        array->col_step = sc_times(array->outer_step, lengths[1]);
    }
    if (column_major && axes > 3)
        array->unusable = "it has more than three axes, in column-major order";
    return sc_times(sc_times(array->rows, array->cols), size);
}

sc_array sc_array_transposed(sc_array array) {
    if (array.inner)
        return array;
    sc_array turned = array;
    turned.rows = array.cols;
    turned.cols = array.rows;
    turned.row_step = array.col_step;
    turned.col_step = array.row_step;
    turned.transposed = !array.transposed;
    return turned;
}

sc_array sc_array_columns(sc_array array, const char *name, sc_range cols) {
    array.name = name;
    array.offset += cols.first * array.col_step;
    array.cols = sc_range_length(cols);
    return array;
}

static void copy_span(const sc_array *array, const uint8_t *data, sc_range rows, sc_range span, sc_grid to) {
    size_t run = array->outer_step ? array->inner : array->cols;
    for (size_t col = span.first; col < span.end;) {
        size_t count = SC_MIN(span.end - col, run - col % run);
        const uint8_t *first = data + array->offset + rows.first * array->row_step +
                               col / run * array->outer_step + col % run * array->col_step;
        sc_grid_copy(to, (sc_grid){(uint8_t *)first, array->row_step, array->col_step}, sc_range_length(rows),
                     count, array->element.size);
        to.data += count * to.col_step;
        col += count;
    }
}

/* Copies the elements as they are stored. */
static bool gather(const sc_array *array, sc_range rows, const sc_range *spans, size_t span_count, sc_grid to,
                   sc_error *err) {
    if (array->tiles)
        return array->transposed ? sc_tiles_copy(array->tiles, spans, span_count, &rows, 1,
                                                 (sc_grid){to.data, to.col_step, to.row_step}, err)
                                 : sc_tiles_copy(array->tiles, &rows, 1, spans, span_count, to, err);
    const uint8_t *data = sc_blob_data(array->blob, err);
    for (size_t i = 0; data && i < span_count; i++) {
        copy_span(array, data, rows, spans[i], to);
        to.data += sc_range_length(spans[i]) * to.col_step;
    }
    return data;
}

#define SWAP_ALL(bits)                                                                                       \
    for (uint##bits##_t *x = data, *end = x + count; x < end; x++)                                           \
    *x = __builtin_bswap##bits(*x)

static void swap_bytes(void *data, size_t count, size_t size) {
    if (size == 2)
        SWAP_ALL(16);
    else if (size == 4)
        SWAP_ALL(32);
    else if (size == 8)
        SWAP_ALL(64);
}

static float from_half(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x7fff) << 13;
    float value;
    memcpy(&value, &bits, sizeof value);
    value = half % 0x8000 < 0x7c00 ? value * 0x1p112f : half & 0x3ff ? NAN : INFINITY;
    return half & 0x8000 ? -value : value;
}

/* The stored types that are no sample type. */
static void widen(const void *from, sc_element element, size_t count, void *to) {
    for (size_t i = 0; i < count; i++)
        if (element.kind == 'f')
            ((float *)to)[i] = from_half(((const uint16_t *)from)[i]);
        else if (element.size == 4)
            ((double *)to)[i] = ((const uint32_t *)from)[i];
        else
            ((double *)to)[i] = element.kind == 'i' ? (double)((const int64_t *)from)[i]
                                                    : (double)((const uint64_t *)from)[i];
}

bool sc_array_read(const sc_array *array, sc_range rows, const sc_range *spans, size_t span_count, void *out,
                   sc_error *err) {
    sc_element element = array->element, wanted = sc_element_of(sc_element_dtype(element));
    size_t cols = 0;
    for (size_t i = 0; i < span_count; i++)
        cols += sc_range_length(spans[i]);
    size_t count = cols * sc_range_length(rows);
    if (!count)
        return true;
    bool same = element.size == wanted.size && (element.kind == 'f') == (wanted.kind == 'f');
    SC_SCOPED void *apart = same ? NULL : sc_alloc_aligned(count, element.size);
    void *stored = same ? out : apart;
    if (!gather(array, rows, spans, span_count, (sc_grid){stored, cols * element.size, element.size}, err))
        return false;
    if (element.big_endian)
        swap_bytes(stored, count, element.size);
    if (!same)
        widen(stored, element, count, out);
    return true;
}

/* One byte for each element of the rows. */
static bool read_narrowed(const sc_array *array, sc_range rows, uint8_t *out, sc_error *err) {
    sc_range all = {0, array->cols};
    if (array->element.size == 1)
        return sc_array_read(array, rows, &all, 1, out, err);
    size_t count = sc_range_length(rows) * array->cols;
    sc_dtype type = sc_element_dtype(array->element);
    SC_SCOPED void *stored = sc_alloc_aligned(count, sc_dtype_size(type));
    SC_SCOPED double *values = SC_NEW_ALIGNED(double, count);
    if (!sc_array_read(array, rows, &all, 1, stored, err))
        return false;
    sc_to_f64(stored, type, count, values);
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= 0 && values[i] <= 255) || values[i] != (uint8_t)values[i])
            return sc_refuse(err, "row %zu, column %zu holds %g, which is not a whole number from 0 to 255",
                             rows.first + i / array->cols, i % array->cols, values[i]);
        out[i] = (uint8_t)values[i];
    }
    return true;
}

static bool parse_text_row(const uint8_t *text, size_t length, uint8_t *bytes, size_t capacity, size_t *size,
                           sc_error *err) {
    while (length && !text[length - 1])
        length--;
    return sc_hex_parse((const char *)text, length, bytes, capacity, size, err);
}

bool sc_array_byte_width(const sc_array *array, size_t *width, sc_error *err) {
    *width = array->cols;
    if (array->cols > WIDEST_FIELD)
        return sc_refuse(err, "its rows have %zu values, too many for anything but samples", array->cols);
    if (array->element.kind != 'c' || !array->rows)
        return true;
    /* A string of bytes may be hex or the bytes themselves. */
    bool maybe_bytes = array->element.size == 1;
    if (maybe_bytes && array->cols < SHORTEST_HEX_BLOCK)
        return true;
    SC_SCOPED uint8_t *text = SC_NEW(uint8_t, array->cols);
    size_t size = 0;
    if (!read_narrowed(array, (sc_range){0, 1}, text, err))
        return false;
    if (!parse_text_row(text, array->cols, NULL, 0, &size, err) && !maybe_bytes)
        return sc_wrap(err, "row 0");
    *width = size || !maybe_bytes ? size : array->cols;
    return true;
}

bool sc_array_read_bytes(const sc_array *array, sc_range rows, size_t width, uint8_t *out, sc_error *err) {
    if (width == array->cols)
        return read_narrowed(array, rows, out, err);
    SC_SCOPED uint8_t *text = SC_NEW(uint8_t, sc_range_length(rows) * array->cols);
    if (!read_narrowed(array, rows, text, err))
        return false;
    for (size_t i = 0, size; i < sc_range_length(rows); i++) {
        if (!parse_text_row(text + i * array->cols, array->cols, out + i * width, width, &size, err))
            return sc_wrap(err, "row %zu", rows.first + i);
        if (size != width)
            return sc_refuse(err, "row %zu has %zu bytes, and row 0 has %zu", rows.first + i, size, width);
    }
    return true;
}
