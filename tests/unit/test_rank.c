/* Ranks against plain counting. */
#include "unit.h"

#include "base/parallel.h"
#include "rank/alias.h"
#include "rank/rank.h"
#include "rank/sort.h"

enum { MOST_ROWS = 200, MOST_VALUES = 256, LEVELS = 96, IMPOSSIBLE = -1 };

typedef struct {
    double scores[MOST_ROWS * MOST_VALUES];
    uint16_t key[MOST_ROWS];
    sc_score_table table;
    double better, tied;
} example;

typedef enum { ATTACK, FEW_LEVELS, LONE_BEST, UNEVEN_ROWS, GAPS, ANY_KEY, LONG_KEY, CONTINUOUS, KINDS } kind;

static double true_rank(const example *e) {
    return log2(e->better + (e->tied + 1) / 2);
}

static void count_every_key(example *e, size_t row, double lead) {
    if (row == e->table.subkeys) {
        e->better += lead > 0;
        e->tied += lead == 0;
        return;
    }
    const double *scores = e->scores + row * e->table.values;
    for (size_t v = 0; v < e->table.values; v++)
        count_every_key(e, row + 1, lead + (scores[v] - scores[e->key[row]]));
}

/* The schoolbook convolution of whole-number costs. */
static void count_levels(example *e, const int *levels) {
    size_t values = e->table.values, limit = 0;
    for (size_t j = 0; j < e->table.subkeys; j++)
        limit += (size_t)levels[j * values + e->key[j]];
    SC_SCOPED double *keys = SC_NEW(double, limit + 1);
    keys[0] = 1;
    for (size_t j = 0; j < e->table.subkeys; j++) {
        double row[LEVELS] = {0};
        for (size_t v = 0; v < values; v++)
            if (levels[j * values + v] != IMPOSSIBLE)
                row[levels[j * values + v]]++;
        for (size_t sum = limit + 1; sum--;) {
            double count = 0;
            for (size_t level = 0; level < LEVELS && level <= sum; level++)
                count += row[level] * keys[sum - level];
            keys[sum] = count;
        }
    }
    e->tied = keys[limit];
    for (size_t sum = 0; sum < limit; sum++)
        e->better += keys[sum];
}

static int draw_level(kind type, sc_random *random, double spread, size_t value) {
    double z = sc_random_normal(random), u = sc_random_unit(random), level = spread * 12 * (z + 4);
    if (type == FEW_LEVELS)
        level = floor(4 * u) * floor(1 + 3 * spread);
    else if (type == LONE_BEST)
        level = value ? 30 + 50 * spread + 3 * z : 0;
    else if (type == UNEVEN_ROWS)
        level = pow(spread, 4) * 60 * z * z;
    else if (type == GAPS && value && u < 0.6)
        return IMPOSSIBLE;
    return (int)fmin(fmax(level, 0), LEVELS - 1);
}

/* The best of a few tries, so that ranks range from first to last. */
static uint16_t draw_subkey(const double *scores, size_t values, size_t tries, double sign,
                            sc_random *random) {
    size_t best = values;
    while (tries) {
        size_t value = sc_random_below(random, values);
        if (isinf(scores[value]))
            continue;
        if (best == values || sign * scores[value] > sign * scores[best])
            best = value;
        tries--;
    }
    return (uint16_t)best;
}

static example *example_new(uint64_t seed) {
    sc_random random = {.seed = seed};
    kind type = seed % KINDS;
    example *e = SC_NEW(example, 1);
    size_t rows = 1 + sc_random_below(&random, 16);
    size_t values = seed / KINDS % 2 ? 256 : 2 + sc_random_below(&random, 255);
    if (type == LONG_KEY) {
        rows = 30 + sc_random_below(&random, 50);
        values = 2 + sc_random_below(&random, 15);
    } else if (type == CONTINUOUS) {
        rows = 2 + sc_random_below(&random, 7);
        values = (size_t)exp2(16.0 / (double)rows);
    }
    e->table = (sc_score_table){e->scores, rows, values};
    SC_SCOPED int *levels = SC_NEW(int, rows *values);
    double step = exp(3 * sc_random_normal(&random)), sign = type == ANY_KEY ? -1 : 1;
    size_t tries = (size_t)pow(type == ANY_KEY ? 4 : 3.0 * (double)values, sc_random_unit(&random));
    for (size_t j = 0; j < rows; j++) {
        double spread = sc_random_unit(&random), *scores = e->scores + j * values;
        for (size_t v = 0; v < values; v++) {
            int level = levels[j * values + v] = draw_level(type, &random, spread, v);
            scores[v] = level == IMPOSSIBLE ? -INFINITY : -step * level;
            if (type == CONTINUOUS)
                scores[v] = spread * pow(sc_random_normal(&random), 3);
        }
        e->key[j] = draw_subkey(scores, values, tries, sign, &random);
    }
    if (type == CONTINUOUS)
        count_every_key(e, 0, 0);
    else
        count_levels(e, levels);
    return e;
}

static sc_rank_result rank_of(const example *e, sc_rank_settings settings) {
    sc_rank_result result;
    sc_error err;
    assert_ok(sc_rank(e->table, e->key, &settings, &result, &err), err);
    assert_true(0 <= result.log2_low && result.log2_low <= result.log2_rank);
    assert_true(result.log2_rank <= result.log2_high && isfinite(result.log2_high));
    assert_int_equal(result.converged, result.log2_high - result.log2_low <= settings.bits);
    return result;
}

static bool holds(sc_rank_result result, double truth) {
    return result.log2_low - 1e-9 <= truth && truth <= result.log2_high + 1e-9;
}

static void intervals_hold_the_true_rank_99_times_in_100(void **state) {
    (void)state;
    enum { TABLES = 2400 };
    const sc_rank_settings ways[] = {{SC_RANK_AUTO, 0.1},
                                     {SC_RANK_AUTO, 1},
                                     {SC_RANK_MC, 0.1, .samples = 1 << 15},
                                     {SC_RANK_MC, 0.1, .samples = 100},
                                     {SC_RANK_MC, 0.5, .samples = 1 << 14, .plain = true},
                                     {SC_RANK_MC, 0.5, .samples = 1 << 11, .fixed_delta = true, .delta = 1}};
    size_t missed[SC_COUNT(ways)] = {0}, sampled[SC_COUNT(ways)] = {0};
    for (uint64_t seed = 0; seed < TABLES; seed++) {
        SC_SCOPED example *e = example_new(seed);
        for (size_t way = 0; way < SC_COUNT(ways); way++) {
            sc_rank_settings settings = ways[way];
            settings.seed = seed;
            sc_rank_result result = rank_of(e, settings);
            sampled[way] += result.method == SC_RANK_MC;
            missed[way] += !holds(result, true_rank(e));
            assert_true(result.method == SC_RANK_MC || holds(result, true_rank(e)));
            if (settings.method == SC_RANK_AUTO) {
                assert_true(result.converged);
                assert_near(result.log2_rank, true_rank(e), settings.bits);
            }
        }
    }
    for (size_t way = 0; way < SC_COUNT(ways); way++) {
        print_message("way %zu: %zu of %zu sampled intervals missed\n", way, missed[way], sampled[way]);
        assert_true(sampled[way] > TABLES / 3 && 100 * missed[way] <= sampled[way]);
    }
}

static void histogram_bounds_always_hold(void **state) {
    (void)state;
    size_t binned = 0;
    for (uint64_t seed = 10000; seed < 10320; seed++) {
        SC_SCOPED example *e = example_new(seed);
        sc_rank_result result = rank_of(e, (sc_rank_settings){SC_RANK_HISTOGRAM, seed % 3 ? 1 : 0.3});
        binned += result.method == SC_RANK_HISTOGRAM;
        assert_true(holds(result, true_rank(e)) && result.converged);
    }
    assert_true(binned > 100);
}

static void exact_counts_match_plain_counting(void **state) {
    (void)state;
    for (uint64_t seed = 20000; seed < 20160; seed++) {
        SC_SCOPED example *e = example_new(seed);
        sc_rank_result result = rank_of(e, (sc_rank_settings){SC_RANK_EXACT});
        assert_near(result.better, e->better, e->better < 0x1p53 ? 0 : 1e-9 * e->better);
        assert_near(result.tied, e->tied, e->tied < 0x1p53 ? 0 : 1e-9 * e->tied);
        assert_near(result.log2_rank, true_rank(e), 1e-9);
    }
}

/* 16 x 256 continuous scores. Subkeys below `wrong` are their rows' second best, the rest the best. */
static example *near_the_top(size_t wrong) {
    sc_random random = {.seed = 5};
    example *e = SC_NEW(example, 1);
    e->table = (sc_score_table){e->scores, 16, 256};
    for (size_t j = 0; j < 16; j++) {
        for (size_t v = 1; v < 256; v++)
            e->scores[j * 256 + v] = e->scores[j * 256 + v - 1] - (1 + sc_random_unit(&random)) / (double)v;
        e->key[j] = j < wrong;
    }
    return e;
}

static void no_count_is_lost_near_the_top(void **state) {
    (void)state;
    for (size_t wrong = 1; wrong < 6; wrong++) {
        SC_SCOPED example *e = near_the_top(wrong);
        double truth = rank_of(e, (sc_rank_settings){SC_RANK_EXACT}).log2_rank;
        sc_rank_result bounds = rank_of(e, (sc_rank_settings){SC_RANK_HISTOGRAM, 0.1});
        assert_true(holds(bounds, truth) && bounds.converged);
        assert_true(wrong < 3 || bounds.method == SC_RANK_HISTOGRAM);
        assert_near(rank_of(e, (sc_rank_settings){SC_RANK_MC, 0.1}).log2_rank, truth, 0.1);
    }
}

static void results_do_not_depend_on_processor_or_threads(void **state) {
    (void)state;
    for (uint64_t seed = 8; seed < 24; seed++) {
        SC_SCOPED example *e = example_new(seed);
        sc_rank_settings settings = {SC_RANK_MC, 0, 20000, seed, .plain = seed % 3 == 0};
        sc_rank_result first = rank_of(e, settings);
        FOR_EACH_ISA() {
            sc_threads_set(1 + isa);
            sc_rank_result again = rank_of(e, settings);
            assert_true(again.log2_rank == first.log2_rank && again.log2_high == first.log2_high);
            assert_true(again.delta == first.delta && again.share_above == first.share_above);
        }
    }
}

static void bootstrap_agrees_with_the_standard_error(void **state) {
    (void)state;
    SC_SCOPED example *e = near_the_top(16);
    for (int plain = 0; plain < 2; plain++) {
        sc_rank_result r = rank_of(e, (sc_rank_settings){.samples = 4000, .plain = plain, .bootstrap = true});
        assert_true(r.bootstrapped && r.samples == 4000 && !r.converged);
        assert_near((r.log2_bootstrap_high - r.log2_bootstrap_low) / (r.log2_high - r.log2_low), 1, 0.2);
        assert_near(r.share_above, plain ? 0.5 : 0.6, 0.1);
    }
}

static void huge_outliers_are_impossible_guesses(void **state) {
    (void)state;
    const double outliers[] = {-3.4e38, -1e308};
    for (size_t at = 0; at < 3; at++) /* the row's best, the key's own, another */
        for (size_t i = 0; i < SC_COUNT(outliers); i++) {
            SC_SCOPED example *e = near_the_top(16);
            e->scores[at] = -INFINITY;
            sc_rank_result want = rank_of(e, (sc_rank_settings){.bits = 0.1});
            e->scores[at] = outliers[i];
            assert_near(rank_of(e, (sc_rank_settings){.bits = 0.1}).log2_rank, want.log2_rank, 0);
            assert_int_equal(want.flag, at == 1 ? SC_KEY_IMPOSSIBLE : SC_KEY_PLAUSIBLE);
        }
}

static void the_largest_tables_stay_in_the_log_domain(void **state) {
    (void)state;
    const size_t shapes[][2] = {{SC_MAX_SUBKEYS, 32}, {4, SC_MAX_VALUES}};
    for (size_t s = 0; s < SC_COUNT(shapes); s++) {
        size_t rows = shapes[s][0], values = shapes[s][1];
        SC_SCOPED double *scores = SC_NEW(double, rows *values);
        SC_SCOPED uint16_t *key = SC_NEW(uint16_t, rows);
        for (size_t j = 0; j < rows; j++) {
            for (size_t v = 0; v < values; v++)
                scores[j * values + v] = 0.3 * (double)v;
            key[j] = (uint16_t)(values / 2 - j % 2); /* by symmetry, the median key */
        }
        sc_rank_result result;
        sc_error err;
        sc_score_table table = {scores, rows, values};
        assert_ok(sc_rank(table, key, &(sc_rank_settings){.bits = 0.1}, &result, &err), err);
        assert_true(result.converged && holds(result, (double)rows * log2((double)values) - 1));
    }
}

static void bad_tables_are_refused_by_subkey(void **state) {
    (void)state;
    sc_rank_settings settings = {.bits = 0.1};
    sc_rank_result result;
    sc_error err;
    FOR_EACH_ISA() {
        double scores[9] = {0};
        sc_score_table table = {scores, 3, 3};
        assert_refused(sc_rank(table, (uint16_t[]){0, 3, 0}, &settings, &result, &err), err, "subkey 1");
        scores[8] = NAN;
        assert_refused(sc_rank(table, (uint16_t[3]){0}, &settings, &result, &err), err,
                       "2 has the score NaN");
        scores[3] = INFINITY;
        assert_refused(sc_rank(table, (uint16_t[3]){0}, &settings, &result, &err), err,
                       "1 has the score +inf");
        scores[0] = scores[1] = scores[2] = -INFINITY;
        assert_refused(sc_rank(table, (uint16_t[3]){0}, &settings, &result, &err), err, "guess of subkey 0");
    }
}

static void alias_tables_keep_the_probabilities(void **state) {
    (void)state;
    sc_random random = {.seed = 2};
    for (size_t values = 1; values < 600; values++) {
        float weights[600];
        uint32_t table[1024], mask = (uint32_t)sc_alias_slots(values) - 1;
        double total = 0, share[1024] = {0};
        for (size_t v = 0; v < values; v++) {
            double spread = (double)(values % 4) * sc_random_normal(&random);
            total += weights[v] = v % 5 == 1 && values % 3 ? 0 : (float)exp(spread);
        }
        sc_alias_build(weights, values, table);
        for (uint32_t slot = 0; slot <= mask; slot++) {
            double own = (table[slot] & ~mask) * 0x1p-32;
            share[slot] += own / (mask + 1);
            share[table[slot] & mask] += (1 - own) / (mask + 1);
        }
        for (size_t v = 0; v <= mask; v++) {
            double want = v < values ? weights[v] / total : 0;
            assert_near(share[v], want, want > 0 ? 0x1p-31 : 0);
        }
    }
}

static void sorting_orders_clustered_costs(void **state) {
    (void)state;
    sc_random random = {.seed = 3};
    for (size_t n = 0; n < 9000; n = 2 * n + 1) {
        SC_SCOPED int64_t *x = SC_NEW(int64_t, 2 * n);
        uint64_t sum = 0;
        for (size_t i = 0; i < n; i++) {
            x[i] = (int64_t)(sc_random_bits(&random) >> (1 + sc_random_below(&random, 63)));
            sum += sc_seed((uint64_t)x[i], 0);
        }
        sc_sort_costs(x, n, x + n);
        for (size_t i = 0; i < n; i++) {
            assert_true(!i || x[i - 1] <= x[i]);
            sum -= sc_seed((uint64_t)x[i], 0);
        }
        assert_int_equal(sum, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_hold_the_true_rank_99_times_in_100),
        cmocka_unit_test(histogram_bounds_always_hold),
        cmocka_unit_test(exact_counts_match_plain_counting),
        cmocka_unit_test(no_count_is_lost_near_the_top),
        cmocka_unit_test(results_do_not_depend_on_processor_or_threads),
        cmocka_unit_test(bootstrap_agrees_with_the_standard_error),
        cmocka_unit_test(huge_outliers_are_impossible_guesses),
        cmocka_unit_test(the_largest_tables_stay_in_the_log_domain),
        cmocka_unit_test(bad_tables_are_refused_by_subkey),
        cmocka_unit_test(alias_tables_keep_the_probabilities),
        cmocka_unit_test(sorting_orders_clustered_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
