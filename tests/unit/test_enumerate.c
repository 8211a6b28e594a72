/* Enumeration against the ranker, and key trials against the plain cipher. */
#include "unit.h"

#include "base/parallel.h"
#include "rank/enumerate.h"
#include "rank/order.h"

enum { CELLS = 16 * 256 };

static sc_known_pair pair_for(sc_intermediate intermediate, const uint8_t *subkeys, uint8_t key[16]) {
    sc_known_pair pair = {{SC_AES128, intermediate}, {1, 2, 3}};
    sc_aes_key expanded;
    sc_target_master_key(pair.target, subkeys, 16, key);
    sc_aes_expand(key, 16, &expanded);
    sc_aes_encrypt(&expanded, pair.plaintext, pair.ciphertext);
    return pair;
}

/* Normal scores, where the right subkeys lead by `lead`, rounded to `grid`. */
static void draw_table(uint64_t seed, double lead, double grid, double *scores, uint8_t subkeys[16]) {
    sc_random random = {.seed = seed};
    sc_random_bytes(&random, subkeys, 16);
    for (size_t i = 0; i < CELLS; i++)
        scores[i] = grid * round((sc_random_normal(&random) + (i % 256 == subkeys[i / 256]) * lead) / grid);
}

static void trials_find_the_key_at_every_place(void **state) {
    (void)state;
    sc_key_block keys[3 * SC_TRIAL_GROUP];
    uint8_t key[16];
    sc_random_bytes(&(sc_random){.seed = 1}, (uint8_t *)keys, sizeof keys);
    FOR_EACH_ISA() {
        for (size_t at = 0; at < 2 * 70; at++) {
            sc_known_pair pair =
                pair_for(at % 2 ? SC_LAST_ROUND : SC_SBOX_OUTPUT, (uint8_t *)&keys[at / 2], key);
            assert_int_equal(SC_KERNELS(sc_trial)->search(&pair, keys, 67), SC_MIN(at / 2, 67));
        }
    }
}

static void the_key_comes_where_the_ranker_puts_it(void **state) {
    (void)state;
    size_t compared = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        double scores[CELLS];
        uint8_t subkeys[16], key[16];
        draw_table(seed, 3.7, seed % 4 ? 1e-9 : 0.1, scores, subkeys);
        sc_score_table table = {scores, 16, 256};
        sc_known_pair pair = pair_for(seed % 2 ? SC_LAST_ROUND : SC_SBOX_OUTPUT, subkeys, key);
        sc_rank_result rank;
        sc_enumeration found, again;
        sc_error err;
        if (!sc_rank_bytes(table, subkeys, &(sc_rank_settings){SC_RANK_EXACT}, &rank, &err) ||
            rank.log2_rank > 22)
            continue;
        compared++;
        sc_threads_set(3);
        assert_ok(sc_enumerate(table, &pair, 1 << 23, &found, &err), err);
        assert_true(found.found && found.position > rank.better && found.position <= rank.better + rank.tied);
        assert_true(found.tried > rank.better * 0.74 && found.tried <= (rank.better + rank.tied) * 1.34 + 1);
        assert_memory_equal(found.key, key, 16);
        sc_threads_set(1);
        assert_ok(sc_enumerate(table, &pair, 1 << 23, &again, &err), err);
        assert_int_equal(again.tried, found.tried);
        assert_ok(sc_enumerate(table, &pair, (uint64_t)((rank.better + rank.tied) * 1.02) + 1, &again, &err),
                  err);
        assert_true(again.found);
        assert_ok(sc_enumerate(table, &pair, (uint64_t)(rank.better * 0.9), &again, &err), err);
        assert_true(!again.found && again.tried == (uint64_t)(rank.better * 0.9));
    }
    assert_true(compared > 15);
}

typedef struct {
    uint8_t *seen;
    size_t count;
} census;

static bool tick_off(void *context, const sc_key_run *run) {
    census *keys = context;
    for (size_t i = 0; i < run->count; i++, keys->count++) {
        sc_key_block key = run->prefix ^ run->parts[i];
        size_t number = (size_t)key[0] << 16 | (size_t)key[5] << 8 | key[15];
        if (keys->seen[number]++)
            return false;
    }
    return true;
}

static void visit_all(const double *scores, sc_run_visitor *visit, void *context) {
    sc_score_table table = {scores, 16, 256};
    sc_row_survey rows[16];
    sc_error err;
    assert_ok(sc_table_survey(table, rows, &err), err);
    sc_key_order *order = sc_key_order_new(table, rows, UINT64_MAX);
    for (size_t slices; (slices = sc_key_order_next(order));)
        while (slices--)
            sc_key_order_visit(order, slices, visit, context);
    sc_key_order_free(order);
}

static void every_possible_key_comes_once(void **state) {
    (void)state;
    double scores[CELLS];
    uint8_t subkeys[16];
    draw_table(7, 0, 1e-9, scores, subkeys);
    for (size_t i = 0; i < CELLS; i++)
        if (i % 256 >= (i / 256 == 0 ? 9 : i / 256 == 5 || i / 256 == 15 ? 256 : 1))
            scores[i] = -INFINITY;
    SC_SCOPED uint8_t *seen = SC_NEW(uint8_t, 9 << 16);
    census keys = {seen};
    visit_all(scores, tick_off, &keys);
    assert_int_equal(keys.count, 9 << 16);
}

static bool count_run(void *count, const sc_key_run *run) {
    *(uint64_t *)count += run->count;
    return true;
}

static void no_key_is_lost_where_two_lists_cannot_hold_the_rows(void **state) {
    (void)state;
    double scores[CELLS];
    uint8_t subkeys[16];
    draw_table(8, 0, 0.5, scores, subkeys);
    for (size_t i = 4 * 256 + 9; i < CELLS; i++)
        scores[i] = i % 256 ? -INFINITY : 0;
    uint64_t count = 0;
    visit_all(scores, count_run, &count);
    assert_int_equal(count, (uint64_t)9 << 32);
}

static void flat_scores_end_at_the_budget(void **state) {
    (void)state;
    double scores[CELLS] = {0};
    uint8_t subkeys[16] = {9, 9, 9, 9, 9, 9, 9, 9, 9, 9}, key[16];
    sc_known_pair pair = pair_for(SC_SBOX_OUTPUT, subkeys, key);
    sc_enumeration result;
    sc_error err;
    assert_ok(sc_enumerate((sc_score_table){scores, 16, 256}, &pair, 100001, &result, &err), err);
    assert_true(!result.found && result.tried == 100001);
    assert_refused(sc_enumerate((sc_score_table){scores, 8, 256}, &pair, 1, &result, &err), err, "16 x 256");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_find_the_key_at_every_place),
        cmocka_unit_test(the_key_comes_where_the_ranker_puts_it),
        cmocka_unit_test(every_possible_key_comes_once),
        cmocka_unit_test(no_key_is_lost_where_two_lists_cannot_hold_the_rows),
        cmocka_unit_test(flat_scores_end_at_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
