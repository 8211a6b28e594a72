/* A table of numbers or characters inside a file. Readers only describe such arrays; all copying,
 * transposing and converting is done here, once for every format. */
#ifndef SC_FORMAT_ARRAY_H
#define SC_FORMAT_ARRAY_H

#include "base/samples.h"
#include "format/blob.h"
#include "format/grid.h"

typedef struct {
    char kind;    /* 'i' signed, 'u' unsigned, 'f' IEEE float, 'c' character */
    uint8_t size; /* bytes */
    bool big_endian;
} sc_element;

#define SC_BYTE_ELEMENT ((sc_element){'u', 1})

bool sc_element_valid(sc_element element);
/* The narrowest sample type that holds it; float64 for the widest integers. */
sc_dtype sc_element_dtype(sc_element element);
sc_element sc_element_of(sc_dtype type);

typedef struct sc_tiles sc_tiles;

/* A view: copy it freely, while its file is open. */
typedef struct {
    const char *name;     /* "" if the format has none */
    const char *unusable; /* why it cannot be read, or NULL */
    const char *note;     /* what the user should know if it is used, or NULL */
    sc_element element;
    size_t rows, cols;
    size_t axes;  /* as stored. One axis makes one column */
    size_t inner; /* with more than two axes, the length of the last; else 0 */

    /* Either element (r, c) is at offset + r row_step + c col_step, or, where `outer_step` is not 0,
     * at offset + r row_step + (c / inner) outer_step + (c % inner) col_step, */
    const sc_blob *blob;
    size_t offset, row_step, col_step, outer_step;
    /* or it is element (r, c) of the tiles. */
    sc_tiles *tiles;
    bool transposed; /* (c, r), rather */
} sc_array;

/* Sets the shape and steps of a packed array, whose first axis varies slowest or, in column-major order,
 * fastest. Returns its size in bytes, saturated. */
size_t sc_array_shape(sc_array *array, const size_t *lengths, size_t axes, bool column_major);
sc_array sc_array_transposed(sc_array array);
/* Of an array in a blob. */
sc_array sc_array_columns(sc_array array, const char *name, sc_range cols);

/* Writes each row's spans side by side, as sc_element_dtype(). */
bool sc_array_read(const sc_array *array, sc_range rows, const sc_range *spans, size_t span_count, void *out,
                   sc_error *err);

/* Rows of bytes, from whole numbers in 0 to 255, from signed bytes, or from hex text. */
bool sc_array_byte_width(const sc_array *array, size_t *width, sc_error *err);
bool sc_array_read_bytes(const sc_array *array, sc_range rows, size_t width, uint8_t *out, sc_error *err);

#endif
