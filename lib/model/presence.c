#include "model/presence.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/points.h"

#include <math.h>

enum { PLENTY = 5 /* times the clarity that can be detected */, CLEAR_DEVIATIONS = 3 };

/* NULL if no window is of that kind. The caller frees the result. */
static sc_class_sums *merge(const sc_classes *const *windows, size_t count, const sc_presence *presence,
                            sc_presence kind) {
    sc_class_sums *merged = NULL;
    for (size_t w = 0; w < count; w++)
        if (presence[w] == kind && merged)
            sc_class_sums_merge(merged, windows[w]->sums, 1);
        else if (presence[w] == kind)
            merged = sc_class_sums_copy(windows[w]->sums);
    return merged;
}

/* Of the samples with each other. The caller frees them. */
static double *correlations_of(const sc_classes *classes) {
    double *correlations = SC_NEW(double, (classes->size * classes->size));
    sc_classes_scatter(classes, correlations);
    sc_scale(correlations, classes->size * classes->size, 1 / classes->rows);
    return correlations;
}

/* The weights of the samples that best predict the Hamming weight. The caller frees them. */
static double *matched_filter(const sc_class_sums *sums) {
    SC_SCOPED sc_classes *classes = sc_classes_new(sums);
    size_t size = classes->size;
    SC_SCOPED double *correlations = correlations_of(classes);
    SC_SCOPED double *factor = sc_cholesky(correlations, size, (double)size / classes->rows);
    double *filter = sc_copy(classes->slopes, size * sizeof *filter);
    sc_whiten(factor, size, filter, 1);
    sc_whiten_weights(factor, size, filter, 1);
    for (size_t i = 0; i < size; i++)
        filter[i] *= classes->scale[i];
    return filter;
}

/* One test in one direction sees leakage that is too faint for a search of all samples. */
static bool answers_to(const double *filter, const sc_classes *classes) {
    size_t size = classes->size;
    SC_SCOPED double *correlations = correlations_of(classes);
    SC_SCOPED double *weights = SC_NEW(double, size);
    for (size_t i = 0; i < size; i++)
        weights[i] = classes->scale[i] > 0 ? filter[i] / classes->scale[i] : 0;
    double variance = 0;
    for (size_t i = 0; i < size; i++)
        variance += weights[i] * sc_dot(correlations + i * size, weights, size);
    return sc_dot(classes->slopes, weights, size) > CLEAR_DEVIATIONS * sqrt(variance);
}

/* Where some leakage is faint, or shows only in several windows together, more may be hidden. */
static void doubt_silence(const sc_classes *const *windows, size_t count, bool faint, sc_presence *presence) {
    SC_SCOPED sc_class_sums *quiet = merge(windows, count, presence, SC_WINDOW_SILENT);
    if (!quiet)
        return;
    SC_SCOPED sc_classes *together = sc_classes_new(quiet);
    faint = faint || sc_points_clarity(together) > 1;
    SC_SCOPED sc_class_sums *loud = merge(windows, count, presence, SC_WINDOW_USABLE);
    SC_SCOPED double *filter = faint ? NULL : matched_filter(loud);
    for (size_t w = 0; w < count; w++)
        if (presence[w] == SC_WINDOW_SILENT && (faint || answers_to(filter, windows[w])))
            presence[w] = SC_WINDOW_USABLE;
}

void sc_find_presence(const sc_classes *const *windows, size_t count, sc_presence *presence) {
    bool plenty = false, faint = false;
    for (size_t w = 0; w < count; w++) {
        double clarity = sc_points_clarity(windows[w]);
        presence[w] = clarity > 1                         ? SC_WINDOW_USABLE
                      : sc_classes_vary(windows[w]->sums) ? SC_WINDOW_SILENT
                                                          : SC_WINDOW_UNVARIED;
        plenty |= clarity > PLENTY;
        faint |= clarity > 1 && clarity <= PLENTY;
    }
    if (plenty)
        doubt_silence(windows, count, faint, presence);
    for (size_t w = 0; !plenty && w < count; w++)
        presence[w] = SC_WINDOW_USABLE;
}
