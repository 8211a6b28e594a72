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

static sc_segment_sums sums(const double *x, const double *reference, size_t length) {
    enum { VECTORS = PARTIAL_SUMS / WIDE_LANES };
    sc_vf64 sum[VECTORS] = {0}, squares[VECTORS] = {0}, products[VECTORS] = {0};
    sc_segment_sums total = {0};
    size_t i = 0;
    for (; i + PARTIAL_SUMS <= length; i += PARTIAL_SUMS) {
        for (size_t v = 0; v < VECTORS; v++) {
            sc_vf64 distance = WIDE(x + i + v * WIDE_LANES) - x[0];
            sum[v] += distance;
            squares[v] += distance * distance;
            products[v] += distance * WIDE(reference + i + v * WIDE_LANES);
        }
    }
    for (size_t lane = 0; lane < PARTIAL_SUMS; lane++) {
        total.sum += sum[lane / WIDE_LANES][lane % WIDE_LANES];
        total.squares += squares[lane / WIDE_LANES][lane % WIDE_LANES];
        total.products += products[lane / WIDE_LANES][lane % WIDE_LANES];
    }
    for (; i < length; i++) {
        double distance = x[i] - x[0];
        total.sum += distance;
        total.squares += distance * distance;
        total.products += distance * reference[i];
    }
    return total;
}

/* Of x and of its squares. */
SC_INLINE sc_segment_sums plain_sums(const double *x, size_t n) {
    sc_vf64 sum[2] = {0}, squares[2] = {0};
    sc_segment_sums total = {0};
    size_t i = 0;
    for (; i + 2 * WIDE_LANES <= n; i += 2 * WIDE_LANES) {
        for (size_t v = 0; v < 2; v++) {
            sum[v] += WIDE(x + i + v * WIDE_LANES);
            squares[v] = sc_vfma64(WIDE(x + i + v * WIDE_LANES), WIDE(x + i + v * WIDE_LANES), squares[v]);
        }
    }
    for (size_t lane = 0; lane < WIDE_LANES; lane++) {
        total.sum += sum[0][lane] + sum[1][lane];
        total.squares += squares[0][lane] + squares[1][lane];
    }
    for (; i < n; i++) {
        total.sum += x[i];
        total.squares += x[i] * x[i];
    }
    return total;
}

#define CENTRE(id, ctype, name)                                                                              \
    case id: {                                                                                               \
        const ctype *x = from;                                                                               \
        double typical = ((double)x[0] + x[third] + x[2 * third] + x[n - 1]) / 4;                            \
        for (size_t i = 0; i < n; i++)                                                                       \
            narrow[i] = (float)(wide[i] = x[i] - typical);                                                   \
        break;                                                                                               \
    }

static double centre(const void *restrict from, sc_dtype type, size_t n, double *restrict wide,
                     float *restrict narrow) {
    size_t third = n / 3;
    switch ((int)type) { SC_DTYPES(CENTRE) }
    return plain_sums(wide, n).squares;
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

static size_t next_above(const float *values, size_t first, size_t n, float level) {
    enum { STEP = 64 };
    for (; first < n; first += STEP) {
        int any = 0;
        for (size_t i = 0; i < STEP; i++)
            any |= values[first + i] >= level;
        for (size_t i = first; any && i < first + STEP && i < n; i++)
            if (values[i] >= level)
                return i;
    }
    return n;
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
