#include "model/likelihood.h"

#include "base/vector.h"
#include "model/model.h"

#include <math.h>

enum { LANES = SC_LANES(float), WIDE_LANES = SC_LANES(double) };

typedef float half_vector SC_VECTOR_OF(SC_VEC_BYTES / 2);

SC_INLINE sc_vf64 larger(sc_vf64 a, sc_vf64 b) {
#ifdef SC_INTRINSIC
    return SC_INTRINSIC(max_pd)(a, b);
#else
    return (sc_vf64)(((a > b) & (sc_vi64)a) | (~(a > b) & (sc_vi64)b));
#endif
}

/* Four maxima at once, since each waits for the one before. */
SC_INLINE double top_of(const sc_vf64 *scores, const sc_vf64 *biases) {
    sc_vf64 tops[4];
    for (size_t v = 0; v < 4; v++)
        tops[v] = scores[v] + biases[v];
    for (size_t first = 4; first < SC_VALUES / WIDE_LANES; first += 4)
        for (size_t v = 0; v < 4; v++)
            tops[v] = larger(tops[v], scores[first + v] + biases[first + v]);
    sc_vf64 all = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    double top = all[0];
    for (size_t lane = 1; lane < WIDE_LANES; lane++)
        top = all[lane] > top ? all[lane] : top;
    return top;
}

static void level(const double *scores, const double *bias, size_t rows, float *out) {
    const sc_vf64 *biases = (const sc_vf64 *)bias, lowest = sc_vsplat64(-1e30);
    for (size_t row = 0; row < rows; row++) {
        const sc_vf64 *in = (const sc_vf64 *)(scores + row * SC_VALUES);
        double top = top_of(in, biases);
        for (size_t v = 0; v < SC_VALUES / WIDE_LANES; v++)
            ((half_vector *)(out + row * SC_VALUES))[v] =
                __builtin_convertvector(larger(in[v] + biases[v] - top, lowest), half_vector);
    }
}

/* The 16 values whose high half has that weight. */
#define WITH_HIGH(x, w)                                                                                      \
    __builtin_shufflevector(x, x, w, w + 1, w + 1, w + 2, w + 1, w + 2, w + 2, w + 3, w + 1, w + 2, w + 2,   \
                            w + 3, w + 2, w + 3, w + 3, w + 4)

static void level_weights(const double *scores, const double *bias, size_t rows, float *out) {
    enum { WEIGHTS = 9 };
    typedef float sixteen SC_VECTOR_OF(16 * sizeof(float));
    for (size_t row = 0; row < rows; row++, scores += WEIGHTS, out += SC_VALUES) {
        double top = -INFINITY;
#pragma GCC unroll 9
        for (size_t w = 0; w < WEIGHTS; w++)
            top = scores[w] + bias[w] > top ? scores[w] + bias[w] : top;
        sixteen x = {0};
#pragma GCC unroll 9
        for (size_t w = 0; w < WEIGHTS; w++)
            x[w] = (float)(scores[w] + bias[w] - top > -1e30 ? scores[w] + bias[w] - top : -1e30);
        sixteen by_high[] = {WITH_HIGH(x, 0), WITH_HIGH(x, 1), WITH_HIGH(x, 2), WITH_HIGH(x, 3),
                             WITH_HIGH(x, 4)};
#pragma GCC unroll 16
        for (unsigned high = 0; high < 16; high++)
            ((sixteen *)out)[high] = by_high[__builtin_popcount(high)];
    }
}

/* 2^x to 3 parts in a million, for x up to 0. It takes half the operations of sc_vexp(). */
SC_INLINE sc_vf32 rough_exp2(sc_vf32 x) {
    const float round_to_integer = 12582912.0f; /* 1.5 * 2^23 */
    x = sc_vmax(x, sc_vsplat(-100));
    sc_vf32 shifted = x + round_to_integer, r = x - (shifted - round_to_integer);
    sc_vf32 p = sc_vfma(r, sc_vsplat(9.5701e-3f), sc_vsplat(5.591786e-2f));
    p = sc_vfma(sc_vfma(p, r, sc_vsplat(0.24024744f)), r, sc_vsplat(0.6931218f));
    return (sc_vf32)((sc_vu32)sc_vfma(p, r, sc_vsplat(0.9999993f)) + ((sc_vu32)shifted << 23));
}

static void information(const double *scores, const double *bias, const uint8_t *values, size_t rows,
                        float *bits) {
    enum { AT_ONCE = 8 };
    _Alignas(SC_VEC_BYTES) float levelled[AT_ONCE][SC_VALUES];
    for (size_t first = 0; first < rows; first += AT_ONCE) {
        size_t count = rows - first < AT_ONCE ? rows - first : AT_ONCE;
        float totals[AT_ONCE];
        level(scores + first * SC_VALUES, bias, count, (float *)levelled);
        for (size_t row = 0; row < count; row++) {
            sc_vf32 total = {0};
            for (size_t v = 0; v < SC_VALUES; v += LANES)
                total += rough_exp2(*(const sc_vf32 *)(levelled[row] + v) * (float)M_LOG2E);
            totals[row] = sc_vsum(total);
        }
        for (size_t row = 0; row < count; row++)
            bits[first + row] = 8 + levelled[row][values[first + row]] * (float)M_LOG2E - log2f(totals[row]);
    }
}

static void add_quadratic(const double *restrict points, size_t size, double *restrict sums) {
    for (size_t j = 0; j < sc_padded_points(size); j += WIDE_LANES, sums += WIDE_LANES)
        *(sc_vf64 *)sums += *(const sc_vf64 *)(points + j);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < sc_padded_points(i + 1); j += WIDE_LANES, sums += WIDE_LANES)
            *(sc_vf64 *)sums += points[i] * *(const sc_vf64 *)(points + j);
}

SC_DEFINE_KERNELS(sc_likelihood) = {.add_quadratic = add_quadratic,
                                    .level = level,
                                    .level_weights = level_weights,
                                    .information = information};
