#include "base/convert.h"

#include "base/vector.h"

#include <string.h>

/* In fixed steps, the last of which overlaps the one before: a window would otherwise be all tail. */
enum { STEP = 16 };

#define CONVERT(id, ctype, name)                                                                             \
    case id:                                                                                                 \
        for (size_t i = 0; n < STEP && i < n; i++)                                                           \
            to[i] = ((const ctype *)from)[i];                                                                \
        for (size_t next = 0; n >= STEP && next < n; next += STEP) {                                         \
            size_t at = next + STEP > n ? n - STEP : next;                                                   \
            _Pragma("GCC unroll 1") for (size_t i = 0; i < STEP; i++) to[at + i] =                           \
                ((const ctype *)from)[at + i];                                                               \
        }                                                                                                    \
        break;

static void to_f32(const void *restrict from, sc_dtype type, size_t n, float *restrict to) {
    switch ((int)type) { SC_DTYPES(CONVERT) }
}

static void to_f64(const void *restrict from, sc_dtype type, size_t n, double *restrict to) {
    switch ((int)type) { SC_DTYPES(CONVERT) }
}

static bool all_finite(const void *from, sc_dtype type, size_t n) {
    /* Adding one to an all-ones exponent carries into the sign bit. Floats go two to a word. */
    bool single = type == SC_F32;
    uint64_t exponent = single ? 0x7f8000007f800000u : 0x7ff0000000000000u;
    uint64_t one = exponent & ~(exponent << 1), sign = exponent + one, carried = 0;
    const char *bytes = from;
    size_t size = sc_dtype_is_float(type) ? n * sc_dtype_size(type) : 0;
    if (size < SC_VEC_BYTES) {
        for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, bytes + at, size - at < sizeof word ? sizeof(float) : sizeof word);
            carried |= (word & exponent) + one;
        }
        return !(carried & sign);
    }
    /* The last vector overlaps the one before it, so there is no tail. */
    sc_vu64 seen = (*(const sc_vu64 *)(bytes + size - SC_VEC_BYTES) & exponent) + one;
    for (size_t at = 0; at + SC_VEC_BYTES < size; at += SC_VEC_BYTES)
        seen |= (*(const sc_vu64 *)(bytes + at) & exponent) + one;
    for (size_t i = 0; i < SC_LANES(uint64_t); i++)
        carried |= seen[i];
    return !(carried & sign);
}

SC_DEFINE_KERNELS(sc_convert) = {.to_f32 = to_f32, .to_f64 = to_f64, .all_finite = all_finite};
