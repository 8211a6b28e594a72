/* Scores as other tools write them. */
#ifndef SC_RANK_SCALE_H
#define SC_RANK_SCALE_H

#include "rank/rank.h"

typedef enum {
    SC_SCALE_LOG,
    SC_SCALE_LOG2,
    SC_SCALE_LINEAR,              /* probabilities, normalised or not */
    SC_SCALE_CORRELATION,         /* sc_correlation_score() of |r|; the number of traces changes no rank */
    SC_SCALE_SIGNED_CORRELATION,  /* the same of r, for a profiled attack */
    SC_SCALE_CORRELATION_PRODUCT, /* the product of |r|, as in the MCRank paper */
} sc_scale;

extern const char *const sc_scale_names[]; /* ends with NULL */

/* Converts a table to natural logs in place. Refuses a negative probability or a correlation past 1. */
bool sc_scores_to_log(double *scores, size_t subkeys, size_t values, sc_scale scale, sc_error *err);

/* Whether every row lies in [0, 1] and sums to about 1. */
bool sc_looks_like_probabilities(sc_score_table table);

#endif
