#include "unit.h"

#include "stats/wild.h"

static void bounds_are_the_extremes_of_the_usable_rows(void **state) {
    (void)state;
    enum { ROWS = 21, COLS = 220, WINDOWS = 3 };
    sc_random random = {.seed = 1};
    double room[ROWS * COLS], drawn[ROWS][COLS];
    uint8_t rejected[ROWS];
    for (sc_dtype type = 0; type < SC_DTYPE_COUNT; type++)
        for (size_t length = 1; length <= 70; length++) {
            sc_samples samples = {room, type, ROWS, COLS, COLS * sc_dtype_size(type)};
            for (size_t r = 0; r < ROWS; r++) {
                rejected[r] = sc_random_below(&random, 4) == 0;
                for (size_t c = 0; c < COLS; c++) {
                    drawn[r][c] =
                        (double)sc_random_below(&random, 256) - (type == SC_U8 || type == SC_U16 ? 0 : 128);
                    sc_column_write((sc_window_rows){samples, NULL, 1, COLS}, c, r, drawn[r][c]);
                }
            }
            const size_t offsets[WINDOWS] = {9, 9 + length, 5}; /* side by side, then overlapping */
            sc_range wanted = {length % 3 ? 0 : length / 3, length};
            FOR_EACH_ISA() {
                SC_SCOPED sc_bounds *bounds =
                    sc_bounds_of((sc_window_rows){samples, offsets, WINDOWS, length, rejected}, wanted);
                for (size_t c = 0; c < WINDOWS * length; c++) {
                    double low = INFINITY, high = -INFINITY;
                    for (size_t r = 0; r < ROWS; r++)
                        if (!rejected[r] && c % length >= wanted.first) {
                            low = fmin(low, drawn[r][offsets[c / length] + c % length]);
                            high = fmax(high, drawn[r][offsets[c / length] + c % length]);
                        }
                    assert_true(bounds->low[c] == low && bounds->high[c] == high);
                }
            }
        }
}

static void outliers_do_not_move_what_is_usual(void **state) {
    (void)state;
    enum { COUNT = 1000 };
    sc_random random = {.seed = 2};
    double values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i < 10 ? 1e300 : i < 20 ? -25 : i < 30 ? NAN : 5 + 2 * sc_random_normal(&random);
    sc_usual usual = sc_usual_among(values, COUNT, 0);
    assert_near(usual.centre, 5, 0.2);
    assert_near(usual.reach, 20, 1.5);
    assert_true(isinf(sc_usual_among(values + 15, 20, 0).reach));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_are_the_extremes_of_the_usable_rows),
        cmocka_unit_test(outliers_do_not_move_what_is_usual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
