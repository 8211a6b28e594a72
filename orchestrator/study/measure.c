/* A point of a study is one run of its branch, with another pooling and fewer profiling traces. */
#include "orchestrator/study/study.h"

#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/study/set.h"
#include "stages/ingest/ingest.h"

#include <math.h>
#include <string.h>

enum { ORDERS = 100 }; /* a mean rank has a long tail */

typedef SC_LIST(char *) change_list;

static void add(change_list *changes, char *owned) {
    *SC_APPEND(changes->items, changes->count) = owned;
}

static void limit_traces(change_list *changes, const sc_node *source, size_t traces) {
    if (sc_node_is(source, "simulator")) {
        add(changes, sc_format("stages.%s.traces=%zu", source->name, traces));
        return;
    }
    size_t first = ((const sc_ingest_options *)source->options)->range.first;
    add(changes, sc_format("stages.%s.range=[%zu, %zu]", source->name, first, first + traces));
}

/* `windows: auto` would find other windows in fewer traces. */
static void fix_windows(change_list *changes, const sc_node *pooler, const json_t *windows) {
    SC_SCOPED char *sboxes = json_dumps(json_object_get(windows, "sboxes"), 0);
    SC_SCOPED char *starts = json_dumps(json_object_get(windows, "starts"), 0);
    add(changes, sc_format("stages.%s.windows={starts: %s, length: %.0f}", pooler->name, starts,
                           sc_json_number(windows, "length")));
    add(changes, sc_format("stages.%s.sboxes=%s", pooler->name, sboxes));
    add(changes, sc_format("stages.%s.rounds=null", pooler->name));
}

static sc_pipeline *load(const sc_study *study, const sc_study_point *point, sc_error *err) {
    const sc_branch *branch = &study->branch;
    SC_SCOPED char *stages = sc_branch_stages(branch),
                   *path = sc_format("%s/pipeline.yaml", study->settings->folder);
    change_list changes = {0};
    add(&changes, sc_format("stages=%s", stages));
    add(&changes, sc_format("stages.%s.pooling=%s", branch->pooler->name, point->pooled ? "true" : "false"));
    add(&changes, sc_format("stages.%s.refits=false", branch->profiler->name));
    if (point->traces) {
        limit_traces(&changes, branch->source, point->traces);
        fix_windows(&changes, branch->pooler, study->windows);
    }
    add(&changes, sc_format("stages.%s.curve=false", branch->ranker->inputs[0]->name));
    add(&changes, sc_format("stages.%s.curves={orders: %d, key_rank: false, groups: 0, traces: %zu}",
                            branch->ranker->name, ORDERS, study->horizon));
    sc_pipeline *pipeline = sc_pipeline_load(path, (const char *const *)changes.items, changes.count, err);
    while (changes.count)
        free(changes.items[--changes.count]);
    free(changes.items);
    return pipeline;
}

/* The caller clears the set, even after a failure. */
static bool plan_set(const sc_study *study, const sc_study_point *point, sc_set *set, sc_error *err) {
    const char *profiler = study->branch.profiler->name;
    SC_SCOPED char *count = point->traces ? sc_format("%zu", point->traces) : sc_format("all");
    *set = (sc_set){load(study, point, err),
                    .folder = sc_format("%s/runs/%s/%s-%s", study->settings->folder, profiler,
                                        point->pooled ? "pooled" : "unpooled", count),
                    .fresh = study->settings->fresh && !point->curves.rungs,
                    .head_starts = {sc_branch_shares_sums(&study->branch) ? study->head_starts : NULL,
                                    .leads = !point->traces, .pace = study->pace}};
    if (set->pipeline)
        set->profiler = sc_pipeline_find(set->pipeline, profiler);
    return set->pipeline;
}

static void clear_set(sc_set *set) {
    sc_pipeline_free(set->pipeline);
    free(set->folder);
}

static json_t *sources_of(json_t *stages) {
    const char *name;
    json_t *sources = json_object(), *entry;
    json_object_foreach (stages, name, entry)
        if (json_object_get(entry, "role"))
            json_object_set(sources, name, entry);
    return sources;
}

static bool learn_from_baseline(sc_study *study, sc_study_point *point, json_t *stages, sc_error *err) {
    const sc_branch *branch = &study->branch;
    point->traces = (size_t)sc_json_number(json_object_get(stages, branch->source->name), "traces");
    study->sources = sources_of(stages);
    study->windows = json_incref(sc_json_at(stages, branch->pooler->name, "windows", NULL));
    study->model = sc_format("%s", sc_json_string(json_object_get(stages, branch->profiler->name), "model"));
    return sc_study_window_count(study) > 1 ||
           sc_refuse(err, "'%s' has one window, so there is nothing to pool", branch->pooler->name);
}

static double last_of(const json_t *numbers) {
    return json_number_value(json_array_get(numbers, json_array_size(numbers) - 1));
}

/* The bytes of all attack sources side by side. A source that is longer than the shortest has other rungs,
 * until the horizon is the same for all. */
static bool read_curves(json_t *attacks, sc_entropy_curves *curves, sc_error *err) {
    const char *source;
    json_t *attack, *rungs = NULL;
    json_object_foreach (attacks, source, attack) {
        json_t *its = sc_json_at(attack, "guessing_entropy", "attack_traces", NULL);
        rungs = its && (!rungs || last_of(its) < last_of(rungs)) ? its : rungs;
    }
    size_t count = 0, rung_count = json_array_size(rungs);
    if (!rung_count)
        return sc_refuse(err, "there is no guessing entropy to compare; a study needs attack traces with a "
                              "known key of at most 64 bytes");
    *curves = (sc_entropy_curves){rung_count, .traces = SC_NEW(double, rung_count)};
    for (size_t rung = 0; rung < rung_count; rung++) {
        curves->traces[rung] = json_number_value(json_array_get(rungs, rung));
        json_object_foreach (attacks, source, attack) {
            json_t *entropy = json_object_get(attack, "guessing_entropy");
            json_t *ranks = json_array_get(json_object_get(entropy, "subkey_ranks"), rung);
            for (size_t i = 0;
                 json_equal(rungs, json_object_get(entropy, "attack_traces")) && i < json_array_size(ranks);
                 i++)
                *SC_APPEND(curves->bits, count) = log2(json_number_value(json_array_get(ranks, i)));
        }
    }
    curves->subkeys = count / rung_count;
    return true;
}

/* Returns the run's result, which the caller releases. */
static json_t *read_set(const sc_study *study, const sc_set *set, sc_study_point *point, sc_error *err) {
    *err = set->error;
    point->seconds = set->seconds;
    sc_entropy_curves_clear(&point->curves);
    json_auto_t *result = err->kind ? NULL : sc_json_load(set->folder, "result.json", err);
    json_t *attacks = sc_json_at(result, "stages", study->branch.ranker->name, "attacks", NULL);
    return result && read_curves(attacks, &point->curves, err) ? json_incref(result) : NULL;
}

static json_t *run_baseline(sc_study *study, sc_error *err) {
    sc_study_point *point = &study->points[SC_STUDY_BASELINE];
    SC_CLEANUP(clear_set) sc_set set = {0};
    if (!plan_set(study, point, &set, err))
        return NULL;
    sc_sets_run(&set, 1);
    study->pace = set.head_starts.pace;
    return read_set(study, &set, point, err);
}

/* A curve has about a hundred steps, so it must end neither so late that the effort falls within the first
 * few, nor so soon that few attack traces take part. */
bool sc_study_measure_baseline(sc_study *study, sc_error *err) {
    enum { EFFORTS_IN_CURVE = 25, SHORTEST_CURVE = 100 };
    sc_study_point *point = &study->points[SC_STUDY_BASELINE];
    for (study->horizon = UINT32_MAX;;) {
        json_auto_t *result = run_baseline(study, err);
        if (!result)
            return false;
        double end = point->curves.traces[point->curves.rungs - 1];
        double ideal = fmax(EFFORTS_IN_CURVE * sc_effort(&point->curves, 1), SHORTEST_CURVE);
        if (study->horizon != UINT32_MAX && ideal > end / 2)
            return learn_from_baseline(study, point, json_object_get(result, "stages"), err);
        study->horizon = (size_t)fmin(ideal, end);
    }
}

static bool take_set(const sc_study *study, const sc_set *set, sc_study_point *point, sc_error *err) {
    json_auto_t *result = read_set(study, set, point, err);
    SC_SCOPED char *blame = sc_format("stage '%s': ", study->branch.profiler->name);
    if (!result && err->kind == SC_ERROR_INPUT && strncmp(err->message, blame, strlen(blame)) == 0)
        point->failure = sc_format("%s", err->message); /* too few traces for this model */
    return result || point->failure;
}

bool sc_study_measure(sc_study *study, const size_t *points, size_t count, sc_error *err) {
    SC_SCOPED sc_set *sets = SC_NEW(sc_set, count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = plan_set(study, &study->points[points[i]], &sets[i], err);
    if (ok)
        sc_sets_run(sets, count);
    for (size_t i = 0; i < count; i++) {
        ok = ok && take_set(study, &sets[i], &study->points[points[i]], err);
        clear_set(&sets[i]);
    }
    return ok;
}
