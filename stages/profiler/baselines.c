/* The windows' baselines in the first traces, for a model that must subtract them before it pools. */
#include "base/memory.h"
#include "model/baseline.h"
#include "stages/profiler/profiler.h"

#include <string.h>

static void find_in_pool(const sc_profiling *profiling, sc_class_sums *const *sums, size_t pool,
                         double **baselines) {
    const sc_windows *windows = &profiling->windows;
    SC_SCOPED const sc_classes **members = SC_NEW(const sc_classes *, windows->count);
    size_t count = 0, length = windows->length;
    for (size_t w = 0; w < windows->count; w++)
        if (windows->pools[w] == pool)
            members[count++] = sc_classes_new(sums[w]);
    SC_SCOPED double *found = SC_NEW(double, (count * length));
    bool differ = sc_find_baselines(members, count, found);
    for (size_t i = 0; i < count; i++)
        free((void *)members[i]);
    if (!differ)
        return;
    if (!*baselines)
        *baselines = SC_NEW(double, (windows->count * length));
    for (size_t w = 0, next = 0; w < windows->count; w++)
        if (windows->pools[w] == pool)
            memcpy(*baselines + w * length, found + next++ * length, length * sizeof *found);
}

/* Under one loaded key, a window's baseline cannot be told from its leakage. */
static bool most_vary(sc_class_sums *const *sums, size_t count) {
    size_t varied = 0;
    for (size_t w = 0; w < count; w++)
        varied += sc_classes_vary(sums[w]);
    return 2 * varied > count;
}

static bool sum_enough(const sc_profiling *profiling, sc_baseline_search search, sc_class_sums **sums,
                       sc_error *err) {
    for (size_t route = 0, position = 0, more = search.least;;) {
        bool ended = false;
        if (!sc_profiling_sum(profiling, route, (sc_range){position, position + more}, sums, &ended, err))
            return false;
        position = ended ? 0 : position + more;
        route += ended;
        if (more >= search.most || route == profiling->stream_count ||
            (2 * sc_class_sums_rows(sums[0]) >= search.least && most_vary(sums, profiling->windows.count)))
            return true;
        more *= ended ? 1 : 2;
    }
}

bool sc_profiling_baselines(const sc_profiling *profiling, sc_baseline_search search, double **baselines,
                            sc_error *err) {
    size_t count = profiling->windows.count, length = profiling->windows.length,
           classes = sc_labels_classes(search.labels);
    *baselines = NULL;
    if (profiling->pool_count == count)
        return true;
    if (!sc_memory_fits((double)count * sc_class_sums_bytes(classes, length, SC_KEEP_SQUARES),
                        "comparing the windows", err))
        return false;
    SC_SCOPED sc_class_sums **sums = SC_NEW(sc_class_sums *, count);
    for (size_t w = 0; w < count; w++)
        sums[w] = sc_class_sums_new(classes, length, SC_KEEP_SQUARES);
    bool ok = sum_enough(profiling, search, sums, err);
    for (size_t pool = 0; ok && pool < profiling->pool_count; pool++)
        find_in_pool(profiling, sums, pool, baselines);
    for (size_t w = 0; w < count; w++)
        free(sums[w]);
    return ok;
}
