/* How well classes of traces differ at each sample: SNR and SOST, for a few samples at a time. */
#ifndef SC_STATS_SEPARATION_H
#define SC_STATS_SEPARATION_H

#include "base/isa.h"

#include <stddef.h>

enum { SC_STRIP_SAMPLES = 16, SC_STRIP_CLASSES = 256 };

/* Sums by class of samples, less any origin. */
typedef struct {
    _Alignas(64) double sums[SC_STRIP_CLASSES][SC_STRIP_SAMPLES];
    double squares[SC_STRIP_CLASSES][SC_STRIP_SAMPLES]; /* for SOST only */
    double mean[SC_STRIP_SAMPLES];                      /* of all rows */
    double scatter[SC_STRIP_SAMPLES];                   /* their sum of squared deviations from it */
    size_t classes;
    const double *counts;
    double precision; /* a variance below this share of the whole is rounding */
} sc_strip;

/* Each writes one value a sample: 0 where nothing varies. */
typedef struct {
    /* The variance of the class means over the mean variance within a class, both weighted by the class
     * counts and without Bessel's correction (Mangard, CT-RSA 2004). Without noise it stops at 1 / precision.
     */
    void (*snr)(const sc_strip *strip, double *snr);
    /* The sum over pairs of classes of (m1 - m2)^2 / (v1/n1 + v2/n2), with each class's mean m, unbiased
     * variance v and count n (Gierlichs, Lemke-Rust and Paar, CHES 2006). Classes under 2 rows are left out.
     */
    void (*sost)(const sc_strip *strip, double *sost);
} sc_separation_kernels;

SC_DECLARE_KERNELS(sc_separation);

#endif
