#include "attack/likelihoods.h"

#include "attack/kernels.h"
#include "rank/rank.h"

#include <math.h>

static const float least_floor_depth = 20;

/* Doubles may share an offset under which floats would lose their differences. */
static void narrow(const double *row, float *to) {
    double best = -INFINITY;
    for (size_t v = 0; v < SC_VALUES; v++)
        best = row[v] > best ? row[v] : best;
    double offset = isfinite(best) && fabs(best) > 1 ? best : 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        to[v] = (float)(row[v] - offset);
}

static bool adds_up_to_one(const float *row) {
    double sum = 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        sum += row[v];
    return fabs(sum - 1) < 0.01;
}

static size_t raise_underflows(float *row, float best) {
    float lowest = best - least_floor_depth;
    size_t raised = 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        if (best - row[v] < SC_IMPOSSIBLE_GAP && row[v] < lowest)
            lowest = row[v];
    for (size_t v = 0; v < SC_VALUES; v++)
        if (row[v] < lowest) {
            row[v] = lowest;
            raised++;
        }
    return raised;
}

bool sc_likelihoods_clean(const void *row, sc_dtype type, float *cleaned, size_t *floored, sc_error *err) {
    float least, best;
    if (type == SC_F64)
        narrow(row, cleaned);
    else
        sc_to_f32(row, type, SC_VALUES, cleaned);
    if (!SC_KERNELS(sc_attack)->extremes(cleaned, &least, &best))
        return sc_refuse(err, "a likelihood is NaN");
    if (isinf(best))
        return sc_refuse(err, best > 0 ? "a likelihood is +inf" : "all 256 likelihoods are -inf");
    if (least >= 0 && best <= 1 && adds_up_to_one(cleaned))
        return sc_refuse(err,
                         "the likelihoods lie in [0, 1] and add up to 1, as probabilities do; save their "
                         "natural logarithms");
    if (best - least >= SC_IMPOSSIBLE_GAP)
        *floored += raise_underflows(cleaned, best);
    return true;
}
