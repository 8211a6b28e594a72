/* NumPy's .npy files, as stages write them, and small tables of numbers, as users hand them in. */
#ifndef SC_FORMAT_NPY_H
#define SC_FORMAT_NPY_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/samples.h"

enum { SC_NPY_MAX_AXES = 4 };

typedef struct {
    size_t axes, lengths[SC_NPY_MAX_AXES];
} sc_shape;

/* SC_SHAPE(16, 256) */
#define SC_SHAPE(...) ((sc_shape){sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), {__VA_ARGS__}})

/* A whole file, from an array in C order. The caller frees the bytes. */
sc_bytes sc_npy_encode(const void *data, sc_dtype type, sc_shape shape);

/* What comes before the data. Its size never changes, so it can be written once the shape is known. */
enum { SC_NPY_HEADER_SIZE = 192 };
void sc_npy_header(sc_dtype type, sc_shape shape, uint8_t header[SC_NPY_HEADER_SIZE]);

typedef struct {
    double *values; /* row by row; the caller frees them */
    size_t rows, cols;
    size_t axes; /* in the file: one axis makes one row, and axes after the second are joined to it */
} sc_table;

/* Loads a whole .npy file of any numeric type, or a CSV file, less its titles, headings and row labels.
 * NaN and infinities are kept. */
bool sc_table_load(const char *path, sc_table *table, sc_error *err);

#endif
