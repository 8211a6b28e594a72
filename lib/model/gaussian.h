/* The Gaussian models of Zhou and Standaert's pooling paper, fitted from class sums. */
#ifndef SC_MODEL_GAUSSIAN_H
#define SC_MODEL_GAUSSIAN_H

#include "model/classes.h"

typedef enum {
    SC_TEMPLATE,        /* a mean and a covariance for each class (Chari, Rao and Rohatgi, CHES 2002) */
    SC_POOLED_TEMPLATE, /* one covariance (Choudary and Kuhn, CARDIS 2013) */
    SC_STOCHASTIC,      /* means that are linear in the bits (Schindler, Lemke and Paar, CHES 2005) */
    SC_CORRELATION,     /* the class means along the first discriminant, as a prediction */
} sc_family;

typedef struct {
    sc_family family;
    bool shrink;
    size_t discriminants; /* LDA: the dimensions to keep; 0 for all */
} sc_gaussian_settings;

extern const sc_model_kind sc_gaussian_kind;

/* The second moments that a family is fitted from. */
static inline unsigned sc_family_moments(sc_family family) {
    return family == SC_TEMPLATE ? SC_KEEP_CLASS_PRODUCTS : SC_KEEP_PRODUCTS;
}

/* Fits on some samples of the sums, as sc_points_choose() gives them. The sums have 256 classes, or 9 for
 * Hamming weights. With no points, all values score the same. The caller owns the result. */
sc_model *sc_gaussian_fit(sc_gaussian_settings settings, const sc_classes *all, const uint32_t *points,
                          size_t count);

/* Writes 8 + log2 of the posterior of each window's value, under a uniform prior. */
void sc_gaussian_information(const sc_model *model, sc_samples windows, const uint8_t *values, float *bits);

/* For sums of only some samples: makes the model read windows of `length`, of which sample columns[i] was
 * sample i of the sums. */
void sc_gaussian_widen(sc_model *model, const uint32_t *columns, size_t length);

/* For lib/model alone. Every family scores a class as  bias + weights . features,  where the features are
 * the centred points x, or their projection, or x followed by x[i] x[j <= i]. */
typedef struct {
    uint32_t classes, size, projected, quadratic, correlates;
} sc_gaussian_shape;

typedef struct {
    sc_model model;
    sc_gaussian_shape shape;
    size_t features, value_count;
    uint32_t *points;
    double *centre;     /* size */
    double *projection; /* size x projected */
    double *weights;    /* features x classes */
    double *bias;       /* classes */
    double *prediction; /* 256, if it correlates */
    double values[];
} sc_gaussian;

sc_gaussian *sc_gaussian_new(sc_gaussian_shape shape, size_t length);

#endif
