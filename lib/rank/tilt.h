/* Rescaling: keys are weighted by e^(-theta x), x being a key's cost over the known key's. MCRank's
 * delta is theta / gap. */
#ifndef SC_RANK_TILT_H
#define SC_RANK_TILT_H

#include "rank/costs.h"

typedef struct {
    float theta;
    double log_total;      /* natural log of the sum of the weights of all combinations of the rows */
    double mean, variance; /* of x, under the weights */
} sc_tilt;

/* Reads only the shape and `relative`. `variances` gets each row's share, and may be NULL. */
sc_tilt sc_tilt_at(const sc_costs *costs, float theta, double *variances);

/* The theta >= 0 that centres the weights on the known key (a mean of 1), or 0 if they are ahead of it
 * even then. Newton's method in a bracket; it takes the place of the paper's Algorithm 2. */
sc_tilt sc_tilt_solve(const sc_costs *costs);

/* log2 of 1 / p, for a key that ties with the known one. It bounds the count from above (Chernoff). */
double sc_tilt_log2_bound(const sc_costs *costs, sc_tilt tilt);

#endif
