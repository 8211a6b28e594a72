#include "unit.h"

#include "align/alignment.h"

static double textbook_correlation(const double *x, const double *y, size_t n) {
    long double mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t i = 0; i < n; i++) {
        mean_x += x[i];
        mean_y += y[i];
    }
    mean_x /= n;
    mean_y /= n;
    for (size_t i = 0; i < n; i++) {
        xx += (x[i] - mean_x) * (x[i] - mean_x);
        yy += (y[i] - mean_y) * (y[i] - mean_y);
        xy += (x[i] - mean_x) * (y[i] - mean_y);
    }
    return (double)(xy / sqrtl(xx * yy));
}

static sc_match find(const double *reference, size_t length, const void *x, sc_dtype type, size_t count,
                     size_t expected) {
    sc_error err;
    sc_matcher *matcher = sc_matcher_new(reference, SC_F64, length, count + 9, &err);
    assert_ok(matcher, err);
    SC_SCOPED void *scratch = sc_matcher_scratch(matcher);
    sc_match match = sc_matcher_find(matcher, x, type, count, expected, scratch);
    sc_matcher_free(matcher);
    return match;
}

static void check_against_every_offset(const double *reference, size_t length, const double *x,
                                       size_t count) {
    sc_match want = {0, -2}, first = {0};
    for (size_t o = 0; o + length <= count; o++) {
        double correlation = textbook_correlation(reference, x + o, length);
        want = correlation > want.correlation ? (sc_match){o, correlation} : want;
    }
    FOR_EACH_ISA() {
        sc_match got = find(reference, length, x, SC_F64, count, 0);
        assert_int_equal(got.offset, want.offset);
        assert_near(got.correlation, want.correlation, 1e-9);
        first = isa == SC_ISA_BASE ? got : first;
        assert_memory_equal(&got, &first, sizeof got);
    }
}

/* Unrelated noise has many near-best offsets, so this is harder than finding a true match. */
static void the_best_offset_is_that_of_a_textbook_search(void **state) {
    (void)state;
    sc_random random = {.seed = 1};
    for (size_t round = 0; round < 150; round++) {
        size_t length = 5 + sc_random_below(&random, round % 5 ? 70 : 700);
        size_t count = length + sc_random_below(&random, round % 3 ? 200 : 3000);
        SC_SCOPED double *reference = SC_NEW(double, length), *x = SC_NEW(double, count);
        double offset = round % 2 ? 1e7 : 0, scale = round % 4 ? 1 : 1e-20;
        for (size_t i = 0; i < length; i++)
            reference[i] = offset + sc_random_normal(&random);
        for (size_t i = 0; i < count; i++)
            x[i] = offset + scale * sc_random_normal(&random);
        if (round % 7 == 0)
            x[count / 2] += 1e4 * scale;
        check_against_every_offset(reference, length, x, count);
    }
}

static void flat_samples_correlate_with_nothing(void **state) {
    (void)state;
    sc_error err;
    double reference[] = {0, 5, 1, 2}, flat[] = {0.1, 0.1, 0.1, 0.1};
    int16_t x[300];
    for (size_t i = 0; i < 300; i++)
        x[i] = 32767;
    assert_refused(sc_matcher_new(flat, SC_F64, 4, 10, &err), err, "flat");
    FOR_EACH_ISA() {
        x[0] = 32767;
        assert_true(isnan(find(reference, 4, x, SC_I16, 300, 0).correlation));
        assert_true(isnan(find(reference, 4, x, SC_I16, 3, 0).correlation));
        x[0] = 32766; /* only the first segment varies */
        sc_match match = find((double[]){5, 0, 1, 2}, 4, x, SC_I16, 300, 100);
        assert_int_equal(match.offset, 0);
        assert_true(match.correlation < -0.9);
    }
}

static void a_periodic_trace_moves_as_little_as_it_can(void **state) {
    (void)state;
    double reference[400];
    uint8_t x[2000];
    for (size_t i = 0; i < 2000; i++)
        reference[i % 400] = x[i] = i % 10 * (i % 10);
    FOR_EACH_ISA() {
        assert_int_equal(find(reference, 400, x, SC_U8, 2000, 703).offset, 700);
        assert_int_equal(find(reference, 20, x, SC_U8, 100, 38).offset, 40);
    }
}

enum { SAMPLES = 600 };

static sc_stretch stretch(const int16_t *trace, sc_range range) {
    return (sc_stretch){sc_copy(trace + range.first, sc_range_length(range) * sizeof *trace), SC_I16, range};
}

static size_t run_steps(sc_aligner *aligner, const int16_t *trace) {
    sc_stretch searched[3];
    for (size_t s = 0; s < 3; s++)
        searched[s] = stretch(trace, sc_alignment_searched(aligner->alignment, s, SAMPLES));
    size_t passed = sc_aligner_find(aligner, searched);
    for (size_t s = 0; s < 3; s++)
        free((void *)searched[s].data);
    return passed;
}

static size_t copy(const sc_aligner *aligner, const int16_t *trace, sc_range wanted, int16_t *out) {
    sc_stretch origin = stretch(trace, sc_alignment_origin(aligner->alignment, wanted, SAMPLES));
    size_t padded = sc_aligner_copy(aligner, origin, wanted, out + wanted.first);
    free((void *)origin.data);
    assert_int_equal(padded == 0, sc_aligner_covers(aligner, wanted, SAMPLES));
    return padded;
}

static void steps_add_up_and_each_moves_its_own_range(void **state) {
    (void)state;
    sc_error err;
    const sc_align_step steps[] = {{{60, 100}, {20, 140}, {0, 0}, 1},
                                   {{260, 300}, {250, 310}, {200, SAMPLES}, 1},
                                   {{460, 500}, {455, 505}, {440, 520}, 1}};
    int16_t first[SAMPLES], trace[SAMPLES], out[SAMPLES];
    sc_random random = {.seed = 2};
    sc_random_bytes(&random, (uint8_t *)first, sizeof first);
    sc_alignment *alignment =
        sc_alignment_new(steps, 3, (const void *[]){first + 60, first + 260, first + 460}, SC_I16, &err);
    assert_ok(alignment, err);
    sc_aligner aligner = sc_aligner_start(alignment);
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int i = 0; i < SAMPLES; i++) /* as far as each step can reach */
            trace[i] = first[(i - sign * (i < 180 ? 40 : i < 380 ? 50 : 55) + SAMPLES) % SAMPLES];
        assert_int_equal(run_steps(&aligner, trace), 3);
        assert_memory_equal(aligner.shifts, ((ptrdiff_t[]){40 * sign, 10 * sign, 5 * sign}),
                            3 * sizeof(ptrdiff_t));
        assert_int_equal(copy(&aligner, trace, (sc_range){0, 7}, out), sign < 0 ? 7 : 0);
        assert_int_equal(copy(&aligner, trace, (sc_range){7, 450}, out), sign < 0 ? 33 : 0);
        assert_int_equal(copy(&aligner, trace, (sc_range){450, 590}, out), sign < 0 ? 0 : 40);
        assert_int_equal(copy(&aligner, trace, (sc_range){590, SAMPLES}, out), sign < 0 ? 0 : 10);
        for (int i = 0; i < SAMPLES; i++) {
            int from = i + sign * (40 + (i >= 200) * 10 + (i >= 440 && i < 520) * 5);
            assert_int_equal(out[i], trace[SC_MIN(SC_MAX(from, 0), SAMPLES - 1)]);
        }
    }
    trace[330] ^= 0x4000;
    assert_int_equal(run_steps(&aligner, trace), 1);
    sc_aligner_end(&aligner);
    sc_alignment_free(alignment);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_offset_is_that_of_a_textbook_search),
        cmocka_unit_test(flat_samples_correlate_with_nothing),
        cmocka_unit_test(a_periodic_trace_moves_as_little_as_it_can),
        cmocka_unit_test(steps_add_up_and_each_moves_its_own_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
