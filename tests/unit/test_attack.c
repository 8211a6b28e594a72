#include "attack/ladder.h"
#include "attack/likelihoods.h"
#include "attack/repeats.h"
#include "attack/round_two.h"
#include "attack/scorer.h"
#include "attack_fixture.h"
#include "model/gaussian.h"
#include "stats/correlation_score.h"
#include "unit.h"

enum { LENGTH = 21, WINDOWS = 32, STRIDE = WINDOWS * LENGTH * sizeof(float) + SC_AES_BLOCK + WINDOWS };

static void leak(float *window, uint8_t value, sc_random *random) {
    for (size_t s = 0; s < LENGTH; s++)
        window[s] =
            (float)(100 + 0.3 * sc_random_normal(&(sc_random){sc_seed(s, value)}) + sc_random_normal(random));
}

static sc_model *fit(sc_family family) {
    sc_random random = {.seed = 1};
    SC_SCOPED sc_class_sums *sums = sc_class_sums_new(SC_VALUES, LENGTH, sc_family_moments(family));
    uint32_t points[LENGTH];
    for (uint32_t s = 0; s < LENGTH; s++)
        points[s] = s;
    for (size_t n = 0; n < 8000; n++) {
        float window[LENGTH];
        uint8_t value = (uint8_t)n;
        leak(window, value, &random);
        sc_class_sums_add(sums, (sc_samples){window, SC_F32, 1, LENGTH, sizeof window},
                          (sc_row_classes){&value, 1});
    }
    SC_SCOPED sc_classes *classes = sc_classes_new(sums);
    return sc_gaussian_fit((sc_gaussian_settings){family, true}, classes, points,
                           family == SC_TEMPLATE ? 3 : LENGTH);
}

/* Windows of samples in place of the fixture's likelihoods. Only the arithmetic is tested, so any values do.
 */
static fixture *measure(const sc_model *model, size_t traces, bool extras) {
    fixture *self = fixture_new(traces, 1, 2);
    sc_random random = {.seed = 3};
    self->layout.length = LENGTH;
    self->layout.extras = extras;
    self->rows = sc_attack_packed(&self->layout, self->rows.windows, traces, STRIDE);
    for (size_t t = 0; t < traces; t++) {
        uint8_t *known = (uint8_t *)sc_attack_text(self->rows, t);
        memset(known, 0, SC_AES_BLOCK + WINDOWS);
        sc_random_bytes(&random, known, SC_AES_BLOCK + (extras ? WINDOWS : 0));
        for (size_t w = 0; w < WINDOWS; w++) {
            leak((float *)(self->rows.windows + t * STRIDE) + w * LENGTH, (uint8_t)sc_random_bits(&random),
                 &random);
            self->models[w].model = model;
        }
    }
    return self;
}

static double pearson(const double *x, const double *y, size_t n) {
    double mean_x = 0, mean_y = 0, xy = 0, xx = 0, yy = 0;
    for (size_t i = 0; i < n; i++)
        mean_x += x[i] / n, mean_y += y[i] / n;
    for (size_t i = 0; i < n; i++) {
        xy += (x[i] - mean_x) * (y[i] - mean_y);
        xx += (x[i] - mean_x) * (x[i] - mean_x);
        yy += (y[i] - mean_y) * (y[i] - mean_y);
    }
    return xy / sqrt(xx * yy);
}

/* One trace and one guess at a time. `left` is for windows of round 2. */
static void textbook(const fixture *self, size_t window, const uint8_t *left, double *scores) {
    const sc_model *model = self->models[window].model;
    size_t n = self->rows.count;
    SC_SCOPED double *projected = SC_NEW(double, n), *predicted = SC_NEW(double, (n * SC_VALUES));
    memset(scores, 0, SC_VALUES * sizeof *scores);
    for (size_t t = 0; t < n; t++) {
        uint8_t state[SC_AES_BLOCK];
        float likelihoods[SC_VALUES];
        for (size_t b = 0; b < SC_AES_BLOCK; b++)
            state[b] = sc_attack_text(self->rows, t)[b] ^ (left ? left[b] : 0);
        if (left)
            sc_aes_round(state);
        sc_samples samples = sc_attack_window(&self->layout, sc_attack_part(self->rows, t, 1), window);
        model->prediction ? sc_model_project(model, samples, &projected[t])
                          : sc_model_score(model, samples, likelihoods);
        for (size_t k = 0; k < SC_VALUES; k++) {
            size_t value = sc_aes_sbox[state[window % 16] ^ k] ^ sc_attack_extra(self->rows, t, window);
            if (model->prediction)
                predicted[k * n + t] = model->prediction[value];
            else
                scores[k] += likelihoods[value];
        }
    }
    for (size_t k = 0; model->prediction && k < SC_VALUES; k++)
        scores[k] = sc_correlation_score(pearson(predicted + k * n, projected, n), (double)n);
}

/* Rows agree up to a constant. The tolerance is that of summing floats of about 10 over the traces. */
static void assert_same_row(const double *got, const double *want, size_t traces) {
    for (size_t k = 1; k < SC_VALUES; k++)
        assert_near(got[k] - got[0], want[k] - want[0], 1e-5 * (double)(traces + 20));
}

static void round_one_matches_the_textbook_for_every_model(void **state) {
    (void)state;
    for (sc_family family = SC_TEMPLATE; family <= SC_CORRELATION; family++) {
        sc_model *model = fit(family);
        for (int extras = 0; extras < 2; extras++) {
            SC_SCOPED fixture *traces = measure(model, 301, extras);
            traces->models[1].silent = true;
            double got[3 * SC_VALUES], want[SC_VALUES];
            textbook(traces, 2, NULL, want);
            FOR_EACH_ISA() {
                sc_scorer *scorer = sc_scorer_new(&traces->layout, 3);
                sc_scorer_use(scorer, traces->models, (sc_scorer_plan){301});
                sc_scorer_add(scorer, sc_attack_part(traces->rows, 5, 50));
                sc_scorer_clear(scorer);
                sc_scorer_add(scorer, sc_attack_part(traces->rows, 0, 7));
                sc_scorer_add(scorer, sc_attack_part(traces->rows, 7, 294));
                sc_scorer_scores(scorer, got);
                assert_same_row(got + 2 * SC_VALUES, want, 301);
                assert_same_row(got + SC_VALUES, (double[SC_VALUES]){0}, 0);
                sc_scorer_use(scorer, traces->models, (sc_scorer_plan){301});
                assert_int_equal(sc_scorer_traces(scorer),
                                 model->linear && !model->prediction && !extras ? 301 : 0);
                sc_scorer_free(scorer);
            }
        }
        sc_model_free(model);
    }
}

/* One run ends inside a block of scored rows, one at its end, and one spans two calls. */
static void check_runs(const fixture *traces, sc_scorer_plan plan) {
    static const size_t bounds[] = {0, 4, 60, 128, 290, 301};
    enum { RUNS = SC_COUNT(bounds) - 1, CUT = 200 };
    sc_scorer *scorer = sc_scorer_new(&traces->layout, 3);
    sc_scorer_use(scorer, traces->models, plan);
    size_t stride = 3 * sc_evidence_width(sc_scorer_correlates(scorer));
    SC_SCOPED double *evidence = SC_NEW(double, (RUNS * stride));
    sc_scorer_add_runs(scorer, sc_attack_part(traces->rows, 0, CUT),
                       (sc_run_ends){bounds + 1, 3, evidence, stride});
    assert_int_equal(sc_scorer_traces(scorer), CUT - bounds[3]);
    sc_scorer_add_runs(scorer, sc_attack_part(traces->rows, CUT, 301 - CUT),
                       (sc_run_ends){(size_t[]){290 - CUT, 301 - CUT}, 2, evidence + 3 * stride, stride});
    for (size_t run = 0; run < RUNS; run++) {
        double got[3 * SC_VALUES], want[SC_VALUES];
        fixture part = *traces;
        part.rows = sc_attack_part(traces->rows, bounds[run], bounds[run + 1] - bounds[run]);
        textbook(&part, 2, NULL, want);
        sc_evidence_scores(evidence + run * stride, sc_scorer_correlates(scorer), 3, got);
        assert_same_row(got + 2 * SC_VALUES, want, part.rows.count);
    }
    sc_scorer_free(scorer);
}

static void runs_match_the_textbook_whatever_the_plan(void **state) {
    (void)state;
    for (sc_family family = SC_TEMPLATE; family <= SC_CORRELATION; family++) {
        sc_model *model = fit(family);
        SC_SCOPED fixture *traces = measure(model, 301, false);
        FOR_EACH_ISA() {
            check_runs(traces, (sc_scorer_plan){SIZE_MAX});
            check_runs(traces, (sc_scorer_plan){1});
        }
        sc_model_free(model);
    }
}

static void check_round_two(const fixture *traces, size_t column) {
    sc_error err;
    sc_round_two *round = sc_round_two_new(&traces->layout, traces->models, traces->rows.count, &err);
    assert_ok(round, err);
    sc_round_two_add(round, sc_attack_part(traces->rows, 0, 3));
    sc_round_two_add(round, sc_attack_part(traces->rows, 3, traces->rows.count - 3));
    uint32_t lefts[] = {7, sc_column_left(traces->key, column)};
    sc_right_table first[2], tables[2];
    FOR_EACH_ISA() {
        sc_round_two_answer(round, &(sc_column_query){column, 2, lefts}, 1,
                            isa == SC_ISA_BASE ? first : tables);
        if (isa != SC_ISA_BASE)
            assert_memory_equal(tables, first, sizeof first);
    }
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        double got[SC_VALUES], want[SC_VALUES];
        sc_to_f64(first[1].bytes[i], SC_F32, SC_VALUES, got);
        textbook(traces, SC_AES_BLOCK + 4 * column + i, traces->key, want);
        assert_same_row(got, want, traces->rows.count);
    }
    sc_round_two_free(round);
}

/* With 450 traces, linear models take the path through features. With few texts, traces are merged. */
static void round_two_matches_the_textbook_for_every_model(void **state) {
    (void)state;
    for (sc_family family = SC_TEMPLATE; family <= SC_CORRELATION; family++) {
        sc_model *model = fit(family);
        for (size_t count = 37; count <= 450; count += 413) {
            SC_SCOPED fixture *traces = measure(model, count, family == SC_TEMPLATE);
            check_round_two(traces, family);
            for (size_t t = 5; t < count; t++)
                memcpy((uint8_t *)sc_attack_text(traces->rows, t), sc_attack_text(traces->rows, t % 5),
                       SC_AES_BLOCK);
            check_round_two(traces, family);
        }
        sc_model_free(model);
    }
}

/* The joint rank compares tables of different lefts, so they must share their constant. */
static void features_keep_the_differences_between_lefts(void **state) {
    (void)state;
    sc_model *model = fit(SC_STOCHASTIC);
    SC_SCOPED fixture *traces = measure(model, 300, false);
    sc_error err;
    sc_round_two *round = sc_round_two_new(&traces->layout, traces->models, 300, &err);
    assert_ok(round, err);
    sc_round_two_add(round, traces->rows);
    const uint8_t zeros[SC_AES_BLOCK] = {0};
    uint32_t lefts[] = {0, sc_column_left(traces->key, 0)};
    sc_right_table tables[2];
    double want[2][SC_VALUES];
    sc_round_two_answer(round, &(sc_column_query){0, 2, lefts}, 1, tables);
    textbook(traces, SC_AES_BLOCK, zeros, want[0]);
    textbook(traces, SC_AES_BLOCK, traces->key, want[1]);
    assert_near(tables[1].bytes[0][9] - tables[0].bytes[0][200], want[1][9] - want[0][200], 3e-3);
    sc_round_two_free(round);
    sc_model_free(model);
}

static void round_two_corrects_a_wrong_byte_of_round_one(void **state) {
    (void)state;
    SC_SCOPED fixture *traces = fixture_new(30, 0.7, 4);
    SC_SCOPED double *table = SC_NEW(double, (32 * SC_VALUES));
    sc_error err;
    uint8_t key[32];
    fixture_attack(traces, NULL, table);
    table[5 * SC_VALUES + (traces->key[5] ^ 1)] = table[5 * SC_VALUES + traces->key[5]] + 3;
    sc_round_two *round = sc_round_two_new(&traces->layout, traces->models, 30, &err);
    assert_ok(round, err);
    sc_round_two_add(round, traces->rows);
    sc_round_two_best(round, table, key);
    assert_memory_equal(key, traces->key, sizeof key);
    sc_round_two_free(round);
}

static void underflows_are_floored_and_nonsense_is_refused(void **state) {
    (void)state;
    FOR_EACH_ISA() {
        double row[SC_VALUES];
        float cleaned[SC_VALUES];
        size_t floored = 0;
        sc_error err;
        for (size_t v = 0; v < SC_VALUES; v++)
            row[v] = -1e9 - 0.25 * (double)v;
        row[77] = -INFINITY;
        row[78] = -3.4e38;
        assert_ok(sc_likelihoods_clean(row, SC_F64, cleaned, &floored, &err), err);
        assert_true(floored == 2 && cleaned[77] == cleaned[255] && cleaned[0] - cleaned[1] == 0.25f);
        row[201] = NAN;
        assert_refused(sc_likelihoods_clean(row, SC_F64, cleaned, &floored, &err), err, "NaN");
        row[201] = INFINITY;
        assert_refused(sc_likelihoods_clean(row, SC_F64, cleaned, &floored, &err), err, "+inf");
        for (size_t v = 0; v < SC_VALUES; v++)
            row[v] = 1.0 / SC_VALUES;
        assert_refused(sc_likelihoods_clean(row, SC_F64, cleaned, &floored, &err), err, "logarithms");
    }
}

static void the_spread_has_interpolated_quartiles(void **state) {
    (void)state;
    sc_rank_spread spread = sc_repeat_spread((double[]){8, 0, 4, 0}, 4, 1);
    assert_memory_equal(&spread, (&(sc_rank_spread){3, 0.5, {0, 0, 2, 5, 8}}), sizeof spread);
}

static void the_ladder_has_six_rungs_a_decade(void **state) {
    (void)state;
    const size_t rungs[] = {0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150};
    for (size_t i = 1; i < SC_COUNT(rungs); i++)
        assert_int_equal(sc_attack_rung(rungs[i - 1]), rungs[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_one_matches_the_textbook_for_every_model),
        cmocka_unit_test(runs_match_the_textbook_whatever_the_plan),
        cmocka_unit_test(round_two_matches_the_textbook_for_every_model),
        cmocka_unit_test(features_keep_the_differences_between_lefts),
        cmocka_unit_test(round_two_corrects_a_wrong_byte_of_round_one),
        cmocka_unit_test(underflows_are_floored_and_nonsense_is_refused),
        cmocka_unit_test(the_spread_has_interpolated_quartiles),
        cmocka_unit_test(the_ladder_has_six_rungs_a_decade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
