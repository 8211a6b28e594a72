/* The 2^32 lefts of one column, by their round-1 scores: the best are listed, and the rest are drawn. */
#ifndef SC_RANK_AES256_LEFTS_H
#define SC_RANK_AES256_LEFTS_H

#include "rank/aes256_column.h"

typedef struct sc_lefts sc_lefts;

/* From the 16 x 256 finite scores of round 1. Writes the `count` best lefts to `best`, in order; count is
 * at most 4096. The caller owns the result. */
sc_lefts *sc_lefts_new(const double *round_one, size_t column, size_t count, uint32_t *best);
void sc_lefts_free(sc_lefts *lefts); /* accepts NULL */

/* The sum of its four bytes' scores, less that of the best left. */
double sc_lefts_score(const sc_lefts *lefts, uint32_t left);

/* Sets the delta of the draws, and returns ln of the sum of e^(delta * score) over the unlisted lefts:
 * -inf if that underflows, and then none can be drawn. */
double sc_lefts_tilt(sc_lefts *lefts, double delta);
/* One of those, in proportion to its term. */
uint32_t sc_lefts_draw(const sc_lefts *lefts, sc_random *random);

#endif
