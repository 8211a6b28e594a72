#include "base/samples.h"

#include "base/convert.h"

#define NAME_OF(id, ctype, name) [id] = name,
const char *const sc_dtype_names[SC_DTYPE_COUNT + 1] = {SC_DTYPES(NAME_OF)};

const char *const sc_field_names[SC_FIELD_COUNT + 1] = {"plaintexts", "ciphertexts", "keys",
                                                        "labels",     "masks",       "groups"};

void sc_to_f32(const void *from, sc_dtype type, size_t n, float *to) {
    SC_KERNELS(sc_convert)->to_f32(from, type, n, to);
}

void sc_to_f64(const void *from, sc_dtype type, size_t n, double *to) {
    SC_KERNELS(sc_convert)->to_f64(from, type, n, to);
}
