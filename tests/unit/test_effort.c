#include "unit.h"

#include "stats/effort.h"

static void the_effort_is_where_the_mean_stays_under_the_level(void **state) {
    (void)state;
    sc_entropy_curves curves = {4, 2, (double[]){1, 10, 20, 40}, (double[]){6, 4, 1, 0, 4, 2, 0, 0}};
    assert_near(sc_mean_bits(&curves, 2), 3, 0);
    assert_near(sc_effort(&curves, 1.5), 30, 1e-12); /* not in the dip at 10 */
    assert_near(sc_effort(&curves, (log2(128.5) + 5) / 2), 0.5, 1e-6);
    curves.rungs = 3;
    assert_true(isinf(sc_effort(&curves, 1.5)));
}

static void the_error_of_a_ratio_comes_from_subkeys_that_disagree(void **state) {
    (void)state;
    sc_entropy_curves baseline = {2, 2, (double[]){10, 20}, (double[]){2, 2, 0, 0}};
    sc_entropy_curves slower = {2, 2, (double[]){20, 40}, baseline.bits};
    sc_effort_ratio ratio = sc_compare_efforts(&slower, &baseline, 1);
    assert_near(ratio.value, 2, 1e-12);
    assert_near(ratio.error, 0, 1e-12);
    slower.bits = (double[]){4, 2, 0, 0}; /* alone, the subkeys need 35 and 30 traces */
    assert_near(sc_compare_efforts(&slower, &baseline, 1).error, 2.5 / 15, 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_effort_is_where_the_mean_stays_under_the_level),
        cmocka_unit_test(the_error_of_a_ratio_comes_from_subkeys_that_disagree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
