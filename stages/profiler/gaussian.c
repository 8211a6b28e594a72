/* A Gaussian profiler's run: settle the columns, then sum, refit and commit. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "stages/profiler/head_start.h"

#include <string.h>

typedef struct {
    sc_sums *sums;
    size_t positions, before; /* read in all, and of the sources before the one in hand */
    size_t route;
} pilot;

static bool take_pilot_chunk(void *context, const sc_sums *chunk, sc_error *err) {
    pilot *seen = context;
    (void)err;
    seen->positions += chunk->ledger.traces;
    return true;
}

/* Reads on to that many positions, or to the end of the last source. */
static bool extend_pilot(pilot *seen, const sc_layout *light, size_t positions, sc_error *err) {
    for (; seen->route < light->profiling->stream_count; seen->route++, seen->before = seen->positions) {
        sc_range more = {seen->positions - seen->before, positions - seen->before};
        if (!sc_pass(light, seen->route, more, seen->before,
                     (sc_pass_sink){seen->sums, NULL, take_pilot_chunk, seen}, err))
            return false;
        if (seen->positions == positions)
            break;
    }
    return true;
}

/* Columns chosen before the leakage stands well out of the noise could miss it for good. */
static bool pilot_suffices(const pilot *seen, const sc_layout *light) {
    enum { WELL_OUT = 4 };
    bool clear = true;
    for (size_t part = 0; clear && part < light->cell_count; part++) {
        SC_SCOPED sc_classes *classes = sc_classes_new(seen->sums->cells[part]);
        clear = sc_points_clarity(classes) > WELL_OUT;
    }
    return clear || seen->route == light->profiling->stream_count;
}

/* The points that a fit would choose, then as many other samples as it takes to fill the columns. */
static void choose_columns(const sc_layout *layout, const sc_class_sums *sums, uint32_t *columns) {
    sc_point_settings settings = {sc_layout_ranking(layout), layout->options->spacing};
    SC_SCOPED sc_classes *classes = sc_classes_new(sums);
    size_t count = sc_points_choose(classes, settings, layout->kept, columns);
    SC_SCOPED bool *taken = SC_NEW(bool, sums->samples);
    for (size_t i = 0; i < count; i++)
        taken[columns[i]] = true;
    for (uint32_t sample = 0; count < layout->kept; sample++)
        if (!taken[sample])
            columns[count++] = sample;
}

/* A few hundred traces leave so little of the baselines in the sums that it adds nothing to the noise. */
static bool find_rough_baselines(const sc_profiling *profiling, double **baselines, sc_error *err) {
    enum { LEAST_TRACES = 256, MOST_LIVE_TRACES = 2048, MOST_TRACES = 1 << 16 };
    size_t most = profiling->streams[0]->live ? MOST_LIVE_TRACES : MOST_TRACES;
    return sc_profiling_baselines(profiling, (sc_baseline_search){LEAST_TRACES, most}, baselines, err);
}

static bool run_pilot(const sc_layout *layout, uint32_t *columns, sc_error *err) {
    sc_layout light = *layout;
    light.columns = NULL;
    if (!sc_layout_plan(&light, true, err))
        return false;
    SC_SCOPED double *baselines = NULL;
    if (!layout->shared && !find_rough_baselines(layout->profiling, &baselines, err))
        return false;
    light.baselines = layout->shared ? layout->baselines : baselines;
    sc_stage *stage = layout->profiling->stage;
    sc_stage_activity(stage, "choosing %zu of the %zu samples of a window", layout->kept, light.kept);
    if (layout->family == SC_TEMPLATE && sc_layout_ranking(layout) == SC_BY_EVIDENCE &&
        !(light.moments & SC_KEEP_CLASS_PRODUCTS))
        sc_stage_note(stage, "The windows are too long to search for second-order leakage, so the points of "
                             "interest were chosen at first order. Shorten them if the target is masked.");
    pilot seen = {sc_sums_new(&light)};
    bool ok = extend_pilot(&seen, &light, layout->options->pilot, err);
    while (ok && !pilot_suffices(&seen, &light))
        ok = extend_pilot(&seen, &light, 2 * seen.positions, err);
    for (size_t part = 0; ok && part < light.cell_count; part++)
        choose_columns(layout, seen.sums->cells[part], columns + part * layout->kept);
    sc_sums_free(seen.sums);
    sc_stage_activity(stage, "%s", "");
    return ok;
}

static bool settle_columns(sc_layout *layout, sc_error *err) {
    const sc_gaussian_options *options = layout->options;
    sc_stage *stage = layout->profiling->stage;
    size_t count = sc_layout_parts(layout) * layout->kept, size = count * sizeof *layout->columns;
    if (!options->poi_list.count && layout->kept == layout->profiling->windows.length)
        return true;
    layout->columns = SC_NEW(uint32_t, count);
    if (options->poi_list.count) {
        for (size_t i = 0; i < count; i++)
            layout->columns[i] = (uint32_t)options->poi_list.items[i % layout->kept];
        return true;
    }
    sc_bytes stored;
    if (!sc_stage_load(stage, "columns", &stored, err))
        return false;
    SC_SCOPED uint8_t *data = stored.data;
    if (data && stored.size == size) {
        memcpy(layout->columns, data, size);
        return true;
    }
    if (!run_pilot(layout, layout->columns, err))
        return false;
    sc_stage_save(stage, "columns", layout->columns, size);
    return true;
}

typedef struct {
    const sc_layout *layout;
    sc_sums *sums;
    sc_first_traces first;
    size_t positions; /* consumed, of all sources */
} progress;

static bool take_again(void *context, const sc_sums *chunk, sc_error *err) {
    (void)context, (void)chunk, (void)err;
    return true;
}

/* Release 0.1.0 kept nothing of each window, and pooled the windows with their baselines. */
static bool sum_again(progress *run, size_t routes_done, sc_error *err) {
    const sc_profiling *profiling = run->layout->profiling;
    for (size_t route = 0, before = 0; route < profiling->stream_count; route++) {
        size_t consumed = sc_stage_ledger(profiling->stage, profiling->streams[route]->source)->traces;
        if (!sc_pass(run->layout, route, (sc_range){0, consumed}, before,
                     (sc_pass_sink){run->sums, .take = take_again}, err))
            return false;
        before += consumed;
    }
    run->sums->route = routes_done;
    return true;
}

static bool restore(progress *run, sc_error *err) {
    const sc_profiling *profiling = run->layout->profiling;
    sc_bytes stored;
    if (!sc_stage_load(profiling->stage, "sums", &stored, err))
        return false;
    SC_SCOPED uint8_t *data = stored.data;
    if (!data && !sc_head_start_take(run->layout, run->sums, err))
        return false;
    for (size_t route = 0; route < profiling->stream_count; route++)
        run->positions += sc_stage_ledger(profiling->stage, profiling->streams[route]->source)->traces;
    if (!data)
        return true;
    SC_MESSAGE Sc__Sums *message = sc_message_unpack(&sc__sums__descriptor, data, stored.size, err);
    if (message && run->layout->shared && message->n_sums == run->layout->cell_count)
        return sum_again(run, message->route, err);
    return message && sc_sums_unpack(run->sums, message, err);
}

static bool take_chunk(void *context, const sc_sums *chunk, sc_error *err) {
    progress *run = context;
    const sc_profiling *profiling = run->layout->profiling;
    const sc_stream *stream = profiling->streams[run->sums->route];
    sc_stage_consume(profiling->stage, stream->source, &chunk->ledger);
    run->positions += chunk->ledger.traces;
    if (!sc_head_start_leave(run->layout, run->sums, err))
        return false;
    /* Whether a live source is known to end here is a matter of timing, which must not change the records. */
    bool at_end = chunk->last && !stream->live && run->sums->route + 1 == profiling->stream_count;
    if (run->layout->options->refits && sc_is_rung(run->positions) && chunk->census.traces && !at_end &&
        !sc_refit(run->layout, run->sums, &run->first, false, err))
        return false;
    if (!sc_stage_commit_due(profiling->stage))
        return true;
    sc_bytes state = sc_sums_pack(run->sums);
    sc_stage_save(profiling->stage, "sums", state.data, state.size);
    free(state.data);
    return sc_stage_commit(profiling->stage, err);
}

static bool sum_sources(progress *run, sc_error *err) {
    const sc_profiling *profiling = run->layout->profiling;
    for (; run->sums->route < profiling->stream_count; run->sums->route++) {
        const sc_node *source = profiling->streams[run->sums->route]->source;
        size_t position = sc_stage_ledger(profiling->stage, source)->traces;
        if (!sc_pass(run->layout, run->sums->route, (sc_range){position, SIZE_MAX}, run->positions - position,
                     (sc_pass_sink){run->sums, &run->first, take_chunk, run}, err) ||
            !sc_stage_enough_left(profiling->stage, source, err))
            return false;
    }
    return true;
}

bool sc_profile_gaussian(sc_layout layout, sc_error *err) {
    progress run = {&layout, sc_sums_new(&layout)};
    bool ok = (!layout.shared || find_rough_baselines(layout.profiling, &layout.baselines, err)) &&
              settle_columns(&layout, err) && restore(&run, err) && sum_sources(&run, err) &&
              sc_refit(&layout, run.sums, &run.first, true, err);
    if (ok)
        sc_stage_forget(layout.profiling->stage, "sums");
    sc_sums_free(run.sums);
    sc_first_traces_clear(&run.first);
    free(layout.columns);
    free(layout.baselines);
    return ok;
}
