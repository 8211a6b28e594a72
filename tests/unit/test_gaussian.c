#include "model/pool.h"
#include "model/presence.h"
#include "model/shares.h"
#include "unit.h"

enum { LENGTH = 12, WINDOWS = 4, TESTS = 2000 };

/* Adds the leakage of a value to a window of unit noise. */
typedef void device(double *window, uint8_t value, size_t sbox, sc_random *random);

static double weight(unsigned value) {
    return __builtin_popcount(value) - 4.0;
}

static void leaks_weight(double *window, uint8_t value, size_t sbox, sc_random *random) {
    (void)sbox, (void)random;
    window[3] += weight(value);
    window[8] += weight(value) / 2;
}

static void leaks_a_table(double *window, uint8_t value, size_t sbox, sc_random *random) {
    (void)sbox, (void)random;
    window[5] += 3 * sc_random_normal(&(sc_random){.seed = value});
}

static void leaks_shares(double *window, uint8_t value, size_t sbox, sc_random *random) {
    (void)sbox;
    unsigned mask = (unsigned)sc_random_below(random, 256);
    window[2] += 2 * weight(mask);
    window[9] += 2 * weight(value ^ mask);
}

static void leaks_elsewhere_for_each_sbox(double *window, uint8_t value, size_t sbox, sc_random *random) {
    (void)random;
    window[sbox] += weight(value);
}

static void leaks_in_one_sbox(double *window, uint8_t value, size_t sbox, sc_random *random) {
    if (sbox == 2)
        leaks_weight(window, value, sbox, random);
}

static void leaks_faintly_in_the_others(double *window, uint8_t value, size_t sbox, sc_random *random) {
    (void)random;
    window[sbox == 2 ? 3 : 7] += weight(value) * (sbox == 2 ? 1 : 0.15);
}

static void leaks_nothing(double *window, uint8_t value, size_t sbox, sc_random *random) {
    leaks_in_one_sbox(window, value, sbox + WINDOWS, random);
}

typedef struct {
    sc_class_sums *sums[WINDOWS];
    const sc_classes *classes[WINDOWS];
    sc_examples windows[WINDOWS];
    size_t traces;
} capture;

static capture measure(device *leak, size_t traces, sc_family family, uint64_t seed) {
    sc_random random = {.seed = seed};
    capture made = {.traces = traces};
    for (size_t w = 0; w < WINDOWS; w++) {
        double *x = SC_NEW(double, (traces * LENGTH));
        uint8_t *values = SC_NEW(uint8_t, traces);
        sc_random_bytes(&random, values, traces);
        for (size_t i = 0; i < traces * LENGTH; i++)
            x[i] = sc_random_normal(&random);
        for (size_t row = 0; row < traces; row++)
            leak(x + row * LENGTH, values[row], w, &random);
        made.windows[w] = (sc_examples){{x, SC_F64, traces, LENGTH, LENGTH * sizeof *x}, values};
        made.sums[w] = sc_class_sums_new(SC_VALUES, LENGTH, sc_family_moments(family));
        sc_class_sums_add(made.sums[w], made.windows[w].samples, (sc_row_classes){values, 1});
        made.classes[w] = sc_classes_new(made.sums[w]);
    }
    return made;
}

static void release(capture *made) {
    for (size_t w = 0; w < WINDOWS; w++) {
        free(made->sums[w]);
        free((void *)made->classes[w]);
        free((void *)made->windows[w].samples.data);
        free((void *)made->windows[w].values);
    }
}

#define CAPTURE SC_CLEANUP(release) capture
#define FIT SC_CLEANUP(sc_pool_fit_clear) sc_pool_fit

static sc_pool_fit fit_device(device *leak, size_t traces, sc_family family, size_t points) {
    CAPTURE made = measure(leak, traces, family, 1);
    sc_pool pool = {made.classes, WINDOWS, made.windows, WINDOWS, traces};
    sc_pool_settings settings = {{family, true}, .point_count = points, .thorough = true};
    sc_pool_fit fit = sc_fit_pool(&pool, settings);
    sc_compare_windows(&pool, settings, &fit);
    return fit;
}

static float *scores_of(const sc_model *model, sc_samples windows) {
    float *likelihoods = SC_NEW(float, (windows.rows * SC_VALUES));
    sc_model_score(model, windows, likelihoods);
    return likelihoods;
}

/* Perceived information on new traces, by a plain loop. */
static double information(const sc_model *model, device *leak) {
    CAPTURE fresh = measure(leak, TESTS, SC_POOLED_TEMPLATE, 2);
    SC_SCOPED float *likelihoods = scores_of(model, fresh.windows[0].samples);
    double bits = 0;
    for (size_t row = 0; row < TESTS; row++) {
        double total = 0;
        for (size_t v = 0; v < SC_VALUES; v++)
            total += exp((double)likelihoods[row * SC_VALUES + v]);
        bits += 8 + likelihoods[row * SC_VALUES + fresh.windows[0].values[row]] / M_LN2 - log2(total);
    }
    return bits / TESTS;
}

static void few_traces_give_nearly_all_the_information_of_a_weight(void **state) {
    (void)state;
    const double capacity = log2(1 + 2 * 1.25) / 2; /* of a Gaussian channel; a weight has variance 2 */
    FOR_EACH_ISA()
    for (sc_family family = SC_TEMPLATE; family <= SC_CORRELATION; family++) {
        FIT fit = fit_device(leaks_weight, 100, family, 0);
        assert_near(information(fit.model, leaks_weight), capacity, 0.1);
        assert_near(fit.information, capacity, 0.2);
        assert_int_equal(fit.points[0], 3);
        assert_int_equal(fit.points[1], 8);
        assert_true(fit.leaks && !fit.pooling_hurts && fit.likeness > 0.9);
    }
}

static void shrinkage_keeps_leakage_that_is_not_linear(void **state) {
    (void)state;
    FIT templates = fit_device(leaks_a_table, 2000, SC_POOLED_TEMPLATE, 0);
    FIT linear = fit_device(leaks_a_table, 2000, SC_STOCHASTIC, 0);
    assert_near(information(templates.model, leaks_a_table), log2(1 + 9) / 2, 0.15);
    assert_true(information(linear.model, leaks_a_table) < 0.1);
}

static void only_class_covariances_see_a_masked_value(void **state) {
    (void)state;
    FIT second = fit_device(leaks_shares, 2000, SC_TEMPLATE, 2);
    FIT first = fit_device(leaks_shares, 2000, SC_POOLED_TEMPLATE, 2);
    assert_int_equal(second.points[0], 2);
    assert_int_equal(second.points[1], 9);
    assert_true(second.leaks && information(second.model, leaks_shares) > 0.04);
    assert_true(!first.leaks && information(first.model, leaks_shares) < 0.005);
}

static void pooling_is_said_to_hurt_when_sboxes_differ(void **state) {
    (void)state;
    FIT fit = fit_device(leaks_elsewhere_for_each_sbox, 400, SC_POOLED_TEMPLATE, 0);
    assert_true(fit.pooling_hurts && fit.likeness < 0.1);
    assert_near(fit.separate_information, log2(3) / 2, 0.1);
}

static void windows_are_quiet_only_beside_one_that_leaks(void **state) {
    (void)state;
    device *const devices[] = {leaks_in_one_sbox, leaks_nothing, leaks_weight, leaks_faintly_in_the_others};
    for (size_t d = 0; d < SC_COUNT(devices); d++) {
        CAPTURE made = measure(devices[d], 300, SC_POOLED_TEMPLATE, 3);
        sc_presence presence[WINDOWS];
        sc_find_presence(made.classes, WINDOWS, presence);
        for (size_t w = 0; w < WINDOWS; w++)
            assert_int_equal(presence[w], d == 0 && w != 2 ? SC_WINDOW_QUIET : SC_WINDOW_USABLE);
    }
}

static void leaks_with_dead_samples(double *window, uint8_t value, size_t sbox, sc_random *random) {
    leaks_weight(window, value, sbox, random);
    window[0] = 7;
    window[4] = window[3];
    window[11] = window[8] - 2 * window[3];
}

static void constant_and_determined_samples_are_dropped_and_spacing_is_kept(void **state) {
    (void)state;
    CAPTURE made = measure(leaks_with_dead_samples, 300, SC_POOLED_TEMPLATE, 4);
    uint32_t points[LENGTH];
    assert_int_equal(sc_points_choose(made.classes[0], (sc_point_settings){0}, SIZE_MAX, points), LENGTH - 3);
    size_t count = sc_points_choose(made.classes[0], (sc_point_settings){.spacing = 4}, SIZE_MAX, points);
    assert_in_range(count, 2, 3);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            assert_true(abs((int)points[i] - (int)points[j]) >= 4);
}

static void sums_of_windows_score_as_their_windows_do(void **state) {
    (void)state;
    FIT fit = fit_device(leaks_weight, 300, SC_POOLED_TEMPLATE, 5);
    CAPTURE fresh = measure(leaks_weight, 70, SC_POOLED_TEMPLATE, 5);
    SC_SCOPED float *each = scores_of(fit.model, fresh.windows[0].samples);
    const double *x = fresh.windows[0].samples.data;
    double sum[LENGTH] = {0}, together[SC_VALUES];
    for (size_t i = 0; i < 70 * LENGTH; i++)
        sum[i % LENGTH] += x[i] - x[i % LENGTH];
    sc_model_score_sums(fit.model, 1, &(double){70}, sum, x, together);
    for (size_t v = 0; v < SC_VALUES; v++) {
        double gap = 0;
        for (size_t row = 0; row < 70; row++)
            gap += (double)each[row * SC_VALUES + v] - each[row * SC_VALUES];
        assert_near(together[v] - together[0], gap, 1e-3);
    }
}

static void two_shares_score_as_the_sum_over_all_masks(void **state) {
    (void)state;
    FIT mask = fit_device(leaks_weight, 200, SC_STOCHASTIC, 2);
    FIT masked = fit_device(leaks_a_table, 2000, SC_POOLED_TEMPLATE, 1);
    CAPTURE fresh = measure(leaks_weight, 35, SC_POOLED_TEMPLATE, 6);
    sc_samples windows = fresh.windows[0].samples;
    SC_SCOPED float *a = scores_of(mask.model, windows);
    SC_SCOPED float *b = scores_of(masked.model, windows);
    mask.model = sc_shares_new(mask.model, masked.model, NULL);
    masked.model = NULL;
    SC_SCOPED float *both = scores_of(mask.model, windows);
    for (size_t row = 0; row < windows.rows * SC_VALUES; row += SC_VALUES) {
        double want[SC_VALUES] = {0};
        for (size_t v = 0; v < SC_VALUES; v++) {
            for (size_t m = 0; m < SC_VALUES; m++)
                want[v] += exp((double)a[row + m] + b[row + (v ^ m)]);
            assert_near(both[row + v] - both[row], log(want[v] / want[0]), 1e-4);
        }
    }
}

static void a_packed_model_scores_the_same_and_a_damaged_one_is_refused(void **state) {
    (void)state;
    CAPTURE fresh = measure(leaks_weight, 5, SC_POOLED_TEMPLATE, 7);
    for (sc_family family = SC_TEMPLATE; family <= SC_CORRELATION; family++) {
        FIT fit = fit_device(leaks_weight, 100, family, 4);
        sc_error err = {0};
        sc_bytes bytes = sc_gaussian_kind.pack(fit.model);
        sc_model *copy = sc_gaussian_kind.unpack(bytes, LENGTH, &err);
        assert_ok(copy, err);
        SC_SCOPED float *want = scores_of(fit.model, fresh.windows[0].samples);
        SC_SCOPED float *got = scores_of(copy, fresh.windows[0].samples);
        assert_memory_equal(got, want, sizeof(float[5][SC_VALUES]));
        assert_refused(sc_gaussian_kind.unpack(bytes, 8, &err), err, "malformed");
        bytes.size--;
        assert_refused(sc_gaussian_kind.unpack(bytes, LENGTH, &err), err, "malformed");
        sc_model_free(copy);
        free(bytes.data);
    }
}

static void any_number_of_traces_gives_finite_scores(void **state) {
    (void)state;
    CAPTURE fresh = measure(leaks_weight, 3, SC_POOLED_TEMPLATE, 8);
    for (size_t k = 0; k < 2 * 4 * 8; k++) {
        sc_gaussian_settings settings = {k / 2 % 4, k % 2};
        CAPTURE made = measure(leaks_weight, 1 + k / 8 * (k / 8), settings.family, k);
        FIT fit = sc_fit_pool(&(sc_pool){made.classes, 1, made.windows, 1, made.traces},
                              (sc_pool_settings){settings, .thorough = true});
        SC_SCOPED float *likelihoods = scores_of(fit.model, fresh.windows[0].samples);
        for (size_t i = 0; i < 3 * SC_VALUES; i++)
            assert_true(likelihoods[i] > -1e29 && likelihoods[i] <= 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_traces_give_nearly_all_the_information_of_a_weight),
        cmocka_unit_test(shrinkage_keeps_leakage_that_is_not_linear),
        cmocka_unit_test(only_class_covariances_see_a_masked_value),
        cmocka_unit_test(pooling_is_said_to_hurt_when_sboxes_differ),
        cmocka_unit_test(windows_are_quiet_only_beside_one_that_leaks),
        cmocka_unit_test(constant_and_determined_samples_are_dropped_and_spacing_is_kept),
        cmocka_unit_test(sums_of_windows_score_as_their_windows_do),
        cmocka_unit_test(two_shares_score_as_the_sum_over_all_masks),
        cmocka_unit_test(a_packed_model_scores_the_same_and_a_damaged_one_is_refused),
        cmocka_unit_test(any_number_of_traces_gives_finite_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
