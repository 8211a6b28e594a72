/* Tries the models of the windows that leak on those that seem not to. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "base/parallel.h"

/* Fewer traces only make a window's leakage less certain, so that it is attacked sooner. */
enum { EARLY_TRACES = 512, LAST_TRACES = 8192, SCORED_ROWS = 64 };

/* The first usable window of the same pool, or else of any. */
static size_t lender_of(const sc_windows *windows, const sc_presence *presence, size_t quiet) {
    size_t lender = windows->count;
    for (size_t w = windows->count; w-- > 0;)
        if (presence[w] == SC_WINDOW_USABLE &&
            (lender == windows->count || windows->pools[w] == windows->pools[quiet] ||
             windows->pools[lender] != windows->pools[quiet]))
            lender = w;
    return lender;
}

/* Over all traces where the samples were summed, and over the first ones elsewhere. */
static void write_means(const sc_layout *layout, const sc_classes *const *cells,
                        const sc_window_survey *survey, size_t window, double *means) {
    SC_SCOPED double *deviations = SC_NEW(double, layout->profiling->windows.length);
    sc_window_survey_describe(survey, window, means, deviations);
    for (size_t view = window; view < sc_layout_views(layout); view += layout->profiling->windows.count)
        for (size_t i = 0; i < layout->kept; i++)
            means[sc_layout_column(layout, sc_layout_part(layout, view), i)] =
                cells[view]->sums->offset[i] + cells[view]->mean[i];
}

/* What puts a window at the level of the lender's model. The caller frees it. */
static double *borrowed_baseline(const sc_layout *layout, const sc_classes *const *cells,
                                 const sc_fitted *fitted, size_t window, size_t lender) {
    size_t length = layout->profiling->windows.length;
    SC_SCOPED double *theirs = SC_NEW(double, length);
    double *baseline = SC_NEW(double, length);
    write_means(layout, cells, fitted->survey, window, baseline);
    write_means(layout, cells, fitted->survey, lender, theirs);
    for (size_t s = 0; s < length; s++)
        baseline[s] += (fitted->baselines ? fitted->baselines[lender * length + s] : 0) - theirs[s];
    return baseline;
}

typedef struct {
    const sc_quiet_window *quiet;
    sc_model **models; /* these two by quiet window */
    sc_response_sums *sums;
    const sc_batch *batch;
    const uint8_t *values;
} hearing;

static void hear_batch(void *context, size_t index, size_t worker) {
    const hearing *all = context;
    (void)worker;
    size_t window = all->quiet[index].window, count = all->batch->stream->windows.count;
    sc_samples samples = sc_batch_window(all->batch, window);
    SC_SCOPED float *likelihoods = SC_NEW(float, (SCORED_ROWS * SC_VALUES));
    for (size_t first = 0; first < samples.rows; first += SCORED_ROWS) {
        sc_range rows = {first, SC_MIN(first + SCORED_ROWS, samples.rows)};
        sc_model_score(all->models[index], sc_samples_part(samples, rows, (sc_range){0, samples.cols}),
                       likelihoods);
        for (size_t row = first; row < rows.end; row++)
            if (!all->batch->rejected[row])
                sc_response_add(&all->sums[index], likelihoods + (row - first) * SC_VALUES,
                                all->values[row * count + window]);
    }
}

static bool hear(const sc_profiling *profiling, hearing *all, size_t count, size_t traces, sc_error *err) {
    bool ok = true;
    for (size_t route = 0; ok && route < profiling->stream_count; route++) {
        const sc_stream *stream = profiling->streams[route];
        size_t end = SC_MIN(sc_stage_ledger(profiling->stage, stream->source)->traces, traces);
        sc_tame_reader reader = sc_tame_open(profiling, stream, (sc_range){0, end});
        while (!sc_reader_done(reader.source) && (ok = (all->batch = sc_tame_next(&reader, err)))) {
            SC_SCOPED uint8_t *values =
                SC_NEW(uint8_t, (all->batch->samples.rows * profiling->windows.count));
            sc_profiling_values(profiling, all->batch, values);
            all->values = values;
            sc_parallel_for(count, hear_batch, all);
        }
        sc_tame_close(&reader);
        traces -= end;
    }
    return ok;
}

static sc_model *rebased_copy(const sc_model *model, const double *baseline, sc_error *err) {
    sc_bytes packed = model->kind->pack(model);
    sc_model *copy = model->kind->unpack(packed, model->length, err);
    free(packed.data);
    if (copy)
        copy->kind->rebase(copy, baseline);
    return copy;
}

bool sc_hear_quiet_windows(const sc_layout *layout, const sc_classes *const *cells,
                           const sc_presence *presence, sc_fitted *fitted, sc_error *err) {
    const sc_windows *windows = &layout->profiling->windows;
    for (size_t w = 0; w < windows->count; w++)
        if (presence[w] == SC_WINDOW_QUIET) {
            size_t lender = lender_of(windows, presence, w);
            *SC_APPEND(fitted->quiet, fitted->quiet_count) = (sc_quiet_window){
                w, windows->pools[lender], borrowed_baseline(layout, cells, fitted, w, lender)};
        }
    size_t count = fitted->quiet_count;
    SC_SCOPED sc_model **models = SC_NEW(sc_model *, count);
    SC_SCOPED sc_response_sums *sums = SC_NEW(sc_response_sums, count);
    bool ok = true;
    for (size_t q = 0; ok && q < count; q++)
        ok =
            (models[q] = rebased_copy(fitted->models[fitted->quiet[q].pool], fitted->quiet[q].baseline, err));
    ok = ok && (!count || hear(layout->profiling, &(hearing){fitted->quiet, models, sums}, count,
                               fitted->last ? LAST_TRACES : EARLY_TRACES, err));
    for (size_t q = 0; q < count; q++) {
        fitted->quiet[q].response = sc_response_of(&sums[q]);
        sc_model_free(models[q]);
    }
    return ok;
}
