/* An attack repeated on parts of its traces, to show how the rank depends on which ones were measured.
 * The traces were scored once, in runs; here their evidence is only added up. */
#ifndef SC_ATTACK_REPEATS_H
#define SC_ATTACK_REPEATS_H

#include "attack/evidence.h"

/* All borrowed. */
typedef struct {
    const double *evidence; /* runs x subkeys x sc_evidence_width() */
    size_t subkeys;
    bool correlation;
    const uint8_t *key; /* one byte for each subkey */
} sc_trace_runs;

/* Each rank of a whole key is estimated to this width, which is small beside their spread. */
#define SC_REPEAT_BITS 1.0

typedef struct {
    const sc_range *units; /* the ranges of runs that are shuffled */
    size_t unit_count, orders;
    const size_t *rungs; /* ascending numbers of units */
    size_t rung_count;
    bool key_rank; /* without it, a key that is not the best has an infinite log2 rank */
} sc_shuffles;

/* Adds the units in random orders, and ranks at each rung.
 * Writes log2_ranks[order][rung], and subkey_ranks[order][rung][subkey] from 1 to 256. */
bool sc_repeat_orders(const sc_trace_runs *runs, sc_shuffles shuffles, uint64_t seed, double *log2_ranks,
                      double *subkey_ranks, sc_error *err);

/* Writes the log2 rank from each of some ranges of runs. */
bool sc_repeat_groups(const sc_trace_runs *runs, const sc_range *groups, size_t count, uint64_t seed,
                      double *log2_ranks, sc_error *err);

typedef struct {
    double mean, success_rate; /* the share that are 0 */
    double quantiles[5];       /* the least, the quartiles by linear interpolation, and the greatest */
} sc_rank_spread;

/* Of `count` log2 ranks, at least one, that lie `stride` apart. */
sc_rank_spread sc_repeat_spread(const double *log2_ranks, size_t count, size_t stride);

#endif
