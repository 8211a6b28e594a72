#include "stats/effort.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#define NONE SIZE_MAX

void sc_entropy_curves_clear(sc_entropy_curves *curves) {
    free(curves->traces);
    free(curves->bits);
    *curves = (sc_entropy_curves){0};
}

static double mean_without(const sc_entropy_curves *curves, size_t rung, size_t left_out) {
    double sum = 0;
    for (size_t i = 0; i < curves->subkeys; i++)
        sum += i == left_out ? 0 : curves->bits[rung * curves->subkeys + i];
    return sum / (double)(curves->subkeys - (left_out != NONE));
}

double sc_mean_bits(const sc_entropy_curves *curves, size_t rung) {
    return mean_without(curves, rung, NONE);
}

static double effort_without(const sc_entropy_curves *curves, double level, size_t left_out) {
    size_t rung = curves->rungs;
    while (rung > 0 && mean_without(curves, rung - 1, left_out) <= level)
        rung--;
    if (rung == curves->rungs)
        return INFINITY;
    double above = rung ? mean_without(curves, rung - 1, left_out) : SC_UNKNOWN_BYTE_BITS;
    double before = rung ? curves->traces[rung - 1] : 0;
    double share = (above - level) / (above - mean_without(curves, rung, left_out));
    return before + share * (curves->traces[rung] - before);
}

double sc_effort(const sc_entropy_curves *curves, double level) {
    return effort_without(curves, level, NONE);
}

sc_effort_ratio sc_compare_efforts(const sc_entropy_curves *curves, const sc_entropy_curves *baseline,
                                   double level) {
    double value = sc_effort(curves, level) / sc_effort(baseline, level);
    double count = (double)curves->subkeys, sum = 0, squares = 0;
    for (size_t i = 0; i < curves->subkeys; i++) {
        double change = effort_without(curves, level, i) / effort_without(baseline, level, i) - value;
        sum += change;
        squares += change * change;
    }
    double variance = (squares - sum * sum / count) * (count - 1) / count;
    return (sc_effort_ratio){value, isfinite(variance) && count > 1 ? sqrt(fmax(variance, 0)) : INFINITY};
}
