/* Kernels on rows of log-likelihoods. */
#ifndef SC_MODEL_LIKELIHOOD_H
#define SC_MODEL_LIKELIHOOD_H

#include "base/isa.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* out = scores + bias, less the largest of the row, for rows of 256. Nothing ends below -1e30. */
    void (*level)(const double *scores, const double *bias, size_t rows, float *out);
    /* The same from rows, and a bias, of 9 Hamming weights. It writes rows of 256. */
    void (*level_weights)(const double *scores, const double *bias, size_t rows, float *out);
    /* 8 + log2 of the posterior of values[row] under a uniform prior, from the same. */
    void (*information)(const double *scores, const double *bias, const uint8_t *values, size_t rows,
                        float *bits);
} sc_likelihood_kernels;

SC_DECLARE_KERNELS(sc_likelihood);

#endif
