/* Whether a model that was profiled under one key may have learnt only the plaintext. */
#include "attack/own_key.h"

#include "base/memory.h"
#include "cipher/aes.h"
#include "stages/profiler/profiler.h"

enum { FIRST_TRACES = 1024, MOST_TRACES = 65536, MOST_SAMPLES = 4096, TELLING_WINDOWS = 3 };

typedef enum { NO_LEAKAGE, DOUBTFUL, CONFIRMED, SURE } verdict;

/* CPA picks the key in one window out of 256 by chance. A masked device's means do not differ, so it
 * gives no cause for doubt. */
static verdict judge(const sc_profiling *profiling, sc_class_sums *const *sums) {
    const uint8_t *table = sc_target_table(sc_stage_target(profiling->stage));
    size_t leading = 0, leaking = 0, both = 0;
    for (size_t w = 0; w < profiling->windows.count; w++) {
        if (!sums[w])
            continue;
        bool leads = sc_own_key_leads(sums[w], table), leaks = sc_means_differ(sums[w], 1e-4);
        if ((leading += leads) == TELLING_WINDOWS)
            return SURE;
        leaking += leaks;
        both += leads && leaks;
    }
    return !leaking ? NO_LEAKAGE : 2 * both > leaking ? CONFIRMED : DOUBTFUL;
}

/* Adds some positions of the first source to each window's sums by value, where those are not NULL. */
static bool sum_windows(const sc_profiling *profiling, sc_range positions, sc_class_sums **sums,
                        sc_error *err) {
    size_t count = profiling->windows.count;
    sc_tame_reader reader = sc_tame_open(profiling, profiling->streams[0], positions);
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader.source) && (batch = sc_tame_next(&reader, err))) {
        SC_SCOPED uint8_t *values = SC_NEW(uint8_t, (batch->samples.rows * count));
        sc_profiling_values(profiling, batch, values);
        for (size_t w = 0; w < count; w++)
            if (sums[w])
                sc_class_sums_add(sums[w], sc_batch_window(batch, w),
                                  (sc_row_classes){values + w, count, batch->rejected});
    }
    sc_tame_close(&reader);
    return batch;
}

/* Judges by the first `count` windows, on ever more traces until the key is confirmed. */
static bool examine(const sc_profiling *profiling, size_t count, size_t traces, verdict *found,
                    sc_error *err) {
    const sc_windows *windows = &profiling->windows;
    SC_SCOPED sc_class_sums **sums = SC_NEW(sc_class_sums *, windows->count);
    for (size_t w = 0; w < SC_MIN(count, windows->count); w++)
        if (windows->sboxes[w] < SC_AES_BLOCK)
            sums[w] = sc_class_sums_new(SC_VALUES, windows->length, SC_KEEP_SQUARES);
    bool ok = true;
    *found = NO_LEAKAGE;
    for (sc_range next = {0, FIRST_TRACES}; ok && *found < CONFIRMED && next.first < traces;
         next = (sc_range){next.end, 8 * next.end}) {
        ok = sum_windows(profiling, next, sums, err);
        *found = judge(profiling, sums);
    }
    for (size_t w = 0; w < windows->count; w++)
        free(sums[w]);
    return ok;
}

bool sc_profiling_doubts_key(const sc_profiling *profiling, size_t traces, bool *doubtful, sc_error *err) {
    const sc_windows *windows = &profiling->windows;
    sc_target target = sc_stage_target(profiling->stage);
    *doubtful = false;
    if (target.cipher == SC_KEY_LOAD || target.intermediate == SC_LAST_ROUND_DISTANCE ||
        windows->length > MOST_SAMPLES || sc_profiling_uses_labels(profiling, profiling->streams[0]))
        return true;
    /* Most keys are confirmed by a few windows. */
    verdict found = NO_LEAKAGE;
    bool ok = examine(profiling, TELLING_WINDOWS + 1, SC_MIN(traces, FIRST_TRACES), &found, err);
    if (ok && found != SURE)
        ok = examine(profiling, windows->count, SC_MIN(traces, MOST_TRACES), &found, err);
    *doubtful = found == DOUBTFUL;
    return ok;
}
