#include "format/levels.h"

#include "base/memory.h"
#include "format/fit.h"

#include <math.h>

enum { EXAMINED_SAMPLES = 1 << 22, RUNS = 8, LEAST_PILE = 10 };

/* The two highest values seen, and how often each was. */
typedef struct {
    double value[2];
    size_t count[2];
} peak;

static void climb(peak *top, double value) {
    if (value < top->value[1])
        return;
    if (value > top->value[0])
        *top = (peak){{value, top->value[0]}, {0, top->count[0]}};
    else if (value < top->value[0] && value > top->value[1])
        *top = (peak){{top->value[0], value}, {top->count[0], 0}};
    top->count[value != top->value[0]]++;
}

static size_t pile(peak top) {
    return top.count[0] > LEAST_PILE && top.count[0] > 2 * top.count[1] && top.count[1] ? top.count[0] : 0;
}

static void examine(const double *values, size_t count, peak *high, peak *low, sc_levels *levels) {
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            climb(high, values[i]);
            climb(low, -values[i]);
        } else {
            ++*(isnan(values[i]) ? &levels->not_numbers : &levels->infinite);
        }
    }
}

bool sc_traceset_levels(sc_traceset *set, sc_levels *levels, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    size_t row_size = info->samples * sc_dtype_size(info->type), step = (info->traces + RUNS - 1) / RUNS;
    size_t run = SC_MIN(step, EXAMINED_SAMPLES / RUNS / info->samples + 1);
    SC_SCOPED uint8_t *stored = sc_alloc_aligned(run, row_size);
    SC_SCOPED double *values = SC_NEW_ALIGNED(double, info->samples);
    peak high = {{-INFINITY, -INFINITY}}, low = high;
    *levels = (sc_levels){0};
    for (size_t first = 0; first < info->traces; first += step) {
        sc_range rows = {first, SC_MIN(first + run, info->traces)};
        if (!sc_traceset_read(set, rows, &(sc_range){0, info->samples}, 1, stored, err))
            return false;
        for (size_t row = 0; row < sc_range_length(rows); row++, levels->traces++) {
            sc_to_f64(stored + row * row_size, info->type, info->samples, values);
            if (sc_all_zero(stored + row * row_size, row_size))
                levels->blank_traces++;
            else
                examine(values, info->samples, &high, &low, levels);
        }
    }
    levels->least = -low.value[0];
    levels->most = high.value[0];
    levels->clipped = levels->infinite ? levels->infinite : pile(high) + pile(low);
    return true;
}
