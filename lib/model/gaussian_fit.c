/* From means and covariances to the weights of a Gaussian model. */
#include "model/gaussian.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/estimate.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

/* Writes `count` rows as the columns of `matrix`, for samples that are not standardised if `scale` is given.
 */
static void set_columns(double *matrix, const double *rows, size_t count, size_t size, const double *scale) {
    for (size_t i = 0; i < size; i++)
        for (size_t c = 0; c < count; c++)
            matrix[i * count + c] = rows[c * size + i] * (scale ? scale[i] : 1);
}

/* Fisher's: the principal axes of the whitened class means. Those that do not exist stay 0. */
static double *discriminants(const sc_classes *classes, const double *whitened_means, size_t count) {
    size_t size = classes->size;
    SC_SCOPED double *weighted = sc_copy(whitened_means, classes->count * size * sizeof(double));
    double *axes = SC_NEW(double, (count * size)), values[SC_VALUES];
    for (size_t c = 0; c < classes->count; c++)
        cblas_dscal(size, sqrt(classes->sums->counts[c]), weighted + c * size, 1);
    double rounding = 1e-14 * sc_dot(weighted, weighted, classes->count * size);
    sc_principal_axes(weighted, classes->count, size, rounding, count, values, axes);
    return axes;
}

static void set_bias(sc_gaussian *self, const double *means) {
    for (size_t c = 0; c < self->shape.classes; c++)
        self->bias[c] = -sc_dot(means + c * self->features, means + c * self->features, self->features) / 2;
}

static void fit_linear(sc_gaussian *self, const sc_classes *classes, sc_estimate *estimate) {
    size_t size = classes->size, count = classes->count, kept = self->shape.projected;
    SC_SCOPED double *factor = sc_cholesky(estimate->covariance, size, estimate->least_noise);
    sc_whiten(factor, size, estimate->means, count);
    if (!kept) {
        set_bias(self, estimate->means);
        sc_whiten_weights(factor, size, estimate->means, count);
        set_columns(self->weights, estimate->means, count, size, classes->scale);
        return;
    }
    SC_SCOPED double *axes = discriminants(classes, estimate->means, kept);
    SC_SCOPED double *means = SC_NEW(double, (count * kept));
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, kept, size, 1, estimate->means, size, axes,
                size, 0, means, kept);
    set_bias(self, means);
    set_columns(self->weights, means, count, kept, NULL);
    sc_whiten_weights(factor, size, axes, kept);
    set_columns(self->projection, axes, kept, size, classes->scale);
    for (size_t value = 0; self->prediction && value < SC_VALUES; value++)
        self->prediction[value] = means[sc_labels_class(sc_labels_of(count), (uint8_t)value)];
}

typedef struct {
    double *precision; /* the lower triangle of an inverse covariance */
    double log_root_determinant;
} inverse;

typedef struct {
    sc_gaussian *model;
    const sc_classes *classes;
    const sc_estimate *estimate;
    inverse shared[SC_BASIS_SIZE], own;
} quadratic_fit;

static void fit_class(void *context, size_t class, const double *covariance, int shared) {
    quadratic_fit *fit = context;
    size_t size = fit->classes->size, count = fit->classes->count;
    inverse *found = shared < 0 ? &fit->own : &fit->shared[shared];
    if (shared < 0 || !found->precision) {
        free(found->precision);
        found->precision = sc_cholesky(covariance, size, fit->estimate->least_noise);
        found->log_root_determinant = sc_invert_factor(found->precision, size);
    }
    const double *mean = fit->estimate->means + class * size, *scale = fit->classes->scale;
    double *linear = fit->model->weights + class, *quadratic = linear + size * count, distance = 0;
    for (size_t i = 0; i < size; i++) {
        double pull = 0;
        for (size_t j = 0; j < size; j++)
            pull += found->precision[SC_MAX(i, j) * size + SC_MIN(i, j)] * mean[j];
        linear[i * count] = pull * scale[i];
        distance += pull * mean[i];
        for (size_t j = 0; j <= i; j++, quadratic += count)
            *quadratic = -found->precision[i * size + j] * scale[i] * scale[j] * (i == j ? 0.5 : 1);
    }
    fit->model->bias[class] = -distance / 2 - found->log_root_determinant;
}

static void fit_quadratic(sc_gaussian *self, const sc_classes *classes, const sc_estimate *estimate,
                          bool shrink) {
    quadratic_fit fit = {self, classes, estimate};
    sc_estimate_class_covariances(classes, estimate, shrink, fit_class, &fit);
    free(fit.own.precision);
    for (size_t i = 0; i < SC_COUNT(fit.shared); i++)
        free(fit.shared[i].precision);
}

sc_model *sc_gaussian_fit(sc_gaussian_settings settings, const sc_class_sums *sums, const uint32_t *points,
                          size_t count) {
    sc_gaussian_shape shape = {sums->classes, count, .quadratic = settings.family == SC_TEMPLATE,
                               .correlates = settings.family == SC_CORRELATION};
    if (shape.correlates)
        shape.projected = 1;
    else if (!shape.quadratic && settings.discriminants < SC_MIN(count, sums->classes))
        shape.projected = settings.discriminants;
    sc_gaussian *self = sc_gaussian_new(shape, sums->samples);
    if (!count)
        return &self->model;
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, points, count);
    SC_SCOPED sc_estimate *estimate =
        sc_estimate_new(classes, settings.family == SC_STOCHASTIC, settings.shrink);
    for (size_t i = 0; i < count; i++) {
        self->points[i] = points[i];
        self->centre[i] = sums->offset[points[i]] + classes->mean[i];
    }
    if (shape.quadratic)
        fit_quadratic(self, classes, estimate, settings.shrink);
    else
        fit_linear(self, classes, estimate);
    return &self->model;
}
