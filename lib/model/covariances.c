/* A covariance for each class. */
#include "model/estimate.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <math.h>
#include <string.h>

/* Real noise has heavier tails than a Gaussian, which the sums cannot show and which makes classes seem to
 * differ. So a class needs this many rows for each point before its own covariance counts half. */
enum { WEIGHTS = 9, ROWS_A_POINT = 50 };

/* Of one class, around its estimated mean. */
static void class_scatter(const sc_classes *classes, const double *means, size_t class, double *scatter) {
    size_t size = classes->size;
    const double *mean = means + class * size;
    SC_SCOPED double *total = SC_NEW(double, size);
    sc_classes_total(classes, class, 1, total);
    double count = classes->sums->counts[class];
    sc_classes_class_scatter(classes, class, scatter);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            scatter[i * size + j] += (count * mean[i] - total[i]) * mean[j] - mean[i] * total[j];
}

/* How many rows a parent's covariance is worth against its children's, from how much more those differ
 * (`spread`: their count-weighted squared distances) than `freedom` times the noise of one row. */
static double prior_rows(double spread, double freedom, double noise, double rows) {
    double excess = spread - freedom * noise;
    return freedom >= 1 && excess > noise * sqrt(2 * freedom) ? noise * rows / excess : INFINITY;
}

static void blend(const double *prior, double worth, const double *scatter, double count, size_t cells,
                  double *covariance) {
    double own = 1 / (count + worth);
    for (size_t i = 0; i < cells; i++)
        covariance[i] = (1 - own * count) * prior[i] + own * scatter[i];
}

/* Both triangles of the inverse of the pooled covariance. The caller frees it. */
static double *precision_of(const sc_estimate *estimate, size_t size) {
    double *precision = sc_cholesky(estimate->covariance, size, estimate->least_noise);
    sc_invert_factor(precision, size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++)
            precision[j * size + i] = precision[i * size + j];
    return precision;
}

/* The squared norm of a scatter matrix once it is whitened, for each of its rows. */
static double energy_of(const double *scatter, double rows, const double *precision, size_t size) {
    SC_SCOPED double *product = SC_NEW_ALIGNED(double, (size * size));
    double energy = 0;
    sc_multiply(precision, scatter, size, size, size, 0, product);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            energy += product[i * size + j] * product[j * size + i];
    return energy / fmax(rows, 1);
}

/* Writes a covariance for each Hamming weight. Returns how many rows it is worth to its classes. */
static double weight_covariances(const sc_classes *classes, const sc_estimate *estimate, const double *means,
                                 double *groups) {
    size_t size = classes->size, cells = size * size;
    SC_SCOPED double *precision = precision_of(estimate, size);
    SC_SCOPED double *scatter = SC_NEW(double, 2 * cells);
    double *all = scatter + cells, counts[WEIGHTS] = {0}, class_energy = 0, group_energy = 0, seen = 0;
    for (size_t c = 0; c < classes->count; c++) {
        if (classes->sums->counts[c] == 0)
            continue;
        size_t weight = sc_class_weight(classes->count, c);
        class_scatter(classes, means, c, scatter);
        counts[weight] += classes->sums->counts[c];
        class_energy += energy_of(scatter, classes->sums->counts[c], precision, size);
        for (size_t i = 0; i < cells; i++) {
            groups[weight * cells + i] += scatter[i];
            all[i] += scatter[i];
        }
    }
    for (size_t w = 0; w < WEIGHTS; w++) {
        seen += counts[w] > 0;
        group_energy += energy_of(groups + w * cells, counts[w], precision, size);
    }
    double rows = classes->rows, noise = (double)size * (size + 1); /* E |x x' - I|^2 of a Gaussian */
    double among_classes = class_energy - group_energy, class_freedom = classes->basis.seen - seen;
    double seen_noise = class_freedom >= 1 ? fmax(noise, among_classes / class_freedom) : noise;
    double worth =
        prior_rows(group_energy - energy_of(all, rows, precision, size), seen - 1, seen_noise, rows);
    for (size_t w = 0; w < WEIGHTS; w++)
        blend(estimate->covariance, fmax(worth, 2.0 * size), groups + w * cells, counts[w], cells,
              groups + w * cells);
    if (sc_classes_skewed(classes->sums))
        return INFINITY;
    return fmax(prior_rows(among_classes, class_freedom, noise, rows), ROWS_A_POINT * size);
}

void sc_estimate_class_covariances(const sc_classes *classes, const sc_estimate *estimate,
                                   const double *means, bool shrink, sc_covariance_visitor *visit,
                                   void *context) {
    size_t cells = classes->size * classes->size;
    SC_SCOPED double *own = SC_NEW(double, (1 + WEIGHTS) * cells);
    double *groups = own + cells, worth = shrink ? weight_covariances(classes, estimate, means, groups) : 0;
    for (size_t c = 0; c < classes->count; c++) {
        double count = classes->sums->counts[c];
        size_t weight = shrink ? sc_class_weight(classes->count, c) : 0;
        const double *prior = shrink ? groups + weight * cells : estimate->covariance;
        if (shrink ? count == 0 || isinf(worth) : count <= classes->size) {
            visit(context, c, prior, (int)weight);
            continue;
        }
        class_scatter(classes, means, c, own);
        blend(prior, worth, own, shrink ? count : count - 1, cells, own);
        visit(context, c, own, -1);
    }
}
