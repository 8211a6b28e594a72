/* Fitting one model to a pool of windows, and judging it on traces that it has not seen. */
#ifndef SC_MODEL_POOL_H
#define SC_MODEL_POOL_H

#include "model/gaussian.h"
#include "model/points.h"

typedef struct {
    sc_gaussian_settings gaussian;
    sc_point_settings points;
    size_t point_count; /* at most; 0 to choose it by held-out likelihood */
    bool thorough;      /* hold out more */
} sc_pool_settings;

/* One window of the first traces. They are in the sums too, and are taken out of them to be held out. */
typedef struct {
    sc_samples samples; /* the same columns as the sums */
    const uint8_t *values;
    const double *baseline; /* or NULL; sums of all windows are without it already */
} sc_examples;

/* All is borrowed. */
typedef struct {
    const sc_classes *const *sums; /* one for each window, or one for all */
    size_t sum_count;
    const sc_examples *windows;
    size_t window_count;
    size_t traces; /* in the sums */
} sc_pool;

/* Information is perceived information: 8 + the mean log2 posterior of a held-out window's true value, in
 * bits (Renauld et al., Eurocrypt 2011). What was not measured is NaN. */
typedef struct {
    sc_model *model;  /* of the columns of the sums */
    uint32_t *points; /* the best first */
    size_t point_count, empty_classes;
    double counts[SC_VALUES]; /* rows of each class */
    bool skewed;              /* see sc_classes_skewed() */
    bool leaks;               /* sc_points_clarity() is above 1, or the information is clear */
    bool fell_back;           /* from templates to pooled ones, which did clearly better */
    double information, information_error;
    double *window_information;
    float *held_information; /* windows x held-out traces, or NULL */

    /* From sc_compare_windows(). */
    double separate_information; /* with a model for each window */
    double likeness;             /* of the windows' linear leakage: 1 if the same, 0 if unrelated */
    bool pooling_hurts;
} sc_pool_fit;

/* The caller releases the outcome with sc_pool_fit_clear(). */
sc_pool_fit sc_fit_pool(const sc_pool *pool, sc_pool_settings settings);
void sc_pool_fit_clear(sc_pool_fit *fit);

/* Completes a fit of the same pool and settings, where each of several windows has its own sums. */
void sc_compare_windows(const sc_pool *pool, sc_pool_settings settings, sc_pool_fit *fit);

/* The share of the windows' leakage, linear in the bits, that they have in common, with the noise of its
 * estimate taken out (an intraclass correlation). NaN if they show too little. */
double sc_likeness(const sc_classes *const *windows, size_t count, const uint32_t *points, size_t size);

#endif
