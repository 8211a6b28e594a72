/* Class sums as a fit sees them: some of the samples, each standardised to mean 0 and variance 1, so that
 * no result depends on the units. */
#ifndef SC_MODEL_CLASSES_H
#define SC_MODEL_CLASSES_H

#include "model/basis.h"
#include "model/model.h"
#include "stats/class_sums.h"

typedef struct {
    const sc_class_sums *sums; /* borrowed */
    uint32_t *points;
    size_t count, size; /* classes, points */
    double rows;
    sc_basis basis;
    double *mean, *scale; /* a standardised sample is (sample - offset - mean) * scale; scale 0 if constant */
    double *slopes;       /* 8 x size: the regression on the basis */
} sc_classes;

/* Of all samples. The sums need second moments of some kind. The caller releases it with free(). */
sc_classes *sc_classes_new(const sc_class_sums *sums);
/* Of some points of those. The caller releases it with free(). */
sc_classes *sc_classes_at(const sc_classes *all, const uint32_t *points, size_t size);

/* Writes one class's sum of x, times `weight`. */
void sc_classes_total(const sc_classes *classes, size_t class, double weight, double *total);

/* The sum of x x' (size x size, both triangles) over all rows, or over one class. */
void sc_classes_scatter(const sc_classes *classes, double *scatter);
void sc_classes_class_scatter(const sc_classes *classes, size_t class, double *scatter);

/* Whether far more classes are empty than uniform values would leave. */
bool sc_classes_skewed(const sc_class_sums *sums);

/* A quarter of the variance of the Hamming weight of uniform values. */
#define SC_LEAST_VALUE_VARIANCE 0.5

/* Whether the Hamming weights have that much. */
bool sc_classes_vary(const sc_class_sums *sums);

/* The Hamming weights of some values. The caller frees them. */
uint8_t *sc_weights_of(const uint8_t *values, size_t count);

/* The share of the 256 values that are in a class, of 256 or of 9. */
double sc_class_share(size_t classes, size_t class);

static inline size_t sc_class_weight(size_t classes, size_t class) {
    return classes == SC_VALUES ? (size_t)__builtin_popcountl(class) : class;
}

static inline sc_labels sc_labels_of(size_t classes) {
    return classes == SC_VALUES ? SC_LABELS_IDENTITY : SC_LABELS_WEIGHT;
}

#endif
