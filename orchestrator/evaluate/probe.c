#include "orchestrator/evaluate/evaluation.h"

#include "base/file.h"
#include "base/hex.h"
#include "base/json.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/run/folder.h"

#include <malloc.h>
#include <math.h>
#include <string.h>

/* The larger is as many as `windows: auto` looks at, so what leaks here has a window there. */
enum { FEW_TRACES = 4096, MANY_TRACES = 1 << 16 };

/* A choice must do so much better to replace a plainer one. */
#define CLEAR_GAIN 1.1

json_t *sc_evaluation_run(const char *text, const sc_run_settings *settings, sc_error *err) {
    SC_SCOPED char *path = sc_format("%s/pipeline.yaml", settings->folder);
    if (!sc_run_folder_claim(settings->folder, err) || !sc_file_replace(path, text, strlen(text), err))
        return NULL;
    const sc_pipeline *pipeline = sc_pipeline_load(path, NULL, 0, err);
    /* Stages would reuse what this process has freed, and pay for a copy of each page. */
    malloc_trim(0);
    return pipeline ? sc_run(pipeline, settings, err) : NULL;
}

static bool run_probe(const sc_evaluation *evaluation, size_t traces, sc_probe *probe, sc_error *err) {
    SC_SCOPED char *folder = sc_format("%s/state/probe", evaluation->folder);
    SC_SCOPED char *text = sc_draft_probe_text(&evaluation->draft, traces);
    json_auto_t *result =
        sc_evaluation_run(text, &(sc_run_settings){.folder = folder, .fresh = true, .quiet = true}, err);
    if (!result)
        return false;
    const json_t *stage = sc_json_at(result, "stages", "probe", NULL);
    const char *test = evaluation->draft.profiling.key_bytes ? "correlation" : "cpa";
    json_t *peaks = sc_json_at(stage, "tests", "profiling", test, "peaks", NULL), *peak;
    *probe = (sc_probe){.traces = traces, .sboxes = json_array_size(peaks)};
    size_t index;
    json_array_foreach (peaks, index, peak) {
        double threshold = sc_json_number(peak, "threshold");
        probe->leaking += json_is_true(json_object_get(peak, "leaks"));
        probe->strength +=
            threshold > 0 ? fabs(sc_json_number(peak, "value")) / threshold / probe->sboxes : 0;
    }
    const char *key = sc_json_string(sc_json_at(stage, "attacks", "profiling", NULL), "best_key");
    size_t size;
    return (!*key || sc_hex_parse(key, strlen(key), probe->best_key, SC_SUBKEYS, &size, err)) &&
           sc_path_remove(folder, err);
}

/* Keeps a change to the draft only if it is a clear gain. */
static bool try_change(sc_evaluation *evaluation, sc_target target, const sc_jitter *alignment,
                       sc_error *err) {
    sc_draft *draft = &evaluation->draft;
    sc_target old_target = draft->target;
    const sc_jitter *old_alignment = draft->alignment;
    draft->target = target;
    draft->alignment = alignment;
    sc_probe probe;
    if (!run_probe(evaluation, evaluation->probe.traces, &probe, err))
        return false;
    if (probe.strength > CLEAR_GAIN * evaluation->probe.strength &&
        (probe.leaking || target.intermediate == old_target.intermediate)) {
        evaluation->probe = probe;
    } else {
        draft->target = old_target;
        draft->alignment = old_alignment;
    }
    return true;
}

static bool all_leak(const sc_probe *probe) {
    return probe->leaking == probe->sboxes;
}

static bool try_targets(sc_evaluation *evaluation, sc_error *err) {
    const sc_draft *draft = &evaluation->draft;
    sc_intermediate first = draft->target.intermediate;
    if (evaluation->target_given || !draft->profiling.ciphertexts || draft->target.cipher != SC_AES128)
        return true;
    for (sc_intermediate other = SC_LAST_ROUND; other <= SC_LAST_ROUND_DISTANCE; other++)
        if (other != first && !try_change(evaluation, (sc_target){SC_AES128, other}, draft->alignment, err))
            return false;
    return true;
}

static bool fits_all(const sc_draft *draft, const sc_jitter *jitter) {
    for (size_t i = 0; i < draft->attack_count; i++)
        if (jitter->search.end > draft->attacks[i].samples)
            return false;
    return true;
}

static bool probe_choices(sc_evaluation *evaluation, size_t traces, sc_error *err) {
    sc_draft *draft = &evaluation->draft;
    const sc_look *look = &draft->profiling;
    draft->alignment = NULL;
    if (!run_probe(evaluation, traces, &evaluation->probe, err))
        return false;

    for (const sc_jitter *jitter = look->jitter; jitter < look->jitter + look->jitter_count; jitter++)
        if (fits_all(draft, jitter) && !try_change(evaluation, draft->target, jitter, err))
            return false;
    return all_leak(&evaluation->probe) || try_targets(evaluation, err);
}

bool sc_evaluation_probe(sc_evaluation *evaluation, sc_error *err) {
    sc_draft *draft = &evaluation->draft;
    sc_look *look = &draft->profiling;
    size_t traces = draft->split ? draft->split : look->traces;
    size_t few = SC_MIN(traces, (size_t)FEW_TRACES), sboxes = look->key_bytes;
    if (sboxes && !look->jitter_count && sc_draft_plainly_leaks(draft, few)) {
        evaluation->probe = (sc_probe){few, sboxes, sboxes};
        return true;
    }
    if (!probe_choices(evaluation, few, err) ||
        (traces > FEW_TRACES && !all_leak(&evaluation->probe) &&
         !probe_choices(evaluation, SC_MIN(traces, (size_t)MANY_TRACES), err)))
        return false;
    evaluation->key_by_cpa = !look->key_bytes && look->files.path != draft->attacks[0].files.path &&
                             draft->target.cipher == SC_AES128 && all_leak(&evaluation->probe);
    if (evaluation->key_by_cpa) {
        look->key_bytes = SC_SUBKEYS;
        memcpy(look->key, evaluation->probe.best_key, SC_SUBKEYS);
    }
    draft->profiled = (draft->profiled && evaluation->probe.leaking) || evaluation->key_by_cpa;
    return true;
}
