#include "unit.h"

#include "base/file.h"
#include "runtime/store.h"

#include <stdio.h>
#include <unistd.h>

enum { VALUES = 40 };

static char folder[] = "/tmp/sidestream-store-XXXXXX";
static char *path;

/* Of sizes on both sides of LMDB's page. */
static sc_bytes value_number(size_t n) {
    sc_bytes value = {SC_NEW(uint8_t, n * 300), n * 300};
    sc_random_bytes(&(sc_random){.seed = n}, value.data, value.size);
    return value;
}

static sc_store *open_store(sc_error *damage) {
    sc_error err;
    sc_store *store = sc_store_open(path, damage, &err);
    assert_ok(store, err);
    return store;
}

static void put_values(sc_store *store) {
    for (size_t n = 0; n < VALUES; n++) {
        SC_SCOPED char *name = sc_format("value %zu", n);
        sc_store_put(store, name, value_number(n));
    }
}

/* Every value that is there must be right. */
static size_t count_values(sc_store *store) {
    size_t found = 0;
    for (size_t n = 0; n < VALUES; n++) {
        SC_SCOPED char *name = sc_format("value %zu", n);
        sc_bytes got, want = value_number(n);
        sc_error err;
        assert_ok(sc_store_get(store, name, &got, &err), err);
        if (got.data) {
            assert_int_equal(got.size, want.size);
            assert_memory_equal(got.data, want.data, want.size);
            found++;
        }
        free(got.data);
        free(want.data);
    }
    return found;
}

static void only_committed_values_outlive_the_store(void **state) {
    (void)state;
    sc_error damage, err;
    sc_store *store = open_store(&damage);
    put_values(store);
    assert_int_equal(count_values(store), VALUES);
    sc_store_close(store);

    store = open_store(&damage);
    assert_int_equal(count_values(store), 0);
    put_values(store);
    assert_ok(sc_store_commit(store, &err), err);
    sc_store_put(store, "value 7", (sc_bytes){0});
    assert_int_equal(count_values(store), VALUES - 1);
    sc_store_close(store);

    store = open_store(&damage);
    assert_int_equal(damage.kind, SC_ERROR_NONE);
    assert_int_equal(count_values(store), VALUES);
    sc_store_close(store);
}

static void a_damaged_file_is_whole_or_discarded(void **state) {
    (void)state;
    sc_error damage, err;
    sc_store *store = open_store(&damage);
    put_values(store);
    assert_ok(sc_store_commit(store, &err), err);
    sc_store_close(store);
    size_t size, discarded = 0;
    SC_SCOPED char *whole = sc_file_read(path, 1 << 24, &size, &err);
    assert_ok(whole, err);

    sc_random random = {.seed = 3};
    for (size_t round = 0; round < 60; round++) {
        SC_SCOPED char *broken = sc_copy(whole, size);
        size_t at = sc_random_below(&random, size), length = round % 3 ? size : at + 1;
        for (size_t i = at; i < (round % 3 == 1 ? at + 1 : SC_MIN(at + 5000, size)); i++)
            broken[i] ^= 0x55;
        assert_ok(sc_file_replace(path, broken, length, &err), err);
        store = open_store(&damage);
        assert_int_equal(count_values(store), damage.kind ? 0 : VALUES);
        discarded += damage.kind != SC_ERROR_NONE;
        sc_store_close(store);
    }
    assert_in_range(discarded, 30, 60);
}

static void the_file_grows_as_far_as_its_values_need(void **state) {
    (void)state;
    const size_t size = 25 << 20;
    sc_error damage, err;
    sc_store *store = open_store(&damage);
    for (int n = 0; n < 4; n++) {
        SC_SCOPED char *name = sc_format("large %d", n);
        sc_store_put(store, name, (sc_bytes){memset(sc_alloc(size, 1), n, size), size});
        assert_ok(sc_store_commit(store, &err), err);
    }
    sc_store_close(store);
    store = open_store(&damage);
    sc_bytes got;
    assert_ok(sc_store_get(store, "large 2", &got, &err), err);
    assert_true(got.size == size && got.data[size - 1] == 2);
    free(got.data);
    sc_store_close(store);
}

int main(void) {
    path = sc_format("%s/state.lmdb", mkdtemp(folder));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_committed_values_outlive_the_store),
        cmocka_unit_test(a_damaged_file_is_whole_or_discarded),
        cmocka_unit_test(the_file_grows_as_far_as_its_values_need),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sc_error err;
    sc_path_remove(folder, &err);
    return failed;
}
