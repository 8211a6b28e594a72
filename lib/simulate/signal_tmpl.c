#include "base/vector.h"
#include "simulate/signal.h"

#include <math.h>

SC_INLINE sc_vf32 to_float(sc_vi32 x) {
    return __builtin_convertvector(x, sc_vf32);
}

SC_INLINE sc_vf32 square_root(sc_vf32 x) {
#ifdef SC_INTRINSIC
    return SC_INTRINSIC(sqrt_ps)(x);
#else
    for (size_t i = 0; i < SC_LANES(float); i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

/* sqrt(-2 ln u) for a uniform u in (0, 1]. With u = m 2^e and m near 1, ln m = 2 atanh((m - 1) / (m + 1)). */
SC_INLINE sc_vf32 radius_from(sc_vu32 bits) {
    const int32_t sqrt_half = 0x3f3504f3;
    sc_vi32 above = (sc_vi32)to_float((sc_vi32)(bits >> 1 | 1)) - sqrt_half;
    sc_vf32 m = (sc_vf32)((above & 0x7fffff) + sqrt_half), s = (m - 1) / (m + 1), s2 = s * s;
    sc_vf32 minus_two_log_m = s * ((s2 * (-4.0f / 5) - 4.0f / 3) * s2 - 4);
    return square_root(to_float(31 - (above >> 23)) * 1.38629436f + minus_two_log_m);
}

/* Box and Muller's method. Sample j of a block is paired with sample j + 16, whatever the vector width. */
static void noise(uint64_t key, size_t first, size_t count, float deviation, float *to) {
    const size_t half = SC_NOISE_BLOCK / 2;
    for (size_t block = 0; block < count; block++, to += SC_NOISE_BLOCK)
        for (size_t j = 0; j < half; j += SC_LANES(float)) {
            sc_vu32 counter = sc_viota() + (uint32_t)((first + block) * SC_NOISE_BLOCK + j);
            sc_vf32 radius = radius_from(sc_vrandom(key, counter)) * deviation;
            /* Half a turn, and one bit that says which half. */
            sc_vu32 turn = sc_vrandom(key, counter + (uint32_t)half);
            sc_vf32 a = to_float((sc_vi32)turn) * (float)(M_PI / 0x1p32), a2 = a * a;
            sc_vf32 sine = a * (((a2 * -1.8363e-4f + 8.30629e-3f) * a2 - 0.16664824f) * a2 + 0.9999966f);
            sc_vf32 cosine = ((a2 * -1.2712e-3f + 4.14877e-2f) * a2 - 0.4999124f) * a2 + 0.9999933f;
            *(sc_vf32 *)(to + j) = radius * sine;
            *(sc_vu32 *)(to + half + j) = (sc_vu32)(radius * cosine) ^ turn << 31;
        }
}

static void add(float *x, const float *y, float weight, size_t n) {
    size_t i = 0;
    for (; i + SC_LANES(float) <= n; i += SC_LANES(float))
        *(sc_vf32 *)(x + i) += weight * *(const sc_vf32 *)(y + i);
    for (; i < n; i++)
        x[i] += weight * y[i];
}

#define CONVERT(id, ctype, name)                                                                             \
    case id:                                                                                                 \
        for (size_t i = 0; i < n; i++) {                                                                     \
            float y = x[i] * c.gain + c.offset;                                                              \
            y = y > c.low ? y : c.low;                                                                       \
            y = y < c.high ? y : c.high;                                                                     \
            ((ctype *)to)[i] = (ctype)((y + rounder - rounder) * c.step + c.zero);                           \
        }                                                                                                    \
        break;

static void convert(const sc_converter *converter, const float *restrict x, size_t n, void *restrict to) {
    const sc_converter c = *converter;
    const float rounder = c.rounds ? 0x1.8p23f : 0; /* a float this large has no fraction */
    switch ((int)c.type) { SC_DTYPES(CONVERT) }
}

SC_DEFINE_KERNELS(sc_signal) = {.noise = noise, .add = add, .convert = convert};
