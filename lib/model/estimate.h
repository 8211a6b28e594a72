/* Class means and covariances, in the standardised samples of an sc_classes.
 *
 * With shrinkage, the class means are built in three layers: a line in the Hamming weight, what single bits
 * add to it, and what each class adds to that. Each layer is kept only as far as it stands out from
 * the noise of its own estimate. docs/models.md gives the formulas. */
#ifndef SC_MODEL_ESTIMATE_H
#define SC_MODEL_ESTIMATE_H

#include "model/classes.h"

/* The means (classes x size) are  loadings' directions.  Few directions make a fit and its scores fast. */
typedef struct {
    size_t rank;
    double *loadings;   /* rank x classes */
    double *directions; /* rank x size */
    double *covariance; /* size x size: of the noise, pooled over the classes */
    double least_noise; /* to add to the diagonal of any covariance */
} sc_estimate;

/* `linear`: the means are those of the stochastic model. The caller releases it with sc_estimate_clear(). */
sc_estimate sc_estimate_make(const sc_classes *classes, bool linear, bool shrink);
void sc_estimate_clear(sc_estimate *estimate);

/* Classes x size. The caller frees them. */
double *sc_estimate_means(const sc_classes *classes, const sc_estimate *estimate);

/* Called once for each class. A covariance with the same `shared` number as an earlier one is equal to it;
 * the numbers are below SC_BASIS_SIZE, and -1 is none. */
typedef void sc_covariance_visitor(void *context, size_t class, const double *covariance, int shared);

/* Each class's own covariance around sc_estimate_means(). With shrinkage it leans on that of its Hamming
 * weight, and that on the pooled one. Without, it is the unbiased one, or the pooled one where the class has
 * too few rows. */
void sc_estimate_class_covariances(const sc_classes *classes, const sc_estimate *estimate,
                                   const double *means, bool shrink, sc_covariance_visitor *visit,
                                   void *context);

#endif
