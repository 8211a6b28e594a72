/* The loops of a search. Every array has SC_MATCH_SLACK spare elements after its end. */
#ifndef SC_ALIGN_MATCH_KERNELS_H
#define SC_ALIGN_MATCH_KERNELS_H

#include "base/isa.h"
#include "base/samples.h"

enum { SC_MATCH_SLACK = 160 };

typedef struct {
    double sum, squares, products;
} sc_segment_sums;

typedef struct {
    /* Writes the samples less a typical one, in both precisions. Returns the sum of their squares. */
    double (*centre)(const void *from, sc_dtype type, size_t n, double *wide, float *narrow);
    /* products[o] = sum of reference[i] * x[o + i] */
    void (*slide)(const float *x, size_t offsets, const float *reference, size_t length, float *products);
    /* Filters a real signal whose pairs of samples were transformed as n complex numbers:
     * out[k] = direct[k] z[k] + mirrored[k] conj(z[n - k]), with z[n] = z[0]. */
    void (*filter)(const float *z, size_t n, const float *direct, const float *mirrored, float *out);
    /* spreads[o] = scale * the sum of the squared deviations of x[o .. o + length) from their mean */
    void (*spreads)(const double *x, size_t offsets, size_t length, double scale, float *spreads);
    /* Replaces each product by (product * scale + error) / sqrt(spread), or by -infinity where the spread
     * is below `flat`. Returns the largest of the same with the error subtracted. */
    float (*bound)(float *products, const float *spreads, size_t offsets, float scale, float error,
                   float flat);
    /* The first index from `first` whose value is at least `level`, or n. */
    size_t (*next_above)(const float *values, size_t first, size_t n, float level);
    /* Of x[i] - x[0], its square, and its product with reference[i], in the same order on every processor. */
    sc_segment_sums (*sums)(const double *x, const double *reference, size_t length);
} sc_match_kernels;

SC_DECLARE_KERNELS(sc_match);

#endif
