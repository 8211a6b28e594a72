#include "leakage/filter.h"

#include "base/memory.h"
#include "leakage/transform.h"

#include <string.h>

enum { FEW_TAPS = 64, TAPS_A_BUTTERFLY = 6 /* what a transform costs, by length x log2 length */ };

static void load(double *block, size_t length, const double *from, size_t count) {
    memset(mempcpy(block, from, count * sizeof *block), 0, (length - count) * sizeof *block);
}

sc_filter sc_filter_new(const double *taps, size_t count) {
    sc_filter filter = {taps, count};
    if (count <= FEW_TAPS)
        return filter;
    size_t length = 1024;
    while (length < 4 * count)
        length *= 2;
    filter.fourier = sc_fourier_plans(length);
    filter.response = SC_NEW_ALIGNED(fftw_complex, length / 2 + 1);
    SC_SCOPED double *block = SC_NEW_ALIGNED(double, length);
    for (size_t i = 0; i < length; i++)
        block[i] = i < count ? taps[i] / (double)length : 0;
    fftw_execute_dft_r2c(filter.fourier.forward, block, filter.response);
    return filter;
}

static void apply_by_blocks(const sc_filter *filter, double *x, size_t n, size_t step) {
    size_t length = filter->fourier.length, overlap = filter->count - 1;
    SC_SCOPED double *block = SC_NEW_ALIGNED(double, 2 * length + 2);
    double *spectrum = block + length;
    for (size_t first = 0; first < n; first += step) {
        size_t count = SC_MIN(step, n - first);
        load(block, length, x + first, count + overlap);
        fftw_execute_dft_r2c(filter->fourier.forward, block, (fftw_complex *)spectrum);
        SC_KERNELS(sc_transform)->multiply(spectrum, filter->response[0], length / 2 + 1);
        fftw_execute_dft_c2r(filter->fourier.backward, (fftw_complex *)spectrum, block);
        memcpy(x + first, block + overlap, count * sizeof *x);
    }
}

void sc_filter_apply(const sc_filter *filter, double *x, size_t n) {
    if (filter->response) {
        size_t length = filter->fourier.length, step = length - filter->count + 1,
               blocks = (n + step - 1) / step;
        if (TAPS_A_BUTTERFLY * blocks * length * (size_t)__builtin_ctzll(length) < n * filter->count) {
            apply_by_blocks(filter, x, n, step);
            return;
        }
    }
    SC_KERNELS(sc_transform)->convolve(x, n, filter->taps, filter->count, x);
}
