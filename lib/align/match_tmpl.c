#include "align/match_kernels.h"

#include "base/vector.h"

#include <math.h>

#define AT(pointer) (*(sc_vf32 *)(pointer))
#define WIDE(pointer) (*(sc_vf64 *)(pointer))

enum { LANES = SC_LANES(float), WIDE_LANES = SC_LANES(double), PARTIAL_SUMS = 16 };

/* Orders of the lanes, for complex numbers. */
#define DOWN_4(top) (top) - 1, (top), (top)-3, (top)-2
#define SWAP_4(at) (at) + 1, (at), (at) + 3, (at) + 2
#if SC_VEC_BYTES == 64
#define PAIRS_REVERSED DOWN_4(15), DOWN_4(11), DOWN_4(7), DOWN_4(3)
#define PAIRS_SWAPPED SWAP_4(0), SWAP_4(4), SWAP_4(8), SWAP_4(12)
#elif SC_VEC_BYTES == 32
#define PAIRS_REVERSED DOWN_4(7), DOWN_4(3)
#define PAIRS_SWAPPED SWAP_4(0), SWAP_4(4)
#else
#define PAIRS_REVERSED DOWN_4(3)
#define PAIRS_SWAPPED SWAP_4(0)
#endif

/* Each lane plus all before it. */
SC_INLINE sc_vf64 running_sums(sc_vf64 x) {
    const sc_vf64 zero = {0};
#if SC_VEC_BYTES == 64
    x += __builtin_shufflevector(zero, x, 7, 8, 9, 10, 11, 12, 13, 14);
    x += __builtin_shufflevector(zero, x, 6, 7, 8, 9, 10, 11, 12, 13);
    return x + __builtin_shufflevector(zero, x, 4, 5, 6, 7, 8, 9, 10, 11);
#elif SC_VEC_BYTES == 32
    x += __builtin_shufflevector(zero, x, 3, 4, 5, 6);
    return x + __builtin_shufflevector(zero, x, 2, 3, 4, 5);
#else
    return x + __builtin_shufflevector(zero, x, 1, 2);
#endif
}

/* With zeros from lane `count` on. */
SC_INLINE sc_vf64 first_lanes(sc_vf64 x, ptrdiff_t count) {
    static const int64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return (sc_vf64)((sc_vi64)x & (*(const sc_vi64 *)numbers < count));
}

/* Of some vectors, by halves, so that the order is the same at any width. They are overwritten. */
SC_INLINE double total_of(sc_vf64 *x, size_t vectors) {
#pragma GCC unroll 4
    for (size_t half = vectors / 2; half; half /= 2)
#pragma GCC unroll 4
        for (size_t v = 0; v < half; v++)
            x[v] += x[v + half];
    sc_vf64 last = x[0];
#if SC_VEC_BYTES == 64
    last += __builtin_shufflevector(last, last, 4, 5, 6, 7, 0, 1, 2, 3);
#endif
#if SC_VEC_BYTES >= 32
    return (last[0] + last[2]) + (last[1] + last[3]);
#else
    return last[0] + last[1];
#endif
}

static sc_segment_sums sums(const double *x, const double *reference, size_t length) {
    enum { VECTORS = PARTIAL_SUMS / WIDE_LANES };
    sc_vf64 sum[VECTORS] = {0}, squares[VECTORS] = {0}, products[VECTORS] = {0};
    for (size_t i = 0; i < length; i += PARTIAL_SUMS) {
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++) {
            size_t at = i + v * WIDE_LANES;
            sc_vf64 distance = WIDE(x + at) - x[0];
            if (i + PARTIAL_SUMS > length)
                distance = first_lanes(distance, (ptrdiff_t)length - (ptrdiff_t)at);
            sum[v] += distance;
            squares[v] += distance * distance;
            products[v] += distance * WIDE(reference + at);
        }
    }
    return (sc_segment_sums){total_of(sum, VECTORS), total_of(squares, VECTORS), total_of(products, VECTORS)};
}

/* Of x and of its squares. */
SC_INLINE sc_segment_sums plain_sums(const double *x, size_t n) {
    sc_vf64 sum[2] = {0}, squares[2] = {0};
    for (size_t i = 0; i < n; i += 2 * WIDE_LANES) {
        for (size_t v = 0; v < 2; v++) {
            size_t at = i + v * WIDE_LANES;
            sc_vf64 next = i + 2 * WIDE_LANES > n ? first_lanes(WIDE(x + at), (ptrdiff_t)n - (ptrdiff_t)at)
                                                  : WIDE(x + at);
            sum[v] += next;
            squares[v] = sc_vfma64(next, next, squares[v]);
        }
    }
    return (sc_segment_sums){total_of(sum, 2), total_of(squares, 2)};
}

/* A stretch ends with a step that overlaps the one before, which is quicker than single samples. */
#define CENTRE(id, ctype, name)                                                                              \
    case id: {                                                                                               \
        const ctype *x = from;                                                                               \
        double typical = ((double)x[0] + x[third] + x[2 * third] + x[n - 1]) / 4;                            \
        for (size_t i = 0; n < STEP && i < n; i++)                                                           \
            narrow[i] = (float)(wide[i] = x[i] - typical);                                                   \
        if (n < STEP)                                                                                        \
            return plain_sums(wide, n).squares;                                                              \
        for (size_t next = 0; next < n; next += STEP) {                                                      \
            size_t first = next + STEP > n ? n - STEP : next;                                                \
            __builtin_prefetch((const char *)(x + first) + AHEAD);                                           \
            for (size_t i = 0; i < STEP; i++)                                                                \
                narrow[first + i] = (float)(wide[first + i] = x[first + i] - typical);                       \
            add_squares(wide + first, next - first, squares);                                                \
        }                                                                                                    \
        break;                                                                                               \
    }

enum { STEP = 32, AHEAD = 1024 };

/* Of one step, but for its first samples. */
SC_INLINE void add_squares(const double *x, size_t skipped, sc_vf64 *squares) {
#pragma GCC unroll 16
    for (size_t v = 0; v < STEP / WIDE_LANES; v++) {
        sc_vf64 next = WIDE(x + v * WIDE_LANES);
        if (skipped)
            next -= first_lanes(next, (ptrdiff_t)skipped - (ptrdiff_t)(v * WIDE_LANES));
        squares[v % 4] = sc_vfma64(next, next, squares[v % 4]);
    }
}

static double centre(const void *restrict from, sc_dtype type, size_t n, double *restrict wide,
                     float *restrict narrow) {
    size_t third = n / 3;
    sc_vf64 squares[4] = {0};
    switch ((int)type) { SC_DTYPES(CENTRE) }
    return total_of(squares, 4);
}

SC_INLINE void slide_tile(const float *x, const float *reference, size_t length, float *products,
                          size_t vectors) {
    sc_vf32 tile[8] = {0};
    for (size_t i = 0; i < length; i++)
        for (size_t v = 0; v < vectors; v++)
            tile[v] = sc_vfma(sc_vsplat(reference[i]), AT(x + i + v * LANES), tile[v]);
    for (size_t v = 0; v < vectors; v++)
        AT(products + v * LANES) = tile[v];
}

static void slide(const float *x, size_t offsets, const float *reference, size_t length, float *products) {
    size_t first = 0;
    for (; first + 6 * LANES < offsets; first += 8 * LANES)
        slide_tile(x + first, reference, length, products + first, 8);
    if (first + 4 * LANES < offsets)
        slide_tile(x + first, reference, length, products + first, 6);
    else if (first < offsets)
        slide_tile(x + first, reference, length, products + first, 4);
}

/* Complex numbers lie in pairs of lanes. `factors` holds each real part twice, and 2 n floats on, each
 * imaginary part negated and then as it is. */
SC_INLINE sc_vf32 times(const float *factors, size_t n, sc_vf32 z) {
    return sc_vfma(AT(factors), z, AT(factors + 2 * n) * __builtin_shufflevector(z, z, PAIRS_SWAPPED));
}

static void filter(const float *z, size_t n, const float *direct, const float *mirrored, float *out) {
    const sc_vu32 imaginary_signs = sc_viota() << 31;
    for (size_t i = 0; i < 2 * n; i += LANES) {
        sc_vf32 far = AT(z + 2 * n + 2 - LANES - i);
        far = (sc_vf32)((sc_vu32)__builtin_shufflevector(far, far, PAIRS_REVERSED) ^ imaginary_signs);
        AT(out + i) = times(direct + i, n, AT(z + i)) + times(mirrored + i, n, far);
    }
}

static void spreads(const double *x, size_t offsets, size_t length, double scale, float *out) {
    typedef float half_vector SC_VECTOR_OF(SC_VEC_BYTES / 2);
    sc_segment_sums first = plain_sums(x, length);
    sc_vf64 sum = sc_vsplat64(first.sum), squares = sc_vsplat64(first.squares);
    double share = 1 / (double)length;
    out[0] = (float)((first.squares - first.sum * first.sum * share) * scale);
    for (size_t o = 0; o + 1 < offsets; o += WIDE_LANES) {
        sc_vf64 leaving = WIDE(x + o), entering = WIDE(x + o + length), change = entering - leaving;
        sc_vf64 more = running_sums(change), more_squares = running_sums(change * (entering + leaving));
        sc_vf64 spread = (squares + more_squares - (sum + more) * (sum + more) * share) * scale;
        *(half_vector *)(out + o + 1) = __builtin_convertvector(spread, half_vector);
        sum += more[WIDE_LANES - 1];
        squares += more_squares[WIDE_LANES - 1];
    }
}

static float bound(float *products, const float *spread, size_t offsets, float scale, float error,
                   float flat) {
    const sc_vf32 never = sc_vsplat(-INFINITY);
    sc_vf32 best = never;
    for (size_t o = 0; o < offsets; o += LANES) {
        sc_vf32 inverse = sc_vmax(AT(spread + o), sc_vsplat(flat)), product = AT(products + o) * scale;
        for (size_t lane = 0; lane < LANES; lane++)
            inverse[lane] = 1 / sqrtf(inverse[lane]);
        sc_vi32 counts = (AT(spread + o) >= flat) & ((sc_vi32)sc_viota() < (int32_t)(offsets - o));
        AT(products + o) = sc_vselect(counts, (product + error) * inverse, never);
        best = sc_vmax(best, sc_vselect(counts, (product - error) * inverse, never));
    }
    float level = best[0];
    for (size_t lane = 1; lane < LANES; lane++)
        level = best[lane] > level ? best[lane] : level;
    return level;
}

/* Bit i says whether lane i is at least `level`. */
SC_INLINE unsigned lanes_above(sc_vf32 x, float level) {
#if SC_VEC_BYTES == 64
    return _mm512_cmp_ps_mask(x, sc_vsplat(level), _CMP_GE_OQ);
#elif SC_VEC_BYTES == 32
    return (unsigned)_mm256_movemask_ps((__m256)(x >= level));
#else
    sc_vi32 bits = (x >= level) & (sc_vi32){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

static size_t next_above(const float *values, size_t first, size_t n, float level) {
    for (; first < n; first += 64) {
        uint64_t above = 0;
#pragma GCC unroll 16
        for (size_t i = 0; i < 64; i += LANES)
            above |= (uint64_t)lanes_above(AT(values + first + i), level) << i;
        if (above) {
            first += (size_t)__builtin_ctzll(above);
            break;
        }
    }
    return first < n ? first : n;
}

SC_DEFINE_KERNELS(sc_match) = {
    .centre = centre,
    .slide = slide,
    .filter = filter,
    .spreads = spreads,
    .bound = bound,
    .next_above = next_above,
    .sums = sums,
};
