#include "attack/own_key.h"

#include "attack/evidence.h"
#include "base/memory.h"
#include "stats/tails.h"

#include <math.h>

/* The texts are taken as text ^ key, which makes the key guess 0. */
bool sc_own_key_leads(const sc_class_sums *by_value, const uint8_t *table) {
    double weights[SC_VALUES], scores[SC_VALUES], own = 0, others = 0;
    for (size_t u = 0; u < SC_VALUES; u++)
        weights[u] = __builtin_popcount(table[u]) - 4;
    for (size_t s = 0; s < by_value->samples; s++) {
        sc_projections projections = {0};
        sc_correlation_sums sums = {0};
        for (size_t u = 0; u < SC_VALUES; u++) {
            projections.counts[u] = by_value->counts[table[u]];
            projections.sums[u] = by_value->sums[table[u] * by_value->samples + s];
            projections.squares += by_value->squares[table[u] * by_value->samples + s];
        }
        sc_correlation_add(&sums, &projections, weights);
        sc_correlation_scores(&sums, scores);
        own = fmax(own, fabs(scores[0]));
        for (size_t guess = 1; guess < SC_VALUES; guess++)
            others = fmax(others, fabs(scores[guess]));
    }
    /* At the key addition, the key's complement ties with it. */
    return own > 0 && own >= others * (1 - 1e-9);
}

bool sc_means_differ(const sc_class_sums *by_value, double chance) {
    SC_SCOPED double *snr = SC_NEW(double, by_value->samples);
    double classes = 0, greatest = 0, rows = sc_class_sums_rows(by_value);
    for (size_t c = 0; c < by_value->classes; c++)
        classes += by_value->counts[c] > 0;
    sc_class_sums_snr(by_value, snr);
    for (size_t s = 0; s < by_value->samples; s++)
        greatest = fmax(greatest, snr[s]);
    return classes > 1 && rows > classes &&
           sc_f_tail(greatest * (rows - classes) / (classes - 1), classes - 1, rows - classes) *
                   by_value->samples <
               chance;
}
