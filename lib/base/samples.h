/* Traces as they were measured: samples keep their type until a kernel reads them. */
#ifndef SC_BASE_SAMPLES_H
#define SC_BASE_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(enumerator, C type, name): expand it to write a loop once for every sample type. */
#define SC_DTYPES(X)                                                                                         \
    X(SC_I8, int8_t, "int8")                                                                                 \
    X(SC_U8, uint8_t, "uint8")                                                                               \
    X(SC_I16, int16_t, "int16")                                                                              \
    X(SC_U16, uint16_t, "uint16")                                                                            \
    X(SC_I32, int32_t, "int32")                                                                              \
    X(SC_F32, float, "float32")                                                                              \
    X(SC_F64, double, "float64")

/* In the machine's byte order. Readers convert any other type to the nearest of these. */
typedef enum { SC_I8, SC_U8, SC_I16, SC_U16, SC_I32, SC_F32, SC_F64, SC_DTYPE_COUNT } sc_dtype;

extern const char *const sc_dtype_names[SC_DTYPE_COUNT + 1]; /* ends with NULL */

static inline size_t sc_dtype_size(sc_dtype type) {
#define SC_SIZE_OF(id, ctype, name) [id] = sizeof(ctype),
    static const uint8_t sizes[SC_DTYPE_COUNT] = {SC_DTYPES(SC_SIZE_OF)};
#undef SC_SIZE_OF
    return sizes[type];
}

static inline bool sc_dtype_is_float(sc_dtype type) {
    return type == SC_F32 || type == SC_F64;
}

#define SC_MAX_SAMPLES ((size_t)1 << 24) /* in one trace */

/* [first, end), of samples or of traces. */
typedef struct {
    size_t first, end;
} sc_range;

static inline size_t sc_range_length(sc_range range) {
    return range.end - range.first;
}

/* Borrowed, read-only; one trace per row, aligned to its sample type. Small: pass it by value. */
typedef struct {
    const void *data;
    sc_dtype type;
    size_t rows, cols;
    size_t stride; /* bytes from row to row */
} sc_samples;

static inline const void *sc_samples_at(sc_samples samples, size_t row, size_t col) {
    return (const char *)samples.data + row * samples.stride + col * sc_dtype_size(samples.type);
}

/* The same samples, narrowed to some rows and columns. */
static inline sc_samples sc_samples_part(sc_samples samples, sc_range rows, sc_range cols) {
    return (sc_samples){sc_samples_at(samples, rows.first, cols.first), samples.type, sc_range_length(rows),
                        sc_range_length(cols), samples.stride};
}

/* Converts n samples, in vectors. */
void sc_to_f32(const void *from, sc_dtype type, size_t n, float *to);
void sc_to_f64(const void *from, sc_dtype type, size_t n, double *to);

/* What can come with each trace besides its samples. */
typedef enum {
    SC_FIELD_PLAINTEXT,
    SC_FIELD_CIPHERTEXT,
    SC_FIELD_KEY,
    SC_FIELD_LABEL, /* the user's own class for each window */
    SC_FIELD_MASK,  /* the known mask of each window's value */
    SC_FIELD_GROUP, /* 0 or 1, for the t-test */
    SC_FIELD_COUNT
} sc_field_id;

extern const char *const sc_field_names[SC_FIELD_COUNT + 1]; /* "plaintexts", ...; ends with NULL */

/* Borrowed: `width` bytes for each trace, packed. An absent field has width 0. */
typedef struct {
    const uint8_t *data;
    size_t width;
} sc_field;

static inline const uint8_t *sc_field_row(sc_field field, size_t row) {
    return field.width ? field.data + row * field.width : NULL;
}

#endif
