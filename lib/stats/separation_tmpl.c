#include "stats/separation.h"

#include "base/memory.h"
#include "base/vector.h"

#include <math.h>

#define EACH_SAMPLE(s) for (size_t s = 0; s < SC_STRIP_SAMPLES; s++)

/* The part of the scatter that lies between the classes. */
static void find_between(const sc_strip *strip, double *restrict between) {
    enum { LANES = SC_LANES(double), VECTORS = SC_STRIP_SAMPLES / LANES };
    sc_vf64 sums[VECTORS] = {0};
    const sc_vf64 *mean = (const sc_vf64 *)strip->mean;
    for (size_t c = 0; c < strip->classes; c++) {
        double count = strip->counts[c], per_row = 1 / (count + (count == 0));
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++) {
            sc_vf64 gap = ((const sc_vf64 *)strip->sums[c])[v] - count * mean[v];
            sums[v] += gap * gap * per_row;
        }
    }
    EACH_SAMPLE (s)
        between[s] = sums[s / LANES][s % LANES];
}

static void snr(const sc_strip *strip, double *ratios) {
    double between[SC_STRIP_SAMPLES];
    find_between(strip, between);
    EACH_SAMPLE (s) {
        double whole = strip->scatter[s];
        ratios[s] = whole > 0 ? between[s] / SC_MAX(whole - between[s], strip->precision * whole) : 0;
    }
}

typedef float strip_row[SC_STRIP_SAMPLES];

static void add_pairs(strip_row *means, strip_row *errors, size_t classes, double *restrict sums) {
    for (size_t one = 1; one < classes; one++) {
        strip_row sum = {0};
        for (size_t other = 0; other < one; other++)
#pragma GCC unroll 4
            for (size_t s = 0; s < SC_STRIP_SAMPLES; s += SC_LANES(float)) {
                sc_vf32 gap = *(sc_vf32 *)&means[one][s] - *(sc_vf32 *)&means[other][s];
                *(sc_vf32 *)&sum[s] +=
                    gap * gap / (*(sc_vf32 *)&errors[one][s] + *(sc_vf32 *)&errors[other][s]);
            }
        EACH_SAMPLE (s)
            sums[s] += sum[s];
    }
}

/* The pairs are summed in floats, so each sample is first scaled to a variance of 1. A few quantised samples
 * can be equal by chance. That is no sign of a noiseless class, so such a class takes the variance of all. */
static void sost(const sc_strip *strip, double *sums) {
    _Alignas(64) strip_row means[SC_STRIP_CLASSES], errors[SC_STRIP_CLASSES];
    double between[SC_STRIP_SAMPLES], scale[SC_STRIP_SAMPLES], pooled[SC_STRIP_SAMPLES], rows = 0, seen = 0;
    for (size_t c = 0; c < strip->classes; c++) {
        rows += strip->counts[c];
        seen += strip->counts[c] > 0;
    }
    find_between(strip, between);
    EACH_SAMPLE (s) {
        scale[s] = strip->scatter[s] > 0 ? sqrt(rows / strip->scatter[s]) : 0;
        pooled[s] = (strip->scatter[s] - between[s]) / SC_MAX(rows - seen, 1) * scale[s] * scale[s];
        pooled[s] = SC_MAX(pooled[s], strip->precision);
        sums[s] = 0;
    }
    size_t used = 0;
    for (size_t c = 0; c < strip->classes; c++) {
        if (strip->counts[c] < 2)
            continue;
        double per_row = 1 / strip->counts[c], per_freedom = 1 / (strip->counts[c] - 1);
        EACH_SAMPLE (s) {
            double mean = strip->sums[c][s] * per_row;
            double variance =
                (strip->squares[c][s] - strip->sums[c][s] * mean) * per_freedom * scale[s] * scale[s];
            means[used][s] = (float)((mean - strip->mean[s]) * scale[s]);
            errors[used][s] = (float)((variance > strip->precision ? variance : pooled[s]) * per_row);
        }
        used++;
    }
    add_pairs(means, errors, used, sums);
}

SC_DEFINE_KERNELS(sc_separation) = {.snr = snr, .sost = sost};
