/* Tests whole traces for leakage, and attacks them without a profile. */
#include "stages/leakage/leakage.h"

#include "base/parallel.h"
#include "base/text.h"
#include "stages/common/scores.h"

#include <string.h>

/* Large sums wait for their first commit until it costs a small share of the work that it saves. */
#define COMMIT_BYTES_PER_SECOND 10e6
#define SMALL_STATE_BYTES 20e6

static const char *const value_names[] = {"auto", "target", "masked", "masks", "labels", NULL};
static const char *const label_names[] = {"identity", "hamming-weight", NULL};

static const sc_option option_table[] = {
    {SC_OPT_LIST(SC_OPTION_CHOICE, sc_leakage_options, tests), .choices = sc_test_names, .preset = "[snr]",
     .help =
         "What to compute. CPA takes the attack sources, and its scores can feed a ranker; correlation is "
         "with the Hamming weight under the known key."},
    {SC_OPT_CHOICE(sc_leakage_options, value, value_names), .preset = "auto",
     .help =
         "What the traces are sorted by: the pipeline's target, that XOR the source's masks (for CPA too), "
         "the masks, or the source's labels. Auto takes labels where there are some, else the target."},
    {SC_OPT_CHOICE(sc_leakage_options, labels, label_names), .preset = "identity",
     .help = "The classes of SNR and SOST: 256 values, or 9 Hamming weights, which need fewer traces."},
    {SC_OPT_KEY(sc_leakage_options, fixed),
     .help =
         "The plaintext of the t-test's fixed group. Without it the source's groups are used, or else the "
         "commonest of its first plaintexts."},
    {SC_OPT_REAL(sc_leakage_options, alpha), .min = 1e-12, .max = 0.5, .preset = "0.001",
     .help = "The chance that a test raises any false alarm, over all samples, S-boxes and orders."},
    {0},
};

static bool wants(const sc_leakage_options *options, sc_test test) {
    for (size_t i = 0; i < options->tests.count; i++)
        if (options->tests.items[i] == (int)test)
            return true;
    return false;
}

static void check(sc_node *node, sc_problems *problems) {
    const sc_leakage_options *options = node->options;
    node->produces = wants(options, SC_TEST_CPA) ? SC_SCORES : 0;
    if (!options->tests.count)
        sc_node_problem(node, problems, "tests", "there is nothing to do; name a test, such as snr");
    if (wants(options, SC_TEST_CPA) && node->pipeline->target.cipher == SC_KEY_LOAD)
        sc_node_problem(node, problems, "tests", "CPA needs texts, and key-load has none; remove cpa");
    if (options->fixed.size && !wants(options, SC_TEST_TTEST))
        sc_node_problem(node, problems, "fixed", "'fixed' is for the t-test; add ttest to 'tests'");
    else if (options->fixed.size && options->fixed.size != SC_CPA_BYTES)
        sc_node_problem(node, problems, "fixed", "it has %zu bytes; give a plaintext of 16",
                        options->fixed.size);
}

static bool meet(sc_stage *stage, const sc_node *source, sc_subject *subject, sc_error *err) {
    const sc_leakage_options *options = sc_stage_options(stage);
    const sc_stream *stream = sc_stage_input(stage, source, err);
    if (!stream || !sc_stage_source_key(stage, source, &subject->key, err))
        return false;
    sc_target target = sc_stage_target(stage);
    subject->stage = stage;
    subject->stream = stream;
    subject->value = options->value != SC_VALUE_AUTO        ? (sc_tested_value)options->value
                     : stream->field_widths[SC_FIELD_LABEL] ? SC_VALUE_LABELS
                                                            : SC_VALUE_TARGET;
    subject->plan = (sc_survey_plan){.type = stream->type,
                                     .samples = stream->samples,
                                     .traces = stream->traces,
                                     .by_weight = options->labels,
                                     .table = sc_target_table(target),
                                     .extra = target.intermediate == SC_LAST_ROUND_DISTANCE ||
                                              subject->value == SC_VALUE_MASKED};
    for (uint32_t sbox = 0; sbox < SC_MAX_KEY_BYTES; sbox++)
        subject->sboxes[sbox] = sbox;
    return true;
}

/* A test runs on each source that has what it needs. If none has, or a ranker waits for it, that is an error.
 */
static bool plan_test(sc_subject *subjects, size_t count, sc_test test, sc_error *err) {
    bool attacks_only = test == SC_TEST_CPA && subjects[count - 1].stream->source->role == SC_ATTACK,
         led = false;
    for (sc_subject *subject = subjects; subject < subjects + count; subject++) {
        if (attacks_only && subject->stream->source->role != SC_ATTACK)
            continue;
        if (sc_subject_plan(subject, test, err)) {
            subject->leads[test] = !led;
            led = true;
        } else if (err->placed || test == SC_TEST_CPA || (!led && subject + 1 == subjects + count)) {
            return sc_wrap(err, "%s", sc_test_names[test]);
        } else {
            sc_stage_note(subject->stage, "No %s for one source: %s.", sc_test_names[test], err->message);
        }
    }
    return true;
}

/* The survey's state, as numbered values of the stage's. */
typedef struct {
    sc_stage *stage;
    size_t pieces;
    double bytes;
    sc_error *err;
    bool failed;
} cursor;

static char *next_piece(cursor *at) {
    return sc_format("survey.%zu", at->pieces++);
}

static void measure_piece(void *context, void *data, size_t size) {
    (void)data;
    ((cursor *)context)->bytes += (double)size;
}

static void save_piece(void *context, void *data, size_t size) {
    cursor *at = context;
    SC_SCOPED char *name = next_piece(at);
    if (size)
        sc_stage_save(at->stage, name, data, size);
}

static void load_piece(void *context, void *data, size_t size) {
    cursor *at = context;
    SC_SCOPED char *name = next_piece(at);
    sc_bytes stored = {0};
    if (at->failed || !size)
        return;
    at->failed =
        !sc_stage_load(at->stage, name, &stored, at->err) ||
        (stored.size != size && !sc_fail(at->err, "the stored sums are of another shape; run with --fresh"));
    if (!at->failed)
        memcpy(data, stored.data, size);
    free(stored.data);
}

/* Which subject is being worked on, and in how many pieces its survey is stored. */
typedef struct {
    size_t subject, pieces;
} progress;

static bool commit(sc_stage *stage, progress *done, sc_survey *survey, sc_error *err) {
    cursor at = {stage};
    if (survey)
        sc_survey_state(survey, save_piece, &at);
    for (cursor spare = at; spare.pieces < done->pieces;) {
        SC_SCOPED char *name = next_piece(&spare);
        sc_stage_forget(stage, name);
    }
    done->pieces = at.pieces;
    sc_stage_save(stage, "progress", done, sizeof *done);
    return sc_stage_commit(stage, err);
}

static bool worth_committing(sc_stage *stage, sc_survey *survey, double started) {
    cursor at = {stage};
    sc_survey_state(survey, measure_piece, &at);
    return at.bytes < SMALL_STATE_BYTES + COMMIT_BYTES_PER_SECOND * (sc_now() - started);
}

static void publish_scores(const sc_subject *subject, const sc_survey *survey) {
    const sc_node *source = subject->stream->source;
    bool finished = !sc_range_length(sc_survey_next(survey).samples);
    size_t count;
    const sc_cpa_rung *rungs = sc_survey_rungs(survey, &count);
    for (size_t i = sc_stage_published(subject->stage, source->name); i < count; i++) {
        Sc__Scores scores = SC__SCORES__INIT;
        scores.table = (double *)rungs[i].scores;
        scores.n_table = SC_CPA_SCORES;
        scores.sboxes = (uint32_t *)subject->sboxes;
        scores.n_sboxes = SC_CPA_BYTES;
        scores.key_bytes = (uint32_t)sc_target_key_bytes(sc_stage_target(subject->stage));
        scores.attack_traces = rungs[i].traces;
        sc_scores_publish(subject->stage, source, &scores, finished && i + 1 == count);
    }
}

static bool run_pass(const sc_subject *subject, sc_survey *survey, progress *done, double started,
                     sc_error *err) {
    sc_stage *stage = subject->stage;
    const sc_node *source = subject->stream->source;
    sc_survey_need need = sc_survey_next(survey);
    bool whole = sc_range_length(need.samples) == subject->stream->samples, good = true;
    sc_read read = {subject->stream,
                    &need.samples,
                    1,
                    .positions = {need.position, SIZE_MAX},
                    .block = need.block,
                    .part = !whole,
                    .trusting = need.trusting};
    sc_reader *reader = sc_reader_new(stage, &read);
    if (!whole)
        sc_stage_activity(stage, "samples to %s of %s", SC_GROUPED(need.samples.end),
                          SC_GROUPED(subject->stream->samples));
    while (good && !sc_reader_done(reader)) {
        const sc_batch *batch = sc_reader_next(reader, err);
        bool due = sc_stage_commit_due(stage), preview = whole && due && subject->stream->live;
        if (!(good = batch && sc_subject_add(subject, survey, reader, batch, preview, err)))
            break;
        if (need.last_pass)
            sc_stage_consume(stage, source, &batch->ledger);
        if (need.last_pass && batch->last)
            break;
        publish_scores(subject, survey);
        good = !preview || sc_subject_report(subject, survey, false, err);
        if (good && due && worth_committing(stage, survey, started))
            good = commit(stage, done, survey, err);
    }
    sc_reader_free(reader);
    return good;
}

static bool conclude(const sc_subject *subject, const sc_survey *survey, sc_error *err) {
    const sc_node *source = subject->stream->source;
    if (!sc_stage_enough_left(subject->stage, source, err) || !sc_subject_report(subject, survey, true, err))
        return false;
    const sc_ledger *ledger = sc_stage_ledger(subject->stage, source);
    size_t fewest = sc_survey_curves(survey, SC_TEST_SNR).traces;
    if (fewest < ledger->traces - ledger->rejected)
        sc_stage_note(subject->stage,
                      "'%s' was read in several ranges of samples. In one, only %s traces were usable.",
                      source->name, SC_GROUPED(fewest));
    publish_scores(subject, survey);
    return true;
}

static bool test_subject(const sc_subject *subject, progress *done, sc_error *err) {
    if (!memchr(subject->plan.tests, true, sizeof subject->plan.tests))
        return true;
    sc_survey *survey = sc_survey_new(&subject->plan, err);
    cursor at = {subject->stage, .err = err};
    if (survey && done->pieces)
        sc_survey_state(survey, load_piece, &at);
    bool good = survey && !at.failed;
    double started = sc_now();
    while (good && sc_range_length(sc_survey_next(survey).samples))
        good = run_pass(subject, survey, done, started, err);
    good = good && conclude(subject, survey, err);
    sc_survey_free(survey);
    return good;
}

static bool test_all(sc_stage *stage, sc_subject *subjects, sc_error *err) {

    const sc_node *node = sc_stage_node(stage);
    size_t count = 0;
    for (sc_role role = SC_PROFILING; role <= SC_ATTACK; role++)
        for (const sc_route *route = node->routes; route < node->routes + node->route_count; route++)
            if (route->source->role == role && !meet(stage, route->source, &subjects[count++], err))
                return false;
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        if (wants(node->options, test) && !plan_test(subjects, count, test, err))
            return false;

    sc_bytes stored;
    progress done = {0};
    if (!sc_stage_load(stage, "progress", &stored, err))
        return false;
    if (stored.size == sizeof done)
        memcpy(&done, stored.data, sizeof done);
    free(stored.data);
    while (done.subject < count) {
        if (!test_subject(&subjects[done.subject], &done, err))
            return false;
        done.subject++;
        if (!commit(stage, &done, NULL, err))
            return false;
    }
    return true;
}

static bool run(sc_stage *stage, sc_error *err) {
    size_t count = sc_stage_node(stage)->route_count;
    SC_SCOPED sc_subject *subjects = SC_NEW(sc_subject, count);
    bool good = test_all(stage, subjects, err);
    for (size_t i = 0; i < count; i++)
        free(subjects[i].key.data);
    return good;
}

const sc_stage_def sc_stage_leakage_def = {
    .name = "leakage",
    .summary =
        "Tests whole traces for leakage (SNR, SOST, the t-test) and attacks them without a profile (CPA).",
    .options = option_table,
    .options_size = sizeof(sc_leakage_options),
    .accepts = SC_TRACES | SC_WINDOWS,
    .produces = SC_SCORES,
    .ends_pipeline = true,
    .check = check,
    .run = run,
};
