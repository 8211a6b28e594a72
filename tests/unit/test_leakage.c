#include "unit.h"

#include "base/parallel.h"
#include "cipher/aes.h"
#include "leakage/survey.h"
#include "leakage/ttest.h"
#include "leakage/windows.h"
#include "stats/tails.h"

#include <stdio.h>

/* Traces in which sample s leaks byte s % 16, and the group shifts sample 0 and spreads sample 1. */
typedef struct {
    sc_survey_plan plan;
    double *exact; /* the samples, whatever their type */
    char *samples;
    uint8_t *texts, *extras, *values, *groups, *rejected;
} capture;

static void store(sc_dtype type, void *to, double x) {
#define STORE(id, ctype, name)                                                                               \
    if (type == id)                                                                                          \
        *(ctype *)to = (ctype)x;
    SC_DTYPES(STORE)
}

static capture make_capture(sc_dtype type, size_t traces, size_t samples, bool extra, unsigned text_values) {
    static const double offsets[] = {0, 128, 20000, 50000, 2e9, 1000, 1e9},
                        gains[] = {4, 4, 500, 500, 50, 0.01, 1e-3};
    capture c = {
        {{true, true, true, true, extra}, type, samples, traces, 16, !extra, false, sc_aes_sbox, extra},
        SC_NEW(double, traces *samples),
        sc_alloc(traces * samples, sc_dtype_size(type)),
        SC_NEW(uint8_t, traces * 50)};
    c.extras = c.texts + traces * 16, c.values = c.extras + traces * 16;
    c.groups = c.values + traces * 16, c.rejected = c.groups + traces;
    sc_random random = {.seed = traces + type};
    for (size_t i = 0; i < traces * 16; i++) {
        /* One text is common, as in a fixed-versus-random set, so that its sums move into doubles. */
        c.texts[i] = sc_random_below(&random, 2) ? (uint8_t)sc_random_below(&random, text_values) : 0;
        c.extras[i] = extra ? (uint8_t)sc_random_bits(&random) : 0;
        c.values[i] = sc_aes_sbox[c.texts[i] ^ 0x5a] ^ c.extras[i];
    }
    for (size_t row = 0; row < traces; row++) {
        c.rejected[row] = row % 37 == 0;
        c.groups[row] = c.rejected[row] ? 2 : sc_random_below(&random, 3) == 0;
        for (size_t s = 0; s < samples; s++) {
            double x = __builtin_popcount(c.values[row * 16 + s % 16]) + (s == 0) * c.groups[row] +
                       (2 + (s == 1) * c.groups[row]) * sc_random_normal(&random);
            store(type, c.samples + (row * samples + s) * sc_dtype_size(type),
                  offsets[type] + gains[type] * x);
        }
    }
    sc_to_f64(c.samples, type, traces * samples, c.exact);
    return c;
}

static void free_capture(capture *c) {
    free(c->exact);
    free(c->samples);
    free(c->texts);
}

static bool feed(sc_survey *survey, const capture *c) {
    sc_survey_need need = sc_survey_next(survey);
    if (!sc_range_length(need.samples))
        return false;
    size_t first = need.position, end = SC_MIN(first + need.block, c->plan.traces);
    sc_samples all = {c->samples, c->plan.type, c->plan.traces, c->plan.samples,
                      c->plan.samples * sc_dtype_size(c->plan.type)};
    sc_survey_add(survey,
                  &(sc_survey_rows){sc_samples_part(all, (sc_range){first, end}, need.samples),
                                    c->rejected + first, c->texts + first * 16, c->extras + first * 16,
                                    c->values + first * 16, c->groups + first, end == c->plan.traces});
    return true;
}

static sc_survey *run(const capture *c) {
    sc_error err;
    sc_survey *survey = sc_survey_new(&c->plan, &err);
    assert_ok(survey, err);
    while (feed(survey, c))
        continue;
    return survey;
}

typedef struct {
    long double n, mean, scatter;
} moments;

/* Two passes, by class. With `around`, of the squared deviations from those means. */
static void plain_moments(const capture *c, size_t s, const uint8_t *classes, size_t stride,
                          const moments *around, moments *to) {
    memset(to, 0, 256 * sizeof *to);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t row = 0; row < c->plan.traces; row++) {
            size_t k = classes[row * stride];
            long double x = (long double)c->exact[row * c->plan.samples + s] - c->exact[s];
            x = around ? (x - around[k].mean) * (x - around[k].mean) : x;
            if (!c->rejected[row] && pass)
                to[k].scatter += (x - to[k].mean) * (x - to[k].mean);
            else if (!c->rejected[row])
                to[k].n++, to[k].mean += x;
        }
        for (size_t k = 0; !pass && k < 256; k++)
            to[k].mean /= SC_MAX(to[k].n, 1);
    }
}

static double welch(moments a, moments b) {
    return (a.mean - b.mean) / sqrtl(a.scatter / (a.n - 1) / a.n + b.scatter / (b.n - 1) / b.n);
}

static double plain_r(const capture *c, size_t traces, size_t s, size_t byte, unsigned guess) {
    double n = 0, x = 0, h = 0, xx = 0, hh = 0, xh = 0;
    for (size_t row = 0; row < traces; row++) {
        double sample = c->exact[row * c->plan.samples + s] - c->exact[s];
        int weight =
            __builtin_popcount(sc_aes_sbox[c->texts[row * 16 + byte] ^ guess] ^ c->extras[row * 16 + byte]);
        if (!c->rejected[row])
            n++, x += sample, h += weight, xx += sample * sample, hh += weight * weight,
                xh += sample * weight;
    }
    return fabs(n * xh - x * h) / sqrt((n * xx - x * x) * (n * hh - h * h));
}

static double at(const sc_survey *survey, sc_test test, size_t row, size_t s) {
    sc_curves curves = sc_survey_curves(survey, test);
    return curves.values[row * curves.samples + s];
}

/* The tolerances are those of sums in floats. */
static void check_sample(const sc_survey *survey, const capture *c, size_t s) {
    moments m[256], squares[256];
    size_t byte = s % 16;
    plain_moments(c, s, c->values + byte, 16, NULL, m);
    long double n = 0, sum = 0, between = 0, within = 0, sost = 0;
    for (size_t k = 0; k < 256; k++)
        n += m[k].n, sum += m[k].n * m[k].mean, within += m[k].scatter;
    for (size_t k = 0; k < 256; k++) {
        between += m[k].n * (m[k].mean - sum / n) * (m[k].mean - sum / n);
        for (size_t other = 0; other < k && m[k].n > 1; other++)
            sost += m[other].n > 1 ? pow(welch(m[k], m[other]), 2) : 0;
    }
    assert_near(at(survey, SC_TEST_SNR, byte, s) / (double)(between / within), 1, 1e-5);
    if (c->plan.tests[SC_TEST_SOST])
        assert_near(at(survey, SC_TEST_SOST, byte, s) / (double)sost, 1, 1e-4);
    plain_moments(c, s, c->groups, 1, NULL, m);
    plain_moments(c, s, c->groups, 1, m, squares);
    assert_near(at(survey, SC_TEST_TTEST, 0, s), welch(m[0], m[1]), 1e-4);
    assert_near(at(survey, SC_TEST_TTEST, 1, s), welch(squares[0], squares[1]), 1e-4);
    assert_near(at(survey, SC_TEST_CPA, byte, s), plain_r(c, c->plan.traces, s, byte, 0x5a), 1e-5);
    if (c->plan.tests[SC_TEST_CORRELATION])
        assert_near(at(survey, SC_TEST_CORRELATION, byte, s), at(survey, SC_TEST_CPA, byte, s), 1e-5);
}

static void every_type_and_length_matches_two_passes(void **state) {
    (void)state;
    static const size_t lengths[] = {3, 16, 17, 47, 150, 33, 21};
    for (sc_dtype type = 0; type < SC_DTYPE_COUNT; type++) {
        capture c = make_capture(type, type % 2 ? 900 : 9001, lengths[type], false, 40);
        c.plan.by_text = type % 3;
        c.plan.tests[SC_TEST_SOST] =
            type != SC_I8 && type != SC_U16; /* integers take another path without it */
        c.plan.tests[SC_TEST_CORRELATION] = !c.plan.by_text;
        FOR_EACH_ISA() {
            sc_survey *survey = run(&c);
            for (size_t s = 0; s < c.plan.samples; s += s < 2 ? 1 : 7)
                check_sample(survey, &c, s);
            sc_survey_free(survey);
        }
        free_capture(&c);
    }
}

/* Half of the traces share a class, which is more than a narrow lane can sum at once. */
static void full_scale_bytes_are_summed_exactly_on_any_number_of_threads(void **state) {
    (void)state;
    size_t threads = sc_threads();
    for (sc_dtype type = SC_I8; type <= SC_U8; type++) {
        capture c = make_capture(type, 9001, 83 + 16 * type, false, 256);
        c.plan.tests[SC_TEST_SOST] = false;
        size_t count = c.plan.traces * c.plan.samples;
        for (size_t i = 0; i < count; i++)
            store(type, c.samples + i, c.exact[i] > 128 * type + 4 ? 127 + 128 * type : 128.0 * type - 128);
        sc_to_f64(c.samples, type, count, c.exact);
        FOR_EACH_ISA() {
            sc_threads_set(1);
            sc_survey *one = run(&c);
            sc_threads_set(5);
            sc_survey *five = run(&c);
            for (size_t s = 0; s < c.plan.samples; s += 14)
                check_sample(one, &c, s);
            for (sc_test test = SC_TEST_SNR; test <= SC_TEST_CPA; test++) {
                sc_curves a = sc_survey_curves(one, test), b = sc_survey_curves(five, test);
                assert_memory_equal(a.values, b.values, a.rows * a.samples * sizeof(float));
            }
            sc_survey_free(one);
            sc_survey_free(five);
        }
        free_capture(&c);
    }
    sc_threads_set(threads);
}

static void cpa_scores_every_guess_at_every_rung(void **state) {
    (void)state;
    for (int extra = 0; extra < 2; extra++) {
        capture c = make_capture(extra ? SC_F32 : SC_U8, 170, 19, extra, 256);
        FOR_EACH_ISA() {
            sc_survey *survey = run(&c);
            size_t count;
            const sc_cpa_rung *rungs = sc_survey_rungs(survey, &count);
            assert_int_equal(rungs[count - 1].position, 170);
            for (const sc_cpa_rung *rung = rungs + 3; rung < rungs + count; rung++)
                for (size_t i = 0; i < SC_CPA_SCORES; i += 13) {
                    double r = 0;
                    for (size_t s = 0; s < c.plan.samples; s++)
                        r = fmax(r, plain_r(&c, rung->position, s, i / 256, i % 256));
                    assert_near(tanh(sqrt(2 * rung->scores[i] / (rung->traces - 3.0))), r, 1e-5);
                }
            sc_survey_free(survey);
        }
        free_capture(&c);
    }
}

typedef struct {
    FILE *file;
    bool writes;
} tape;

static void move_state(void *context, void *data, size_t size) {
    const tape *t = context;
    assert_int_equal(t->writes ? fwrite(data, 1, size, t->file) : fread(data, 1, size, t->file), size);
}

/* Frees the survey, and gives a new one of the capture's plan with its stored state. */
static sc_survey *restored(sc_survey *survey, const capture *c) {
    sc_error err;
    tape t = {tmpfile(), true};
    sc_survey_state(survey, move_state, &t);
    sc_survey_free(survey);
    rewind(t.file);
    t.writes = false;
    sc_survey_state(survey = sc_survey_new(&c->plan, &err), move_state, &t);
    fclose(t.file);
    return survey;
}

static void passes_restarts_and_threads_change_no_bit(void **state) {
    (void)state;
    capture c = make_capture(SC_I16, 4500, 530, true, 256);
    c.plan.tests[SC_TEST_SOST] = false;
    sc_threads_set(1);
    sc_survey *straight = run(&c);
    sc_threads_set(3);
    sc_error err;
    sc_survey *survey = sc_survey_new(&c.plan, &err);
    assert_false(sc_survey_next(survey).last_pass);
    while (feed(survey, &c))
        survey = restored(survey, &c);
    for (sc_test test = 0; test < SC_TEST_COUNT; test++) {
        sc_curves a = sc_survey_curves(straight, test), b = sc_survey_curves(survey, test);
        assert_memory_equal(a.values, b.values, a.rows * a.samples * sizeof(float));
    }
    size_t count, other_count;
    const sc_cpa_rung *rungs = sc_survey_rungs(straight, &count),
                      *other = sc_survey_rungs(survey, &other_count);
    assert_int_equal(count, other_count);
    assert_memory_equal(rungs, other, count * sizeof *rungs);
    assert_near(at(survey, SC_TEST_CPA, 529 % 16, 529), plain_r(&c, 4500, 529, 529 % 16, 0x5a), 1e-5);
    sc_survey_free(survey);
    sc_survey_free(straight);
    free_capture(&c);
}

/* Version 0.1 cut such a set into two batches, and could store its sums between them. */
static void sums_stored_within_one_batch_go_on(void **state) {
    (void)state;
    capture c = make_capture(SC_I16, 1500, 20, false, 40), unknown_length = c;
    sc_error err;
    unknown_length.plan.traces = 0;
    sc_survey *survey = sc_survey_new(&unknown_length.plan, &err);
    feed(survey, &c);
    survey = restored(survey, &c);
    assert_in_range(sc_survey_next(survey).position, 1, 1499);
    assert_true(feed(survey, &c));
    check_sample(survey, &c, 19);
    sc_survey_free(survey);
    free_capture(&c);
}

static void long_runs_of_full_scale_integers_stay_precise(void **state) {
    (void)state;
    capture c = make_capture(SC_I16, 70000, 2, false, 256);
    c.plan.tests[SC_TEST_SOST] = false;
    for (size_t i = 0; i < (size_t)2 * 70000; i++)
        c.exact[i] = ((int16_t *)c.samples)[i] = c.exact[i] > 21500 ? INT16_MAX : INT16_MIN;
    sc_survey *survey = run(&c);
    check_sample(survey, &c, 0);
    sc_survey_free(survey);
    free_capture(&c);
}

static void rounding_does_not_bias_the_t_of_many_whole_numbers(void **state) {
    (void)state;
    capture c = make_capture(SC_I16, 400000, 16, false, 256);
    sc_random random = {.seed = 5};
    for (size_t i = 0; i < c.plan.traces * 16; i++)
        c.exact[i] = ((int16_t *)c.samples)[i] = (int16_t)(8 * sc_random_below(&random, 80));
    memset(c.plan.tests, 0, sizeof c.plan.tests);
    c.plan.tests[SC_TEST_TTEST] = true;
    sc_survey *survey = run(&c);
    for (size_t s = 0; s < 16; s++) {
        moments m[256], squares[256];
        plain_moments(&c, s, c.groups, 1, NULL, m);
        plain_moments(&c, s, c.groups, 1, m, squares);
        assert_near(at(survey, SC_TEST_TTEST, 1, s), welch(squares[0], squares[1]), 1e-4);
    }
    sc_survey_free(survey);
    free_capture(&c);
}

static void constant_samples_give_zero(void **state) {
    (void)state;
    capture c = make_capture(SC_F64, 600, 20, false, 256);
    for (size_t row = 0; row < 600; row++)
        ((double *)c.samples)[row * 20 + 5] = 0.1;
    sc_survey *survey = run(&c);
    for (sc_test test = 0; test <= SC_TEST_CPA; test++)
        assert_near(at(survey, test, 1, 5), 0, 0);
    sc_survey_free(survey);
    free_capture(&c);
}

static void a_t_test_takes_unscreened_rows_only_if_they_are_finite(void **state) {
    (void)state;
    capture c = make_capture(SC_F32, 300, 40, false, 256);
    sc_samples samples = {c.samples, SC_F32, 300, 40, 40 * sizeof(float)};
    float *last = (float *)c.samples + 300 * 40 - 1, sound = *last, t[2][2 * 40];
    FOR_EACH_ISA() {
        sc_ttest *trying = sc_ttest_new(40), *plain = sc_ttest_new(40);
        assert_false(sc_ttest_try_add(trying, samples, c.groups));
        sc_ttest_add(trying, samples, c.groups);
        *last = NAN;
        assert_false(sc_ttest_try_add(trying, samples, c.groups));
        *last = -INFINITY;
        assert_false(sc_ttest_try_add(trying, samples, c.groups));
        *last = sound;
        assert_true(sc_ttest_try_add(trying, samples, c.groups));
        sc_ttest_add(plain, samples, c.groups);
        sc_ttest_add(plain, samples, c.groups);
        sc_ttest_result(trying, t[0], 40);
        sc_ttest_result(plain, t[1], 40);
        assert_memory_equal(t[0], t[1], sizeof t[0]);
        sc_ttest_free(trying);
        sc_ttest_free(plain);
    }
    free_capture(&c);
}

static void a_plan_beyond_memory_is_refused(void **state) {
    (void)state;
    sc_error err;
    sc_survey_plan plan = {{true, true}, SC_I8, SC_MAX_SAMPLES, 100000, 1 << 16};
    assert_refused(sc_survey_new(&plan, &err), err, "the leakage tests");
}

/* The values are SciPy's. */
static void thresholds_match_the_distributions(void **state) {
    (void)state;
    assert_near(sc_t_threshold(0.05, 10), 2.228138852, 1e-7);
    assert_near(sc_t_threshold(1e-9, 1e6), 6.109468741, 1e-5);
    assert_near(sc_f_threshold(1e-6, 255, 5000), 1.497010654, 1e-7);
    assert_near(sc_f_tail(0.5, 3, 7), 0.69403638757, 1e-9);
}

static void noise_raises_no_more_alarms_than_stated(void **state) {
    (void)state;
    static const size_t splits[][2] = {{10, 10}, {100, 100}, {20, 180}, {5, 100}};
    enum { SAMPLES = 20000, ROWS = 200 };
    SC_SCOPED float *noise = SC_NEW(float, ROWS *SAMPLES), *t = SC_NEW(float, 2 * SAMPLES);
    sc_random random = {.seed = 7};
    for (size_t i = 0; i < (size_t)ROWS * SAMPLES; i++)
        noise[i] = (float)sc_random_normal(&random);
    for (size_t i = 0; i < SC_COUNT(splits); i++) {
        uint8_t groups[ROWS];
        for (size_t row = 0; row < ROWS; row++)
            groups[row] = (row >= splits[i][0]) + (row >= splits[i][0] + splits[i][1]);
        sc_ttest *test = sc_ttest_new(SAMPLES);
        sc_ttest_add(test, (sc_samples){noise, SC_F32, ROWS, SAMPLES, SAMPLES * sizeof(float)}, groups);
        sc_ttest_result(test, t, SAMPLES);
        sc_ttest_free(test);
        for (size_t order = 1; order <= 2; order++) {
            double threshold = sc_ttest_threshold(0.002, order, splits[i]);
            size_t alarms = 0;
            for (size_t s = 0; s < SAMPLES; s++)
                alarms += fabsf(t[(order - 1) * SAMPLES + s]) > threshold;
            assert_in_range(alarms, i == 1 ? 15 : 0, 40 + 2 * 7); /* 40 are stated; two deviations more */
        }
    }
}

static void windows_follow_the_shape_not_the_highest_peak(void **state) {
    (void)state;
    enum { SAMPLES = 4000, TRACES = 300 };
    static const float shape[] = {0.2f, 0.55f, 0.3f, 0, -0.35f, -0.2f, 0, 0, 0.3f};
    SC_SCOPED float *curves = SC_NEW(float, 16 * SAMPLES);
    static const double means[SAMPLES];
    sc_random random = {.seed = 3};
    for (size_t i = 0; i < (size_t)16 * SAMPLES; i++)
        curves[i] = (float)(sc_random_normal(&random) / sqrt(TRACES));
    sc_found_windows found = sc_windows_find((sc_curves){curves, 16, SAMPLES, TRACES}, means);
    assert_int_equal(found.count, 0);
    free(found.sboxes);
    free(found.starts);

    size_t starts[15];
    for (size_t sbox = 0; sbox < 15; sbox++) {
        starts[sbox] = 1 + sbox * 7 % 16 * 625 / 3;
        for (size_t i = 0; i < SC_COUNT(shape); i++)
            curves[sbox * SAMPLES + starts[sbox] + i] += shape[i];
        if (sbox % 3 == 0)
            curves[sbox * SAMPLES + 3500 + 20 * sbox] = 0.75f;
    }
    found = sc_windows_find((sc_curves){curves, 16, SAMPLES, TRACES}, means);
    assert_int_equal(found.count, 15);
    assert_in_range(found.length, 1 + SC_COUNT(shape), 50);
    for (size_t sbox = 0; sbox < 15; sbox++)
        assert_int_equal(found.starts[sbox] + 1,
                         starts[sbox]); /* the first has room for one sample before it */
    free(found.sboxes);
    free(found.starts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_length_matches_two_passes),
        cmocka_unit_test(full_scale_bytes_are_summed_exactly_on_any_number_of_threads),
        cmocka_unit_test(cpa_scores_every_guess_at_every_rung),
        cmocka_unit_test(passes_restarts_and_threads_change_no_bit),
        cmocka_unit_test(sums_stored_within_one_batch_go_on),
        cmocka_unit_test(long_runs_of_full_scale_integers_stay_precise),
        cmocka_unit_test(rounding_does_not_bias_the_t_of_many_whole_numbers),
        cmocka_unit_test(constant_samples_give_zero),
        cmocka_unit_test(a_t_test_takes_unscreened_rows_only_if_they_are_finite),
        cmocka_unit_test(a_plan_beyond_memory_is_refused),
        cmocka_unit_test(thresholds_match_the_distributions),
        cmocka_unit_test(noise_raises_no_more_alarms_than_stated),
        cmocka_unit_test(windows_follow_the_shape_not_the_highest_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
