#include "attack/evidence.h"

#include "attack/kernels.h"
#include "base/memory.h"
#include "stats/correlation_score.h"

#include <string.h>

/* n times the sum of squares about the mean; NaN if that is only rounding. */
static double spread(double n, double sum, double squares) {
    double about_mean = n * squares - sum * sum;
    return about_mean > 1e-10 * n * squares ? about_mean : NAN;
}

void sc_correlation_scores(const sc_correlation_sums *sums, double *scores) {
    double of_traces = spread(sums->n, sums->y, sums->yy);
    for (size_t k = 0; k < SC_VALUES; k++) {
        double covariance = sums->n * sums->hy[k] - sums->h[k] * sums->y;
        double r = covariance / sqrt(of_traces * spread(sums->n, sums->h[k], sums->hh[k]));
        scores[k] = sc_correlation_score(r, sums->n);
    }
}

void sc_evidence_scores(const double *evidence, bool correlation, size_t subkeys, double *scores) {
    for (size_t i = 0; i < subkeys; i++, scores += SC_VALUES, evidence += sc_evidence_width(correlation)) {
        if (correlation)
            sc_correlation_scores((const sc_correlation_sums *)evidence, scores);
        else
            memcpy(scores, evidence, SC_VALUES * sizeof *scores);
        double best = scores[0];
        for (size_t k = 1; k < SC_VALUES; k++)
            best = SC_MAX(best, scores[k]);
        for (size_t k = 0; k < SC_VALUES; k++)
            scores[k] -= best;
    }
}

void sc_predictions_by_input(const double *prediction, const uint8_t *table, uint8_t extra,
                             double *by_input) {
    for (size_t u = 0; u < SC_VALUES; u++)
        by_input[u] = prediction[table[u] ^ extra];
}

void sc_correlation_add(sc_correlation_sums *sums, const sc_projections *projections,
                        const double *by_input) {
    const sc_attack_kernels *kernels = SC_KERNELS(sc_attack);
    for (size_t text = 0; text < SC_VALUES; text++)
        if (projections->counts[text] > 0) {
            kernels->correlate(sums, by_input, text, projections->counts[text], projections->sums[text]);
            sums->n += projections->counts[text];
            sums->y += projections->sums[text];
        }
    sums->yy += projections->squares;
}
