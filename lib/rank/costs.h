/* A table in fixed point, so that sums do not depend on their order and ties survive. A value's cost is
 * its distance from the best of its row; a key is ahead of the known key if its costs add up to less. */
#ifndef SC_RANK_COSTS_H
#define SC_RANK_COSTS_H

#include "rank/rank.h"

/* The known key's cost is in [2^(SC_COST_BITS - 1), 2^SC_COST_BITS), give or take rounding, or is 0. */
enum { SC_COST_BITS = 43 };

/* What one pass over a table tells. */
typedef struct {
    double best, worst, mean, variance; /* of the possible guesses; the mean is measured down from `best` */
    size_t possible;
} sc_row_survey;

/* Fills rows[0 .. subkeys). Refuses what sc_rank() refuses. */
bool sc_table_survey(sc_score_table table, sc_row_survey *rows, sc_error *err);

static inline bool sc_guess_possible(const sc_row_survey *row, double score) {
    return row->best - score < SC_IMPOSSIBLE_GAP;
}

typedef struct {
    size_t rows, stride; /* rows with nothing to choose are left out; the stride is a multiple of 16 */
    size_t *counts;      /* of the values kept in each row, which come first in it, in no order */
    int64_t *cost;       /* clamped at twice the limit */
    float *relative;     /* cost / limit, never clamped; SC_NO_COST past a row's count */
    int64_t limit;       /* the known key's cost */
    int64_t slack;       /* sums this near to the limit are ties: rounding cannot tell them apart */
    double gap;          /* the limit, as a score */
    double log2_factor;  /* how many keys each combination of these rows stands for, */
    double factor;       /* and the same as a plain count */
} sc_costs;

#define SC_NO_COST 1e18f

/* The key must be possible. `mirrored` measures up from each row's worst, to count the keys behind the
 * known one. `pruned` drops the values that are too costly to be in any key that counts. */
sc_costs sc_costs_new(sc_score_table table, const sc_row_survey *rows, const uint16_t *key, bool mirrored,
                      bool pruned);
void sc_costs_free(sc_costs *costs);

/* What the estimators give: log2 of (keys ahead + half the ties), which is at least -1 since the known
 * key ties with itself. */
typedef struct {
    double estimate, low, high;
} sc_log2_count;

/* log2(2^a + 2^b) and log2(2^a - 2^b); the second is -inf unless a > b. */
double sc_log2_add(double a, double b);
double sc_log2_subtract(double a, double b);

/* How a count turns into a rank. */
typedef struct {
    bool mirrored;
    double log2_keys; /* all the possible ones */
} sc_rank_frame;

sc_log2_count sc_rank_of_count(sc_rank_frame frame, sc_log2_count count);

#endif
