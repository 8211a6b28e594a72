/* The inner loops of rank estimation. Each gives the same bits on every instruction set. */
#ifndef SC_RANK_KERNELS_H
#define SC_RANK_KERNELS_H

#include "base/isa.h"
#include "rank/costs.h"

static inline size_t sc_padded(size_t n) {
    return (n + 15) / 16 * 16;
}

typedef struct {
    /* False if a score is NaN or +inf, or all are -inf. */
    bool (*survey)(const double *scores, size_t n, sc_row_survey *row);
    /* Counts 2 for each score above `own`, and 1 for each that equals it. */
    size_t (*twice_ahead)(const double *scores, size_t n, double own);
    /* In the next three, n is an sc_padded() count. */
    /* With w = e^(-theta (x - origin)), or 0 where x is SC_NO_COST: the sums of w, w x and w x^2. */
    void (*moments)(const float *x, size_t n, float theta, float origin, double sums[3]);
    /* Those weights, for an origin of 0. `x` and `w` may be the same. */
    void (*weights)(const float *x, size_t n, float theta, float *w);
    /* Adds the cost of one draw to each of n sums. The draws are a function of the seed. */
    void (*draw)(const uint32_t *alias, uint32_t mask, const int64_t *cost, uint64_t seed, size_t n,
                 int64_t *sums);
    /* The sums of count w and of count w^2. */
    void (*weighted_sums)(const float *w, const uint16_t *count, size_t n, double sums[2]);
} sc_rank_kernels;

SC_DECLARE_KERNELS(sc_rank);

#endif
