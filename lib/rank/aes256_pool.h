/* What is known of one column's 2^64 values, weighted by e^(delta * score), with scores counted from the
 * key's own. The best lefts and the key's own are strata with exact weights: they weigh much, and chance
 * would draw them unevenly. The other lefts are sampled, in independent groups. */
#ifndef SC_RANK_AES256_POOL_H
#define SC_RANK_AES256_POOL_H

#include "rank/aes256_column.h"

enum { SC_POOL_GROUPS = 32 };

typedef struct sc_pool sc_pool;

/* Writes the query for the tables of the strata, which lasts as long as the pool. The caller owns the result.
 */
sc_pool *sc_pool_new(const double *round_one, const uint8_t *key, size_t column, sc_column_query *query);
void sc_pool_free(sc_pool *pool); /* accepts NULL */

/* Borrows the answer to that query, which the functions below need. */
void sc_pool_set_tables(sc_pool *pool, const sc_right_table *tables);
/* Round 2 under the key's own left; borrowed. */
const sc_right_table *sc_pool_own_table(const sc_pool *pool);

/* Chooses the kind of score, then the weights. Both forget the samples. The second forecasts ln of the total
 * weight, taking round 2 under the sampled lefts to look as it does under the listed wrong ones. */
void sc_pool_start(sc_pool *pool, bool joint);
double sc_pool_tilt(sc_pool *pool, float delta);
/* The deviation of ln of round 2's weight among those lefts. Above 1, rare lefts may outweigh the forecast.
 */
double sc_pool_spread(const sc_pool *pool);
/* How much sampling the column needs, from 0 to 1: little where round 1 rules the sampled lefts out. */
double sc_pool_need(const sc_pool *pool);

/* Whether each group has that many lefts, or none can be drawn. */
bool sc_pool_has(const sc_pool *pool, size_t per_group);
/* Draws more lefts, towards that many in each group, and returns the query about them: one without lefts once
 * there are enough. It lasts until its answer is added. */
sc_column_query sc_pool_draw_lefts(sc_pool *pool, size_t per_group, uint64_t seed);
void sc_pool_add_answer(sc_pool *pool, const sc_column_query *query, const double *answer);

typedef struct {
    double score;
    bool own; /* it is the key's own value, and not just tied with it */
} sc_pool_point;

/* Draws `count` values by their weights in one group, in no random order, and returns ln of the group's
 * estimate of the total weight. Safe from any thread. */
double sc_pool_draw(const sc_pool *pool, size_t group, sc_random *random, sc_pool_point *points,
                    size_t count);

#endif
