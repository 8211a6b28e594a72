/* S-boxes that leak alike can still sit on different waveforms, as when the stride is no whole number of
 * samples or of clock cycles. A pooled model takes that for noise unless each window's own is subtracted. */
#ifndef SC_MODEL_BASELINE_H
#define SC_MODEL_BASELINE_H

#include "model/classes.h"
#include "model/pooled_sums.h"

/* Writes the windows' baselines (count x samples), given two windows and two rows, and returns whether they
 * differ beyond chance. A baseline is the window's mean, less what the leakage of its values' bits adds to
 * that (an analysis of covariance). */
bool sc_find_baselines(const sc_classes *const *windows, size_t count, double *baselines);
/* The same from sums that the windows share, which need second moments. */
bool sc_find_pooled_baselines(sc_pooled_sums sums, double *baselines);

#endif
