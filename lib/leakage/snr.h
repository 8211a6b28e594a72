/* Statistics of a tile whose planes have up to 256 classes; SNR and SOST are as stats/separation.h defines
 * them. Each writes curves[plane * stride + sample] for the tile's own samples: 0 where nothing varies. */
#ifndef SC_LEAKAGE_SNR_H
#define SC_LEAKAGE_SNR_H

#include "leakage/tiled_sums.h"

/* How many of the plane's classes have a trace. */
size_t sc_tile_classes_seen(const sc_tile *tile, size_t plane);

/* Without noise it stops at a million, the precision of the sums. It is 0 until some class has two traces. */
void sc_tile_snr(const sc_tile *tile, float *curves, size_t stride);

/* Pearson's r between the samples and model[class], whose values are whole numbers. */
void sc_tile_correlation(const sc_tile *tile, const float model[256], float *curves, size_t stride);

/* Needs the squares. */
void sc_tile_sost(const sc_tile *tile, float *curves, size_t stride);

/* The SNR that noise alone exceeds with that probability, by the F test; infinite with too few traces. */
double sc_snr_threshold(double probability, size_t traces, size_t classes_seen);

#endif
