#include "stats/class_sums.h"
#include "unit.h"

enum { CLASSES = 7 };

typedef struct {
    sc_samples rows;
    double *x; /* the same samples */
    uint8_t *classes, *rejected;
} data;

#define STORE(id, ctype, name)                                                                               \
    case id:                                                                                                 \
        made.x[i] = ((ctype *)typed)[i] = (ctype)value;                                                      \
        break;

/* Whole numbers in [low, low + span); only the two ends if `extreme`. */
static data make_data(sc_dtype type, size_t rows, size_t cols, double low, uint64_t span, bool extreme) {
    sc_random random = {.seed = rows * cols + span};
    void *typed = sc_alloc(rows * cols, sc_dtype_size(type));
    data made = {{typed, type, rows, cols, cols * sc_dtype_size(type)},
                 SC_NEW(double, (rows * cols)),
                 SC_NEW(uint8_t, rows),
                 SC_NEW(uint8_t, rows)};
    for (size_t i = 0; i < rows * cols; i++) {
        double value =
            low + (extreme ? sc_random_below(&random, 2) * (span - 1) : sc_random_below(&random, span));
        switch ((int)type) { SC_DTYPES(STORE) }
    }
    for (size_t row = 0; row < rows; row++) {
        made.classes[row] = (uint8_t)sc_random_below(&random, CLASSES);
        made.rejected[row] = sc_random_below(&random, 10) == 0;
    }
    return made;
}

static void free_data(data made) {
    free((void *)made.rows.data);
    free(made.x);
    free(made.classes);
    free(made.rejected);
}

static sc_class_sums *sums_of(data made, sc_range rows, unsigned moments) {
    sc_class_sums *sums = sc_class_sums_new(CLASSES, made.rows.cols, moments);
    sc_class_sums_add(sums, sc_samples_part(made.rows, rows, (sc_range){0, made.rows.cols}),
                      (sc_row_classes){made.classes + rows.first, 1, made.rejected + rows.first});
    return sums;
}

static void assert_equals_plain_loops(const sc_class_sums *got, data made, sc_range rows) {
    size_t n = got->samples;
    SC_SCOPED sc_class_sums *want = sc_class_sums_new(CLASSES, n, got->moments);
    for (size_t row = rows.first; row < rows.end; row++) {
        size_t c = made.classes[row];
        want->counts[c] += !made.rejected[row];
        for (size_t i = 0; !made.rejected[row] && i < n; i++) {
            double x = made.x[row * n + i] - got->offset[i];
            want->sums[c * n + i] += x;
            if (want->squares)
                want->squares[c * n + i] += x * x;
            double *products = want->products ? want->products : want->class_products + c * n * n;
            for (size_t j = 0; j <= i; j++)
                products[i * n + j] += x * (made.x[row * n + j] - got->offset[j]);
        }
    }
    size_t vectors = (size_t)((got->products ? got->products : got->class_products) - got->values);
    memcpy(want->offset, got->offset, n * sizeof(double));
    for (size_t at = 0; at < got->value_count; at++)
        if (at < vectors || (at - vectors) % n <= (at - vectors) / n % n)
            assert_near(got->values[at], want->values[at], 0);
}

static void assert_totals_of_one_class(data made) {
    size_t n = made.rows.cols;
    SC_SCOPED sc_class_sums *got = sc_class_sums_new(1, n, 0);
    sc_class_sums_add(got, made.rows, (sc_row_classes){&(uint8_t){0}, 0, made.rejected});
    for (size_t i = 0; i < n; i++) {
        double count = 0, total = 0;
        for (size_t row = 0; row < made.rows.rows; row++) {
            count += !made.rejected[row];
            total += made.rejected[row] ? 0 : made.x[row * n + i] - got->offset[i];
        }
        assert_near(got->counts[0], count, 0);
        assert_near(got->sums[i], total, 0);
    }
}

static const unsigned moment_sets[] = {SC_KEEP_PRODUCTS, SC_KEEP_PRODUCTS | SC_KEEP_SQUARES,
                                       SC_KEEP_CLASS_PRODUCTS};

static void sums_of_whole_numbers_are_exact_for_every_type_and_width(void **state) {
    static const struct {
        sc_dtype type;
        double low;
        uint64_t span;
    } cases[] = {{SC_I8, -128, 256},      {SC_U8, 0, 256},       {SC_I16, -2048, 4096},
                 {SC_I16, -32768, 65536}, {SC_U16, 57000, 8192}, {SC_U16, 0, 8193},
                 {SC_I32, 2e9, 100000},   {SC_F32, 1e7, 100},    {SC_F64, 1e15, 1000}};
    static const size_t widths[] = {1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 17, 50, 67};
    (void)state;
    for (size_t k = 0; k < SC_COUNT(cases) * SC_COUNT(widths); k++) {
        size_t c = k / SC_COUNT(widths), width = widths[k % SC_COUNT(widths)],
               rows = width == 17 ? 2501 : 501;
        data made = make_data(cases[c].type, rows, width, cases[c].low, cases[c].span, width > 16);
        FOR_EACH_ISA()
        for (size_t m = 0; m < SC_COUNT(moment_sets); m++) {
            SC_SCOPED sc_class_sums *sums = sums_of(made, (sc_range){0, rows}, moment_sets[m]);
            assert_equals_plain_loops(sums, made, (sc_range){0, rows});
        }
        FOR_EACH_ISA() {
            assert_totals_of_one_class(made);
        }
        free_data(made);
    }
}

static void long_runs_of_full_scale_samples_do_not_overflow(void **state) {
    (void)state;
    sc_range all = {0, 140001};
    data made = make_data(SC_I16, all.end, 16, 8000, 1, false);
    made.rejected[0] = made.rejected[100000] = false;
    for (size_t i = 0; i < 16; i++) {
        made.x[i] = ((int16_t *)made.rows.data)[i] = 0;
        made.x[100000 * 16 + i] = ((int16_t *)made.rows.data)[100000 * 16 + i] = INT16_MIN;
    }
    FOR_EACH_ISA() {
        SC_SCOPED sc_class_sums *sums = sums_of(made, all, SC_KEEP_PRODUCTS);
        assert_equals_plain_loops(sums, made, all);
    }
    free_data(made);
}

static void sums_merge_and_come_apart_whatever_their_offsets(void **state) {
    (void)state;
    data made = make_data(SC_I16, 900, 19, -3000, 6000, false);
    for (size_t m = 0; m < SC_COUNT(moment_sets); m++) {
        SC_SCOPED sc_class_sums *first = sums_of(made, (sc_range){0, 333}, moment_sets[m]);
        SC_SCOPED sc_class_sums *second = sums_of(made, (sc_range){333, 900}, moment_sets[m]);
        SC_SCOPED sc_class_sums *all = sums_of(made, (sc_range){0, 0}, moment_sets[m]);
        sc_class_sums_merge(all, second, 1);
        sc_class_sums_merge(all, first, 1);
        assert_equals_plain_loops(all, made, (sc_range){0, 900});
        sc_class_sums_merge(all, second, -1);
        assert_equals_plain_loops(all, made, (sc_range){0, 333});
    }
    free_data(made);
}

static void snr_and_sost_equal_two_passes_despite_a_large_offset(void **state) {
    (void)state;
    enum { ROWS = 400, COLS = 35 };
    data made = make_data(SC_F64, ROWS, COLS, 1e12, 50, false);
    SC_SCOPED sc_class_sums *sums = sums_of(made, (sc_range){0, ROWS}, SC_KEEP_SQUARES);
    double snr[COLS], sost[COLS];
    sc_class_sums_snr(sums, snr);
    sc_class_sums_sost(sums, sost);
    for (size_t s = 0; s < COLS; s++) {
        double mean[CLASSES] = {0}, spread[CLASSES] = {0}, overall = 0, between = 0, within = 0, pairs = 0;
        const double *n = sums->counts;
        for (size_t row = 0; row < ROWS; row++)
            mean[made.classes[row]] +=
                !made.rejected[row] * (made.x[row * COLS + s] - 1e12) / n[made.classes[row]];
        for (size_t row = 0; row < ROWS; row++)
            spread[made.classes[row]] +=
                !made.rejected[row] * pow(made.x[row * COLS + s] - 1e12 - mean[made.classes[row]], 2);
        for (size_t c = 0; c < CLASSES; c++)
            overall += mean[c] * n[c] / sc_class_sums_rows(sums);
        for (size_t a = 0; a < CLASSES; a++) {
            between += n[a] * pow(mean[a] - overall, 2);
            within += spread[a];
            for (size_t b = 0; b < a; b++)
                pairs += pow(mean[a] - mean[b], 2) /
                         (spread[a] / (n[a] - 1) / n[a] + spread[b] / (n[b] - 1) / n[b]);
        }
        assert_near(snr[s], between / within, 1e-12);
        assert_near(sost[s] / pairs, 1, 1e-6); /* summed in floats */
    }
    free_data(made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_of_whole_numbers_are_exact_for_every_type_and_width),
        cmocka_unit_test(long_runs_of_full_scale_samples_do_not_overflow),
        cmocka_unit_test(sums_merge_and_come_apart_whatever_their_offsets),
        cmocka_unit_test(snr_and_sost_equal_two_passes_despite_a_large_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
