/* Class sums as a fit sees them: some of the samples, each standardised to mean 0 and variance 1, so that
 * no result depends on the units. */
#ifndef SC_MODEL_CLASSES_H
#define SC_MODEL_CLASSES_H

#include "model/model.h"
#include "stats/class_sums.h"

enum { SC_BASIS_SIZE = 9 };

/* The stochastic model's basis as functions of the class: 1, the Hamming weight, then what the single bits
 * add to that. Orthonormal over the rows; a function that the rows cannot tell from earlier ones is 0. */
typedef struct {
    double at[SC_BASIS_SIZE][SC_VALUES];
    size_t rank, bit_rank; /* functions that are not 0: all, and those after the Hamming weight */
    size_t seen;           /* classes that have rows */
} sc_basis;

void sc_basis_make(const sc_class_sums *sums, sc_basis *basis);

/* Writes coefficients (9 x n) from each class's sum of n values (classes x n). */
void sc_basis_project(const sc_basis *basis, const double *totals, size_t classes, size_t n,
                      double *coefficients);

typedef struct {
    const sc_class_sums *sums; /* borrowed, as are points that were given */
    const uint32_t *points;
    size_t count, size; /* classes, points */
    double rows;
    sc_basis basis;
    double *mean, *scale; /* a standardised sample is (sample - offset - mean) * scale; scale 0 if constant */
    double *totals;       /* count x size: each class's sum */
} sc_classes;

/* The sums need at least one row, and second moments of some kind. NULL `points` are the first `size`
 * samples. The caller releases it with free(). */
sc_classes *sc_classes_new(const sc_class_sums *sums, const uint32_t *points, size_t size);

/* The sum of x x' (size x size, both triangles) over all rows, or over one class. */
void sc_classes_scatter(const sc_classes *classes, double *scatter);
void sc_classes_class_scatter(const sc_classes *classes, size_t class, double *scatter);

/* The same for (x - means[class])(x - means[class])' over all rows, given sc_classes_scatter(). */
void sc_classes_residual(const sc_classes *classes, const double *scatter, const double *means,
                         double *residual);

/* Whether far more classes are empty than uniform values would leave. */
bool sc_classes_skewed(const sc_class_sums *sums);

/* Whether the Hamming weights have at least a quarter of the variance that uniform values give. */
bool sc_classes_vary(const sc_class_sums *sums);

/* The share of the 256 values that are in a class, of 256 or of 9. */
double sc_class_share(size_t classes, size_t class);

static inline size_t sc_class_weight(size_t classes, size_t class) {
    return classes == SC_VALUES ? (size_t)__builtin_popcountl(class) : class;
}

static inline sc_labels sc_labels_of(size_t classes) {
    return classes == SC_VALUES ? SC_LABELS_IDENTITY : SC_LABELS_WEIGHT;
}

#endif
