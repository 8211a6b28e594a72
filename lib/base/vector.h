/* Vector types and operations for *_tmpl.c files, as wide as the instruction set being compiled for.
 * The types may alias and need no alignment: `*(sc_vf32 *)(x + i)` loads or stores anywhere.
 * The compiler never fuses a multiply and an add by itself, so a kernel that avoids sc_vfma() and sums
 * in a fixed order gives the same bits on every processor. */
#ifndef SC_BASE_VECTOR_H
#define SC_BASE_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#define SC_VEC_BYTES 64
#define SC_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define SC_VEC_BYTES 32
#define SC_INTRINSIC(name) _mm256_##name
#else
#define SC_VEC_BYTES 16
#endif

#ifdef SC_INTRINSIC
#include <immintrin.h>
#endif

#define SC_VECTOR_OF(bytes) __attribute__((vector_size(bytes), aligned(1), may_alias))
#define SC_LANES(type) (SC_VEC_BYTES / sizeof(type))
#define SC_INLINE static inline __attribute__((always_inline))

typedef float sc_vf32 SC_VECTOR_OF(SC_VEC_BYTES);
typedef double sc_vf64 SC_VECTOR_OF(SC_VEC_BYTES);
typedef int32_t sc_vi32 SC_VECTOR_OF(SC_VEC_BYTES);
typedef uint32_t sc_vu32 SC_VECTOR_OF(SC_VEC_BYTES);
typedef int64_t sc_vi64 SC_VECTOR_OF(SC_VEC_BYTES);
typedef uint64_t sc_vu64 SC_VECTOR_OF(SC_VEC_BYTES);

SC_INLINE sc_vf32 sc_vsplat(float x) {
    return x - (sc_vf32){0};
}

SC_INLINE sc_vf64 sc_vsplat64(double x) {
    return x - (sc_vf64){0};
}

/* a * b + c, fused where the processor can. */
SC_INLINE sc_vf32 sc_vfma(sc_vf32 a, sc_vf32 b, sc_vf32 c) {
#ifdef SC_INTRINSIC
    return SC_INTRINSIC(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

SC_INLINE sc_vf64 sc_vfma64(sc_vf64 a, sc_vf64 b, sc_vf64 c) {
#ifdef SC_INTRINSIC
    return SC_INTRINSIC(fmadd_pd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* `yes` in the lanes where a comparison gave true, else `no`. */
SC_INLINE sc_vf32 sc_vselect(sc_vi32 mask, sc_vf32 yes, sc_vf32 no) {
    return (sc_vf32)((mask & (sc_vi32)yes) | (~mask & (sc_vi32)no));
}

SC_INLINE sc_vf32 sc_vmax(sc_vf32 a, sc_vf32 b) {
#ifdef SC_INTRINSIC
    return SC_INTRINSIC(max_ps)(a, b);
#else
    return sc_vselect(a > b, a, b);
#endif
}

SC_INLINE float sc_vsum(sc_vf32 x) {
    float sum = 0;
    for (size_t i = 0; i < SC_LANES(float); i++)
        sum += x[i];
    return sum;
}

/* 0, 1, 2, ... */
SC_INLINE sc_vu32 sc_viota(void) {
    static const uint32_t iota[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const sc_vu32 *)iota;
}

/* Lane i of the result is lane i ^ flip of x. */
SC_INLINE sc_vf32 sc_vflip(sc_vf32 x, unsigned flip) {
#if SC_VEC_BYTES == 64
    return _mm512_permutexvar_ps((__m512i)(sc_viota() ^ flip), x);
#elif SC_VEC_BYTES == 32
    return _mm256_permutevar8x32_ps(x, (__m256i)(sc_viota() ^ flip));
#else
    x = flip & 1 ? (sc_vf32){x[1], x[0], x[3], x[2]} : x;
    return flip & 2 ? (sc_vf32){x[2], x[3], x[0], x[1]} : x;
#endif
}

/* e^x to about 2 ulp, for x up to 88. Below -87 it gives e^-87, never a denormal. */
SC_INLINE sc_vf32 sc_vexp(sc_vf32 x) {
    const float round_to_integer = 12582912.0f; /* 1.5 * 2^23 */
    x = sc_vmax(x, sc_vsplat(-87));
    sc_vf32 shifted = x * 1.44269504f + round_to_integer, n = shifted - round_to_integer;
    sc_vf32 r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2, in two parts */
    sc_vf32 p = r * (1.0f / 720) + 1.0f / 120;
    p = ((((p * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f) * r + 1) * r + 1;
    return (sc_vf32)((sc_vu32)p + ((sc_vu32)shifted << 23));
}

/* 32 random bits for each counter: a function of (key, counter) alone, whatever the vector width.
 * Take keys from sc_seed(), and a new one at least every 2^24 counters. The mixing constants are
 * those of Chris Wellons's public-domain triple32 hash. */
SC_INLINE sc_vu32 sc_vrandom(uint64_t key, sc_vu32 counter) {
    sc_vu32 x = counter + (uint32_t)key;
    x = (x ^ (x >> 17)) * 0xed5ad4bbu;
    x = (x ^ (x >> 11) ^ (uint32_t)(key >> 32)) * 0xac4c1b51u;
    x = (x ^ (x >> 15)) * 0x31848babu;
    return x ^ (x >> 14);
}

#endif
