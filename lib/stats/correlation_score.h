/* Correlations as scores that can be added over subkeys. */
#ifndef SC_STATS_CORRELATION_SCORE_H
#define SC_STATS_CORRELATION_SCORE_H

#include <math.h>

/* The Bayesian extension of a correlation r over n traces: max(n - 3, 1) z |z| / 2 with Fisher's
 * z = atanh(r), which is about normal with variance 1 / (n - 3). An undefined r counts as 0. */
static inline double sc_correlation_score(double r, double n) {
    const double limit = 1 - 1e-9;
    if (isnan(r))
        return 0;
    double z = atanh(fmax(-limit, fmin(r, limit)));
    return 0.5 * fmax(n - 3, 1) * z * fabs(z);
}

#endif
