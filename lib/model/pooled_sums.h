/* The sums of many windows that share a model. Of each window they keep only what its baseline takes: the
 * totals of its samples and of its values' bits. */
#ifndef SC_MODEL_POOLED_SUMS_H
#define SC_MODEL_POOLED_SUMS_H

#include "stats/class_sums.h"

enum { SC_VALUE_BITS = 8 };

/* Borrowed. The last two have one class, and the windows side by side. */
typedef struct {
    sc_class_sums *classes, *totals, *bits;
} sc_pooled_sums;

/* The caller frees all three. */
sc_pooled_sums sc_pooled_sums_new(size_t windows, size_t classes, size_t samples, unsigned moments);

static inline size_t sc_pooled_windows(sc_pooled_sums sums) {
    return sums.bits->samples / SC_VALUE_BITS;
}

/* Each row has all windows side by side, with no gap between rows. `values` is rows x windows. */
void sc_pooled_sums_add(sc_pooled_sums sums, sc_samples rows, const uint8_t *values);

/* Whether the bits of a window's values have at least a quarter of the variance that uniform ones give. */
bool sc_pooled_window_varies(sc_pooled_sums sums, size_t window);

#endif
