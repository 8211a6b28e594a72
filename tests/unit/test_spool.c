#include "unit.h"

#include "base/file.h"
#include "runtime/spool.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SAMPLES = 5, ROWS = 40, HEADER_BYTES = 32768, ROW_BYTES = 40 };

static char folder[] = "/tmp/sidestream-spool-XXXXXX", *path;
static int16_t samples[ROWS][SAMPLES];
static uint8_t plaintexts[ROWS][3];
static sc_spool *spool;
static sc_error err;

static void reopen(void) {
    sc_spool_close(spool);
    assert_ok(spool = sc_spool_open(path, &err), err);
}

static int start_empty(void **state) {
    (void)state;
    unlink(path);
    reopen();
    return 0;
}

static sc_spool_traces some(uint64_t writer, size_t first, size_t end) {
    return (sc_spool_traces){{writer, first},
                             {samples[first], SC_I16, end - first, SAMPLES, sizeof *samples},
                             {[SC_FIELD_PLAINTEXT] = {plaintexts[first], sizeof *plaintexts}}};
}

static uint64_t append(uint64_t writer, size_t first, size_t end) {
    sc_spool_traces traces = some(writer, first, end);
    assert_ok(sc_spool_append(spool, &traces, SIZE_MAX, &err), err);
    return sc_spool_stored(spool, writer);
}

static void expect_in_order(void *seen, size_t position, const sc_spool_traces *trace) {
    assert_int_equal(position, (*(size_t *)seen)++);
    assert_int_equal(trace->origin.number, position);
    assert_memory_equal(trace->samples.data, samples[position], sizeof *samples);
    assert_memory_equal(trace->fields[SC_FIELD_PLAINTEXT].data, plaintexts[position], sizeof *plaintexts);
}

static void assert_holds(size_t traces) {
    size_t seen = 0;
    assert_int_equal(sc_spool_look(spool).traces, traces);
    assert_ok(sc_spool_read(spool, (sc_range){0, traces}, expect_in_order, &seen, &err), err);
    assert_int_equal(seen, traces);
}

static void overwrite(off_t offset, const void *data, size_t size) {
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, data, size, offset), size);
    close(fd);
}

static void repeats_are_dropped_across_restarts(void **state) {
    (void)state;
    assert_int_equal(append(7, 0, 10), 10);
    assert_int_equal(append(7, 5, 20), 20);
    reopen();
    assert_int_equal(append(7, 0, 10), 20);
    assert_int_equal(append(7, 19, 30), 30);
    assert_holds(30);
}

static void a_gap_or_another_shape_changes_nothing(void **state) {
    (void)state;
    append(7, 0, 10);
    sc_spool_traces gap = some(7, 11, 20), shorter = some(7, 10, 20), bare = shorter;
    shorter.samples.cols--;
    bare.fields[SC_FIELD_PLAINTEXT].width = 0;
    assert_refused(sc_spool_append(spool, &gap, SIZE_MAX, &err), err, "knows of only 10");
    assert_refused(sc_spool_append(spool, &shorter, SIZE_MAX, &err), err, "4 int16 samples");
    assert_refused(sc_spool_append(spool, &bare, SIZE_MAX, &err), err, "plaintexts of 0 bytes");
    assert_holds(10);
}

static void a_limit_and_a_seal_hold(void **state) {
    (void)state;
    sc_spool_traces traces = some(7, 0, 20);
    assert_ok(sc_spool_append(spool, &traces, 12, &err) && sc_spool_seal(spool, 99, &err), err);
    reopen();
    assert_int_equal(sc_spool_look(spool).seal, 99);
    assert_int_equal(append(7, 12, 20), 12);
}

static void a_write_torn_at_any_byte_keeps_its_whole_rows(void **state) {
    (void)state;
    size_t before_size, after_size;
    append(7, 0, 10);
    SC_SCOPED char *before = sc_file_read(path, SIZE_MAX, &before_size, &err);
    append(7, 10, 12);
    SC_SCOPED char *after = sc_file_read(path, SIZE_MAX, &after_size, &err);
    memcpy(after, before, HEADER_BYTES);
    for (size_t size = before_size; size <= after_size; size += 3) {
        assert_ok(sc_file_replace(path, after, size, &err), err);
        overwrite((off_t)after_size, "x", 1); /* a longer file, whose last blocks were never written */
        reopen();
        size_t whole = (size - HEADER_BYTES + 3) / ROW_BYTES; /* a row ends with three zeros */
        assert_holds(whole);
        assert_int_equal(sc_spool_stored(spool, 7), whole);
    }
}

static void either_mark_is_enough(void **state) {
    for (off_t copy = 0; copy < 2; copy++) {
        start_empty(state);
        append(7, 0, 10);
        append(7, 10, 20);
        overwrite(copy * HEADER_BYTES / 2 + 40, "torn", 4);
        reopen();
        assert_holds(20);
    }
}

static void damage_is_named(void **state) {
    (void)state;
    size_t seen = 0;
    append(7, 0, 20);
    overwrite(HEADER_BYTES + 13 * ROW_BYTES + 26, "rot", 3);
    reopen();
    assert_refused(sc_spool_read(spool, (sc_range){0, 20}, expect_in_order, &seen, &err), err,
                   "trace 13 fails");
    assert_int_equal(truncate(path, HEADER_BYTES + 19 * ROW_BYTES), 0);
    assert_refused(sc_spool_open(path, &err), err, "held 20 traces and is cut short at 19");
    overwrite(8, "\2", 1);
    assert_refused(sc_spool_open(path, &err), err, "has format 2");
    assert_int_equal(truncate(path, 100), 0);
    assert_refused(sc_spool_open(path, &err), err, "header is unreadable");
}

static void a_failed_write_can_be_repeated(void **state) {
    (void)state;
    struct rlimit usual;
    sc_spool_traces traces = some(7, 10, 30);
    append(7, 0, 10);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){HEADER_BYTES + 15 * ROW_BYTES + 1, usual.rlim_max});
    bool appended = sc_spool_append(spool, &traces, SIZE_MAX, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_refused(appended, err, "cannot write the spool");
    reopen();
    assert_holds(10);
    append(7, 10, 30);
    assert_holds(30);
}

static void the_longest_silent_writer_is_forgotten(void **state) {
    (void)state;
    for (uint64_t writer = 0; writer < SC_SPOOL_WRITERS; writer++)
        append(writer, 0, 1);
    append(0, 1, 2);
    append(SC_SPOOL_WRITERS, 0, 1);
    reopen();
    assert_int_equal(sc_spool_stored(spool, 0), 2);
    assert_int_equal(sc_spool_stored(spool, 1), 0);
    assert_int_equal(sc_spool_stored(spool, 2), 1);
}

int main(void) {
    sc_random random = {.seed = 1};
    sc_random_bytes(&random, (uint8_t *)samples, sizeof samples);
    memset(plaintexts, 0xff, sizeof plaintexts);
    for (size_t row = 0; row < ROWS; row++)
        plaintexts[row][0] = (uint8_t)row;
    path = sc_format("%s/spool", mkdtemp(folder));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(repeats_are_dropped_across_restarts, start_empty),
        cmocka_unit_test_setup(a_gap_or_another_shape_changes_nothing, start_empty),
        cmocka_unit_test_setup(a_limit_and_a_seal_hold, start_empty),
        cmocka_unit_test_setup(a_write_torn_at_any_byte_keeps_its_whole_rows, start_empty),
        cmocka_unit_test(either_mark_is_enough),
        cmocka_unit_test_setup(damage_is_named, start_empty),
        cmocka_unit_test_setup(a_failed_write_can_be_repeated, start_empty),
        cmocka_unit_test_setup(the_longest_silent_writer_is_forgotten, start_empty),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sc_spool_close(spool);
    sc_path_remove(folder, &err);
    return failed;
}
