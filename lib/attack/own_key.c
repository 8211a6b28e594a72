#include "attack/own_key.h"

#include "base/memory.h"
#include "model/model.h"
#include "stats/tails.h"
#include "stats/walsh.h"

#include <math.h>

/* Replaces each column of 256 rows by its sums  sum over u of f[u ^ guess] column[u],  given the
 * transform of f / 256. */
static void correlate(double *rows, size_t width, const double *spectrum_of_f) {
    sc_walsh(rows, width);
    for (size_t u = 0; u < SC_VALUES; u++)
        for (size_t s = 0; s < width; s++)
            rows[u * width + s] *= spectrum_of_f[u];
    sc_walsh(rows, width);
}

/* Writes the sums about their means, by text ^ key, in units of each sample's deviation. */
static void standardise(const sc_class_sums *by_value, const uint8_t *table, double *rows) {
    size_t n = by_value->samples;
    double count = sc_class_sums_rows(by_value);
    for (size_t s = 0; s < n; s++) {
        double sum = 0, squares = 0;
        for (size_t value = 0; value < SC_VALUES; value++) {
            sum += by_value->sums[value * n + s];
            squares += by_value->squares[value * n + s];
        }
        double mean = sum / count, spread = squares - sum * mean;
        double scale = spread > 1e-10 * squares ? 1 / sqrt(spread) : 0;
        for (size_t u = 0; u < SC_VALUES; u++)
            rows[u * n + s] = (by_value->sums[table[u] * n + s] - by_value->counts[table[u]] * mean) * scale;
    }
}

/* The texts are taken as text ^ key, which makes the key guess 0. */
bool sc_own_key_leads(const sc_class_sums *by_value, const uint8_t *table) {
    size_t n = by_value->samples;
    double weights[SC_VALUES], squared[SC_VALUES], sums[SC_VALUES], squares[SC_VALUES];
    for (size_t u = 0; u < SC_VALUES; u++) {
        weights[u] = (__builtin_popcount(table[u]) - 4.0) / SC_VALUES;
        squared[u] = weights[u] * weights[u] * SC_VALUES;
        sums[u] = squares[u] = by_value->counts[table[u]];
    }
    sc_walsh(weights, 1);
    sc_walsh(squared, 1);
    correlate(sums, 1, weights);
    correlate(squares, 1, squared);
    SC_SCOPED double *covariances = SC_NEW(double, (SC_VALUES * n));
    standardise(by_value, table, covariances);
    correlate(covariances, n, weights);

    double count = sc_class_sums_rows(by_value), own = 0, others = 0;
    for (size_t guess = 0; guess < SC_VALUES; guess++) {
        double spread = squares[guess] - sums[guess] * sums[guess] / count, greatest = 0;
        for (size_t s = 0; s < n; s++)
            greatest = SC_MAX(greatest, fabs(covariances[guess * n + s]));
        double r = spread > 1e-10 * squares[guess] ? greatest / sqrt(spread) : 0;
        if (guess == 0)
            own = r;
        else
            others = SC_MAX(others, r);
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
