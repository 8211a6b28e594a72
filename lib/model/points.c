#include "model/points.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "stats/scatter.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

/* A sample is determined by others if they leave less than this share of its variance. */
static const double least_novelty = 1e-9;

/* What stands out of a chi-square, on the scale of one with a single degree of freedom. */
static double beyond_noise(double chi, double freedom) {
    return freedom > 0 && chi > freedom ? (chi - freedom) * (chi - freedom) / (2 * chi) : 0;
}

/* For each of n quantities, the sum over the classes of total^2 / count. The caller frees them. */
static double *between_classes(const sc_classes *classes, const double *totals, size_t n) {
    double *between = SC_NEW(double, n);
    SC_KERNELS(sc_scatter)->between(totals, classes->sums->counts, classes->count, n, between);
    return between;
}

/* For n quantities of mean 0 and variance 1. The variance of `products` is that only for Gaussian noise, so
 * there what no linear model explains is taken for noise too. */
static void weigh_evidence(const sc_classes *classes, const double *slopes, const double *between, size_t n,
                           bool products, double *evidence) {
    const sc_basis *basis = &classes->basis;
    double rows = classes->rows;
    for (size_t i = 0; i < n; i++) {
        double weight = slopes[i] * slopes[i], bits = 0;
        for (size_t f = 1; f < SC_SLOPES; f++)
            bits += slopes[f * n + i] * slopes[f * n + i];
        double rest = between[i] - weight - bits, rest_freedom = (double)basis->seen - basis->rank;
        double noise = products && rest_freedom > 0 ? fmax(rest / rest_freedom, 1) : 1;
        double explained = weight / noise + beyond_noise(bits / noise, basis->bit_rank) +
                           beyond_noise(rest / noise, rest_freedom);
        evidence[i] = -rows * log(fmax(1 - explained / rows, 1e-6));
    }
}

static void weigh_first_order(const sc_classes *classes, double *evidence) {
    SC_SCOPED double *between = between_classes(classes, classes->sums->sums, classes->size);
    for (size_t i = 0; i < classes->size; i++)
        between[i] = (between[i] - classes->rows * classes->mean[i] * classes->mean[i]) * classes->scale[i] *
                     classes->scale[i];
    weigh_evidence(classes, classes->slopes, between, classes->size, false, evidence);
}

/* Raises each sample's evidence to that of its best centred product with any sample. */
static void add_second_order(const sc_classes *classes, double *evidence) {
    size_t size = classes->size, pairs = size * (size + 1) / 2;
    SC_SCOPED double *all = SC_NEW(double, 2 * size * size);
    SC_SCOPED double *totals = SC_NEW(double, (classes->count + 2) * pairs);
    double *own = all + size * size, *scale = totals + classes->count * pairs, *found = scale + pairs;
    sc_classes_scatter(classes, all);
    sc_scale(all, size * size, 1 / classes->rows);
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
    SC_SCOPED double *between = between_classes(classes, totals, pairs);
    SC_SCOPED double *moments = SC_NEW(double, (SC_BASIS_SIZE + SC_SLOPES) * pairs);
    sc_basis_moments(&classes->basis, totals, pairs, moments);
    sc_basis_slopes(&classes->basis, moments, pairs, moments + SC_BASIS_SIZE * pairs);
    weigh_evidence(classes, moments + SC_BASIS_SIZE * pairs, between, pairs, true, found);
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
        weigh_first_order(classes, merit);
    else
        for (size_t i = 0; i < classes->size; i++)
            merit[i] = -INFINITY;
    if (classes->sums->class_products && (ranking == SC_BY_EVIDENCE || ranking == SC_BY_SECOND_ORDER))
        add_second_order(classes, merit);
}

double sc_points_clarity(const sc_classes *classes) {
    if (classes->rows < 2)
        return 0;
    SC_SCOPED double *evidence = SC_NEW(double, classes->size);
    rank_samples(classes, SC_BY_EVIDENCE, evidence);
    double strongest = 0;
    for (size_t i = 0; i < classes->size; i++)
        strongest = fmax(strongest, evidence[i]);
    return strongest / (2 * log(1000.0 * classes->size));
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

/* Samples in the order of their merit, and the Cholesky factor of the `count` that were taken: a row for
 * each, of its share in every later sample. Adds the row of sample `at`, unless the others leave nothing of
 * that. */
static bool is_novel(const double *scatter, size_t size, size_t at, size_t count, double *factor) {
    double *row = factor + count * size + at, whole = scatter[at * size + at];
    memcpy(row, scatter + at * size + at, (size - at) * sizeof *row);
    cblas_dgemv(CblasRowMajor, CblasTrans, count, size - at, -1, factor + at, size, factor + at, size, 1, row,
                1);
    if (!(row[0] > least_novelty * whole))
        return false;
    sc_scale(row, size - at, 1 / sqrt(row[0]));
    return true;
}

size_t sc_points_choose(const sc_classes *classes, sc_point_settings settings, size_t most,
                        uint32_t *points) {
    size_t samples = classes->size, count = 0;
    most = SC_MIN(most, samples);
    if (classes->rows < 2)
        return 0;
    SC_SCOPED uint32_t *order = sc_copy(classes->points, samples * sizeof *order);
    SC_SCOPED double *merit = SC_NEW(double, samples);
    rank_samples(classes, settings.ranking, merit);
    qsort_r(order, samples, sizeof *order, by_merit, merit);

    SC_SCOPED double *scatter = NULL;
    if (classes->sums->products || classes->sums->class_products) {
        SC_SCOPED sc_classes *ordered = sc_classes_at(classes, order, samples);
        scatter = SC_NEW(double, (samples + most) * samples);
        sc_classes_scatter(ordered, scatter);
    }
    for (size_t i = 0; i < samples && count < most; i++)
        if (classes->scale[order[i]] > 0 && is_apart(settings, points, count, order[i]) &&
            (!scatter || is_novel(scatter, samples, i, count, scatter + samples * samples)))
            points[count++] = order[i];
    return count;
}
