#include "base/convert.h"

#define CONVERT(id, ctype, name)                                                                             \
    case id:                                                                                                 \
        for (size_t i = 0; i < n; i++)                                                                       \
            to[i] = ((const ctype *)from)[i];                                                                \
        break;

static void to_f32(const void *restrict from, sc_dtype type, size_t n, float *restrict to) {
    switch ((int)type) { SC_DTYPES(CONVERT) }
}

static void to_f64(const void *restrict from, sc_dtype type, size_t n, double *restrict to) {
    switch ((int)type) { SC_DTYPES(CONVERT) }
}

static bool all_finite(const void *from, sc_dtype type, size_t n) {
    /* Adding one to an all-ones exponent carries into the sign bit. */
    typedef uint32_t __attribute__((may_alias)) bits32;
    typedef uint64_t __attribute__((may_alias)) bits64;
    uint32_t seen32 = 0;
    uint64_t seen64 = 0;
    for (size_t i = 0; type == SC_F32 && i < n; i++)
        seen32 |= (((const bits32 *)from)[i] & 0x7f800000u) + 0x00800000u;
    for (size_t i = 0; type == SC_F64 && i < n; i++)
        seen64 |= (((const bits64 *)from)[i] & 0x7ff0000000000000u) + 0x0010000000000000u;
    return !(seen32 >> 31) && !(seen64 >> 63);
}

SC_DEFINE_KERNELS(sc_convert) = {.to_f32 = to_f32, .to_f64 = to_f64, .all_finite = all_finite};
