/* Signal processing that prepares traces for a test or an attack. Any range of the result can be computed
 * alone, from just the samples that it needs, and is as in the whole but for the rounding of a long filter.
 */
#ifndef SC_LEAKAGE_TRANSFORM_H
#define SC_LEAKAGE_TRANSFORM_H

#include "base/isa.h"
#include "base/samples.h"
#include "leakage/filter.h"

/* The steps, in their order. */
typedef struct {
    sc_range crop;
    sc_filter filter; /* centred; beyond the crop the trace's end samples go on */
    bool magnitude;
    size_t decimate; /* each so many samples become their mean; a last, shorter run is dropped */
} sc_shaping;

static inline size_t sc_shaping_length(const sc_shaping *shaping) {
    return sc_range_length(shaping->crop) / shaping->decimate;
}

/* The samples of the original trace that a range of the result depends on. */
sc_range sc_shaping_needs(const sc_shaping *shaping, sc_range result);
/* The doubles of scratch space that it takes. */
size_t sc_shaping_scratch(const sc_shaping *shaping, sc_range result);
/* Computes that range from those samples. The result is in the scratch space. */
double *sc_shaping_apply(const sc_shaping *shaping, sc_range result, const void *samples, sc_dtype type,
                         double *scratch);

/* Writes an odd `count` of taps that pass from `low` to `high` cycles a sample, within [0, 0.5]: the
 * difference of two Hamming-windowed sincs, each with a gain of 1 for a constant. */
void sc_band_taps(double low, double high, size_t count, double *taps);

typedef struct {
    /* to[i] = the sum of taps[k] from[i + count - 1 - k]. It may work in place. */
    void (*convolve)(const double *from, size_t n, const double *taps, size_t count, double *to);
    /* x *= factors, for n complex numbers. */
    void (*multiply)(double *x, const double *factors, size_t n);
    /* to[i * n + j] = first[i] second[j]. */
    void (*products)(const double *first, size_t m, const double *second, size_t n, double *to);
    /* Stores as float32 or float64. */
    void (*store)(const double *from, size_t n, sc_dtype type, void *to);
} sc_transform_kernels;

SC_DECLARE_KERNELS(sc_transform);

#endif
