/* One block of Monte Carlo samples, weighed. A key that is ahead of the known one weighs 1 / p, in units
 * of the known key's own 1 / p, so at most 1. A tie weighs 1/2, and a key that is behind nothing. */
#ifndef SC_RANK_BLOCK_H
#define SC_RANK_BLOCK_H

#include "rank/costs.h"

enum { SC_BLOCK = 1024 };

typedef struct {
    double mean, variance; /* the block's estimate of the mean weight, and that estimate's variance */
    double heaviest;       /* the square of the most that a sample could weigh, summed over the sides */
    double ahead;          /* the share of the keys that are ahead, ties counting half */
} sc_block_summary;

/* Samples of equal cost make a group. Each side's samples are independent of the other's. */
typedef struct {
    size_t sides, groups;
    uint16_t count[2][2 * SC_BLOCK];
    float weight[2][2 * SC_BLOCK]; /* of a sample: the mean over the keys that it is part of */
    sc_block_summary summary;
} sc_block;

/* Both take the costs of n samples, from 2 to SC_BLOCK, drawn with the tilt `theta`. */

/* Each sample is a whole key. */
void sc_block_weigh_alone(sc_block *block, const sc_costs *costs, float theta, const int64_t *sums, size_t n);
/* Each left half makes a key with each right half. */
void sc_block_weigh_joined(sc_block *block, const sc_costs *costs, float theta, const int64_t *left,
                           const int64_t *right, size_t n);

/* Writes the weights of one side's n samples. */
void sc_block_list(const sc_block *block, size_t side, float *weights);

#endif
