#include "model/points.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/classes.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

/* A sample is determined by others if they leave less than this share of its variance. */
static const double least_novelty = 1e-9;

/* What stands out of a chi-square, on the scale of one with a single degree of freedom. */
static double beyond_noise(double chi, double freedom) {
    return freedom > 0 && chi > freedom ? (chi - freedom) * (chi - freedom) / (2 * chi) : 0;
}

/* For n quantities of mean 0 and variance 1, from each class's sum of them. The variance of `products` is
 * that only for Gaussian noise, so there what no linear model explains is taken for noise too. */
static void weigh_evidence(const sc_classes *classes, const double *totals, size_t n, bool products,
                           double *evidence) {
    const sc_basis *basis = &classes->basis;
    SC_SCOPED double *coefficients = SC_NEW(double, (SC_BASIS_SIZE + 1) * n);
    double *between = coefficients + SC_BASIS_SIZE * n, rows = classes->rows;
    sc_basis_project(basis, totals, classes->count, n, coefficients);
    for (size_t c = 0; c < classes->count; c++) {
        double share = classes->sums->counts[c] > 0 ? 1 / classes->sums->counts[c] : 0;
        for (size_t i = 0; i < n; i++)
            between[i] += totals[c * n + i] * totals[c * n + i] * share;
    }
    for (size_t i = 0; i < n; i++) {
        double weight = coefficients[n + i] * coefficients[n + i], bits = 0;
        for (size_t f = 2; f < SC_BASIS_SIZE; f++)
            bits += coefficients[f * n + i] * coefficients[f * n + i];
        double rest = between[i] - weight - bits, rest_freedom = (double)basis->seen - basis->rank;
        double noise = products && rest_freedom > 0 ? fmax(rest / rest_freedom, 1) : 1;
        double explained = weight / noise + beyond_noise(bits / noise, basis->bit_rank) +
                           beyond_noise(rest / noise, rest_freedom);
        evidence[i] = -rows * log(fmax(1 - explained / rows, 1e-6));
    }
}

/* Raises each sample's evidence to that of its best centred product with any sample. */
static void add_second_order(const sc_classes *classes, double *evidence) {
    size_t size = classes->size, pairs = size * (size + 1) / 2;
    SC_SCOPED double *all = SC_NEW(double, 2 * size * size);
    SC_SCOPED double *totals = SC_NEW(double, (classes->count + 2) * pairs);
    double *own = all + size * size, *scale = totals + classes->count * pairs, *found = scale + pairs;
    sc_classes_scatter(classes, all);
    cblas_dscal(size * size, 1 / classes->rows, all, 1);
    for (size_t i = 0, pair = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            scale[pair++] = 1 / sqrt(1 + all[i * size + j] * all[i * size + j]);
    for (size_t c = 0; c < classes->count; c++) {
        double count = classes->sums->counts[c];
        sc_classes_class_scatter(classes, c, own);
        for (size_t i = 0, pair = 0; i < size; i++)
            for (size_t j = 0; j <= i; j++, pair++)
                totals[c * pairs + pair] = (own[i * size + j] - count * all[i * size + j]) * scale[pair];
    }
    weigh_evidence(classes, totals, pairs, true, found);
    double luck = 2 * log((double)size); /* of the best of that many partners */
    for (size_t i = 0, pair = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++, pair++) {
            evidence[i] = fmax(evidence[i], found[pair] - luck);
            evidence[j] = fmax(evidence[j], found[pair] - luck);
        }
}

static void rank_samples(const sc_classes *classes, sc_ranking ranking, double *merit) {
    if (ranking == SC_BY_SOST)
        sc_class_sums_sost(classes->sums, merit);
    else if (ranking == SC_BY_SNR)
        sc_class_sums_snr(classes->sums, merit);
    else if (ranking == SC_BY_EVIDENCE)
        weigh_evidence(classes, classes->totals, classes->size, false, merit);
    else
        for (size_t i = 0; i < classes->size; i++)
            merit[i] = -INFINITY;
    if (classes->sums->class_products && (ranking == SC_BY_EVIDENCE || ranking == SC_BY_SECOND_ORDER))
        add_second_order(classes, merit);
}

double sc_points_clarity(const sc_class_sums *sums) {
    if (sc_class_sums_rows(sums) < 2)
        return 0;
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, NULL, sums->samples);
    SC_SCOPED double *evidence = SC_NEW(double, sums->samples);
    rank_samples(classes, SC_BY_EVIDENCE, evidence);
    double strongest = 0;
    for (size_t i = 0; i < sums->samples; i++)
        strongest = fmax(strongest, evidence[i]);
    return strongest / (2 * log(1000.0 * sums->samples));
}

/* Merits that differ only by rounding count as equal, so that the units of the samples do not matter. */
static int by_merit(const void *a, const void *b, void *merits) {
    uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    float x = (float)((const double *)merits)[i], y = (float)((const double *)merits)[j];
    return x != y ? (x < y) - (x > y) : (i > j) - (i < j);
}

static bool is_apart(sc_point_settings settings, const uint32_t *points, size_t count, uint32_t sample) {
    for (size_t k = 0; settings.spacing > 1 && k < count; k++) {
        size_t a = settings.columns ? settings.columns[points[k]] : points[k];
        size_t b = settings.columns ? settings.columns[sample] : sample;
        if (SC_MAX(a, b) - SC_MIN(a, b) < settings.spacing)
            return false;
    }
    return true;
}

/* Grows the Cholesky factor of the points' scatter, in rows of `width`, by one sample unless that adds
 * nothing. */
static bool is_novel(const double *scatter_row, uint32_t sample, const uint32_t *points, size_t count,
                     double *factor, size_t width) {
    double *row = factor + count * width;
    for (size_t k = 0; k < count; k++)
        row[k] = (scatter_row[points[k]] - sc_dot(row, factor + k * width, k)) / factor[k * width + k];
    double left = scatter_row[sample] - sc_dot(row, row, count);
    row[count] = sqrt(fmax(left, 0));
    return left > least_novelty * scatter_row[sample];
}

size_t sc_points_choose(const sc_class_sums *sums, sc_point_settings settings, size_t most,
                        uint32_t *points) {
    size_t samples = sums->samples, count = 0;
    most = SC_MIN(most, samples);
    if (sc_class_sums_rows(sums) < 2)
        return 0;
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, NULL, samples);
    SC_SCOPED uint32_t *order = sc_copy(classes->points, samples * sizeof *order);
    SC_SCOPED double *merit = SC_NEW(double, samples);
    rank_samples(classes, settings.ranking, merit);
    qsort_r(order, samples, sizeof *order, by_merit, merit);

    SC_SCOPED double *scatter = NULL;
    if (sums->products || sums->class_products) {
        scatter = SC_NEW(double, (samples * samples + most * most));
        sc_classes_scatter(classes, scatter);
    }
    for (size_t i = 0; i < samples && count < most; i++) {
        uint32_t sample = order[i];
        if (classes->scale[sample] > 0 && is_apart(settings, points, count, sample) &&
            (!scatter ||
             is_novel(scatter + sample * samples, sample, points, count, scatter + samples * samples, most)))
            points[count++] = sample;
    }
    return count;
}
