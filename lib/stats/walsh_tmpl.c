#include "stats/walsh.h"

static void butterflies(double *restrict low, double *restrict high, size_t n) {
    for (size_t i = 0; i < n; i++) {
        double sum = low[i] + high[i];
        high[i] = low[i] - high[i];
        low[i] = sum;
    }
}

static void transform(double *rows, size_t width) {
    for (size_t half = width; half < 256 * width; half *= 2)
        for (size_t at = 0; at < 256 * width; at += 2 * half)
            butterflies(rows + at, rows + at + half, half);
}

SC_DEFINE_KERNELS(sc_walsh) = {.transform = transform};
