#include "leakage/tile.h"

#include <math.h>
#include <string.h>

enum { ORIGIN_ROWS = 32 };

sc_samples sc_tile_padded(sc_samples samples, void **copy) {
    *copy = NULL;
    if (samples.cols >= SC_TILE)
        return samples;
    size_t size = sc_dtype_size(samples.type), stride = SC_TILE * size;
    char *padded = *copy = sc_alloc(samples.rows, stride);
    for (size_t row = 0; row < samples.rows; row++)
        memcpy(padded + row * stride, sc_samples_at(samples, row, 0), samples.cols * size);
    return (sc_samples){padded, samples.type, samples.rows, SC_TILE, stride};
}

void sc_tile_origins(sc_samples samples, const uint32_t *rows, size_t count, sc_origin *origins) {
    count = SC_MIN(count, (size_t)ORIGIN_ROWS);
    SC_SCOPED double *first = SC_NEW(double, 3 * samples.cols);
    double *values = first + samples.cols, *steps = values + samples.cols;
    /* Steps from the first row, so that a constant sample is its own origin exactly. */
    sc_to_f64(sc_samples_at(samples, rows[0], 0), samples.type, samples.cols, first);
    for (size_t i = 1; i < count; i++) {
        sc_to_f64(sc_samples_at(samples, rows[i], 0), samples.type, samples.cols, values);
        for (size_t s = 0; s < samples.cols; s++)
            steps[s] += values[s] - first[s];
    }
    for (size_t tile = 0; tile < sc_tile_count(samples.cols); tile++)
        for (size_t lane = 0, s = sc_tile_start(samples.cols, tile); lane < SC_TILE; lane++, s++) {
            double mean = first[s] + steps[s] / count;
            mean = samples.type == SC_F64 ? mean : samples.type == SC_F32 ? (float)mean : rint(mean);
            origins[tile].exact[lane] = mean;
            origins[tile].rounded.at[lane] = (float)mean;
        }
}
