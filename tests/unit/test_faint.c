#include "model/faint.h"
#include "unit.h"

enum { ROWS = 400 };

/* Of the model in which one sample is the Hamming weight plus unit noise, where it is `gain` times that. */
static sc_response respond(double gain, double offset, uint64_t seed) {
    sc_random random = {.seed = seed};
    sc_response_sums sums = {0};
    for (size_t row = 0; row < ROWS; row++) {
        uint8_t value = (uint8_t)sc_random_below(&random, SC_VALUES);
        double x = gain * (__builtin_popcount(value) - 4) + offset + sc_random_normal(&random);
        float likelihoods[SC_VALUES];
        for (size_t v = 0; v < SC_VALUES; v++)
            likelihoods[v] = (float)(-pow(x - (__builtin_popcountl(v) - 4), 2) / 2);
        sc_response_add(&sums, likelihoods, value);
    }
    return sc_response_of(&sums);
}

static void a_margin_without_leakage_is_standard_normal_on_any_waveform(void **state) {
    (void)state;
    enum { TRIALS = 200 };
    double sum = 0, squares = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        sc_response response = respond(0, 5, trial);
        sum += response.margin / sqrt(response.variance);
        squares += response.margin * response.margin / response.variance;
    }
    assert_near(sum / TRIALS, 0, 0.25); /* both are 3.5 standard errors */
    assert_near(squares / TRIALS, 1, 0.35);
}

static void clear_leakage_gets_its_own_gain_of_either_sign(void **state) {
    (void)state;
    sc_response responses[] = {respond(0.25, 0, 1), respond(-0.25, 0, 2)};
    sc_faint_leakage found[2];
    sc_judge_faint(responses, 2, found);
    assert_true(found[0].heard && found[1].heard);
    assert_near(found[0].gain, 0.25, 0.1); /* a standard error is 0.035 */
    assert_near(found[1].gain, -0.25, 0.1);
}

static void a_hint_counts_for_less_among_windows_that_give_none(void **state) {
    (void)state;
    sc_response responses[15];
    for (size_t w = 0; w < SC_COUNT(responses); w++)
        responses[w] = (sc_response){600, w ? 0 : 30, 400};
    sc_faint_leakage alone, among[SC_COUNT(responses)];
    sc_judge_faint(responses, 1, &alone);
    sc_judge_faint(responses, SC_COUNT(responses), among);
    assert_true(!alone.heard && among[0].gain > among[1].gain && among[1].gain > 0);
    assert_true(alone.gain > 2 * among[0].gain && alone.gain < 30.0 / 400);
    assert_in_range(alone.telling_traces, 100, among[0].telling_traces - 1);
    assert_int_equal(among[1].telling_traces, 15 * 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_margin_without_leakage_is_standard_normal_on_any_waveform),
        cmocka_unit_test(clear_leakage_gets_its_own_gain_of_either_sign),
        cmocka_unit_test(a_hint_counts_for_less_among_windows_that_give_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
