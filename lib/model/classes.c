#include "model/classes.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static double basis_function(size_t classes, size_t function, size_t class) {
    if (function == 0)
        return 1;
    if (classes != SC_VALUES)
        return function == 1 ? (double)class : 0;
    return function == 1 ? __builtin_popcountl(class) : (double)(class >> (function - 2) & 1);
}

void sc_basis_make(const sc_class_sums *sums, sc_basis *basis) {
    size_t classes = sums->classes;
    double weighted[SC_BASIS_SIZE][SC_VALUES];
    *basis = (sc_basis){0};
    for (size_t c = 0; c < classes; c++)
        basis->seen += sums->counts[c] > 0;
    for (size_t f = 0; f < SC_BASIS_SIZE; f++) {
        double *function = basis->at[f];
        for (size_t c = 0; c < classes; c++)
            function[c] = basis_function(classes, f, c);
        for (size_t earlier = 0; earlier < f; earlier++)
            cblas_daxpy(classes, -sc_dot(function, weighted[earlier], classes), basis->at[earlier], 1,
                        function, 1);
        for (size_t c = 0; c < classes; c++)
            weighted[f][c] = function[c] * sums->counts[c];
        double norm = sc_dot(function, weighted[f], classes), scale = norm > 1e-6 ? 1 / sqrt(norm) : 0;
        cblas_dscal(classes, scale, function, 1);
        cblas_dscal(classes, scale, weighted[f], 1);
        basis->rank += scale > 0;
        basis->bit_rank += scale > 0 && f > 1;
    }
}

void sc_basis_project(const sc_basis *basis, const double *totals, size_t classes, size_t n,
                      double *coefficients) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SC_BASIS_SIZE, n, classes, 1,
                (const double *)basis->at, SC_VALUES, totals, n, 0, coefficients, n);
}

static double sum_of_squares(const sc_class_sums *sums, size_t sample) {
    size_t n = sums->samples, diagonal = sample * (n + 1);
    if (sums->products)
        return sums->products[diagonal];
    double total = 0;
    for (size_t c = 0; c < sums->classes; c++)
        total += sums->squares ? sums->squares[c * n + sample] : sums->class_products[c * n * n + diagonal];
    return total;
}

sc_classes *sc_classes_new(const sc_class_sums *sums, const uint32_t *points, size_t size) {
    sc_classes *classes = sc_alloc(1, sizeof *classes + (sums->classes + 3) * size * sizeof(double));
    double *mean = (double *)(classes + 1), *scale = mean + size, *totals = scale + size;
    uint32_t *first = (uint32_t *)(totals + sums->classes * size);
    for (size_t i = 0; i < size; i++)
        first[i] = (uint32_t)i;
    points = points ? points : first;
    static const double ones[SC_VALUES] = {[0 ... SC_VALUES - 1] = 1};
    double rows = sc_class_sums_rows(sums);
    *classes =
        (sc_classes){sums, points, sums->classes, size, rows, .mean = mean, .scale = scale, .totals = totals};
    sc_basis_make(sums, &classes->basis);
    for (size_t c = 0; c < sums->classes; c++) {
        const double *sum = sums->sums + c * sums->samples;
        for (size_t i = 0, n = sums->counts[c] > 0 ? size : 0; i < n; i++)
            totals[c * size + i] = sum[points[i]];
    }
    cblas_dgemv(CblasRowMajor, CblasTrans, sums->classes, size, 1, totals, size, ones, 1, 0, mean, 1);
    for (size_t i = 0; i < size; i++) {
        mean[i] /= rows;
        double square = sum_of_squares(sums, points[i]) / rows, variance = square - mean[i] * mean[i];
        scale[i] = variance > 1e-12 * fabs(square) && isfinite(variance) ? 1 / sqrt(variance) : 0;
    }
    cblas_dger(CblasRowMajor, sums->classes, size, -1, sums->counts, 1, mean, 1, totals, size);
    for (size_t c = 0; c < sums->classes; c++)
        for (size_t i = 0; i < size; i++)
            totals[c * size + i] *= scale[i];
    return classes;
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
    standardise(classes, sums->counts[class], classes->totals + class * classes->size, scatter);
}

void sc_classes_residual(const sc_classes *classes, const double *scatter, const double *means,
                         double *residual) {
    /* With h = total - count mean / 2 for each class, it is  scatter - mean' h - h' mean. */
    size_t size = classes->size;
    SC_SCOPED double *half = SC_NEW_ALIGNED(double, (classes->count + size) * size);
    double *cross = half + classes->count * size;
    for (size_t c = 0; c < classes->count; c++)
        for (size_t at = c * size; at < (c + 1) * size; at++)
            half[at] = classes->totals[at] - classes->sums->counts[c] * means[at] / 2;
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size, size, classes->count, 1, means, size, half,
                size, 0, cross, size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            residual[i * size + j] = scatter[i * size + j] - (cross[i * size + j] + cross[j * size + i]);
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
    const double least_weight_variance = 0.5;
    double rows = sc_class_sums_rows(sums), total = 0, squares = 0;
    for (size_t c = 0; c < sums->classes; c++) {
        double weight = (double)sc_class_weight(sums->classes, c);
        total += sums->counts[c] * weight;
        squares += sums->counts[c] * weight * weight;
    }
    return squares * rows - total * total >= least_weight_variance * rows * rows;
}
