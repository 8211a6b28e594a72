#include "unit.h"

#include "base/checksum.h"
#include "base/convert.h"
#include "base/hex.h"
#include "base/parallel.h"
#include "base/text.h"

#include <stdatomic.h>
#include <xxhash.h>

static void hex_reads_alike_however_it_is_typed(void **state) {
    (void)state;
    const char *forms[] = {"0a1bff",           "0A1BFF",   "0x0a1bff", "0a 1b ff\r\n",
                           "0x0A, 0x1B, 0xFF", "0a:1b:ff", " A 1B FF "};
    for (size_t i = 0; i < SC_COUNT(forms); i++) {
        uint8_t bytes[8];
        size_t size;
        sc_error err;
        assert_ok(sc_hex_parse(forms[i], strlen(forms[i]), bytes, sizeof bytes, &size, &err), err);
        assert_int_equal(size, 3);
        assert_memory_equal(bytes, "\x0a\x1b\xff", 3);
    }
}

static void hex_refuses_odd_digits_and_counts_past_its_room(void **state) {
    (void)state;
    uint8_t bytes[3] = {0};
    size_t size;
    sc_error err;
    assert_refused(sc_hex_parse("a1bff", 5, bytes, 2, &size, &err), err, "odd number");
    assert_refused(sc_hex_parse("a1bg", 4, bytes, 2, &size, &err), err, "character 4");
    assert_ok(sc_hex_parse("01020304", 8, bytes, 2, &size, &err), err);
    assert_int_equal(size, 4);
    assert_memory_equal(bytes, "\x01\x02\x00", 3);
}

#define CHECK_CONVERSION(id, ctype, name)                                                                    \
    for (size_t n = 0; n <= 67; n++) {                                                                       \
        ctype from[67];                                                                                      \
        float single[68] = {0};                                                                              \
        double twice[68] = {0};                                                                              \
        for (size_t i = 0; i < n; i++)                                                                       \
            from[i] = (ctype)(int32_t)sc_random_bits(&random);                                               \
        sc_to_f32(from, id, n, single);                                                                      \
        sc_to_f64(from, id, n, twice);                                                                       \
        for (size_t i = 0; i <= n; i++)                                                                      \
            assert_true(single[i] == (i < n ? (float)from[i] : 0) &&                                         \
                        twice[i] == (i < n ? (double)from[i] : 0));                                          \
    }

static void every_type_converts_as_a_cast_does(void **state) {
    (void)state;
    sc_random random = {.seed = 1};
    FOR_EACH_ISA() {
        SC_DTYPES(CHECK_CONVERSION)
    }
}

static void one_bad_sample_is_seen_anywhere(void **state) {
    (void)state;
    const double bad[] = {NAN, INFINITY, -INFINITY};
    FOR_EACH_ISA() {
        for (size_t at = 0; at < 67; at++) {
            float single[67] = {3.4e38f, -3.4e38f, 1e-44f};
            double twice[67] = {1.7e308, -1.7e308, 1e-320};
            single[at] = (float)(twice[at] = bad[at % 3]);
            assert_false(SC_KERNELS(sc_convert)->all_finite(single, SC_F32, 67));
            assert_false(SC_KERNELS(sc_convert)->all_finite(twice, SC_F64, 67));
            assert_true(SC_KERNELS(sc_convert)->all_finite(single, SC_F32, at));
            assert_true(SC_KERNELS(sc_convert)->all_finite(twice, SC_F64, at));
        }
    }
}

static void count_visit(void *context, size_t index, size_t worker) {
    atomic_int *visits = context;
    visits[index] += worker < sc_threads() ? 1 : 100;
}

static void a_parallel_loop_visits_each_index_once(void **state) {
    (void)state;
    atomic_int visits[1001] = {0};
    sc_threads_set(4);
    sc_parallel_for(1000, count_visit, visits);
    for (size_t i = 0; i <= 1000; i++)
        assert_int_equal(visits[i], i < 1000);
}

static void random_orders_are_uniform(void **state) {
    (void)state;
    sc_random random = {.seed = 2};
    size_t seen[4][4] = {{0}};
    for (size_t round = 0; round < 40000; round++) {
        uint32_t order[4];
        sc_random_order(&random, order, 4);
        for (size_t i = 0; i < 4; i++)
            seen[i][order[i]]++;
    }
    for (size_t i = 0; i < 16; i++)
        assert_in_range(seen[i / 4][i % 4], 9600, 10400); /* 4.6 standard deviations */
}

static void counts_are_grouped_in_thousands(void **state) {
    (void)state;
    assert_string_equal(SC_GROUPED(0), "0");
    assert_string_equal(SC_GROUPED(999), "999");
    assert_string_equal(SC_GROUPED(10000000), "10,000,000");
}

static void checksums_are_the_librarys_on_every_instruction_set(void **state) {
    (void)state;
    uint8_t data[3000];
    sc_random random = {.seed = 1};
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)sc_random_bits(&random);
    FOR_EACH_ISA()
    for (size_t size = 0; size < sizeof data; size++)
        assert_int_equal(sc_checksum(data + 1, size, size % 3),
                         XXH3_64bits_withSeed(data + 1, size, size % 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_are_the_librarys_on_every_instruction_set),
        cmocka_unit_test(hex_reads_alike_however_it_is_typed),
        cmocka_unit_test(hex_refuses_odd_digits_and_counts_past_its_room),
        cmocka_unit_test(every_type_converts_as_a_cast_does),
        cmocka_unit_test(one_bad_sample_is_seen_anywhere),
        cmocka_unit_test(a_parallel_loop_visits_each_index_once),
        cmocka_unit_test(random_orders_are_uniform),
        cmocka_unit_test(counts_are_grouped_in_thousands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
