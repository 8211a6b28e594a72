/* The 2^32 lefts of one column, by their round-1 scores: the best are listed, and the rest are drawn. */
#ifndef SC_RANK_AES256_LEFTS_H
#define SC_RANK_AES256_LEFTS_H

#include "rank/aes256_column.h"

typedef struct sc_lefts sc_lefts;

/* From the 16 x 256 finite scores of round 1. The caller owns the result. */
sc_lefts *sc_lefts_new(const double *round_one, size_t column);
void sc_lefts_free(sc_lefts *lefts); /* accepts NULL */

/* Lists the next `count` best lefts, in order. */
void sc_lefts_list(sc_lefts *lefts, size_t count, uint32_t *best);

/* The sum of its four bytes' scores, less that of the best left. */
double sc_lefts_score(const sc_lefts *lefts, uint32_t left);

/* Sets the delta of the draws, and returns ln of the sum of e^(delta * score) over the unlisted lefts:
 * -inf if that underflows, and then none can be drawn. */
double sc_lefts_tilt(sc_lefts *lefts, double delta);
/* Draws `count` of those. Each of them, taken at random, comes in proportion to its term, but together they
 * lie more evenly over the scores than independent draws, the more so as `candidates` for each are looked at.
 */
void sc_lefts_draw(const sc_lefts *lefts, uint64_t seed, size_t count, size_t candidates, uint32_t *drawn);

#endif
