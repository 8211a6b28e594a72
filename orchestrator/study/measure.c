/* One point of a study is two runs in one folder: first up to the profiler, which is timed, then up to the
 * ranker, which finds the model there. */
#include "orchestrator/study/study.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/run.h"
#include "stages/ingest/ingest.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>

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

static const sc_pipeline *load_until(const sc_study *study, const sc_study_point *point, const sc_node *last,
                                     sc_error *err) {
    const sc_branch *branch = &study->branch;
    SC_SCOPED char *stages = sc_branch_stages(last),
                   *path = sc_format("%s/pipeline.yaml", study->settings->folder);
    change_list changes = {0};
    add(&changes, sc_format("stages=%s", stages));
    add(&changes, sc_format("stages.%s.pooling=%s", branch->pooler->name, point->pooled ? "true" : "false"));
    add(&changes, sc_format("stages.%s.refits=false", branch->profiler->name));
    if (point->traces) {
        limit_traces(&changes, branch->source, point->traces);
        fix_windows(&changes, branch->pooler, study->windows);
    }
    if (last == branch->ranker) {
        add(&changes, sc_format("stages.%s.curve=false", last->inputs[0]->name));
        add(&changes, sc_format("stages.%s.curves={orders: %d, groups: 0, traces: %zu}", last->name, ORDERS,
                                study->horizon));
    }
    const sc_pipeline *pipeline =
        sc_pipeline_load(path, (const char *const *)changes.items, changes.count, err);
    while (changes.count)
        free(changes.items[--changes.count]);
    free(changes.items);
    return pipeline;
}

static double children_seconds(void) {
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           1e-6 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

static json_t *settings_mark(const sc_pipeline *pipeline) {
    uint64_t mark = 0;
    for (size_t i = 0; i < pipeline->node_count; i++)
        mark = sc_seed(mark, pipeline->nodes[i].settings_hash);
    return json_integer((json_int_t)(mark >> 1));
}

/* A fit that an earlier study finished is found again at no cost, so its time is kept beside it. One that was
 * cut short starts afresh, since nobody knows what it has cost so far. */
static json_t *fit(const sc_study *study, sc_study_point *point, const char *folder, sc_error *err) {
    const sc_pipeline *pipeline = load_until(study, point, study->branch.profiler, err);
    if (!pipeline)
        return NULL;
    sc_error absent;
    json_auto_t *earlier = sc_json_load(folder, "cost.json", &absent), *mark = settings_mark(pipeline);
    bool fresh = study->settings->fresh || !json_equal(mark, json_object_get(earlier, "settings"));
    double start = children_seconds();
    json_t *result =
        sc_run(pipeline, &(sc_run_settings){.folder = folder, .fresh = fresh, .quiet = true}, err);
    point->seconds = fmax(children_seconds() - start, fresh ? 0 : sc_json_number(earlier, "seconds"));
    json_auto_t *cost = json_pack("{sO sf}", "settings", mark, "seconds", point->seconds);
    if (result && sc_json_store(folder, "cost.json", cost, err))
        return result;
    json_decref(result);
    return NULL;
}

static bool learn_from_baseline(sc_study *study, sc_study_point *point, const json_t *stages, sc_error *err) {
    const sc_branch *branch = &study->branch;
    point->traces = (size_t)sc_json_number(json_object_get(stages, branch->source->name), "traces");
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

static json_t *sources_of(json_t *stages) {
    const char *name;
    json_t *sources = json_object(), *entry;
    json_object_foreach (stages, name, entry)
        if (json_object_get(entry, "role"))
            json_object_set(sources, name, entry);
    return sources;
}

static bool attack(sc_study *study, sc_study_point *point, const char *folder, sc_error *err) {
    const sc_node *ranker = study->branch.ranker;
    const sc_pipeline *pipeline = load_until(study, point, ranker, err);
    json_auto_t *result =
        pipeline ? sc_run(pipeline, &(sc_run_settings){.folder = folder, .quiet = true}, err) : NULL;
    if (result && !study->sources)
        study->sources = sources_of(json_object_get(result, "stages"));
    sc_entropy_curves_clear(&point->curves);
    return result &&
           read_curves(sc_json_at(result, "stages", ranker->name, "attacks", NULL), &point->curves, err);
}

/* A curve has about a hundred steps, so it must end neither so late that the effort falls within the first
 * few, nor so soon that few attack traces take part. */
static bool attack_baseline(sc_study *study, sc_study_point *point, const char *folder, sc_error *err) {
    enum { EFFORTS_IN_CURVE = 25, SHORTEST_CURVE = 100 };
    for (study->horizon = UINT32_MAX; attack(study, point, folder, err);) {
        double end = point->curves.traces[point->curves.rungs - 1];
        double ideal = fmax(EFFORTS_IN_CURVE * sc_effort(&point->curves, 1), SHORTEST_CURVE);
        if (study->horizon != UINT32_MAX && ideal > end / 2)
            return true;
        study->horizon = (size_t)fmin(ideal, end);
    }
    return false;
}

bool sc_study_measure(sc_study *study, sc_study_point *point, sc_error *err) {
    SC_SCOPED char *count = point->traces ? sc_format("%zu", point->traces) : sc_format("all");
    SC_SCOPED char *folder =
        sc_format("%s/runs/%s/%s-%s", study->settings->folder, study->branch.profiler->name,
                  point->pooled ? "pooled" : "unpooled", count);
    json_auto_t *fitted = fit(study, point, folder, err);
    if (!point->traces)
        return fitted && attack_baseline(study, point, folder, err) &&
               learn_from_baseline(study, point, json_object_get(fitted, "stages"), err);
    SC_SCOPED char *blame = sc_format("stage '%s': ", study->branch.profiler->name);
    if (!fitted && err->kind == SC_ERROR_INPUT && strncmp(err->message, blame, strlen(blame)) == 0)
        point->failure = sc_format("%s", err->message); /* too few traces for this model */
    return point->failure || (fitted && attack(study, point, folder, err));
}
