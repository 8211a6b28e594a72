#include "attack/spectrum.h"

#include "base/memory.h"
#include "stats/walsh.h"

#include <cblas.h>

void sc_sample_weights(const sc_model *model, double *weights) {
    size_t length = model->length;
    SC_SCOPED double *units = SC_NEW(double, (length + 1) * length);
    for (size_t s = 0; s < length; s++)
        units[s * length + s] = 1;
    sc_model_score_sums(model, length, units + length * length, units, NULL, weights);
}

double *sc_spectrum_new(const sc_model *model, const uint8_t *table) {
    size_t length = model->length;
    SC_SCOPED double *weights = SC_NEW_ALIGNED(double, (length * SC_VALUES));
    double *spectrum = SC_NEW_ALIGNED(double, (length * SC_VALUES));
    sc_sample_weights(model, weights);
    for (size_t u = 0; u < SC_VALUES; u++)
        for (size_t s = 0; s < length; s++)
            spectrum[u * length + s] = weights[s * SC_VALUES + table[u]];
    sc_walsh(spectrum, length);
    return spectrum;
}

void sc_spectrum_scores(const double *spectrum, const sc_model *model, const uint8_t *table,
                        const sc_class_sums *by_text, double *scores) {
    size_t length = model->length;
    SC_SCOPED double *zeros = SC_NEW(double, length);
    SC_SCOPED double *sums = sc_copy(by_text->sums, SC_VALUES * length * sizeof *sums);
    /* Each trace also adds the likelihoods of a window that equals the offset. */
    double at_offset[SC_VALUES], constant[SC_VALUES][2];
    sc_model_score_sums(model, 1, &(double){1}, zeros, by_text->offset, at_offset);
    for (size_t u = 0; u < SC_VALUES; u++) {
        constant[u][0] = at_offset[table[u]] - at_offset[0];
        constant[u][1] = by_text->counts[u];
    }
    sc_walsh(constant[0], 2);
    sc_walsh(sums, length);
    scores[0] = 0; /* the same for every guess */
    for (size_t u = 1; u < SC_VALUES; u++) {
        double product = cblas_ddot((int)length, sums + u * length, 1, spectrum + u * length, 1);
        scores[u] = (product + constant[u][0] * constant[u][1]) / SC_VALUES;
    }
    sc_walsh(scores, 1);
}
