/* Rescaling: keys are weighted by e^(-theta x), x being a key's cost over the known key's. MCRank's
 * delta is theta / gap. */
#ifndef SC_RANK_TILT_H
#define SC_RANK_TILT_H

#include "rank/costs.h"

#include <math.h>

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

/* For a key z deviations better than the mean of normal scores: the tilt, times their deviation, with which
 * samples err least. That is the hazard rate at z, a little more than the z that centres them on the key. A
 * small shift of the scores then changes no count, so errors cancel to the first order. */
static inline double sc_steadiest_tilt(double z) {
    return z + 2 / (z + sqrt(z * z + 2 * M_PI));
}

/* Moves a centred tilt there, unless the costs are too far from normal for that. */
sc_tilt sc_tilt_steadied(const sc_costs *costs, sc_tilt centred);

/* log2 of 1 / p, for a key that ties with the known one. It bounds the count from above (Chernoff). */
double sc_tilt_log2_bound(const sc_costs *costs, sc_tilt tilt);

#endif
