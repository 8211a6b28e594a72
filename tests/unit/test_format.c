#include "tests/unit/unit.h"

#include "base/file.h"
#include "base/parallel.h"
#include "format/names.h"
#include "format/npy.h"
#include "format/text.h"
#include "format/tiles.h"

#include <stdio.h>
#include <unistd.h>

static void numbers_read_as_the_c_library_reads_them(void **state) {
    (void)state;
    static const char *const styles[] = {"%.18e", "%.17g", "%.15g", "%g", "%.3f", "%.22f", "%.0f", "%+.9E"};
    sc_random random = {.seed = 1};
    for (size_t i = 0; i < 200000; i++) {
        char text[400];
        double value = sc_random_normal(&random) * pow(10, 10 * sc_random_normal(&random));
        sc_chars chars = {text, text + sprintf(text, styles[i % SC_COUNT(styles)], value)};
        assert_true(sc_text_number(&(sc_text){.delimiter = ','}, &chars, &value));
        assert_ptr_equal(chars.at, chars.end);
        assert_true(value == strtod(text, NULL));
    }
}

static void runs_of_integers_stop_at_anything_else(void **state) {
    (void)state;
    static const char *const others[] = {"", "-", "1.5", "1e3", "+1", " 1", "1-", "--1", "12345678", "\xb1"};
    const double wanted[] = {0, -7, 1234567, -123456, 42};
    for (size_t i = 0; i < SC_COUNT(others); i++) {
        char text[80];
        double values[8];
        sc_chars line = {text, text + sprintf(text, "0;-7;1234567;-123456;0042;%s;1;2;3;4;5", others[i])};
        assert_int_equal(sc_text_integers(&(sc_text){.delimiter = ';'}, &line, 2, values), 2);
        assert_int_equal(sc_text_integers(&(sc_text){.delimiter = ';'}, &line, 6, values + 2), 3);
        assert_memory_equal(values, wanted, sizeof wanted);
        assert_ptr_equal(line.at, strstr(text, "42;") + 3);
    }
}

static void names_tell_their_subject_and_their_set(void **state) {
    (void)state;
    static const struct {
        const char *file;
        int subject;
        const char *owner;
    } cases[] = {
        {"a/pText.txt", SC_FIELD_PLAINTEXT, ""},
        {"text_out.txt", SC_FIELD_CIPHERTEXT, ""},
        {"Run2-KeyList.npy", SC_FIELD_KEY, "run 2 "},
        {"Trace (12).mat", SC_SUBJECT_TRACES, "12 "},
        {"keys/monkey.npy", SC_SUBJECT_UNKNOWN, "monkey "},
        {"key_1_traces.npy", SC_SUBJECT_TRACES, "1 "},
    };
    for (size_t i = 0; i < SC_COUNT(cases); i++) {
        sc_name name = sc_name_of_file(cases[i].file);
        assert_int_equal(name.subject, cases[i].subject);
        assert_string_equal(name.owner, cases[i].owner);
    }
}

static void names_are_ordered_by_their_numbers(void **state) {
    (void)state;
    static const char *const ordered[] = {
        "t", "t0", "t2", "t2b9", "t2b10", "t003", "t10", "t99999999999999999999999", "u1"};
    for (size_t i = 0; i < SC_COUNT(ordered); i++)
        for (size_t j = 0; j < SC_COUNT(ordered); j++)
            assert_int_equal(sc_name_compare(ordered[i], ordered[j]) < 0, i < j);
}

static bool load_table(const void *content, size_t size, sc_table *table, sc_error *err) {
    char path[] = "/tmp/sidestream-table-XXXXXX";
    int fd = mkstemp(path);
    assert_true(sc_write_all(fd, content, size));
    close(fd);
    bool ok = sc_table_load(path, table, err);
    unlink(path);
    return ok;
}

static void a_table_is_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const double want[] = {-1.5, 2, -INFINITY, 4, 5, 6e-3, 7, -8};
    static const char *const texts[] = {
        "-1.5,2,-inf,4\n5,6e-3,7,-8",
        "\xef\xbb\xbfScores;;\r\n\r\n-1,5;2;-Inf;4;\r\n;;;\r\n5;0,006;7;-8;\r\n",
        ",0,1,2,3\n0,-1.5,2,-inf,4\n1,5,0.006,7,-8\n",
        "byte\t0\t1\t2\t3\nfirst\t-1.5\t2\t-inf\t4\nsecond\t5\t.006\t+7\t-8\n",
        "# by savetxt\n  -1.5   2 -inf 4\n 5 6.0E-03 7 -8 \n",
        "\"-1,5\",\"2\",\"-inf\",\"4\"\n\"5\",\"0,006\",\"7\",\"-8\"\n",
    };
    sc_bytes npy = sc_npy_encode(want, SC_F64, SC_SHAPE(2, 4));
    for (size_t i = 0; i <= SC_COUNT(texts); i++) {
        sc_table table;
        sc_error err;
        assert_ok(i < SC_COUNT(texts) ? load_table(texts[i], strlen(texts[i]), &table, &err)
                                      : load_table(npy.data, npy.size, &table, &err),
                  err);
        assert_true(table.rows == 2 && table.cols == 4);
        assert_memory_equal(table.values, want, sizeof want);
        free(table.values);
    }
    free(npy.data);
}

enum { ROWS = 101, COLS = 83, TILE_ROWS = 16, TILE_COLS = 7 };

static const uint8_t *make_tile(void *context, size_t band, size_t column, uint8_t *room, sc_pool *pool,
                                sc_error *err) {
    (void)context, (void)pool, (void)err;
    for (size_t i = 0; i < TILE_ROWS * TILE_COLS; i++)
        ((uint16_t *)room)[i] =
            (uint16_t)((band * TILE_ROWS + i / TILE_COLS) << 8 | (column * TILE_COLS + i % TILE_COLS));
    return room;
}

typedef struct {
    sc_array array;
    _Atomic size_t wrong;
} tiled;

static void read_some_tiles(void *context, size_t index, size_t worker) {
    (void)worker;
    tiled *test = context;
    sc_random random = {.seed = index};
    sc_array array = index % 2 ? sc_array_transposed(test->array) : test->array;
    size_t first = sc_random_below(&random, 40), cut = 1 + sc_random_below(&random, 40);
    sc_range rows = {first, first + 1 + sc_random_below(&random, 40)},
             spans[] = {{cut / 2, cut}, {cut + 2, array.cols}};
    uint16_t got[ROWS * COLS], *next = got;
    sc_error err;
    test->wrong += !sc_array_read(&array, rows, spans, 2, got, &err);
    for (size_t row = rows.first; row < rows.end; row++)
        for (size_t col = spans[0].first; col < array.cols; col++)
            if (col < cut || col >= cut + 2)
                test->wrong += *next++ != (index % 2 ? col << 8 | row : row << 8 | col);
}

static void tiles_read_right_either_way_round_from_several_threads(void **state) {
    (void)state;
    SC_POOL pool = {0};
    sc_error err;
    sc_tiling tiling = {TILE_ROWS, TILE_COLS, 2, COLS / TILE_COLS + 1, true, make_tile};
    tiled test = {
        {"", .element = {'u', 2}, .rows = ROWS, .cols = COLS, .tiles = sc_tiles_new(&pool, tiling, &err)}};
    sc_threads_set(4);
    sc_parallel_for(2000, read_some_tiles, &test);
    assert_int_equal(test.wrong, 0);
}

static void scratch_beyond_the_budget_goes_to_disk(void **state) {
    (void)state;
    SC_POOL pool = {0};
    sc_error err;
    uint8_t *room;
    setenv("TMPDIR", "/no/such/folder", true);
    assert_ok(sc_blob_scratch(&pool, 40 << 20, &room, &err), err);
    assert_refused(sc_blob_scratch(&pool, 40 << 20, &room, &err), err, "TMPDIR");
    setenv("TMPDIR", "/tmp", true);
    assert_ok(sc_blob_scratch(&pool, 40 << 20, &room, &err), err);
    assert_int_equal(room[(40 << 20) - 1], 0);
}

static void grids_copy_between_any_layouts(void **state) {
    (void)state;
    sc_random random = {.seed = 1};
    for (size_t turn = 0; turn < 400; turn++) {
        size_t size = (size_t)1 << turn % 4, rows = 1 + sc_random_bits(&random) % 300,
               cols = 1 + sc_random_bits(&random) % 70;
        sc_grid grids[2];
        size_t bytes = 2 * size * (rows + 1) * (cols + 1);
        for (size_t i = 0; i < 2; i++) {
            size_t step = sc_random_bits(&random) % 4 ? size : 2 * size, gap = sc_random_bits(&random) % 2;
            grids[i] = sc_random_bits(&random) % 2
                           ? (sc_grid){SC_NEW(uint8_t, bytes), cols * step + gap, step}
                           : (sc_grid){SC_NEW(uint8_t, bytes), step, rows * step + gap};
        }
        SC_SCOPED uint8_t *to = grids[0].data;
        SC_SCOPED uint8_t *from = grids[1].data;
        SC_SCOPED uint8_t *want = SC_NEW(uint8_t, bytes);
        for (size_t i = 0; i < bytes; i++)
            from[i] = (uint8_t)sc_random_bits(&random);
        for (size_t row = 0; row < rows; row++)
            for (size_t col = 0; col < cols; col++)
                memcpy(want + row * grids[0].row_step + col * grids[0].col_step,
                       from + row * grids[1].row_step + col * grids[1].col_step, size);
        sc_grid_copy(grids[0], grids[1], rows, cols, size);
        assert_memory_equal(to, want, bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_as_the_c_library_reads_them),
        cmocka_unit_test(runs_of_integers_stop_at_anything_else),
        cmocka_unit_test(names_tell_their_subject_and_their_set),
        cmocka_unit_test(names_are_ordered_by_their_numbers),
        cmocka_unit_test(a_table_is_the_same_however_it_was_saved),
        cmocka_unit_test(tiles_read_right_either_way_round_from_several_threads),
        cmocka_unit_test(scratch_beyond_the_budget_goes_to_disk),
        cmocka_unit_test(grids_copy_between_any_layouts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
