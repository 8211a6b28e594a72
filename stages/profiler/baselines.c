/* The windows' baselines for a model that keeps no sums of its own. */
#include "base/memory.h"
#include "model/baseline.h"
#include "stages/profiler/profiler.h"

#include <string.h>

enum { TRACES = 4096 };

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

bool sc_profiling_baselines(const sc_profiling *profiling, double **baselines, sc_error *err) {
    size_t count = profiling->windows.count, length = profiling->windows.length;
    *baselines = NULL;
    if (profiling->pool_count == count)
        return true;
    if (!sc_memory_fits((double)count * sc_class_sums_bytes(SC_VALUES, length, SC_KEEP_SQUARES),
                        "comparing the windows", err))
        return false;
    SC_SCOPED sc_class_sums **sums = SC_NEW(sc_class_sums *, count);
    for (size_t w = 0; w < count; w++)
        sums[w] = sc_class_sums_new(SC_VALUES, length, SC_KEEP_SQUARES);
    bool ok = sc_profiling_sum(profiling, (sc_range){0, TRACES}, sums, err);
    for (size_t pool = 0; ok && pool < profiling->pool_count; pool++)
        find_in_pool(profiling, sums, pool, baselines);
    for (size_t w = 0; w < count; w++)
        free(sums[w]);
    return ok;
}
