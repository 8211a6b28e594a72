/* How the windows of different S-boxes compare. */
#include "model/pool.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <math.h>

/* Writes a window's regression on the bits and adds the scatter around it, both in units of 1 / `unit`.
 * Returns the number of slopes. */
static size_t regress(const sc_classes *classes, const double *unit, double *slopes, double *noise) {
    size_t size = classes->size;
    SC_SCOPED double *scatter = SC_NEW(double, (size + 1) * size);
    double *factor = scatter + size * size;
    sc_classes_scatter(classes, scatter);
    sc_add_gram(classes->slopes, SC_SLOPES, size, -1, scatter);
    for (size_t i = 0; i < size; i++)
        factor[i] = classes->scale[i] > 0 ? unit[i] / classes->scale[i] : 0;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++)
            noise[i * size + j] += scatter[i * size + j] * factor[i] * factor[j];
        for (size_t f = 0; f < SC_SLOPES; f++)
            slopes[f * size + i] = classes->slopes[f * size + i] * factor[i];
    }
    return classes->basis.rank - 1;
}

double sc_likeness(const sc_classes *const *windows, size_t count, const uint32_t *points, size_t size) {
    size_t width = SC_SLOPES * size;
    SC_SCOPED double *slopes = SC_NEW(double, (count + 1) * width + (size + 1) * size);
    double *total = slopes + count * width, *noise = total + width, *unit = noise + size * size;
    double freedom = 0, cells = 0;
    for (size_t w = 0; w < count; w++) {
        SC_SCOPED sc_classes *classes = sc_classes_at(windows[w], points, size);
        for (size_t i = 0; i < size; i++)
            unit[i] = unit[i] > 0 ? unit[i] : classes->scale[i];
        cells += (double)size * regress(classes, unit, slopes + w * width, noise);
        freedom += classes->rows - classes->basis.rank;
    }
    if (freedom < 2.0 * size + 4)
        return NAN;
    for (size_t i = 0; i < size * size; i++)
        noise[i] /= freedom;
    SC_SCOPED double *factor = sc_cholesky(noise, size, 1e-6);
    sc_whiten(factor, size, slopes, count * SC_SLOPES);
    for (size_t w = 0; w < count; w++)
        sc_add_scaled(slopes + w * width, width, 1, total);
    double energy = sc_dot(slopes, slopes, count * width);
    double signal = energy - cells * freedom / (freedom - size - 1);
    if (signal < 8 * sqrt(2 * cells))
        return NAN;
    return fmin(fmax((sc_dot(total, total, width) - energy) / ((count - 1) * signal), 0), 1);
}
