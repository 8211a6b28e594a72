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

static void level(const double *scores, const double *bias, size_t rows, float *out) {
    const sc_vf64 *biases = (const sc_vf64 *)bias, lowest = sc_vsplat64(-1e30);
    for (size_t row = 0; row < rows; row++) {
        const sc_vf64 *in = (const sc_vf64 *)(scores + row * SC_VALUES);
        sc_vf64 tops = in[0] + biases[0];
        for (size_t v = 1; v < SC_VALUES / WIDE_LANES; v++)
            tops = larger(tops, in[v] + biases[v]);
        double top = tops[0];
        for (size_t lane = 1; lane < WIDE_LANES; lane++)
            top = tops[lane] > top ? tops[lane] : top;
        for (size_t v = 0; v < SC_VALUES / WIDE_LANES; v++)
            ((half_vector *)(out + row * SC_VALUES))[v] =
                __builtin_convertvector(larger(in[v] + biases[v] - top, lowest), half_vector);
    }
}

static void information(const float *likelihoods, const uint8_t *values, size_t rows, float *bits) {
    for (size_t row = 0; row < rows; row++, likelihoods += SC_VALUES) {
        sc_vf32 total = {0};
        for (size_t v = 0; v < SC_VALUES; v += LANES)
            total += sc_vexp(*(const sc_vf32 *)(likelihoods + v));
        bits[row] = 8 + likelihoods[values[row]] * (float)M_LOG2E - log2f(sc_vsum(total));
    }
}

SC_DEFINE_KERNELS(sc_likelihood) = {.level = level, .information = information};
