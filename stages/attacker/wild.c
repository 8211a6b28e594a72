/* One glitch can outweigh all the traces of an attack. A sample is taken for one if it is unlike both the
 * profiling traces and the other traces of its block, which differ together under another gain or offset. */
#include "base/memory.h"
#include "base/parallel.h"
#include "stages/attacker/attacker.h"

#include <math.h>

typedef struct {
    const sc_attack_layout *layout;
    const sc_attack_models *models;
    sc_wild_search *search;
    size_t position;
    sc_rows_visitor *visit;
    void *context;
} scan;

static sc_window_rows windows_of(const sc_attack_layout *layout, sc_attack_rows rows) {
    sc_samples samples = sc_attack_window(layout, rows, 0);
    samples.cols *= layout->count;
    return (sc_window_rows){samples, NULL, layout->count, layout->length};
}

typedef struct {
    sc_window_rows rows;
    size_t count;
    sc_bounds **found;
} shares;

static void search_share(void *context, size_t index, size_t worker) {
    (void)worker;
    const shares *job = context;
    sc_window_rows rows = job->rows;
    sc_range part = {index * rows.samples.rows / job->count, (index + 1) * rows.samples.rows / job->count};
    rows.samples = sc_samples_part(rows.samples, part, (sc_range){0, rows.samples.cols});
    job->found[index] = sc_bounds_of(rows, (sc_range){0, rows.length});
}

static sc_bounds *extremes_of(sc_window_rows rows) {
    enum { THREAD_SAMPLES = 1 << 18 };
    size_t count = SC_MIN(sc_threads(), rows.samples.rows * rows.samples.cols / THREAD_SAMPLES + 1);
    SC_SCOPED sc_bounds **found = SC_NEW(sc_bounds *, count);
    sc_parallel_for(count, search_share, &(shares){rows, count, found});
    for (size_t i = 1; i < count; i++) {
        sc_bounds_widen(found[0], found[i]);
        free(found[i]);
    }
    return found[0];
}

/* What is usual in a column. Too few traces to tell are trusted where they agree with the profile. */
static sc_usual usual_in(const sc_bounds *bounds, size_t column, const double *values, size_t count) {
    double middle = (bounds->low[column] + bounds->high[column]) / 2, reach = bounds->high[column] - middle;
    if (count >= SC_TELLING_ROWS)
        return sc_usual_among(values, count, reach);
    size_t within = 0;
    double sum = 0;
    for (size_t row = 0; row < count; row++)
        if (!sc_is_beyond(bounds, column, values[row])) {
            within++;
            sum += values[row];
        }
    return (sc_usual){within ? sum / (double)within : middle,
                      count - within > SC_MAX(count / 4, (size_t)1) ? INFINITY : reach};
}

static bool are_common(const sc_bounds *bounds, size_t crossings) {
    return 8 * crossings > bounds->columns;
}

static bool can_be_judged(const scan *self, size_t rows, size_t crossings) {
    /* Profiled under one loaded key, a window says nothing of how far another key's may lie. */
    if (rows == 1 && self->layout->target.cipher == SC_KEY_LOAD && self->models->profile->record->fixed_key)
        return false;
    return rows >= SC_TELLING_ROWS || !are_common(self->models->bounds, crossings);
}

/* A lone trace has no usual value to give, so it takes the profile's mean, as far as its type allows. */
static double stand_in(sc_dtype type, const double *values, size_t count, double centre) {
    if (count > 1)
        return sc_nearest_among(values, count, centre);
    return sc_dtype_is_float(type) ? centre : round(centre);
}

/* Moves the rows to *copy, which the caller frees, if any sample is to be replaced. Returns how many were. */
static size_t tame(const scan *self, const sc_bounds *extremes, sc_attack_rows *rows, uint8_t **copy) {
    const sc_attack_layout *layout = self->layout;
    const sc_bounds *bounds = self->models->bounds;
    size_t crossings = sc_bounds_crossings(extremes, bounds), count = rows->count, replaced = 0;
    if (!crossings || !can_be_judged(self, count, crossings))
        return 0;
    sc_window_rows given = windows_of(layout, *rows);
    /* Under another gain or offset every column crosses, and a close look at each would be slow. */
    SC_SCOPED sc_bounds *own =
        count >= SC_SCORED_ROWS && are_common(bounds, crossings) ? sc_bounds_rough(given) : NULL;
    SC_SCOPED double *values = SC_NEW(double, count);
    for (size_t c = 0; c < bounds->columns; c++) {
        if (!sc_bounds_cross(extremes, bounds, c) || (own && !sc_bounds_cross(extremes, own, c)))
            continue;
        sc_column_read(given, c, values);
        sc_usual usual = usual_in(bounds, c, values, count);
        for (size_t row = 0; row < count; row++) {
            if (!sc_is_beyond(bounds, c, values[row]) || !(fabs(values[row] - usual.centre) > usual.reach))
                continue;
            if (!replaced++) {
                sc_pack_rows(layout, *rows, *copy = sc_resize(NULL, count, sc_pack_stride(layout)));
                *rows = sc_attack_packed(layout, *copy, count, sc_pack_stride(layout));
            }
            sc_column_write(windows_of(layout, *rows), c, row,
                            stand_in(layout->type, values, count, usual.centre));
        }
    }
    return replaced;
}

static bool visit_tamed(void *context, sc_attack_rows rows, sc_error *err) {
    scan *self = context;
    SC_SCOPED sc_bounds *extremes = extremes_of(windows_of(self->layout, rows));
    SC_SCOPED uint8_t *copy = NULL;
    size_t replaced = tame(self, extremes, &rows, &copy);
    self->position += rows.count;
    if (self->search) {
        sc_bounds_widen(self->search->extremes, extremes);
        self->search->traces = SC_MAX(self->search->traces, self->position);
        self->search->replaced += replaced;
    }
    return self->visit(self->context, rows, err);
}

bool sc_wild_search_stands(const sc_wild_search *search, const sc_attack_models *models) {
    return !search->extremes || (!search->replaced && !sc_bounds_crossings(search->extremes, models->bounds));
}

bool sc_victim_scan(const sc_victim *victim, const sc_attack_models *models, sc_wild_search *search,
                    sc_range traces, sc_rows_visitor *visit, void *context, sc_error *err) {
    if (search && traces.first == 0)
        search->replaced = 0;
    if (!models->bounds || (search && traces.end <= search->traces && sc_wild_search_stands(search, models)))
        return sc_windows_scan(victim->store, traces, visit, context, err);
    if (search && !search->extremes)
        search->extremes = sc_bounds_new(models->bounds->columns);
    scan self = {&victim->layout, models, search, traces.first, visit, context};
    return sc_windows_scan(victim->store, traces, visit_tamed, &self, err);
}
