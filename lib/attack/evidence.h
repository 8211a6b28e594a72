/* What some traces say about one subkey, in a form that adds up over traces. For likelihoods that is the
 * row of 256 scores itself. For profiled correlation it is the sums that Pearson's r is made of. */
#ifndef SC_ATTACK_EVIDENCE_H
#define SC_ATTACK_EVIDENCE_H

#include "model/model.h"

/* h is a guess's prediction for a trace and y the trace's projection. */
typedef struct {
    double h[SC_VALUES], hh[SC_VALUES], hy[SC_VALUES];
    double n, y, yy;
} sc_correlation_sums;

/* Doubles in one subkey's evidence. */
static inline size_t sc_evidence_width(bool correlation) {
    return correlation ? sizeof(sc_correlation_sums) / sizeof(double) : SC_VALUES;
}

/* Writes subkeys x 256 natural-log scores; the best of each row is 0. */
void sc_evidence_scores(const double *evidence, bool correlation, size_t subkeys, double *scores);

/* Projections of traces, by the byte that is XORed with the subkey. */
typedef struct {
    double counts[SC_VALUES], sums[SC_VALUES], squares;
} sc_projections;

static inline void sc_projections_add(sc_projections *projections, uint8_t text, double y) {
    projections->counts[text]++;
    projections->sums[text] += y;
    projections->squares += y * y;
}

/* by_input[u] = prediction[table[u] ^ extra] */
void sc_predictions_by_input(const double *prediction, const uint8_t *table, uint8_t extra, double *by_input);

/* Adds traces for which guess k predicts by_input[text ^ k]. */
void sc_correlation_add(sc_correlation_sums *sums, const sc_projections *projections, const double *by_input);

/* Writes sc_correlation_score() of each guess. */
void sc_correlation_scores(const sc_correlation_sums *sums, double *scores);

#endif
