/* The windows' baselines in the first traces, for a model that must subtract them before it pools. */
#include "base/memory.h"
#include "model/baseline.h"
#include "stages/profiler/profiler.h"

#include <string.h>

static void find_in_pool(const sc_windows *windows, sc_pooled_sums sums, size_t pool, double **baselines) {
    size_t length = windows->length;
    SC_SCOPED double *found = SC_NEW(double, sums.totals->samples);
    if (!sc_find_pooled_baselines(sums, found))
        return;
    if (!*baselines)
        *baselines = SC_NEW(double, (windows->count * length));
    for (size_t w = 0, next = 0; w < windows->count; w++)
        if (windows->pools[w] == pool)
            memcpy(*baselines + w * length, found + next++ * length, length * sizeof *found);
}

/* Under one loaded key, a window's baseline cannot be told from its leakage. */
static bool most_vary(const sc_profiling *profiling, const sc_pooled_sums *sums) {
    size_t varied = 0;
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        for (size_t w = 0; w < sc_pooled_windows(sums[pool]); w++)
            varied += sc_pooled_window_varies(sums[pool], w);
    return 2 * varied > profiling->windows.count;
}

/* Sets `ended` if the source ends with those positions. */
static bool sum_pools(const sc_profiling *profiling, size_t route, sc_range positions,
                      const sc_pooled_sums *sums, bool *ended, sc_error *err) {
    sc_tame_reader reader = sc_tame_open(profiling, profiling->streams[route], positions);
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader.source) && (batch = sc_tame_next(&reader, err))) {
        SC_SCOPED uint8_t *values = SC_NEW(uint8_t, (batch->samples.rows * profiling->windows.count));
        sc_profiling_values(profiling, batch, values);
        for (size_t pool = 0; pool < profiling->pool_count; pool++)
            sc_pool_batch(sums[pool], (sc_pool_view){&profiling->windows, pool}, batch, values);
        *ended = batch->last;
    }
    sc_tame_close(&reader);
    return batch;
}

static bool sum_enough(const sc_profiling *profiling, sc_baseline_search search, const sc_pooled_sums *sums,
                       sc_error *err) {
    for (size_t route = 0, position = 0, more = search.least;;) {
        bool ended = false;
        if (!sum_pools(profiling, route, (sc_range){position, position + more}, sums, &ended, err))
            return false;
        position = ended ? 0 : position + more;
        route += ended;
        if (more >= search.most || route == profiling->stream_count ||
            (2 * sums->totals->counts[0] >= search.least && most_vary(profiling, sums)))
            return true;
        more *= ended ? 1 : 2;
    }
}

bool sc_profiling_baselines(const sc_profiling *profiling, sc_baseline_search search, double **baselines,
                            sc_error *err) {
    const sc_windows *windows = &profiling->windows;
    size_t pools = profiling->pool_count;
    *baselines = NULL;
    if (pools == windows->count)
        return true;
    if (!sc_memory_fits((double)pools * sc_class_sums_bytes(SC_VALUES, windows->length, SC_KEEP_SQUARES) +
                            sc_class_sums_bytes(1, windows->count * windows->length, 0),
                        "comparing the windows", err))
        return false;
    SC_SCOPED sc_pooled_sums *sums = SC_NEW(sc_pooled_sums, pools);
    for (size_t pool = 0; pool < pools; pool++)
        sums[pool] =
            sc_pooled_sums_new(sc_pool_size(windows, pool), SC_VALUES, windows->length, SC_KEEP_SQUARES);
    bool ok = sum_enough(profiling, search, sums, err);
    for (size_t pool = 0; pool < pools; pool++) {
        if (ok)
            find_in_pool(windows, sums[pool], pool, baselines);
        free(sums[pool].classes);
        free(sums[pool].totals);
        free(sums[pool].bits);
    }
    return ok;
}
