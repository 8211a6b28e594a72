/* Set SIDESTREAM_CASES to measure the intervals' coverage on more cases than the usual few, and
 * SIDESTREAM_FIRST_CASE for other ones. */
#include "attack/round_two.h"
#include "attack_fixture.h"
#include "base/parallel.h"
#include "rank/aes256.h"
#include "rank/aes256_lefts.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

static const float ruled_out = -1e4f;

typedef struct {
    fixture *traces;
    sc_round_two *round;
    double round_one[SC_AES_BLOCK * SC_VALUES];
    size_t rights_kept; /* of each byte; 0 for all */
} problem;

static problem *problem_of(fixture *traces) {
    sc_error err;
    problem *self = SC_NEW(problem, 1);
    self->traces = traces;
    fixture_attack(self->traces, NULL, self->round_one);
    assert_ok(self->round = sc_round_two_new(&traces->layout, traces->models, traces->rows.count, &err), err);
    sc_round_two_add(self->round, self->traces->rows);
    return self;
}

static problem *problem_new(size_t traces, double noise, uint64_t seed) {
    return problem_of(fixture_new(traces, noise, seed));
}

static void problem_free(problem *self) {
    sc_round_two_free(self->round);
    free(self->traces);
    free(self);
}

/* The guesses that are kept of a byte are its own value XOR 0, 1, ... */
static void right_table(const problem *self, size_t column, uint32_t left, sc_right_table *table) {
    sc_round_two_answer(self->round, &(sc_column_query){column, 1, &left}, 1, table);
    for (size_t i = 0; self->rights_kept && i < SC_COLUMN_BYTES; i++)
        for (size_t k = 0; k < SC_VALUES; k++)
            if ((k ^ self->traces->key[SC_AES_BLOCK + 4 * column + i]) >= self->rights_kept)
                table->bytes[i][k] = ruled_out;
}

static bool ask(void *context, const sc_column_query *queries, void *answer, sc_error *err) {
    (void)err;
    const problem *self = context;
    if (!self->rights_kept) {
        sc_round_two_answer(self->round, queries, SC_COLUMNS, answer);
        return true;
    }
    for (size_t c = 0; c < SC_COLUMNS; c++) {
        SC_SCOPED sc_right_table *tables = SC_NEW_ALIGNED(sc_right_table, queries[c].count);
        for (size_t l = 0; l < queries[c].count; l++)
            right_table(self, queries[c].column, queries[c].lefts[l], &tables[l]);
        sc_column_answer(&queries[c], tables, (char *)answer + sc_column_answers_size(queries, c));
    }
    return true;
}

static sc_aes256_ranks rank(problem *self, sc_rank_settings settings) {
    sc_error err;
    sc_aes256_ranks ranks;
    sc_aes256_attack attack = {self->round_one, ask, self};
    assert_ok(sc_rank_aes256(&attack, self->traces->key, &settings, true, &ranks, &err), err);
    return ranks;
}

static double log_sum(const double *row, double delta) {
    double best = -INFINITY, sum = 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        best = fmax(best, row[v]);
    for (size_t v = 0; v < SC_VALUES; v++)
        sum += exp(delta * (row[v] - best));
    return delta * best + log(sum);
}

/* Draws 16 bytes with their normalised probabilities, and returns the log of the product. */
static double draw_half(const double *scores, sc_random *random, uint8_t *half) {
    double log_probability = 0;
    for (size_t b = 0; b < SC_AES_BLOCK; b++, scores += SC_VALUES) {
        double cumulative[SC_VALUES], total = 0;
        for (size_t v = 0; v < SC_VALUES; v++)
            cumulative[v] = total += exp(scores[v]);
        if (random) {
            double threshold = total * sc_random_unit(random);
            for (half[b] = 0; cumulative[half[b]] <= threshold;)
                half[b]++;
        }
        log_probability += scores[half[b]] - log(total);
    }
    return log_probability;
}

/* Algorithm 3 of the MCRank paper, as it is written. */
static double plain_algorithm_3(const problem *self, size_t samples, double *relative_error) {
    double round_two[SC_AES_BLOCK * SC_VALUES], sum = 0, squares = 0;
    uint8_t *key = self->traces->key, drawn[32];
    sc_random random = {.seed = 3};
    fixture_attack(self->traces, key, round_two);
    double own = draw_half(self->round_one, NULL, key) + draw_half(round_two, NULL, key + SC_AES_BLOCK);
    for (size_t i = 0; i < samples; i++) {
        double log_probability = draw_half(self->round_one, &random, drawn);
        fixture_attack(self->traces, drawn, round_two);
        log_probability += draw_half(round_two, &random, drawn + SC_AES_BLOCK);
        double weight = log_probability > own ? exp(own - log_probability) : 0;
        sum += weight;
        squares += weight * weight;
    }
    *relative_error = sqrt(squares) / sum;
    return log2(sum / samples) - own / M_LN2;
}

static void the_rank_agrees_with_plain_algorithm_3(void **state) {
    (void)state;
    problem *self = problem_new(5, 2, 4);
    double error, plain = plain_algorithm_3(self, 15000, &error);
    sc_rank_result got = rank(self, (sc_rank_settings){.bits = 0.05, .samples = 8192}).paper;
    assert_true(error < 0.05);
    assert_near(got.log2_rank, plain, 3 * error / M_LN2);
    problem_free(self);
}

typedef struct {
    double *scores; /* less the key's own */
    size_t count;
} score_list;

static score_list list_column(const problem *self, size_t column, size_t lefts_kept, bool joint) {
    size_t lefts = (size_t)pow(lefts_kept, 4), rights = (size_t)pow(self->rights_kept, 4);
    score_list list = {SC_NEW(double, (lefts * rights)), lefts * rights};
    const uint8_t *key = self->traces->key;
    for (size_t l = 0; l < lefts; l++) {
        uint32_t left = sc_column_left(key, column);
        for (size_t i = 0, digits = l; i < SC_COLUMN_BYTES; i++, digits /= lefts_kept)
            left ^= (uint32_t)(digits % lefts_kept) << 8 * i;
        sc_right_table table;
        right_table(self, column, left, &table);
        for (size_t i = 0, place = 1; i < SC_COLUMN_BYTES; i++, place *= self->rights_kept) {
            const uint8_t own = key[SC_AES_BLOCK + 4 * column + i];
            double total = 0,
                   base = self->round_one[sc_left_subkey(column, i) * SC_VALUES + sc_column_byte(left, i)];
            for (size_t r = 0; r < self->rights_kept; r++)
                total += exp((double)table.bytes[i][own ^ r]);
            base -= joint ? 0 : log(total);
            for (size_t r = 0; r < rights; r++)
                list.scores[l * rights + r] += base + table.bytes[i][own ^ r / place % self->rights_kept];
        }
    }
    for (size_t i = list.count; i--;)
        list.scores[i] -= list.scores[0];
    return list;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static score_list sorted_sums(score_list a, score_list b) {
    score_list sums = {SC_NEW(double, (a.count * b.count)), a.count * b.count};
    for (size_t i = 0; i < sums.count; i++)
        sums.scores[i] = a.scores[i / b.count] + b.scores[i % b.count];
    qsort(sums.scores, sums.count, sizeof(double), ascending);
    free(a.scores);
    free(b.scores);
    return sums;
}

static double count_every_key(const problem *self, const size_t *lefts_kept, bool joint) {
    score_list halves[2];
    for (size_t c = 0; c < SC_COLUMNS; c += 2)
        halves[c / 2] = sorted_sums(list_column(self, c, lefts_kept[c], joint),
                                    list_column(self, c + 1, lefts_kept[c + 1], joint));
    double rank = 0.5;
    for (size_t i = 0, above = halves[1].count, level = above; i < halves[0].count; i++) {
        while (above && halves[0].scores[i] + halves[1].scores[above - 1] > 1e-9)
            above--;
        while (level && halves[0].scores[i] + halves[1].scores[level - 1] >= -1e-9)
            level--;
        rank += (double)(halves[1].count - above) + (double)(above - level) / 2;
    }
    free(halves[0].scores);
    free(halves[1].scores);
    return log2(rank);
}

static size_t from_environment(const char *name, size_t usual) {
    return getenv(name) ? strtoul(getenv(name), NULL, 10) : usual;
}

/* Real attacks, with all but a few guesses of each byte ruled out. One column of each pair keeps far more
 * lefts than the estimator lists, so they are sampled. */
static void intervals_hold_the_rank_that_is_counted_exhaustively(void **state) {
    (void)state;
    size_t cases = from_environment("SIDESTREAM_CASES", 16),
           first = from_environment("SIDESTREAM_FIRST_CASE", 0);
    size_t missed[2] = {0}, unconverged[2] = {0};
    double worst = 0, least = 256, greatest = 0;
    for (size_t n = first; n < first + cases; n++) {
        const size_t lefts_kept[SC_COLUMNS] = {4 + n % 2, 1, 1, 4}, traces[] = {1, 2, 3, 5, 8, 12, 20};
        problem *self = problem_new(traces[n % SC_COUNT(traces)], 1.5 + (double)(n % 5), 100 + n);
        self->rights_kept = 2;
        for (size_t b = 0; b < SC_AES_BLOCK; b++)
            for (size_t k = 0, subkey = sc_left_subkey(b / 4, b % 4); k < SC_VALUES; k++)
                if ((k ^ self->traces->key[subkey]) >= lefts_kept[b / 4])
                    self->round_one[subkey * SC_VALUES + k] = ruled_out;
        sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.1, .seed = n});
        for (size_t joint = 0; joint < 2; joint++) {
            const sc_rank_result *got = joint ? &ranks.joint : &ranks.paper;
            double exact = count_every_key(self, lefts_kept, joint);
            missed[joint] += exact < got->log2_low - 1e-9 || exact > got->log2_high + 1e-9;
            unconverged[joint] += !got->converged;
            worst = fmax(worst, fabs(got->log2_rank - exact));
            least = fmin(least, exact);
            greatest = fmax(greatest, exact);
        }
        problem_free(self);
    }
    printf("%zu cases, ranks 2^%.1f to 2^%.1f: missed %zu and %zu (joint), too wide %zu and %zu, worst error "
           "%.3f bit\n",
           cases, least, greatest, missed[0], missed[1], unconverged[0], unconverged[1], worst);
    assert_true(missed[0] + missed[1] <= 1 + cases / 50);
    assert_true(worst < 0.2);
}

enum { BINS = 4000, OWN_BIN = BINS / 2, BINS_PER_NAT = 50 };

/* Draws a guess in proportion to e^score, and multiplies the weight by one over its chance. */
static uint8_t draw_guess(const double *row, double log_total, sc_random *random, double *weight) {
    uint8_t guess = 0;
    for (double left = sc_random_unit(random); (left -= exp(row[guess] - log_total)) > 0 && guess < 255;)
        guess++;
    *weight *= exp(log_total - row[guess]);
    return guess;
}

/* How many values of a column have each score, by the paper and jointly, from draws without a tilt. */
static void bin_column(const problem *self, size_t column, size_t draws, double counts[2][BINS]) {
    const uint8_t *key = self->traces->key, *own_right = key + SC_AES_BLOCK + 4 * column;
    sc_random random = {.seed = column};
    double own[2] = {0}, totals[SC_COLUMN_BYTES];
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        totals[i] = log_sum(self->round_one + sc_left_subkey(column, i) * SC_VALUES, 1);
    for (size_t n = 0; n <= draws; n++) {
        double weight = 1 / (double)draws, scores[2] = {0}, right[SC_VALUES];
        uint32_t left = 0;
        for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
            size_t subkey = sc_left_subkey(column, i);
            const double *row = self->round_one + subkey * SC_VALUES;
            uint8_t guess = n ? draw_guess(row, totals[i], &random, &weight) : key[subkey];
            left |= (uint32_t)guess << 8 * i;
            scores[0] = scores[1] += row[guess];
        }
        sc_right_table table;
        right_table(self, column, left, &table);
        for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
            for (size_t k = 0; k < SC_VALUES; k++)
                right[k] = table.bytes[i][k];
            double total = log_sum(right, 1),
                   score = right[n ? draw_guess(right, total, &random, &weight) : own_right[i]];
            scores[0] += score - total;
            scores[1] += score;
        }
        for (size_t joint = 0; joint < 2; joint++) {
            double bin = OWN_BIN + round((scores[joint] - own[joint]) * BINS_PER_NAT);
            if (n == 0)
                own[joint] = scores[joint];
            else if (bin >= 0)
                counts[joint][(size_t)fmin(bin, BINS - 1)] += weight;
        }
    }
}

static void rank_by_histograms(const problem *self, size_t draws, double log2_ranks[2]) {
    double keys[2][BINS] = {{[OWN_BIN] = 1}, {[OWN_BIN] = 1}};
    for (size_t c = 0; c < SC_COLUMNS; c++) {
        double column[2][BINS] = {0}, sums[2][BINS] = {0};
        bin_column(self, c, draws, column);
        for (size_t joint = 0; joint < 2; joint++)
            for (size_t a = 0; a < BINS; a++)
                for (size_t b = a < OWN_BIN ? OWN_BIN - a : 0; column[joint][a] > 0 && b < BINS; b++)
                    sums[joint][SC_MIN(a + b - OWN_BIN, BINS - 1)] += column[joint][a] * keys[joint][b];
        memcpy(keys, sums, sizeof keys);
    }
    for (size_t joint = 0; joint < 2; joint++) {
        double better = keys[joint][OWN_BIN] / 2;
        for (size_t bin = OWN_BIN + 1; bin < BINS; bin++)
            better += keys[joint][bin];
        log2_ranks[joint] = log2(better);
    }
}

/* As a learnt model does, this tells values of one weight apart by chance. */
static fixture *blur(fixture *traces, uint64_t seed) {
    sc_random random = {.seed = seed};
    for (size_t t = 0; t < traces->rows.count; t++)
        for (size_t s = 0; s < SC_COUNT(traces->sboxes); s++)
            for (size_t v = 0; v < SC_VALUES; v++)
                ((float *)fixture_likelihoods(traces, t, s))[v] += (float)(0.05 * sc_random_normal(&random));
    return traces;
}

/* Under two clear traces, round 2 fits few of the lefts that round 1 allows, and maybe none of the best. */
static void lefts_that_round_two_rarely_favours_are_counted(void **state) {
    (void)state;
    const uint64_t seeds[] = {158, 198, 220, 477, 508};
    for (const uint64_t *seed = seeds; seed < seeds + SC_COUNT(seeds); seed++) {
        problem *self = problem_of(blur(fixture_new(2, 0.15, *seed), *seed));
        double expected[2];
        sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.2, .samples = 1 << 15});
        rank_by_histograms(self, 3000, expected);
        assert_near(ranks.paper.log2_rank, expected[0], 0.3);
        assert_near(ranks.joint.log2_rank, expected[1], 2); /* the histograms see few of those lefts */
        problem_free(self);
    }
}

/* The width asked for is no obstacle. In the first case the draws overshoot, and in the second few count. */
static void samples_that_support_no_interval_have_not_converged(void **state) {
    (void)state;
    const uint64_t seeds[] = {133, 220};
    for (size_t joint = 0; joint < 2; joint++) {
        problem *self = problem_of(blur(fixture_new(2, 0.15, seeds[joint]), seeds[joint]));
        double expected[2];
        sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 20, .samples = 256});
        const sc_rank_result *got = joint ? &ranks.joint : &ranks.paper;
        rank_by_histograms(self, 3000, expected);
        assert_true(!got->converged && got->samples <= 256);
        assert_true(got->log2_low < expected[joint] && expected[joint] < got->log2_high);
        problem_free(self);
    }
}

static void a_key_alone_on_top_has_rank_one(void **state) {
    (void)state;
    const double noises[] = {0.5, 1e-3, 1e-8};
    for (size_t i = 0; i < SC_COUNT(noises); i++) {
        problem *self = problem_new(40, noises[i], 5);
        sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.1});
        assert_true(ranks.paper.log2_high == 0 && ranks.joint.log2_high == 0 && ranks.byte_ranks[31] == 1);
        problem_free(self);
    }
}

static void equal_scores_give_half_of_all_keys(void **state) {
    (void)state;
    problem *self = problem_new(3, 1e40, 6);
    sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.1});
    assert_near(ranks.paper.log2_rank, 255, 1e-4);
    assert_near(ranks.joint.log2_rank, 255, 1e-4);
    problem_free(self);
}

/* One clear trace gives every Hamming weight. Which keys have them all does not depend on the order of a sum.
 */
static void keys_that_tie_still_do_once_normalised(void **state) {
    (void)state;
    size_t compared = 0;
    for (uint64_t seed = 0; seed < 12; seed++) {
        problem *self = problem_new(1, 0.22, seed);
        double scores[2][SC_AES_BLOCK * SC_VALUES], log2_tied = 0;
        const uint8_t *key = self->traces->key;
        fixture_attack(self->traces, NULL, scores[0]);
        fixture_attack(self->traces, key, scores[1]);
        bool on_top = true;
        for (size_t b = 0; b < 2 * SC_AES_BLOCK; b++) {
            const double *row = scores[b / SC_AES_BLOCK] + b % SC_AES_BLOCK * SC_VALUES;
            double tied = 0;
            for (size_t k = 0; k < SC_VALUES; k++) {
                on_top &= row[k] <= row[key[b]];
                tied += row[k] == row[key[b]];
            }
            log2_tied += log2(tied);
        }
        if (on_top) {
            sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.1});
            assert_near(ranks.paper.log2_rank, log2_tied - 1, 0.1);
            assert_near(ranks.joint.log2_rank, log2_tied - 1, 0.1);
            compared++;
        }
        problem_free(self);
    }
    assert_true(compared >= 3);
}

static void a_wrong_key_ranks_among_the_bulk(void **state) {
    (void)state;
    const double noises[] = {1, 1e-3};
    for (size_t i = 0; i < SC_COUNT(noises); i++) {
        problem *self = problem_new(40, noises[i], 7);
        sc_random_bytes(&(sc_random){.seed = 8}, self->traces->key, 32);
        sc_aes256_ranks ranks = rank(self, (sc_rank_settings){.bits = 0.1, .samples = 8192});
        assert_true(ranks.paper.log2_low > 245 && ranks.paper.converged && ranks.joint.log2_low > 245);
        problem_free(self);
    }
}

static void a_spent_budget_is_reported(void **state) {
    (void)state;
    problem *self = problem_new(10, 2, 9);
    sc_rank_result got = rank(self, (sc_rank_settings){.bits = 0.01, .samples = 256}).paper;
    assert_true(!got.converged && got.samples <= 256 && got.log2_high - got.log2_low > 0.01);
    problem_free(self);
}

static void threads_and_instruction_sets_change_no_bit(void **state) {
    (void)state;
    problem *self = problem_new(9, 2, 10);
    sc_aes256_ranks first = rank(self, (sc_rank_settings){.bits = 0.3, .samples = 2048});
    FOR_EACH_ISA() {
        sc_threads_set(1 + isa);
        sc_aes256_ranks again = rank(self, (sc_rank_settings){.bits = 0.3, .samples = 2048});
        assert_true(again.paper.log2_low == first.paper.log2_low &&
                    again.joint.log2_rank == first.joint.log2_rank);
    }
    problem_free(self);
}

static void listed_and_drawn_lefts_make_up_the_whole_column(void **state) {
    (void)state;
    enum { LISTED = 100 };
    const double delta = 1.7;
    problem *self = problem_new(15, 1.5, 11);
    uint32_t best[LISTED];
    sc_lefts *lefts = sc_lefts_new(self->round_one, 2);
    sc_lefts_list(lefts, LISTED, best);
    double total = exp(sc_lefts_tilt(lefts, delta)), expected = 0;
    for (size_t l = 0; l < LISTED; l++)
        total += exp(delta * sc_lefts_score(lefts, best[l]));
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        const double *row = self->round_one + sc_left_subkey(2, i) * SC_VALUES;
        expected += log_sum(row, delta) - delta * row[sc_column_byte(best[0], i)];
    }
    assert_near(log(total), expected, 1e-9);
    uint32_t drawn[1000];
    sc_lefts_draw(lefts, 12, SC_COUNT(drawn), 4, drawn);
    for (size_t n = 0; n < SC_COUNT(drawn); n++)
        assert_true(sc_lefts_score(lefts, drawn[n]) <= sc_lefts_score(lefts, best[LISTED - 1]));
    sc_lefts_free(lefts);
    problem_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rank_agrees_with_plain_algorithm_3),
        cmocka_unit_test(intervals_hold_the_rank_that_is_counted_exhaustively),
        cmocka_unit_test(lefts_that_round_two_rarely_favours_are_counted),
        cmocka_unit_test(samples_that_support_no_interval_have_not_converged),
        cmocka_unit_test(a_key_alone_on_top_has_rank_one),
        cmocka_unit_test(equal_scores_give_half_of_all_keys),
        cmocka_unit_test(keys_that_tie_still_do_once_normalised),
        cmocka_unit_test(a_wrong_key_ranks_among_the_bulk),
        cmocka_unit_test(a_spent_budget_is_reported),
        cmocka_unit_test(threads_and_instruction_sets_change_no_bit),
        cmocka_unit_test(listed_and_drawn_lefts_make_up_the_whole_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
