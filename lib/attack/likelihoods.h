/* Log-likelihoods from the user's own model, made fit to be added over traces. */
#ifndef SC_ATTACK_LIKELIHOODS_H
#define SC_ATTACK_LIKELIHOODS_H

#include "base/error.h"
#include "base/samples.h"

/* Converts one row of 256 natural-log likelihoods. An entry of -inf, or SC_IMPOSSIBLE_GAP below the best, is
 * taken for an underflow, since one trace must not rule a key out: it is counted in *floored and raised to
 * the row's least other entry, or to 20 below the best if that is lower.
 * Refuses NaN, +inf, a row of -inf, and probabilities. */
bool sc_likelihoods_clean(const void *row, sc_dtype type, float *cleaned, size_t *floored, sc_error *err);

#endif
