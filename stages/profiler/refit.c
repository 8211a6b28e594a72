/* Fits every pool from the sums so far. */
#include "stages/profiler/gaussian.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "model/baseline.h"
#include "model/shares.h"

typedef struct {
    const sc_layout *layout;
    const sc_sums *sums;
    const sc_classes **cells; /* of the sums */
    const sc_first_traces *first;
    bool last;
    const sc_presence *presence; /* by window */
    sc_part_fit *parts;
    double *baselines; /* windows x length; NULL unless they differ */
} refit;

static const uint32_t *columns_of(const sc_layout *layout, size_t part) {
    return layout->columns ? layout->columns + part * layout->kept : NULL;
}

/* A model of shared sums is of the windows less their rough baselines, so what is left of the baselines in
 * those sums must come to nothing on average. */
static bool find_in_shared(const refit *job, size_t part, const size_t *views, size_t count, double *found) {
    const sc_layout *layout = job->layout;
    sc_pooled_sums sums = sc_sums_of_part(job->sums, part);
    if (!sc_find_pooled_baselines(sums, found) && !layout->baselines)
        return false;
    SC_SCOPED double *mean = SC_NEW(double, 2 * layout->kept);
    double *rough = mean + layout->kept;
    for (size_t at = 0; at < count * layout->kept; at++)
        mean[at % layout->kept] += found[at] / (double)count;
    for (size_t v = 0; v < count; v++) {
        sc_layout_baseline(layout, layout->baselines, views[v], rough);
        for (size_t i = 0; i < layout->kept; i++)
            found[v * layout->kept + i] += rough[i] - mean[i];
    }
    return true;
}

static bool find_in_views(const refit *job, const size_t *views, size_t count, double *found) {
    SC_SCOPED const sc_classes **cells = SC_NEW(const sc_classes *, count);
    for (size_t v = 0; v < count; v++)
        cells[v] = job->cells[views[v]];
    return sc_find_baselines(cells, count, found);
}

static void find_baselines(refit *job, size_t part) {
    const sc_layout *layout = job->layout;
    const sc_windows *windows = &layout->profiling->windows;
    SC_SCOPED size_t *views = SC_NEW(size_t, windows->count);
    size_t count = 0, kept = layout->kept;
    for (size_t view = 0; view < sc_layout_views(layout); view++)
        if (sc_layout_part(layout, view) == part && job->presence[view % windows->count] != SC_WINDOW_QUIET)
            views[count++] = view;
    SC_SCOPED double *found = SC_NEW(double, (count * kept));
    if (!(layout->shared ? find_in_shared(job, part, views, count, found)
                         : find_in_views(job, views, count, found)))
        return;
    if (!job->baselines)
        job->baselines = SC_NEW(double, (windows->count * windows->length));
    for (size_t at = 0; at < count * kept; at++)
        job->baselines[views[at / kept] % windows->count * windows->length +
                       sc_layout_column(layout, part, at % kept)] = found[at];
}

static sc_pool_settings settings_of(const refit *job, size_t part) {
    const sc_layout *layout = job->layout;
    const sc_gaussian_options *options = layout->options;
    return (sc_pool_settings){
        .gaussian = {layout->family, options->shrinkage, options->lda},
        .points = {sc_layout_ranking(layout), options->spacing, columns_of(layout, part)},
        .point_count = options->pois == SC_POIS_AUTO ? 0
                       : options->poi_count          ? options->poi_count
                                                     : SIZE_MAX,
        .thorough = job->last};
}

static sc_pool pool_of(const refit *job, const sc_part_fit *part) {
    size_t count = json_array_size(part->sboxes);
    return (sc_pool){part->cells, job->layout->by_view ? count : 1, part->examples, count,
                     job->sums->census.traces};
}

/* Quiet windows would dilute the others' leakage, and unvaried ones would pass their own means off as a
 * class's. So they are left out, unless there are no others. */
static void fit_part(void *context, size_t part, size_t worker) {
    const refit *job = context;
    const sc_layout *layout = job->layout;
    const sc_windows *windows = &layout->profiling->windows;
    (void)worker;
    sc_part_fit *mine = &job->parts[part];
    mine->sboxes = json_array();
    size_t count = 0;
    SC_SCOPED size_t *views = NULL;
    for (sc_presence kind = SC_WINDOW_USABLE; !count && kind <= SC_WINDOW_QUIET; kind++)
        for (size_t view = 0; view < sc_layout_views(layout); view++)
            if (sc_layout_part(layout, view) == part && job->presence[view % windows->count] == kind)
                *SC_APPEND(views, count) = view;
    mine->cells = SC_NEW(const sc_classes *, count);
    mine->examples = SC_NEW(sc_examples, count);
    mine->baselines = SC_NEW(double, (count * layout->kept));
    for (size_t i = 0; i < count; i++) {
        mine->cells[i] = job->cells[layout->by_view ? views[i] : part];
        mine->examples[i] = job->first->views[views[i]];
        mine->examples[i].baseline =
            sc_layout_baseline(layout, layout->by_view ? job->baselines : layout->baselines, views[i],
                               mine->baselines + i * layout->kept);
        json_array_append_new(mine->sboxes, json_integer(windows->sboxes[views[i] % windows->count]));
    }
    sc_pool pool = pool_of(job, mine);
    mine->fit = sc_fit_pool(&pool, settings_of(job, part));
    if (layout->columns)
        sc_gaussian_widen(mine->fit.model, columns_of(layout, part), windows->length);
}

static void clear_part(sc_part_fit *part) {
    sc_pool_fit_clear(&part->fit);
    json_decref(part->sboxes);
    free(part->cells);
    free(part->examples);
    free(part->baselines);
}

static bool check_last_fit(const refit *job, sc_error *err) {
    size_t points = 0;
    for (size_t part = 0; part < sc_layout_parts(job->layout); part++)
        points += job->parts[part].fit.point_count;
    if (job->sums->census.traces < 2)
        return sc_refuse(err, "there is only one usable profiling trace; a model needs many");
    if (!points)
        return sc_refuse(err, "all samples in the windows are constant; check the windows and the capture");
    return sc_profiling_check_labels(job->layout->profiling, err);
}

/* Takes the pool's model out of its parts. */
static sc_model *take_model(const refit *job, size_t pool) {
    sc_pool_fit *value = &job->parts[pool].fit;
    sc_model *model = value->model;
    value->model = NULL;
    if (job->layout->shares == 1)
        return model;
    sc_pool_fit *mask = &job->parts[job->layout->profiling->pool_count + pool].fit;
    model = sc_shares_new(mask->model, model, mask->skewed ? mask->counts : NULL);
    mask->model = NULL;
    return model;
}

static void note_unvaried(const refit *job) {
    const sc_profiling *profiling = job->layout->profiling;
    json_auto_t *sboxes = json_array();
    for (size_t w = 0; w < profiling->windows.count; w++)
        if (job->presence[w] == SC_WINDOW_UNVARIED)
            json_array_append_new(sboxes, json_integer(profiling->windows.sboxes[w]));
    SC_SCOPED char *list = sc_number_list(sboxes);
    if (*list)
        sc_stage_note(profiling->stage,
                      "The values of S-boxes %s hardly vary in the profiling traces, so only a model pooled "
                      "with other S-boxes can attack them. Profile with random texts where you can.",
                      list);
}

static json_t *report(void *context, double *information) {
    const refit *job = context;
    for (size_t part = 0; part < sc_layout_parts(job->layout); part++) {
        sc_pool pool = pool_of(job, &job->parts[part]);
        sc_compare_windows(&pool, settings_of(job, part), &job->parts[part].fit);
    }
    note_unvaried(job);
    return sc_fits_report(job->layout, job->parts, information);
}

static bool publish(refit *job, sc_error *err) {
    const sc_profiling *profiling = job->layout->profiling;
    SC_SCOPED sc_model **models = SC_NEW(sc_model *, profiling->pool_count);
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        models[pool] = take_model(job, pool);
    sc_fitted fitted = {&job->sums->census, &job->first->survey, models, .last = job->last, report, job,
                        job->baselines};
    bool ok = sc_hear_quiet_windows(job->layout, job->cells, job->presence, &fitted, err) &&
              sc_profiling_publish(profiling, &fitted, err);
    for (size_t q = 0; q < fitted.quiet_count; q++)
        free(fitted.quiet[q].baseline);
    free(fitted.quiet);
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        sc_model_free(models[pool]);
    return ok;
}

bool sc_refit(const sc_layout *layout, const sc_sums *sums, sc_first_traces *first, bool last,
              sc_error *err) {
    if (!sc_first_traces_catch_up(first, layout, sums->census.traces, err))
        return false;
    size_t part_count = sc_layout_parts(layout), windows = layout->profiling->windows.count;
    SC_SCOPED sc_presence *presence = SC_NEW(sc_presence, windows);
    SC_SCOPED sc_part_fit *parts = SC_NEW(sc_part_fit, part_count);
    SC_SCOPED const sc_classes **cells = SC_NEW(const sc_classes *, layout->cell_count);
    for (size_t i = 0; i < layout->cell_count; i++)
        cells[i] = sc_classes_new(sums->cells[i]);
    refit job = {layout, sums, cells, first, last, presence, parts};
    if (layout->by_view)
        sc_find_presence(cells, windows, presence);
    for (size_t part = 0; (layout->by_view || layout->shared) && part < part_count; part++)
        find_baselines(&job, part);
    sc_parallel_for(part_count, fit_part, &job);
    bool ok = (!last || check_last_fit(&job, err)) && publish(&job, err);
    for (size_t part = 0; part < part_count; part++)
        clear_part(&parts[part]);
    for (size_t i = 0; i < layout->cell_count; i++)
        free((void *)cells[i]);
    free(job.baselines);
    return ok;
}
