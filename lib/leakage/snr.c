#include "leakage/snr.h"

#include "leakage/kernels.h"
#include "stats/separation.h"
#include "stats/tails.h"

#include <math.h>
#include <string.h>

/* A variance below this share of the whole is rounding. */
#define PRECISION 1e-6
/* With fewer traces that share a class, quantised samples tie by chance and seem to have no noise. */
enum { LEAST_FREEDOM = 30 };

_Static_assert((int)SC_TILE == (int)SC_STRIP_SAMPLES, "a tile is judged as one strip");

static void judge(const sc_tile *tile, bool sost, float *curves, size_t stride) {
    const sc_separation_kernels *kernels = SC_KERNELS(sc_separation);
    sc_strip strip;
    strip.classes = tile->shape.classes;
    strip.precision = PRECISION;
    memcpy(strip.mean, tile->mean, sizeof strip.mean);
    memcpy(strip.scatter, tile->scatter, sizeof strip.scatter);
    for (size_t plane = 0, cells = tile->shape.planes * strip.classes; plane < tile->shape.planes;
         plane++, curves += stride) {
        strip.counts = tile->counts + plane * strip.classes;
        SC_KERNELS(sc_gather)->widen(tile, plane * strip.classes, strip.sums[0]);
        if (sost)
            SC_KERNELS(sc_gather)->widen(tile, cells + plane * strip.classes, strip.squares[0]);
        double values[SC_TILE];
        (sost ? kernels->sost : kernels->snr)(&strip, values);
        size_t seen = sc_tile_classes_seen(tile, plane);
        for (size_t s = tile->own.first; s < tile->own.end; s++)
            curves[s] = seen > 1 && tile->traces > seen ? (float)values[s - tile->start] : 0;
    }
}

size_t sc_tile_classes_seen(const sc_tile *tile, size_t plane) {
    const double *counts = tile->counts + plane * tile->shape.classes;
    size_t seen = 0;
    for (size_t c = 0; c < tile->shape.classes; c++)
        seen += counts[c] > 0;
    return seen;
}

void sc_tile_snr(const sc_tile *tile, float *curves, size_t stride) {
    judge(tile, false, curves, stride);
}

void sc_tile_sost(const sc_tile *tile, float *curves, size_t stride) {
    judge(tile, true, curves, stride);
}

void sc_tile_correlation(const sc_tile *tile, const float model[256], float *curves, size_t stride) {
    _Alignas(64) sc_line centred[256], product;
    float weights[256];
    size_t classes = tile->shape.classes;
    for (size_t plane = 0; plane < tile->shape.planes; plane++, curves += stride) {
        const double *counts = tile->counts + plane * classes;
        double sum = 0, squares = 0;
        for (size_t c = 0; c < classes; c++) {
            sum += counts[c] * model[c];
            squares += counts[c] * model[c] * model[c];
        }
        double mean = sum / tile->traces, spread = squares - sum * mean;
        for (size_t c = 0; c < classes; c++)
            weights[c] = model[c] - (float)mean;
        sc_tile_centred(tile, plane * classes, centred);
        SC_KERNELS(sc_judge)->weigh(centred, weights, classes, &product);
        for (size_t s = tile->own.first; s < tile->own.end; s++) {
            double both = spread * tile->scatter[s - tile->start];
            float r = (float)(product.at[s - tile->start] / sqrt(both));
            curves[s] = both > 0 ? SC_MAX(-1.0f, SC_MIN(r, 1.0f)) : 0;
        }
    }
}

double sc_snr_threshold(double probability, size_t traces, size_t classes_seen) {
    if (classes_seen < 2 || traces < classes_seen + LEAST_FREEDOM)
        return INFINITY;
    double between = classes_seen - 1.0, within = (double)(traces - classes_seen);
    return sc_f_threshold(probability, between, within) * between / within;
}
