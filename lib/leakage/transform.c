#include "leakage/transform.h"

#include "base/memory.h"

#include <math.h>

/* How many samples the filter looks back, and ahead. */
static size_t behind(const sc_shaping *shaping) {
    return shaping->filter.count / 2;
}

static size_t ahead(const sc_shaping *shaping) {
    return shaping->filter.count ? (shaping->filter.count - 1) / 2 : 0;
}

sc_range sc_shaping_needs(const sc_shaping *shaping, sc_range result) {
    size_t first = result.first * shaping->decimate, end = result.end * shaping->decimate + ahead(shaping);
    return (sc_range){shaping->crop.first + first - SC_MIN(first, behind(shaping)),
                      SC_MIN(shaping->crop.first + end, shaping->crop.end)};
}

size_t sc_shaping_scratch(const sc_shaping *shaping, sc_range result) {
    return behind(shaping) + sc_range_length(result) * shaping->decimate + ahead(shaping);
}

double *sc_shaping_apply(const sc_shaping *shaping, sc_range result, const void *samples, sc_dtype type,
                         double *scratch) {
    size_t given = sc_range_length(sc_shaping_needs(shaping, result)),
           n = sc_range_length(result) * shaping->decimate;
    size_t missing = behind(shaping) - SC_MIN(result.first * shaping->decimate, behind(shaping));
    sc_to_f64(samples, type, given, scratch + missing);
    for (size_t i = 0; i < missing; i++)
        scratch[i] = scratch[missing];
    for (size_t i = missing + given; i < sc_shaping_scratch(shaping, result); i++)
        scratch[i] = scratch[i - 1];
    if (shaping->filter.count)
        sc_filter_apply(&shaping->filter, scratch, n);
    for (size_t i = 0; shaping->magnitude && i < n; i++)
        scratch[i] = fabs(scratch[i]);
    for (size_t i = 0; shaping->decimate > 1 && i < sc_range_length(result); i++) {
        double sum = 0;
        for (size_t k = 0; k < shaping->decimate; k++)
            sum += scratch[i * shaping->decimate + k];
        scratch[i] = sum / (double)shaping->decimate;
    }
    return scratch;
}

static double windowed_sinc(double cutoff, size_t index, size_t count) {
    double middle = (count - 1) / 2.0, x = index - middle;
    return x == 0 ? 2 * cutoff
                  : sin(2 * M_PI * cutoff * x) / (M_PI * x) * (0.54 + 0.46 * cos(M_PI * x / middle));
}

void sc_band_taps(double low, double high, size_t count, double *taps) {
    double low_gain = 0, high_gain = 0;
    for (size_t i = 0; i < count; i++) {
        low_gain += windowed_sinc(low, i, count);
        high_gain += windowed_sinc(high, i, count);
    }
    for (size_t i = 0; i < count; i++)
        taps[i] = windowed_sinc(high, i, count) / high_gain -
                  (low > 0 ? windowed_sinc(low, i, count) / low_gain : 0);
}
