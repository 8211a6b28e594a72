/* Cyclic convolution of many histograms, with FFTW. Safe from any thread. */
#ifndef SC_RANK_CONVOLVE_H
#define SC_RANK_CONVOLVE_H

#include <stddef.h>

/* The least length of at least n that transforms quickly. */
size_t sc_convolve_length(size_t n);

/* Adds histogram `index` to bins[0 .. length), which are zero. Called from several threads at once. */
typedef void sc_histogram_filler(const void *context, size_t index, double *bins, size_t length);

/* The convolution of `count` >= 1 histograms that each sum to 1; the caller frees it. The root of the
 * sum of its squared errors is at most sc_convolve_error(). */
double *sc_convolve(size_t count, size_t length, sc_histogram_filler *fill, const void *context);
double sc_convolve_error(size_t count, size_t length);

#endif
