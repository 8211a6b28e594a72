/* One independent estimate of the number of other keys that beat the known one, a tie counting half. */
#ifndef SC_RANK_AES256_GROUP_H
#define SC_RANK_AES256_GROUP_H

#include "rank/aes256_pool.h"

typedef struct {
    double log_weight; /* of all keys; it bounds the rank */
    double log_count;  /* -inf without a hit */
    double share_above;
    double mean, variance; /* of the drawn keys' scores, less the known key's */
} sc_group_estimate;

/* Draws `points` values of each column, pairs columns 0 and 1 and columns 2 and 3 at random, and counts
 * over all points^2 keys that two pairs make. Its expectation is the true count. */
sc_group_estimate sc_group_count(sc_pool *const pools[SC_COLUMNS], size_t group, size_t points, double delta,
                                 uint64_t seed);

#endif
