/* The least and the greatest value of each sample over some traces. */
#ifndef SC_STATS_EXTREMES_H
#define SC_STATS_EXTREMES_H

#include "base/isa.h"
#include "base/samples.h"

typedef struct {
    /* Writes low[c] and high[c], in the samples' type, for each column c of the spans. `rejected` has one
     * flag a row, or is NULL. False, with nothing written, if no row is left. */
    bool (*find)(sc_samples samples, const uint8_t *rejected, const sc_range *spans, size_t span_count,
                 void *low, void *high);
} sc_extremes_kernels;

SC_DECLARE_KERNELS(sc_extremes);

#endif
