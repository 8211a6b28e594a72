/* Kernels on rows of log-likelihoods. */
#ifndef SC_MODEL_LIKELIHOOD_H
#define SC_MODEL_LIKELIHOOD_H

#include "base/isa.h"

#include <stddef.h>
#include <stdint.h>

static inline size_t sc_padded_points(size_t count) {
    return (count + 7) / 8 * 8;
}

typedef struct {
    /* out = scores + bias, less the largest of the row, for rows of 256. Nothing ends below -1e30. */
    void (*level)(const double *scores, const double *bias, size_t rows, float *out);
    /* The same from rows, and a bias, of 9 Hamming weights. It writes rows of 256. */
    void (*level_weights)(const double *scores, const double *bias, size_t rows, float *out);
    /* 8 + log2 of the posterior of values[row] under a uniform prior, from the same. */
    void (*information)(const double *scores, const double *bias, const uint8_t *values, size_t rows,
                        float *bits);
    /* Adds to `sums` a row of `size` points, then for each point its products with those up to it. Each of
     * those rows is padded as by sc_padded_points(), and so are the points, with zeros. */
    void (*add_quadratic)(const double *points, size_t size, double *sums);
} sc_likelihood_kernels;

SC_DECLARE_KERNELS(sc_likelihood);

#endif
