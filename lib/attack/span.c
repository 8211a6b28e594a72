#include "attack/span.h"

#include "attack/spectrum.h"
#include "base/memory.h"

#include <cblas.h>
#include <math.h>

enum { MOST_FEATURES = SC_MOST_FEATURE_GROUPS * SC_FEATURES };

/* The row of a window of zeros, then the change that each sample makes; each with mean 0 and length 1 or 0.
 */
static double *spanning_rows(const sc_model *model) {
    size_t count = model->length + 1;
    SC_SCOPED double *zeros = SC_NEW(double, model->length);
    double *rows = SC_NEW(double, (count * SC_VALUES));
    sc_model_score_sums(model, 1, &(double){1}, zeros, NULL, rows);
    sc_sample_weights(model, rows + SC_VALUES);
    for (double *row = rows; row < rows + count * SC_VALUES; row += SC_VALUES) {
        double mean = 0, before = cblas_dnrm2(SC_VALUES, row, 1);
        for (size_t v = 0; v < SC_VALUES; v++)
            mean += row[v] / SC_VALUES;
        for (size_t v = 0; v < SC_VALUES; v++)
            row[v] -= mean;
        double length = cblas_dnrm2(SC_VALUES, row, 1);
        cblas_dscal(SC_VALUES, length > 1e-12 * before ? 1 / length : 0, row, 1);
    }
    return rows;
}

/* One step of Gram-Schmidt: takes the longest row's direction out of all. False if nothing is left. */
static bool take_direction(double *rows, size_t count, double *direction) {
    const double rounding = 1e-6;
    double longest = rounding;
    for (double *row = rows; row < rows + count * SC_VALUES; row += SC_VALUES) {
        double length = sqrt(cblas_ddot(SC_VALUES, row, 1, row, 1));
        if (length > longest) {
            longest = length;
            cblas_dcopy(SC_VALUES, row, 1, direction, 1);
        }
    }
    if (longest == rounding)
        return false;
    cblas_dscal(SC_VALUES, 1 / longest, direction, 1);
    for (double *row = rows; row < rows + count * SC_VALUES; row += SC_VALUES)
        cblas_daxpy(SC_VALUES, -cblas_ddot(SC_VALUES, row, 1, direction, 1), direction, 1, row, 1);
    return true;
}

sc_span *sc_span_new(const sc_model *model, const uint8_t *table) {
    if (!model || !model->linear || model->length > SC_MOST_SPECTRUM_SAMPLES)
        return NULL;
    SC_SCOPED double *rows = spanning_rows(model);
    double direction[SC_VALUES];
    sc_span *span = SC_NEW(sc_span, 1);
    for (size_t found = 0; take_direction(rows, model->length + 1, direction); found++) {
        if (found == MOST_FEATURES) {
            free(span);
            return NULL;
        }
        size_t group = found / SC_FEATURES, feature = found % SC_FEATURES;
        span->groups = group + 1;
        for (size_t u = 0; u < SC_VALUES; u++) {
            span->vectors[group][u][feature] = (float)direction[table[u]];
            span->transformed[group][u][feature] = (float)direction[table[u]] / SC_VALUES;
        }
    }
    for (size_t group = 0; group < span->groups; group++)
        SC_KERNELS(sc_attack)->transform(span->transformed[group][0]);
    return span;
}

void sc_span_project(const sc_span *span, size_t group, const float *rows, size_t count, float *features) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)count, SC_FEATURES, SC_VALUES, 1, rows,
                SC_VALUES, span->vectors[group][0], SC_FEATURES, 0, features, SC_FEATURES);
}

void sc_span_expand(const sc_span *span, const double *features, float *row) {
    for (size_t u = 0; u < SC_VALUES; u++) {
        double sum = 0;
        for (size_t f = 0; f < span->groups * SC_FEATURES; f++)
            sum += features[f] * span->vectors[f / SC_FEATURES][u][f % SC_FEATURES];
        row[u] = (float)sum;
    }
}
