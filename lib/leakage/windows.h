/* Finds where each S-box is in a trace, from its correlation with the samples. The highest peak is not
 * enough, since a later operation on the same byte may peak higher. The windows are placed where the curves
 * look most alike and leak most, which is what a pooled model needs. No order or spacing is assumed. */
#ifndef SC_LEAKAGE_WINDOWS_H
#define SC_LEAKAGE_WINDOWS_H

#include "leakage/survey.h"

typedef struct {
    size_t count, length; /* of the windows; no S-box may leak */
    uint32_t *sboxes;     /* those that do, ascending */
    size_t *starts;
    double threshold; /* the |r| that counted as leakage */
} sc_found_windows;

/* The lowest of all S-boxes' highest |r|, as a multiple of what counts as leakage. */
double sc_windows_margin(sc_curves correlations);

/* `means` is the mean trace. The caller frees both arrays of the result. */
sc_found_windows sc_windows_find(sc_curves correlations, const double *means);

/* The sample where a row's magnitude is largest; the first of several. */
size_t sc_curves_peak(sc_curves curves, size_t row);

#endif
