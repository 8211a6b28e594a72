#include "model/classes.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

static double sum_of_squares(const sc_class_sums *sums, size_t sample) {
    size_t n = sums->samples, diagonal = sample * (n + 1);
    if (sums->products)
        return sums->products[diagonal];
    double total = 0;
    for (size_t c = 0; c < sums->classes; c++)
        total += sums->squares ? sums->squares[c * n + sample] : sums->class_products[c * n * n + diagonal];
    return total;
}

static sc_classes *make(const sc_class_sums *sums, const sc_basis *basis, size_t size) {
    sc_classes *classes =
        sc_alloc(1, sizeof *classes + size * ((2 + SC_SLOPES) * sizeof(double) + sizeof(uint32_t)));
    *classes = (sc_classes){sums, .count = sums->classes, size, basis->gram[0][0], *basis};
    classes->mean = (double *)(classes + 1);
    classes->scale = classes->mean + size;
    classes->slopes = classes->scale + size;
    classes->points = (uint32_t *)(classes->slopes + SC_SLOPES * size);
    return classes;
}

sc_classes *sc_classes_new(const sc_class_sums *sums) {
    size_t size = sums->samples;
    sc_basis basis;
    sc_basis_make(sums->counts, sums->classes, &basis);
    sc_classes *classes = make(sums, &basis, size);
    SC_SCOPED double *moments = SC_NEW(double, (SC_BASIS_SIZE * size));
    sc_basis_moments(&basis, sums->sums, size, moments);
    sc_basis_slopes(&basis, moments, size, classes->slopes);
    double rows = SC_MAX(classes->rows, 1);
    for (size_t i = 0; i < size; i++) {
        double mean = moments[i] / rows, square = sum_of_squares(sums, i) / rows;
        double variance = square - mean * mean;
        bool varies = variance > 1e-12 * fabs(square) && isfinite(variance);
        classes->points[i] = (uint32_t)i;
        classes->mean[i] = mean;
        classes->scale[i] = varies ? 1 / sqrt(variance) : 0;
        for (size_t f = 0; f < SC_SLOPES; f++)
            classes->slopes[f * size + i] *= classes->scale[i];
    }
    return classes;
}

sc_classes *sc_classes_at(const sc_classes *all, const uint32_t *points, size_t size) {
    sc_classes *classes = make(all->sums, &all->basis, size);
    for (size_t i = 0; i < size; i++) {
        classes->points[i] = all->points[points[i]];
        classes->mean[i] = all->mean[points[i]];
        classes->scale[i] = all->scale[points[i]];
        for (size_t f = 0; f < SC_SLOPES; f++)
            classes->slopes[f * size + i] = all->slopes[f * all->size + points[i]];
    }
    return classes;
}

void sc_classes_total(const sc_classes *classes, size_t class, double weight, double *total) {
    const double *sum = classes->sums->sums + class * classes->sums->samples;
    double count = classes->sums->counts[class];
    for (size_t i = 0; i < classes->size; i++)
        total[i] = (sum[classes->points[i]] - count * classes->mean[i]) * classes->scale[i] * weight;
}

/* Adds the lower triangle at the points. */
static void gather(const sc_classes *classes, const double *products, double *scatter) {
    size_t n = classes->sums->samples;
    for (size_t i = 0; i < classes->size; i++)
        for (size_t j = 0; j <= i; j++) {
            size_t a = classes->points[i], b = classes->points[j];
            scatter[i * classes->size + j] += products[SC_MAX(a, b) * n + SC_MIN(a, b)];
        }
}

/* From raw products of `rows` rows, whose standardised sum is `total` (NULL for 0). */
static void standardise(const sc_classes *classes, double rows, const double *total, double *scatter) {
    const double *mean = classes->mean, *scale = classes->scale;
    size_t size = classes->size;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++) {
            double value = (scatter[i * size + j] - rows * mean[i] * mean[j]) * scale[i] * scale[j];
            if (total)
                value -= total[i] * mean[j] * scale[j] + total[j] * mean[i] * scale[i];
            scatter[i * size + j] = scatter[j * size + i] = value;
        }
}

void sc_classes_scatter(const sc_classes *classes, double *scatter) {
    const sc_class_sums *sums = classes->sums;
    memset(scatter, 0, classes->size * classes->size * sizeof *scatter);
    if (sums->products)
        gather(classes, sums->products, scatter);
    for (size_t c = 0; !sums->products && c < classes->count; c++)
        if (sums->counts[c] > 0)
            gather(classes, sums->class_products + c * sums->samples * sums->samples, scatter);
    standardise(classes, classes->rows, NULL, scatter);
}

void sc_classes_class_scatter(const sc_classes *classes, size_t class, double *scatter) {
    const sc_class_sums *sums = classes->sums;
    memset(scatter, 0, classes->size * classes->size * sizeof *scatter);
    if (sums->counts[class] == 0)
        return;
    gather(classes, sums->class_products + class * sums->samples * sums->samples, scatter);
    SC_SCOPED double *total = SC_NEW(double, classes->size);
    sc_classes_total(classes, class, 1, total);
    standardise(classes, sums->counts[class], total, scatter);
}

double sc_class_share(size_t classes, size_t class) {
    static const double with_weight[] = {1, 8, 28, 56, 70, 56, 28, 8, 1};
    return (classes == SC_VALUES ? 1 : with_weight[class]) / SC_VALUES;
}

bool sc_classes_skewed(const sc_class_sums *sums) {
    double rows = sc_class_sums_rows(sums), excess = 0; /* share of the values */
    for (size_t c = 0; c < sums->classes; c++) {
        double share = sc_class_share(sums->classes, c);
        excess += share * ((sums->counts[c] == 0) - exp(-rows * share));
    }
    return excess > 0.1;
}

bool sc_classes_vary(const sc_class_sums *sums) {
    double rows = sc_class_sums_rows(sums), total = 0, squares = 0;
    for (size_t c = 0; c < sums->classes; c++) {
        double weight = (double)sc_class_weight(sums->classes, c);
        total += sums->counts[c] * weight;
        squares += sums->counts[c] * weight * weight;
    }
    return squares * rows - total * total >= SC_LEAST_VALUE_VARIANCE * rows * rows;
}

uint8_t *sc_weights_of(const uint8_t *values, size_t count) {
    uint8_t *weights = SC_NEW(uint8_t, count), table[SC_VALUES];
    for (size_t value = 0; value < SC_VALUES; value++)
        table[value] = sc_labels_class(SC_LABELS_WEIGHT, (uint8_t)value);
    for (size_t i = 0; i < count; i++)
        weights[i] = table[values[i]];
    return weights;
}
