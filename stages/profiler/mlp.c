#include "stages/profiler/mlp.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "model/mlp.h"
#include "stages/profiler/mlp_feed.h"

#include <math.h>
#include <stdio.h>

static const char *const keep_names[] = {"loss", "accuracy", NULL};

const sc_option sc_mlp_table[] = {
    {SC_OPT_LIST(SC_OPTION_SIZE, sc_mlp_options, layers), .preset = "[50, 100]", .min = 1,
     .max = SC_MLP_MAX_UNITS, .unit = "units",
     .help = "The hidden layers, up to 16: each is dense, then ReLU, then batch normalisation."},
    {SC_OPT_SIZE(sc_mlp_options, epochs), .preset = "50", .min = 1, .max = 10000,
     .help = "Passes over the training windows."},
    {SC_OPT_SIZE(sc_mlp_options, batch), .preset = "32", .min = 2, .max = 65536, .unit = "windows",
     .help = "The size of a training step."},
    {SC_OPT_REAL(sc_mlp_options, validation), .preset = "0.15", .min = 0, .max = 0.5,
     .help = "The share of the traces that is held out, with all their windows, to steer the rate and pick "
             "the epoch."},
    {SC_OPT_CHOICE(sc_mlp_options, keep, keep_names), .preset = "loss",
     .help = "Keep the epoch with the lowest held-out loss, or with the highest held-out accuracy."},
    {SC_OPT_REAL(sc_mlp_options, learning_rate), .preset = "1", .min = 1e-6, .max = 100,
     .help = "Adadelta's rate at the start."},
    {SC_OPT_SIZE(sc_mlp_options, patience), .preset = "10", .unit = "epochs",
     .help = "The rate is cut once the held-out loss has not fallen for longer than this."},
    {SC_OPT_REAL(sc_mlp_options, plateau_factor), .preset = "0.05", .min = 1e-6, .max = 1,
     .help = "What a cut multiplies the rate by."},
    {SC_OPT_SIZE(sc_mlp_options, memory), .preset = "1024", .min = 1, .max = 65536, .unit = "MiB",
     .help = "The most windows to hold. If there are more, each epoch reads them again, in shuffled parts of "
             "this size."},
    {0},
};

typedef struct {
    const sc_profiling *profiling;
    const sc_mlp_options *options;
    sc_feed *feed;
    sc_mlp_trainer **trainers; /* by pool */
    sc_census census;
    sc_mlp_evidence *evidence; /* by window */
    const double *baselines;
} training;

static void survey(void *context, size_t pool, sc_mlp_examples examples, const uint32_t *windows) {
    (void)windows;
    sc_mlp_survey(((training *)context)->trainers[pool], examples);
}

static void learn(void *context, size_t pool, sc_mlp_examples examples, const uint32_t *windows) {
    (void)windows;
    sc_mlp_learn(((training *)context)->trainers[pool], examples);
}

static void validate(void *context, size_t pool, sc_mlp_examples examples, const uint32_t *windows) {
    (void)windows;
    sc_mlp_validate(((training *)context)->trainers[pool], examples);
}

static void weigh(void *context, size_t pool, sc_mlp_examples examples, const uint32_t *windows) {
    training *run = context;
    sc_mlp_weigh(sc_mlp_trainer_best(run->trainers[pool]), examples, windows, run->evidence);
}

static bool make_trainers(training *run, sc_error *err) {
    const sc_profiling *profiling = run->profiling;
    const sc_mlp_options *options = run->options;
    sc_mlp_settings settings = {
        .shape = {(uint32_t)profiling->windows.length, (uint32_t)sc_labels_classes(profiling->labels),
                  (uint32_t)options->layers.count},
        .batch = options->batch,
        .learning_rate = options->learning_rate,
        .patience = options->patience,
        .plateau_factor = options->plateau_factor,
        .keep = (sc_mlp_keep)options->keep,
    };
    for (size_t l = 0; l < options->layers.count; l++)
        settings.shape.hidden[l] = (uint32_t)options->layers.items[l];
    if (!sc_memory_fits((double)profiling->pool_count * sc_mlp_trainer_bytes(&settings),
                        "training the networks", err))
        return false;
    for (size_t pool = 0; pool < profiling->pool_count; pool++) {
        settings.seed = sc_seed(sc_stage_seed(profiling->stage, "mlp"), pool);
        run->trainers[pool] = sc_mlp_trainer_new(&settings);
    }
    return true;
}

static bool start(training *run, sc_error *err) {
    const sc_profiling *profiling = run->profiling;
    sc_stage_activity(profiling->stage, "reading the windows");
    bool ok = sc_feed_first(run->feed, &run->census, survey, run, err), varies = false;
    size_t empty = 0;
    for (size_t i = 0; ok && i < profiling->stream_count; i++)
        ok = sc_stage_enough_left(profiling->stage, profiling->streams[i]->source, err);
    ok = ok && sc_profiling_check_labels(profiling, err);
    for (size_t pool = 0; ok && pool < profiling->pool_count; pool++) {
        ok = sc_mlp_start(run->trainers[pool], err);
        varies |= sc_mlp_survey_varies(run->trainers[pool]);
        empty = SC_MAX(empty, sc_mlp_survey_empty_classes(run->trainers[pool]));
    }
    if (ok && empty)
        sc_stage_note(profiling->stage,
                      "%zu of the %zu classes are empty, and take the likelihood of their Hamming weight or "
                      "of the nearest one. "
                      "With such traces, 'model: pooled-template' does better.",
                      empty, sc_labels_classes(profiling->labels));
    return ok &&
           (varies ||
            sc_refuse(err, "all samples of the windows are constant; check the windows and the capture"));
}

static bool start_or_resume(training *run, sc_error *err) {
    sc_stage *stage = run->profiling->stage;
    sc_bytes saved;
    if (!sc_stage_load(stage, "census", &saved, err))
        return false;
    if (!saved.data)
        return start(run, err);
    bool ok = sc_census_add_packed(&run->census, saved, err);
    free(saved.data);
    for (size_t pool = 0; ok && pool < run->profiling->pool_count; pool++) {
        SC_SCOPED char *name = sc_format("network %zu", pool);
        if (!sc_stage_load(stage, name, &saved, err))
            return false;
        ok = sc_mlp_trainer_restore(run->trainers[pool], saved, err);
        free(saved.data);
    }
    return ok;
}

static void save(sc_stage *stage, const char *name, sc_bytes owned) {
    sc_stage_save(stage, name, owned.data, owned.size);
    free(owned.data);
}

/* Returns the member "training". */
static json_t *report_history(const training *run) {
    json_t *pools = json_array();
    char *text = NULL;
    size_t size = 0;
    FILE *csv = open_memstream(&text, &size);
    fputs(
        "pool,epoch,training_loss,validation_loss,validation_accuracy,perceived_information,learning_rate\n",
        csv);
    for (size_t pool = 0; pool < run->profiling->pool_count; pool++) {
        sc_mlp_history history = sc_mlp_trainer_history(run->trainers[pool]);
        json_t *training_loss = json_array(), *validation_loss = json_array();
        for (size_t e = 0; e < history.count; e++) {
            sc_mlp_epoch epoch = history.epochs[e];
            json_array_append_new(training_loss, sc_json_measure(epoch.training_loss));
            json_array_append_new(validation_loss, sc_json_measure(epoch.validation_loss));
            fprintf(csv, "%zu,%zu,%.6g,%.6g,%.6g,%.6g,%.6g\n", pool, e + 1, epoch.training_loss,
                    epoch.validation_loss, epoch.validation_accuracy, epoch.information, epoch.learning_rate);
        }
        json_array_append_new(pools, json_pack("{sI sI so so}", "pool", (json_int_t)pool, "best_epoch",
                                               (json_int_t)history.best + 1, "training_loss", training_loss,
                                               "validation_loss", validation_loss));
    }
    fclose(csv);
    sc_stage_file(run->profiling->stage, "training.csv", (sc_bytes){(uint8_t *)text, size});
    return pools;
}

static bool commit(const training *run, sc_error *err) {
    sc_stage *stage = run->profiling->stage;
    save(stage, "census", sc_census_pack(&run->census));
    for (size_t pool = 0; pool < run->profiling->pool_count; pool++) {
        SC_SCOPED char *name = sc_format("network %zu", pool);
        save(stage, name, sc_mlp_trainer_save(run->trainers[pool]));
    }
    sc_stage_report(stage, "training", report_history(run));
    return sc_stage_commit(stage, err);
}

static bool train_epoch(training *run, size_t epoch, sc_error *err) {
    const sc_profiling *profiling = run->profiling;
    uint64_t seed = sc_seed(sc_stage_seed(profiling->stage, "mlp parts"), epoch);
    if (!sc_feed_training(run->feed, seed, learn, run, err) ||
        !sc_feed_held_out(run->feed, validate, run, err))
        return false;
    double loss = 0;
    for (size_t pool = 0; pool < profiling->pool_count; pool++) {
        if (!sc_mlp_end_epoch(run->trainers[pool], err))
            return false;
        loss += sc_mlp_epoch_loss(&sc_mlp_trainer_history(run->trainers[pool]).epochs[epoch]);
    }
    sc_stage_activity(profiling->stage, "epoch %zu of %zu, loss %.3f", epoch + 1, run->options->epochs,
                      loss / (double)profiling->pool_count);
    return !sc_stage_commit_due(profiling->stage) || commit(run, err);
}

static sc_mlp_evidence all_evidence(const training *run) {
    sc_mlp_evidence all = {0};
    for (const sc_mlp_evidence *window = run->evidence;
         window < run->evidence + run->profiling->windows.count; window++)
        all = (sc_mlp_evidence){all.rows + window->rows, all.information + window->information,
                                all.margins + window->margins, all.squared_margins + window->squared_margins};
    return all;
}

static json_t *report_evidence(void *context, double *information) {
    const training *run = context;
    sc_mlp_evidence all = all_evidence(run);
    *information = all.information / (double)all.rows;
    json_t *by_sbox = json_array();
    bool leaks = sc_mlp_shows_leakage(&all);
    for (const sc_mlp_evidence *window = run->evidence;
         window < run->evidence + run->profiling->windows.count; window++) {
        json_array_append_new(by_sbox, sc_json_measure(window->information / (double)window->rows));
        leaks |= sc_mlp_shows_leakage(window);
    }
    if (all.rows && !leaks)
        sc_stage_note(
            run->profiling->stage,
            "The network learnt nothing that shows on held-out traces, so a high rank does not mean that "
            "the device is secure. Try more profiling traces, narrower windows or more epochs.");
    return json_pack("{so so so}", "leaks", all.rows ? json_boolean(leaks) : json_null(),
                     "perceived_information_by_sbox", by_sbox, "training", report_history(run));
}

static size_t training_rows(const training *run, size_t pool) {
    const sc_windows *windows = &run->profiling->windows;
    size_t rows = 0;
    for (size_t w = 0; w < windows->count; w++)
        rows += windows->pools[w] == pool ? run->census.traces - run->evidence[w].rows : 0;
    return rows;
}

static bool publish(training *run, sc_error *err) {
    const sc_profiling *profiling = run->profiling;
    SC_CLEANUP(sc_window_survey_clear) sc_window_survey first = {0};
    if (!sc_feed_held_out(run->feed, weigh, run, err) || !sc_window_survey_catch_up(&first, profiling, err))
        return false;
    SC_SCOPED bool *quiet = SC_NEW(bool, profiling->windows.count);
    sc_mlp_find_quiet(run->evidence, profiling->windows.count, quiet);
    SC_SCOPED sc_quiet_window *listed = NULL;
    size_t count = 0;
    for (size_t w = 0; w < profiling->windows.count; w++)
        if (quiet[w])
            *SC_APPEND(listed, count) = (sc_quiet_window){w, profiling->windows.pools[w],
                                                          .response = sc_mlp_response(&run->evidence[w])};
    SC_SCOPED sc_model **models = SC_NEW(sc_model *, profiling->pool_count);
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        models[pool] = sc_mlp_model_new(sc_mlp_trainer_best(run->trainers[pool]), training_rows(run, pool));
    sc_fitted fitted = {&run->census, &first,          models, listed,        count,
                        true,         report_evidence, run,    run->baselines};
    bool ok = sc_profiling_publish(profiling, &fitted, err);
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        sc_model_free(models[pool]);
    return ok;
}

static bool train(training *run, sc_error *err) {
    if (!make_trainers(run, err) || !start_or_resume(run, err))
        return false;
    for (size_t epoch = sc_mlp_trainer_history(run->trainers[0]).count; epoch < run->options->epochs; epoch++)
        if (!train_epoch(run, epoch, err))
            return false;
    return publish(run, err);
}

void sc_mlp_check(const sc_node *node, const sc_mlp_options *options, sc_problems *problems) {
    if (options->layers.count > SC_MLP_MAX_HIDDEN)
        sc_node_problem(node, problems, "mlp.layers", "there are %zu hidden layers; the limit is %d",
                        options->layers.count, SC_MLP_MAX_HIDDEN);
    if (sc_node_given(node, "known_masks"))
        sc_node_problem(node, problems, "known_masks",
                        "the network does not use masks; remove it, or use 'model: pooled-template'");
}

/* They are not refused, so that one pipeline can be run with each model in turn. */
static void note_unused_options(sc_stage *stage) {
    static const char *const names[] = {"pois", "select", "spacing", "lda"};
    for (size_t i = 0; i < SC_COUNT(names); i++)
        if (sc_node_given(sc_stage_node(stage), names[i]))
            sc_stage_note(stage, "The network takes whole windows, so '%s' has no effect.", names[i]);
}

bool sc_profile_mlp(const sc_profiling *profiling, const sc_mlp_options *options, sc_error *err) {
    note_unused_options(profiling->stage);
    SC_SCOPED double *baselines = NULL;
    enum { COMPARED_TRACES = 4096 };
    if (!sc_profiling_baselines(profiling, (sc_baseline_search){COMPARED_TRACES, COMPARED_TRACES}, &baselines,
                                err))
        return false;
    SC_SCOPED sc_mlp_trainer **trainers = SC_NEW(sc_mlp_trainer *, profiling->pool_count);
    SC_SCOPED sc_mlp_evidence *evidence = SC_NEW(sc_mlp_evidence, profiling->windows.count);
    training run = {profiling,
                    options,
                    sc_feed_new(profiling, baselines, options->validation, options->memory << 20, err),
                    trainers,
                    .evidence = evidence,
                    .baselines = baselines};
    bool ok = run.feed && train(&run, err);
    for (size_t pool = 0; pool < profiling->pool_count; pool++)
        sc_mlp_trainer_free(trainers[pool]);
    sc_feed_free(run.feed);
    sc_census_clear(&run.census);
    return ok;
}
