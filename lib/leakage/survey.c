#include "leakage/survey.h"

#include "attack/ladder.h"
#include "leakage/snr.h"
#include "leakage/ttest.h"
#include "stats/tails.h"

#include <math.h>
#include <string.h>

const char *const sc_test_names[] = {"snr", "sost", "ttest", "cpa", "correlation", NULL};

enum {
    BATCH_BYTES = 64 << 20, /* the most; long batches spare trips through the sums */
    LEAST_BLOCK = 4096,
    SUMS_BYTES = 128 << 20, /* of one pass, as floats */
    LIVE_BLOCK = 256,
    FIRST_RUNG = 5, /* correlations over fewer traces say nothing */
    LONG_TRACE = 2048,
    MOST_STOPS = 32,
    COMPACT_CLASSES = 16,
};

struct sc_survey {
    sc_survey_plan plan;
    size_t passes, block;
    struct {
        size_t pass, position, used; /* the traces of this pass that were not rejected */
        size_t rung, rung_count;     /* the next of this pass; how many there are */
        size_t traces, groups[2];    /* behind the curves */
    } at;
    sc_tiled_sums *by_value, *by_text; /* the second for CPA, and for SNR and SOST too if they can share it */
    sc_ttest *ttest;
    sc_cpa *cpa;
    float *curves[SC_TEST_COUNT];
    double *means;
    size_t *classes_seen; /* of each S-box */
    sc_cpa_rung *rungs;
    uint8_t class_of[256]; /* each value */
    float weight_of[256];  /* each class */
};

sc_survey_plan sc_survey_correlation_plan(sc_dtype type, size_t samples, size_t traces, size_t sboxes) {
    return (sc_survey_plan){.tests[SC_TEST_CORRELATION] = true,
                            .type = type,
                            .samples = samples,
                            .traces = traces,
                            .sboxes = sboxes,
                            .by_weight = true,
                            .compact = true};
}

static bool sorts_by_class(const sc_survey_plan *plan) {
    return plan->tests[SC_TEST_SNR] || plan->tests[SC_TEST_SOST] || plan->tests[SC_TEST_CORRELATION];
}

static bool shares_sums(const sc_survey_plan *plan) {
    return plan->tests[SC_TEST_CPA] && plan->by_text && !plan->extra;
}

static sc_tiled_shape value_shape(const sc_survey_plan *plan, size_t samples) {
    size_t planes = sorts_by_class(plan) && !shares_sums(plan) ? plan->sboxes : 0;
    return (sc_tiled_shape){samples, planes, plan->compact ? COMPACT_CLASSES : 256,
                            plan->tests[SC_TEST_SOST]};
}

static sc_tiled_shape text_shape(const sc_survey_plan *plan, size_t samples) {
    sc_tiled_shape shape = sc_cpa_shape(samples, plan->extra);
    shape.planes *= plan->tests[SC_TEST_CPA];
    shape.squares = plan->tests[SC_TEST_SOST] && shares_sums(plan);
    return shape;
}

static size_t curve_rows(const sc_survey_plan *plan, sc_test test) {
    size_t rows = test == SC_TEST_TTEST ? SC_TTEST_ORDERS : test == SC_TEST_CPA ? SC_CPA_BYTES : plan->sboxes;
    return plan->tests[test] ? rows : 0;
}

static size_t float_bytes_per_sample(sc_tiled_shape shape) {
    return shape.planes * shape.classes * (1 + shape.squares) * sizeof(float);
}

static void plan_passes(sc_survey *survey) {
    const sc_survey_plan *plan = &survey->plan;
    size_t size = sc_dtype_size(plan->type), width = plan->samples;
    size_t sums = float_bytes_per_sample(value_shape(plan, 1)) + float_bytes_per_sample(text_shape(plan, 1));
    survey->block = !sums ? 1 : plan->traces ? LEAST_BLOCK : LIVE_BLOCK;
    if (sums && plan->traces && plan->traces <= survey->block)
        width = BATCH_BYTES / (plan->traces * size);
    else if (sums)
        width = SC_MAX(SC_MIN(BATCH_BYTES / (survey->block * size), SUMS_BYTES / sums), (size_t)2 * SC_TILE);
    survey->passes = (plan->samples + width - 1) / width;
    size_t row_bytes = plan->samples / survey->passes * size + plan->sboxes * 2 * sizeof(uint16_t);
    while (2 * survey->block <=
           SC_MIN(BATCH_BYTES / row_bytes, plan->traces ? SC_TILED_MAX_ROWS : LIVE_BLOCK))
        survey->block *= 2;
    if (sums && plan->traces > survey->block &&
        plan->traces <= SC_MIN(BATCH_BYTES / row_bytes, (size_t)SC_TILED_MAX_ROWS))
        survey->block = plan->traces;
}

static sc_range pass_samples(const sc_survey *survey) {
    size_t pass = survey->at.pass, samples = survey->plan.samples;
    return (sc_range){pass * samples / survey->passes,
                      SC_MIN(pass + 1, survey->passes) * samples / survey->passes};
}

static void start_pass(sc_survey *survey) {
    size_t width = sc_range_length(pass_samples(survey));
    if (!width)
        return;
    if (survey->by_value)
        sc_tiled_sums_restart(survey->by_value, width);
    if (survey->cpa) {
        sc_tiled_sums_restart(survey->by_text, width);
        sc_cpa_restart(survey->cpa);
    }
    sc_ttest_free(survey->ttest);
    survey->ttest = survey->plan.tests[SC_TEST_TTEST] ? sc_ttest_new(width) : NULL;
}

sc_survey *sc_survey_new(const sc_survey_plan *plan, sc_error *err) {
    sc_survey draft = {.plan = *plan};
    plan_passes(&draft);
    size_t width = (plan->samples + draft.passes - 1) / draft.passes, rows = 0;
    sc_tiled_shape by_value = value_shape(plan, width), by_text = text_shape(plan, width);
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        rows += curve_rows(plan, test);
    /* If all traces make one batch, each tile's sums are judged and dropped while they are in the cache. */
    bool kept = !plan->traces || plan->traces > draft.block;
    /* A curve is copied twice on its way to a file. */
    double bytes = 3.0 * sizeof(float) * rows * plan->samples +
                   plan->tests[SC_TEST_TTEST] * sc_ttest_bytes(width) + sc_tiled_sums_bytes(by_value, kept) +
                   sc_tiled_sums_bytes(by_text, kept);
    if (!sc_memory_fits(bytes, "the leakage tests", err))
        return NULL;
    sc_survey *survey = sc_copy(&draft, sizeof draft);
    survey->by_value = by_value.planes ? sc_tiled_sums_new(by_value, kept) : NULL;
    survey->by_text = by_text.planes ? sc_tiled_sums_new(by_text, kept) : NULL;
    survey->cpa = by_text.planes ? sc_cpa_new(plan->table, plan->extra) : NULL;
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        survey->curves[test] = SC_NEW(float, curve_rows(plan, test) * plan->samples);
    survey->means = SC_NEW(double, plan->tests[SC_TEST_CORRELATION] * plan->samples);
    survey->classes_seen = SC_NEW(size_t, plan->sboxes);
    for (int value = 0; value < 256; value++) {
        survey->class_of[value] = (uint8_t)(plan->by_weight ? __builtin_popcount(value) : value);
        survey->weight_of[survey->class_of[value]] = (float)__builtin_popcount(value);
    }
    start_pass(survey);
    return survey;
}

void sc_survey_free(sc_survey *survey) {
    if (!survey)
        return;
    sc_tiled_sums_free(survey->by_value);
    sc_tiled_sums_free(survey->by_text);
    sc_ttest_free(survey->ttest);
    sc_cpa_free(survey->cpa);
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        free(survey->curves[test]);
    free(survey->means);
    free(survey->classes_seen);
    free(survey->rungs);
    free(survey);
}

void sc_survey_state(sc_survey *survey, sc_state_visitor *visit, void *context) {
    size_t pass = survey->at.pass;
    visit(context, &survey->at, sizeof survey->at);
    if (survey->at.pass != pass)
        start_pass(survey);
    survey->rungs = sc_resize(survey->rungs, survey->at.rung_count, sizeof *survey->rungs);
    visit(context, survey->rungs, survey->at.rung_count * sizeof *survey->rungs);
    visit(context, survey->means,
          survey->plan.tests[SC_TEST_CORRELATION] * survey->plan.samples * sizeof(double));
    visit(context, survey->classes_seen, survey->plan.sboxes * sizeof *survey->classes_seen);
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        visit(context, survey->curves[test],
              curve_rows(&survey->plan, test) * survey->plan.samples * sizeof(float));
    if (!survey->at.position)
        return;
    /* Version 0.1 stored sums in the middle of what is now one batch. */
    if (survey->by_value) {
        sc_tiled_sums_keep(survey->by_value);
        sc_tiled_sums_state(survey->by_value, visit, context);
    }
    if (survey->cpa) {
        sc_tiled_sums_keep(survey->by_text);
        sc_tiled_sums_state(survey->by_text, visit, context);
        sc_cpa_state(survey->cpa, visit, context);
    }
    if (survey->ttest)
        sc_ttest_state(survey->ttest, visit, context);
}

sc_survey_need sc_survey_next(const sc_survey *survey) {
    return (sc_survey_need){pass_samples(survey), survey->at.position, survey->block,
                            survey->at.pass + 1 == survey->passes,
                            sc_dtype_is_float(survey->plan.type) && !survey->by_value && !survey->cpa};
}

/* One batch, on its way into the tiled sums. */
typedef struct {
    sc_survey *survey;
    sc_tiled_batch batch;
    const sc_survey_rows *given;
    uint32_t *rows;
    size_t stops[MOST_STOPS];
    size_t positions[MOST_STOPS], rungs; /* the first stops are rungs of CPA's ladder */

    bool draws; /* the last stop is also for the curves */
} chunk;

static float *curve_of_pass(const sc_survey *survey, sc_test test) {
    return survey->curves[test] + pass_samples(survey).first;
}

static void visit_values(void *context, size_t stop, const sc_tile *tile) {
    (void)stop;
    const sc_survey *survey = ((const chunk *)context)->survey;
    if (survey->plan.tests[SC_TEST_SNR])
        sc_tile_snr(tile, curve_of_pass(survey, SC_TEST_SNR), survey->plan.samples);
    if (survey->plan.tests[SC_TEST_SOST])
        sc_tile_sost(tile, curve_of_pass(survey, SC_TEST_SOST), survey->plan.samples);
    if (survey->plan.tests[SC_TEST_CORRELATION])
        sc_tile_correlation(tile, survey->weight_of, curve_of_pass(survey, SC_TEST_CORRELATION),
                            survey->plan.samples);
    for (size_t s = tile->own.first; survey->plan.tests[SC_TEST_CORRELATION] && s < tile->own.end; s++)
        survey->means[pass_samples(survey).first + s] =
            tile->origin->exact[s - tile->start] + tile->mean[s - tile->start];
    for (size_t sbox = 0; tile->own.first == 0 && sbox < survey->plan.sboxes; sbox++)
        survey->classes_seen[sbox] = sc_tile_classes_seen(tile, sbox);
}

static void visit_texts(void *context, size_t stop, const sc_tile *tile) {
    const chunk *part = context;
    const sc_survey *survey = part->survey;
    bool draws = part->draws && stop + 1 == part->batch.stop_count;
    sc_cpa_visit(survey->cpa, stop, tile, draws ? curve_of_pass(survey, SC_TEST_CPA) : NULL,
                 survey->plan.samples);
    if (draws && shares_sums(&survey->plan))
        visit_values(context, stop, tile);
}

/* A rung costs as much as some thousand traces, so long traces take only 1, 2 and 5 of each decade. */
static size_t next_rung(const sc_survey *survey, size_t position) {
    size_t rung = SC_MAX(position, (size_t)FIRST_RUNG - 1), digits;
    do {
        for (digits = rung = sc_attack_rung(rung); digits % 10 == 0;)
            digits /= 10;
    } while (survey->plan.samples > LONG_TRACE && 10 % digits);
    return rung;
}

/* Lists the rows that are not rejected, with a stop at each rung and one at the end for the curves. */
static void pick_rows(chunk *part) {
    size_t position = part->survey->at.position, count = 0, stops = 0;
    size_t rung = part->survey->cpa ? next_rung(part->survey, position) : SIZE_MAX;
    for (size_t row = 0; row < part->given->samples.rows; row++) {
        part->rows[count] = (uint32_t)row;
        count += !part->given->rejected[row];
        if (++position == rung) {
            part->positions[stops] = position;
            part->stops[stops++] = count;
            rung = next_rung(part->survey, rung);
        }
    }
    part->rungs = stops;
    if (part->draws && (!stops || part->positions[stops - 1] != position)) {
        part->positions[stops] = position;
        part->stops[stops++] = count;
    }
    part->rungs = part->given->last ? /* the end is a rung too */ stops : part->rungs;
    part->batch.count = count;
    part->batch.stop_count = stops;
}

static void classify_values(void *context, size_t sbox, uint16_t *classes) {
    const chunk *part = context;
    const sc_survey *survey = part->survey;
    const uint8_t *values = survey->plan.by_text ? part->given->texts : part->given->values;
    sc_tiled_column(&part->batch, values + sbox, survey->plan.sboxes, classes);
    for (size_t i = 0; survey->plan.by_weight && i < part->batch.count; i++)
        classes[i] = survey->class_of[classes[i]];
}

static void classify_texts(void *context, size_t plane, uint16_t *classes) {
    const chunk *part = context;
    sc_cpa_classify(part->survey->cpa, &part->batch, part->given->texts, part->given->extras, plane, classes);
}

static void count_texts(void *context, size_t stop, size_t plane, const double *counts) {
    sc_cpa_counted(((const chunk *)context)->survey->cpa, stop, plane, counts);
}

static void add_by_value(chunk *part) {
    const sc_survey *survey = part->survey;
    sc_tiled_batch batch = part->batch;
    batch.classify = classify_values;
    batch.counted = NULL;
    batch.stops = &batch.count;
    batch.stop_count = part->draws;
    batch.visit = visit_values;
    sc_tiled_sums_add(survey->by_value, &batch);
}

static void add_by_text(chunk *part) {
    sc_survey *survey = part->survey;
    sc_cpa_begin(survey->cpa, &part->batch, part->given->texts, part->given->extras);
    sc_tiled_sums_add(survey->by_text, &part->batch);
    for (size_t stop = 0; stop < part->rungs; stop++) {
        size_t traces = survey->at.used + part->stops[stop];
        if (survey->at.rung == survey->at.rung_count) {
            survey->rungs = sc_resize(survey->rungs, ++survey->at.rung_count, sizeof *survey->rungs);
            survey->rungs[survey->at.rung] = (sc_cpa_rung){part->positions[stop], traces};
        }
        sc_cpa_rung *rung = &survey->rungs[survey->at.rung++];
        rung->traces = SC_MIN(rung->traces, traces);
        sc_cpa_raise_scores(survey->cpa, stop, traces, rung->scores);
    }
}

static void add_to_classes(sc_survey *survey, const sc_survey_rows *rows) {
    SC_SCOPED uint32_t *picked = SC_NEW_ALIGNED(uint32_t, rows->samples.rows);
    chunk part = {.survey = survey, .given = rows, .rows = picked, .draws = rows->last || rows->preview};
    part.batch = (sc_tiled_batch){.samples = rows->samples,
                                  .rows = picked,
                                  .classify = classify_texts,
                                  .counted = count_texts,
                                  .stops = part.stops,
                                  .visit = visit_texts,
                                  .context = &part};
    pick_rows(&part);
    if (survey->by_value)
        add_by_value(&part);
    if (survey->cpa)
        add_by_text(&part);
    survey->at.position += rows->samples.rows;
    survey->at.used += part.batch.count;
}

/* A NaN rejects its trace only in the pass that reads it, so passes can differ. */
static void note_count(const sc_survey *survey, size_t *least, size_t count) {
    *least = survey->at.pass ? SC_MIN(*least, count) : count;
}

bool sc_survey_add(sc_survey *survey, const sc_survey_rows *rows) {
    if (rows->unscreened && !sc_ttest_try_add(survey->ttest, rows->samples, rows->groups))
        return false;
    if (!rows->unscreened && survey->ttest)
        sc_ttest_add(survey->ttest, rows->samples, rows->groups);
    add_to_classes(survey, rows);
    if (survey->ttest && (rows->last || rows->preview))
        sc_ttest_result(survey->ttest, curve_of_pass(survey, SC_TEST_TTEST), survey->plan.samples);
    if (rows->last || (rows->preview && !survey->at.pass)) {
        note_count(survey, &survey->at.traces, survey->at.used);
        for (size_t group = 0; survey->ttest && group < 2; group++)
            note_count(survey, &survey->at.groups[group], sc_ttest_count(survey->ttest, group));
    }
    if (rows->last) {
        survey->at.pass++;
        survey->at.position = survey->at.used = survey->at.rung = 0;
        start_pass(survey);
    }
    return true;
}

sc_curves sc_survey_curves(const sc_survey *survey, sc_test test) {
    return (sc_curves){survey->curves[test],
                       curve_rows(&survey->plan, test),
                       survey->plan.samples,
                       survey->at.traces,
                       {survey->at.groups[0], survey->at.groups[1]}};
}

const double *sc_survey_means(const sc_survey *survey) {
    return survey->means;
}

double sc_survey_threshold(const sc_survey *survey, sc_test test, size_t row, double alpha) {
    sc_curves curves = sc_survey_curves(survey, test);
    double each = alpha / (double)(curves.rows * curves.samples);
    if (test == SC_TEST_SNR)
        return sc_snr_threshold(each, curves.traces, survey->classes_seen[row]);
    if ((test == SC_TEST_CPA || test == SC_TEST_CORRELATION) && curves.traces > 2)
        return sc_r_threshold(test == SC_TEST_CPA ? each / 256 : each, (double)curves.traces);
    if (test == SC_TEST_TTEST && curves.groups[0] > 1 && curves.groups[1] > 1)
        return sc_ttest_threshold(each, row + 1, curves.groups);
    return INFINITY;
}

const sc_cpa_rung *sc_survey_rungs(const sc_survey *survey, size_t *count) {
    size_t left = survey->passes - survey->at.pass;
    *count = left > 1 ? 0 : left ? survey->at.rung : survey->at.rung_count;
    return survey->rungs;
}
