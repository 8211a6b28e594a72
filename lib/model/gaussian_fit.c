/* From means and covariances to the weights of a Gaussian model. */
#include "model/gaussian.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/estimate.h"

#include <math.h>
#include <string.h>

/* Fisher's: the principal axes of the class means, whose directions are white. Those that do not exist stay
 * 0. The caller frees them. */
static double *discriminants(const sc_classes *classes, const sc_estimate *estimate, size_t count) {
    size_t size = classes->size, rank = estimate->rank, rows = classes->count;
    SC_SCOPED double *loadings = SC_NEW(double, (rank * rows));
    for (size_t c = 0; c < rows; c++) {
        double root = sqrt(classes->sums->counts[c]);
        for (size_t k = 0; k < rank; k++)
            loadings[k * rows + c] = estimate->loadings[k * rows + c] * root;
    }
    if (rank < SC_MIN(size, rows)) { /* as many rows as directions can have the same products */
        SC_SCOPED double *products = SC_NEW(double, (rank * rank));
        sc_multiply_rows(loadings, loadings, rank, rows, rank, products);
        free(loadings);
        loadings = sc_cholesky(products, rank, 1e-15);
        rows = rank;
    }
    SC_SCOPED double *means = SC_NEW(double, (rows * size));
    sc_add_crossed(loadings, estimate->directions, rows, rank, size, 1, means);
    double *axes = SC_NEW(double, (count * size)), values[SC_VALUES];
    sc_principal_axes(means, rows, size, 1e-14 * sc_dot(means, means, rows * size), count, values, axes);
    return axes;
}

/* Each class's bias is  -a . b / 2  of its columns in two arrays of rows x classes. */
static void set_bias(sc_gaussian *self, const double *a, const double *b, size_t rows) {
    size_t count = self->shape.classes;
    for (size_t c = 0; c < count; c++) {
        double sum = 0;
        for (size_t k = 0; k < rows; k++)
            sum += a[k * count + c] * b[k * count + c];
        self->bias[c] = -sum / 2;
    }
}

/* Turns white directions into the weights of samples that are not standardised. */
static void make_filters(const sc_classes *classes, const double *factor, double *directions, size_t count) {
    sc_whiten_weights(factor, classes->size, directions, count);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < classes->size; i++)
            directions[k * classes->size + i] *= classes->scale[i];
}

static void set_projection(sc_gaussian *self, const double *filters) {
    for (size_t k = 0; k < self->features; k++)
        for (size_t i = 0; i < self->shape.size; i++)
            self->projection[i * self->features + k] = filters[k * self->shape.size + i];
}

static void fit_discriminants(sc_gaussian *self, const sc_classes *classes, const sc_estimate *estimate,
                              const double *factor) {
    size_t count = classes->count, kept = self->features, rank = estimate->rank;
    SC_SCOPED double *axes = discriminants(classes, estimate, kept);
    SC_SCOPED double *along = SC_NEW(double, (kept * rank));
    sc_multiply_rows(axes, estimate->directions, kept, classes->size, rank, along);
    sc_multiply(along, estimate->loadings, kept, rank, count, 0, self->weights);
    set_bias(self, self->weights, self->weights, kept);
    make_filters(classes, factor, axes, kept);
    set_projection(self, axes);
    for (size_t value = 0; self->prediction && value < SC_VALUES; value++)
        self->prediction[value] = self->weights[sc_labels_class(sc_labels_of(count), (uint8_t)value)];
}

static void fit_directions(sc_gaussian *self, const sc_classes *classes, sc_estimate *estimate,
                           const double *factor) {
    size_t size = classes->size, count = classes->count, rank = estimate->rank;
    SC_SCOPED double *products = SC_NEW(double, (rank + count) * rank);
    double *pulls = products + rank * rank;
    sc_multiply_rows(estimate->directions, estimate->directions, rank, size, rank, products);
    sc_multiply(products, estimate->loadings, rank, rank, count, 0, pulls);
    set_bias(self, pulls, estimate->loadings, rank);
    make_filters(classes, factor, estimate->directions, rank);
    if (self->shape.projected) {
        set_projection(self, estimate->directions);
        memcpy(self->weights, estimate->loadings, rank * count * sizeof(double));
    } else {
        sc_add_crossed(estimate->directions, estimate->loadings, size, rank, count, 1, self->weights);
    }
}

/* `kept`: the discriminants, or 0 for all directions. */
static sc_gaussian *fit_linear(sc_gaussian_shape shape, size_t kept, const sc_classes *classes,
                               sc_estimate *estimate) {
    size_t size = classes->size, count = classes->count, rank = estimate->rank;
    bool pays = rank * (size + count) < size * count;
    shape.projected = kept ? kept : pays ? rank : 0;
    sc_gaussian *self = sc_gaussian_new(shape, classes->sums->samples);
    SC_SCOPED double *factor = sc_cholesky(estimate->covariance, size, estimate->least_noise);
    sc_whiten(factor, size, estimate->directions, rank);
    if (kept)
        fit_discriminants(self, classes, estimate, factor);
    else
        fit_directions(self, classes, estimate, factor);
    return self;
}

typedef struct {
    double *precision; /* the lower triangle of an inverse covariance */
    double log_root_determinant;
} inverse;

typedef struct {
    sc_gaussian *model;
    const sc_classes *classes;
    const sc_estimate *estimate;
    const double *means;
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
    const double *mean = fit->means + class * size, *scale = fit->classes->scale;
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

static sc_gaussian *fit_quadratic(sc_gaussian_shape shape, const sc_classes *classes,
                                  const sc_estimate *estimate, bool shrink) {
    SC_SCOPED double *means = sc_estimate_means(classes, estimate);
    quadratic_fit fit = {sc_gaussian_new(shape, classes->sums->samples), classes, estimate, means};
    sc_estimate_class_covariances(classes, estimate, means, shrink, fit_class, &fit);
    free(fit.own.precision);
    for (size_t i = 0; i < SC_COUNT(fit.shared); i++)
        free(fit.shared[i].precision);
    return fit.model;
}

sc_model *sc_gaussian_fit(sc_gaussian_settings settings, const sc_classes *all, const uint32_t *points,
                          size_t count) {
    sc_gaussian_shape shape = {all->count, count, .quadratic = settings.family == SC_TEMPLATE,
                               .correlates = settings.family == SC_CORRELATION};
    shape.projected = shape.correlates;
    if (!count)
        return &sc_gaussian_new(shape, all->sums->samples)->model;
    size_t kept = shape.correlates                                     ? 1
                  : settings.discriminants < SC_MIN(count, all->count) ? settings.discriminants
                                                                       : 0;
    SC_SCOPED sc_classes *classes = sc_classes_at(all, points, count);
    sc_estimate estimate = sc_estimate_make(classes, settings.family == SC_STOCHASTIC, settings.shrink);
    sc_gaussian *self = shape.quadratic ? fit_quadratic(shape, classes, &estimate, settings.shrink)
                                        : fit_linear(shape, kept, classes, &estimate);
    sc_estimate_clear(&estimate);
    for (size_t i = 0; i < count; i++) {
        self->points[i] = points[i];
        self->centre[i] = all->sums->offset[points[i]] + classes->mean[i];
    }
    return &self->model;
}
