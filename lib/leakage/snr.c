#include "leakage/snr.h"

#include "leakage/kernels.h"
#include "stats/tails.h"

#include <float.h>
#include <math.h>

/* A variance below this share of the whole is rounding. */
#define PRECISION 1e-6
/* With fewer traces that share a class, quantised samples tie by chance and seem to have no noise. */
enum { LEAST_FREEDOM = 30 };

void sc_tile_snr(const sc_tile *tile, float *curves, size_t stride) {
    _Alignas(64) sc_line centred[256], between;
    float weights[256];
    for (size_t plane = 0; plane < tile->shape.planes; plane++, curves += stride) {
        const double *counts = tile->counts + plane * 256;
        size_t seen = 0;
        for (size_t c = 0; c < 256; c++) {
            int held = counts[c] > 0;
            weights[c] = 1 / (float)(counts[c] + (1 - held));
            seen += held;
        }
        sc_tile_centred(tile, plane * 256, centred);
        SC_KERNELS(sc_judge)->weigh(centred, weights, 256, true, &between);
        for (size_t s = tile->own.first; s < tile->own.end; s++) {
            double signal = between.at[s - tile->start], whole = tile->scatter[s - tile->start];
            bool defined = whole > 0 && seen > 1 && tile->traces > seen;
            curves[s] = defined ? (float)(signal / SC_MAX(whole - signal, PRECISION * whole)) : 0;
        }
    }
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
        SC_KERNELS(sc_judge)->weigh(centred, weights, classes, false, &product);
        for (size_t s = tile->own.first; s < tile->own.end; s++) {
            double both = spread * tile->scatter[s - tile->start];
            float r = (float)(product.at[s - tile->start] / sqrt(both));
            curves[s] = both > 0 ? SC_MAX(-1.0f, SC_MIN(r, 1.0f)) : 0;
        }
    }
}

static double class_sum(const sc_tile *tile, size_t line, size_t lane) {
    return tile->narrow[line].at[lane] + (tile->wide ? tile->wide[line * SC_TILE + lane] : 0);
}

/* The variance within the classes of one plane, but at least `least`. */
static void pool_variances(const sc_tile *tile, size_t plane, const double *least, double *variances) {
    double between[SC_TILE] = {0}, freedom = tile->traces;
    for (size_t cell = plane * 256; cell < (plane + 1) * 256; cell++) {
        double n = tile->counts[cell], per_trace = 1 / fmax(n, 1);
        freedom -= n > 0;
        for (size_t lane = 0; lane < SC_TILE; lane++) {
            double gap = class_sum(tile, cell, lane) - n * tile->mean[lane];
            between[lane] += gap * gap * per_trace;
        }
    }
    for (size_t lane = 0; lane < SC_TILE; lane++)
        variances[lane] = fmax((tile->scatter[lane] - between[lane]) / fmax(freedom, 1), least[lane]);
}

/* A few quantised samples can be equal by chance. That is no sign of a noiseless class, so such a class takes
 * the variance of all. */
void sc_tile_sost(const sc_tile *tile, float *curves, size_t stride) {
    _Alignas(64) sc_line means[256], errors[256];
    double least[SC_TILE], pooled[SC_TILE];
    for (size_t lane = 0; lane < SC_TILE; lane++)
        least[lane] = PRECISION * tile->scatter[lane] / tile->traces;
    size_t cells = tile->shape.planes * 256;
    for (size_t plane = 0; plane < tile->shape.planes; plane++, curves += stride) {
        size_t used = 0;
        pool_variances(tile, plane, least, pooled);
        for (size_t cell = plane * 256; cell < (plane + 1) * 256; cell++) {
            double n = tile->counts[cell];
            if (n < 2)
                continue;
            double per_trace = 1 / n, per_freedom = 1 / (n - 1);
            for (size_t lane = 0; lane < SC_TILE; lane++) {
                double sum = class_sum(tile, cell, lane), mean = sum * per_trace;
                double variance = (class_sum(tile, cells + cell, lane) - sum * mean) * per_freedom;
                means[used].at[lane] = (float)mean;
                variance = variance > least[lane] ? variance : pooled[lane];
                errors[used].at[lane] = (float)(variance * per_trace + FLT_MIN);
            }
            used++;
        }
        double sums[SC_TILE] = {0};
        SC_KERNELS(sc_judge)->pairs(means, errors, used, sums);
        for (size_t s = tile->own.first; s < tile->own.end; s++)
            curves[s] = tile->scatter[s - tile->start] > 0 ? (float)sums[s - tile->start] : 0;
    }
}

double sc_snr_threshold(double probability, size_t traces, size_t classes_seen) {
    if (classes_seen < 2 || traces < classes_seen + LEAST_FREEDOM)
        return INFINITY;
    double between = classes_seen - 1.0, within = (double)(traces - classes_seen);
    return sc_f_threshold(probability, between, within) * between / within;
}
