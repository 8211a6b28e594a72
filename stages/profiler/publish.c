/* From fitted models to a record, a file and a report. */
#include "stages/profiler/profiler.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/sorting.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { EARLY_MARKS = 1024 };

void sc_profile_report(sc_stage *stage, const Sc__Profile *record) {
    json_t *members = json_loads(record->report, 0, NULL), *silent = json_array(), *value;
    const char *name;
    json_object_foreach (members, name, value)
        sc_stage_report(stage, name, json_incref(value));
    size_t wild = (size_t)json_integer_value(json_object_get(members, "wild_samples"));
    if (wild)
        sc_stage_note(stage,
                      "Wild samples in the profiling traces, far from those of the other traces, were taken "
                      "for glitches and replaced by usual values: %s in all.",
                      SC_GROUPED(wild));
    json_decref(members);
    for (size_t w = 0; w < record->n_windows; w++)
        if (record->windows[w]->silent)
            json_array_append_new(silent, json_integer(record->windows[w]->sbox));
    SC_SCOPED char *list = sc_number_list(silent);
    if (*list)
        sc_stage_note(
            stage,
            "No leakage was found in the windows of S-boxes %s, so their key bytes count as unknown, "
            "unless an attack has enough traces to bring out faint leakage. Check that those windows are in "
            "the right place.",
            list);
    if (record->fixed_key)
        sc_stage_note(stage,
                      "All profiling traces have one key, so the model may have learnt the plaintext's "
                      "leakage too. Profile with random keys where you can.");
    sc_stage_report(stage, "model", json_string(record->model));
    sc_stage_report(stage, "profiling_traces", json_integer((json_int_t)record->traces));
    sc_stage_report(stage, "fixed_key", json_boolean(record->fixed_key));
    sc_stage_report(stage, "silent_sboxes", silent);
}

static void conclude(sc_stage *stage, const sc_fitted *fitted, Sc__Profile record) {
    double information;
    json_t *members = fitted->report(fitted->context, &information);
    json_object_set_new(members, "perceived_information", sc_json_measure(information));
    json_object_set_new(members, "baselines_differ", json_boolean(fitted->baselines));
    json_object_set_new(members, "wild_samples", json_integer((json_int_t)fitted->census->wild_samples));
    SC_SCOPED char *report = record.report = json_dumps(members, JSON_COMPACT);
    json_decref(members);
    sc_profile_report(stage, &record);
    sc_stage_file(stage, "model.profile", sc_profile_encode(&record));
}

static bool has_one_key(const sc_census *census) {
    return census->key_checksum && !census->keys_vary;
}

static bool is_quiet(const Sc__ProfileWindow *window) {
    return window->silent || window->gain != 0;
}

/* Whether the means of some pool's windows vary more than the samples of one window do. */
static bool means_lie_apart(const sc_profiling *profiling, const Sc__ProfileWindow *windows) {
    const sc_windows *layout = &profiling->windows;
    double between = 0, within = 0;
    for (size_t w = 1; w < layout->count; w++) {
        bool compared =
            windows[w].pool == windows[w - 1].pool && !is_quiet(&windows[w]) && !is_quiet(&windows[w - 1]);
        for (size_t s = 0; compared && s < layout->length; s++) {
            between += pow(windows[w].means[s] - windows[w - 1].means[s], 2);
            within += pow(windows[w].deviations[s], 2) + pow(windows[w - 1].deviations[s], 2);
        }
    }
    return between > within;
}

static void publish(const sc_profiling *profiling, const sc_fitted *fitted, Sc__ProfileWindow **windows,
                    bool doubts_own_key) {
    const sc_census *census = fitted->census;
    sc_target target = sc_stage_target(profiling->stage);
    Sc__Profile record = SC__PROFILE__INIT;
    record.traces = census->traces;
    record.model = (char *)profiling->model;
    record.cipher = target.cipher;
    record.intermediate = target.intermediate;
    record.length = profiling->windows.length;
    record.n_windows = profiling->windows.count;
    record.windows = windows;
    record.fixed_key = has_one_key(census);
    record.doubts_own_key = doubts_own_key;
    record.interference = census->interference;
    record.reach = fitted->survey->extremes ? sc_profile_reach(&record, fitted->survey->extremes) : 0;
    record.n_marks = fitted->last ? census->mark_count : SC_MIN(census->mark_count, EARLY_MARKS);
    SC_SCOPED uint64_t *marks = record.marks = sc_copy(census->marks, record.n_marks * sizeof(uint64_t));
    sc_sort_words(marks, record.n_marks);

    record.n_pools = profiling->pool_count;
    SC_SCOPED Sc__FittedModel *pools = SC_NEW(Sc__FittedModel, record.n_pools);
    SC_SCOPED Sc__FittedModel **pool_list = record.pools = SC_NEW(Sc__FittedModel *, record.n_pools);
    for (size_t pool = 0; pool < record.n_pools; pool++) {
        const sc_model *model = fitted->models[pool];
        sc_bytes parameters = model->kind->pack(model);
        sc__fitted_model__init(pool_list[pool] = &pools[pool]);
        pools[pool].kind = (char *)model->kind->name;
        pools[pool].parameters = (ProtobufCBinaryData){parameters.size, parameters.data};
    }
    sc_stage_publish(profiling->stage, SC_PROFILE_STREAM, &record, fitted->last);
    if (fitted->last)
        conclude(profiling->stage, fitted, record);
    for (size_t pool = 0; pool < record.n_pools; pool++)
        free(pools[pool].parameters.data);
}

static void describe_quiet(const sc_fitted *fitted, size_t length, Sc__ProfileWindow *windows) {
    SC_SCOPED sc_response *responses = SC_NEW(sc_response, fitted->quiet_count);
    SC_SCOPED sc_faint_leakage *found = SC_NEW(sc_faint_leakage, fitted->quiet_count);
    for (size_t q = 0; q < fitted->quiet_count; q++)
        responses[q] = fitted->quiet[q].response;
    sc_judge_faint(responses, fitted->quiet_count, found);
    for (size_t q = 0; q < fitted->quiet_count; q++) {
        const sc_quiet_window *quiet = &fitted->quiet[q];
        Sc__ProfileWindow *window = &windows[quiet->window];
        window->pool = (uint32_t)quiet->pool;
        window->silent = !found[q].heard;
        window->gain = found[q].gain;
        window->telling_traces = found[q].telling_traces;
        if (quiet->baseline) {
            window->n_baseline = length;
            window->baseline = quiet->baseline;
        }
    }
}

bool sc_profiling_publish(const sc_profiling *profiling, const sc_fitted *fitted, sc_error *err) {
    size_t count = profiling->windows.count, length = profiling->windows.length;
    SC_SCOPED Sc__ProfileWindow *windows = SC_NEW(Sc__ProfileWindow, count);
    SC_SCOPED Sc__ProfileWindow **list = SC_NEW(Sc__ProfileWindow *, count);
    SC_SCOPED double *moments = SC_NEW(double, 2 * count * length);
    for (size_t w = 0; w < count; w++) {
        sc__profile_window__init(list[w] = &windows[w]);
        windows[w].sbox = profiling->windows.sboxes[w];
        windows[w].pool = profiling->windows.pools[w];
        windows[w].n_means = windows[w].n_deviations = length;
        windows[w].means = moments + 2 * w * length;
        windows[w].deviations = windows[w].means + length;
        windows[w].n_baseline = fitted->baselines ? length : 0;
        windows[w].baseline = fitted->baselines ? (double *)fitted->baselines + w * length : NULL;
        sc_window_survey_describe(fitted->survey, w, windows[w].means, windows[w].deviations);
    }
    describe_quiet(fitted, length, windows);
    /* One loaded key gives each window one value, and so a mean of its own. */
    bool fixed_values =
        has_one_key(fitted->census) && sc_stage_target(profiling->stage).cipher == SC_KEY_LOAD;
    if (fitted->last && !fitted->baselines && !fixed_values && means_lie_apart(profiling, windows))
        sc_stage_note(profiling->stage,
                      "The windows sit on different waveforms, which this pooled model takes for noise, so "
                      "the rank may overstate security. Compare with 'pooling: false'.");
    bool doubtful = false;
    if (fitted->last && has_one_key(fitted->census) &&
        !sc_profiling_doubts_key(profiling, fitted->census->traces, &doubtful, err))
        return false;
    publish(profiling, fitted, list, doubtful);
    return true;
}
