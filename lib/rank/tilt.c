#include "rank/tilt.h"

#include "base/memory.h"
#include "rank/kernels.h"

#include <math.h>

static float largest(const float *x, size_t n) {
    float most = 0;
    for (size_t i = 0; i < n; i++)
        most = SC_MAX(most, x[i]);
    return most;
}

sc_tilt sc_tilt_at(const sc_costs *costs, float theta, double *variances) {
    const sc_rank_kernels *kernels = SC_KERNELS(sc_rank);
    sc_tilt tilt = {.theta = theta};
    for (size_t j = 0; j < costs->rows; j++) {
        const float *x = costs->relative + j * costs->stride;
        float origin = theta < 0 ? largest(x, costs->counts[j]) : 0;
        double sums[3];
        kernels->moments(x, sc_padded(costs->counts[j]), theta, origin, sums);
        double mean = sums[1] / sums[0], variance = fmax(sums[2] / sums[0] - mean * mean, 0);
        tilt.log_total += log(sums[0]) - (double)theta * origin;
        tilt.mean += mean;
        tilt.variance += variance;
        if (variances)
            variances[j] = variance;
    }
    return tilt;
}

sc_tilt sc_tilt_solve(const sc_costs *costs) {
    sc_tilt tilt = sc_tilt_at(costs, 0, NULL);
    if (tilt.mean <= 1)
        return tilt;
    double low = 0, high = INFINITY;
    /* A tenth of a deviation off centre costs about 1% more samples. */
    for (int step = 0; step < 60 && fabs(tilt.mean - 1) > 0.1 * sqrt(tilt.variance); step++) {
        *(tilt.mean > 1 ? &low : &high) = tilt.theta;
        /* On the log of the mean, which is nearer to a line. */
        double next = tilt.theta + log(tilt.mean) * tilt.mean / tilt.variance;
        if (!(next > low && next < high))
            next = isinf(high) ? 2 * low + 1 : (low + high) / 2;
        tilt = sc_tilt_at(costs, (float)next, NULL);
    }
    return tilt;
}

sc_tilt sc_tilt_steadied(const sc_costs *costs, sc_tilt centred) {
    double deviation = sqrt(centred.variance), z = centred.theta * deviation + (centred.mean - 1) / deviation;
    if (!(deviation > 0 && z > -0.5))
        return centred;
    sc_tilt tilt = sc_tilt_at(costs, (float)(sc_steadiest_tilt(z) / deviation), NULL);
    /* With normal costs the bound rises by half a bit at most. */
    return sc_tilt_log2_bound(costs, tilt) < sc_tilt_log2_bound(costs, centred) + 0.7 ? tilt : centred;
}

double sc_tilt_log2_bound(const sc_costs *costs, sc_tilt tilt) {
    return costs->log2_factor + (tilt.log_total + tilt.theta) / M_LN2;
}
