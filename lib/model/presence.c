#include "model/presence.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/classes.h"
#include "model/points.h"

#include <math.h>

enum { PLENTY = 5 /* times the clarity that can be detected */, CLEAR_DEVIATIONS = 3 };

/* NULL if no window is of that kind. The caller frees the result. */
static sc_class_sums *merge(sc_class_sums *const *sums, size_t count, const sc_presence *presence,
                            sc_presence kind) {
    sc_class_sums *merged = NULL;
    for (size_t w = 0; w < count; w++)
        if (presence[w] == kind && merged)
            sc_class_sums_merge(merged, sums[w], 1);
        else if (presence[w] == kind)
            merged = sc_class_sums_copy(sums[w]);
    return merged;
}

/* Writes the correlations of the samples with each other, then the coefficients of the basis. The caller
 * frees them. */
static double *moments_of(const sc_classes *classes) {
    size_t size = classes->size;
    double *moments = SC_NEW(double, (size + SC_BASIS_SIZE) * size);
    sc_classes_scatter(classes, moments);
    for (size_t i = 0; i < size * size; i++)
        moments[i] /= classes->rows;
    sc_basis_project(&classes->basis, classes->totals, classes->count, size, moments + size * size);
    return moments;
}

/* The weights of the samples that best predict the Hamming weight. The caller frees them. */
static double *matched_filter(const sc_class_sums *sums) {
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, NULL, sums->samples);
    size_t size = classes->size;
    SC_SCOPED double *moments = moments_of(classes);
    SC_SCOPED double *factor = sc_cholesky(moments, size, (double)size / classes->rows);
    double *filter = sc_copy(moments + (size + 1) * size, size * sizeof *filter);
    sc_whiten(factor, size, filter, 1);
    sc_whiten_weights(factor, size, filter, 1);
    for (size_t i = 0; i < size; i++)
        filter[i] *= classes->scale[i];
    return filter;
}

/* One test in one direction sees leakage that is too faint for a search of all samples. */
static bool answers_to(const double *filter, const sc_class_sums *sums) {
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, NULL, sums->samples);
    size_t size = classes->size;
    SC_SCOPED double *moments = moments_of(classes);
    SC_SCOPED double *weights = SC_NEW(double, size);
    for (size_t i = 0; i < size; i++)
        weights[i] = classes->scale[i] > 0 ? filter[i] / classes->scale[i] : 0;
    double variance = 0;
    for (size_t i = 0; i < size; i++)
        variance += weights[i] * sc_dot(moments + i * size, weights, size);
    return sc_dot(moments + (size + 1) * size, weights, size) > CLEAR_DEVIATIONS * sqrt(variance);
}

/* Where some leakage is faint, or shows only in several windows together, more may be hidden. */
static void doubt_silence(sc_class_sums *const *sums, size_t count, bool faint, sc_presence *presence) {
    SC_SCOPED sc_class_sums *quiet = merge(sums, count, presence, SC_WINDOW_SILENT);
    if (!quiet)
        return;
    faint = faint || sc_points_clarity(quiet) > 1;
    SC_SCOPED sc_class_sums *loud = merge(sums, count, presence, SC_WINDOW_USABLE);
    SC_SCOPED double *filter = faint ? NULL : matched_filter(loud);
    for (size_t w = 0; w < count; w++)
        if (presence[w] == SC_WINDOW_SILENT && (faint || answers_to(filter, sums[w])))
            presence[w] = SC_WINDOW_USABLE;
}

void sc_find_presence(sc_class_sums *const *sums, size_t count, sc_presence *presence) {
    bool plenty = false, faint = false;
    for (size_t w = 0; w < count; w++) {
        double clarity = sc_points_clarity(sums[w]);
        presence[w] = clarity > 1                ? SC_WINDOW_USABLE
                      : sc_classes_vary(sums[w]) ? SC_WINDOW_SILENT
                                                 : SC_WINDOW_UNVARIED;
        plenty |= clarity > PLENTY;
        faint |= clarity > 1 && clarity <= PLENTY;
    }
    if (plenty)
        doubt_silence(sums, count, faint, presence);
    for (size_t w = 0; !plenty && w < count; w++)
        presence[w] = SC_WINDOW_USABLE;
}
