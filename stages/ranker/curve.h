/* What is read off a source's curve: an array of points as in result.json, the final one last. */
#ifndef SC_STAGES_RANKER_CURVE_H
#define SC_STAGES_RANKER_CURVE_H

#include "base/bytes.h"

#include <jansson.h>

/* The fewest attack traces (under the final model) and profiling traces (with all attack traces) from
 * which the rank stays below 2^bits; null where it does not, or none are used. The caller owns the result. */
json_t *sc_curve_threshold(const json_t *curve, double bits);

/* The caller frees the bytes. */
sc_bytes sc_curve_csv(const json_t *curve);

#endif
