/* A covariance for each class. */
#include "model/estimate.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <math.h>
#include <string.h>

enum { WEIGHTS = 9 };

static size_t weight_of_class(const sc_classes *classes, size_t class) {
    return classes->count == SC_VALUES ? (size_t)__builtin_popcountl(class) : class;
}

/* Of one class, around its estimated mean. */
static void class_scatter(const sc_classes *classes, const sc_estimate *estimate, size_t class,
                          double *scatter) {
    size_t size = classes->size;
    const double *mean = estimate->means + class * size, *total = classes->totals + class * size;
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
    return freedom >= 1 && excess > noise * sqrt(2 * freedom) ? fmax(noise * rows / excess, 2) : INFINITY;
}

static void blend(const double *prior, double worth, const double *scatter, double count, size_t cells,
                  double *covariance) {
    double own = 1 / (count + worth);
    for (size_t i = 0; i < cells; i++)
        covariance[i] = (1 - own * count) * prior[i] + own * scatter[i];
}

/* Writes a covariance for each Hamming weight. Returns how many rows it is worth to its classes. */
static double weight_covariances(const sc_classes *classes, const sc_estimate *estimate, double *groups) {
    size_t size = classes->size, cells = size * size;
    SC_SCOPED double *scatter = SC_NEW(double, 2 * cells);
    double *all = scatter + cells, counts[WEIGHTS] = {0}, class_energy = 0, group_energy = 0, seen = 0;
    for (size_t c = 0; c < classes->count; c++) {
        if (classes->sums->counts[c] == 0)
            continue;
        size_t weight = weight_of_class(classes, c);
        class_scatter(classes, estimate, c, scatter);
        counts[weight] += classes->sums->counts[c];
        class_energy += sc_dot(scatter, scatter, cells) / classes->sums->counts[c];
        for (size_t i = 0; i < cells; i++) {
            groups[weight * cells + i] += scatter[i];
            all[i] += scatter[i];
        }
    }
    for (size_t w = 0; w < WEIGHTS; w++) {
        seen += counts[w] > 0;
        group_energy += sc_dot(groups + w * cells, groups + w * cells, cells) / fmax(counts[w], 1);
    }
    double rows = classes->rows, energy = sc_dot(all, all, cells) / rows, trace = 0;
    for (size_t i = 0; i < size; i++)
        trace += all[i * size + i] / rows;
    double noise = trace * trace + energy / rows; /* E |x x' - covariance|^2 of a Gaussian */
    double worth = prior_rows(group_energy - energy, seen - 1, noise, rows);
    for (size_t w = 0; w < WEIGHTS; w++)
        blend(estimate->covariance, worth, groups + w * cells, counts[w], cells, groups + w * cells);
    return prior_rows(class_energy - group_energy, classes->basis.seen - seen, noise, rows);
}

void sc_estimate_class_covariances(const sc_classes *classes, const sc_estimate *estimate, bool shrink,
                                   sc_covariance_visitor *visit, void *context) {
    size_t cells = classes->size * classes->size;
    SC_SCOPED double *own = SC_NEW(double, (1 + WEIGHTS) * cells);
    double *groups = own + cells, worth = shrink ? weight_covariances(classes, estimate, groups) : 0;
    for (size_t c = 0; c < classes->count; c++) {
        double count = classes->sums->counts[c];
        size_t weight = shrink ? weight_of_class(classes, c) : 0;
        const double *prior = shrink ? groups + weight * cells : estimate->covariance;
        if (shrink ? count == 0 || isinf(worth) : count <= classes->size) {
            visit(context, c, prior, (int)weight);
            continue;
        }
        class_scatter(classes, estimate, c, own);
        blend(prior, worth, own, shrink ? count : count - 1, cells, own);
        visit(context, c, own, -1);
    }
}
