/* Convolution with a fixed list of taps: one by one, or by overlapping Fourier transforms where that is
 * quicker. */
#ifndef SC_LEAKAGE_FILTER_H
#define SC_LEAKAGE_FILTER_H

#include "base/fourier.h"

typedef struct {
    const double *taps; /* borrowed */
    size_t count;       /* 0 for no filter */
    sc_fourier fourier;
    fftw_complex *response; /* NULL for a few taps. The caller frees it. */
} sc_filter;

sc_filter sc_filter_new(const double *taps, size_t count);

/* x[i] = the sum of taps[k] x[i + count - 1 - k], for i below n. The rounding depends on n. */
void sc_filter_apply(const sc_filter *filter, double *x, size_t n);

#endif
