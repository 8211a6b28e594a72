#include "leakage/transform.h"

#include "base/vector.h"

#include <string.h>

static void convolve(const double *from, size_t n, const double *taps, size_t count, double *to) {
    enum { VECTORS = 8, STEP = VECTORS * SC_LANES(double) };
    size_t i = 0;
    for (; i + STEP <= n; i += STEP) {
        sc_vf64 sums[VECTORS] = {0};
        for (size_t k = 0; k < count; k++)
            for (size_t v = 0; v < VECTORS; v++)
                sums[v] += taps[count - 1 - k] * ((const sc_vf64 *)(from + i + k))[v];
        memcpy(to + i, sums, sizeof sums);
    }
    for (; i < n; i++) {
        double sum = 0;
        for (size_t k = 0; k < count; k++)
            sum += taps[count - 1 - k] * from[i + k];
        to[i] = sum;
    }
}

static void multiply(double *restrict x, const double *restrict factors, size_t n) {
    for (size_t i = 0; i < 2 * n; i += 2) {
        double real = x[i] * factors[i] - x[i + 1] * factors[i + 1];
        x[i + 1] = x[i] * factors[i + 1] + x[i + 1] * factors[i];
        x[i] = real;
    }
}

static void products(const double *first, size_t m, const double *second, size_t n, double *restrict to) {
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < n; j++)
            to[i * n + j] = first[i] * second[j];
}

static void store(const double *restrict from, size_t n, sc_dtype type, void *restrict to) {
    if (type == SC_F64)
        memcpy(to, from, n * sizeof *from);
    for (size_t i = 0; type == SC_F32 && i < n; i++)
        ((float *)to)[i] = (float)from[i];
}

SC_DEFINE_KERNELS(sc_transform) = {
    .convolve = convolve, .multiply = multiply, .products = products, .store = store};
