/* Adds a batch to the sums that the windows of one pool share. */
#include "base/memory.h"
#include "stages/profiler/profiler.h"

#include <cblas.h>
#include <string.h>

enum { CACHED_SAMPLES = 1 << 18 };

/* What is taken of each trace. */
typedef struct {
    SC_LIST(sc_range) samples, windows;
    double *baselines; /* of the samples taken, or NULL */
} selection;

static void clear_selection(selection *self) {
    free(self->samples.items);
    free(self->windows.items);
    free(self->baselines);
}

static void extend(sc_range **ranges, size_t *count, size_t first) {
    if (!*count || (*ranges)[*count - 1].end != first)
        *SC_APPEND(*ranges, *count) = (sc_range){first, first};
    (*ranges)[*count - 1].end++;
}

static selection select_pool(sc_pooled_sums sums, sc_pool_view view, const sc_batch *batch) {
    const sc_windows *windows = view.windows;
    size_t kept = sums.classes->samples, taken = 0;
    selection self = {.baselines = view.baselines ? SC_NEW(double, sums.totals->samples) : NULL};
    for (size_t w = 0; w < windows->count; w++) {
        if (windows->pools[w] != view.pool)
            continue;
        extend(&self.windows.items, &self.windows.count, w);
        for (size_t i = 0; i < kept; i++, taken++) {
            size_t column = view.columns ? view.columns[i] : i;
            extend(&self.samples.items, &self.samples.count, batch->offsets[w] + column);
            if (view.baselines)
                self.baselines[taken] = view.baselines[w * windows->length + column];
        }
    }
    return self;
}

static void gather(const uint8_t *row, const sc_range *ranges, size_t count, size_t size, uint8_t *to) {
    for (size_t i = 0; i < count; i++)
        to = mempcpy(to, row + ranges[i].first * size, sc_range_length(ranges[i]) * size);
}

void sc_pool_batch(sc_pooled_sums sums, sc_pool_view view, const sc_batch *batch, const uint8_t *values) {
    SC_CLEANUP(clear_selection) selection taken = select_pool(sums, view, batch);
    sc_samples from = batch->samples;
    size_t width = sums.totals->samples, windows = sc_pooled_windows(sums), size = sc_dtype_size(from.type);
    size_t most = SC_MIN(CACHED_SAMPLES / width + 1, from.rows);
    SC_SCOPED uint8_t *samples = sc_resize(NULL, most * width, size),
                      *own_values = sc_resize(NULL, most, windows);
    SC_SCOPED double *levelled = view.baselines ? sc_resize(NULL, most * width, sizeof(double)) : NULL;
    for (size_t row = 0; row < from.rows;) {
        size_t count = 0;
        for (; row < from.rows && count < most; row++) {
            if (batch->rejected[row])
                continue;
            gather(sc_samples_at(from, row, 0), taken.samples.items, taken.samples.count, size,
                   samples + count * width * size);
            gather(values + row * view.windows->count, taken.windows.items, taken.windows.count, 1,
                   own_values + count * windows);
            if (levelled) {
                sc_to_f64(samples + count * width * size, from.type, width, levelled + count * width);
                cblas_daxpy((int)width, -1, taken.baselines, 1, levelled + count * width, 1);
            }
            count++;
        }
        sc_pooled_sums_add(sums,
                           levelled ? (sc_samples){levelled, SC_F64, count, width, width * sizeof *levelled}
                                    : (sc_samples){samples, from.type, count, width, width * size},
                           own_values);
    }
}
