#include "rank/aes256_pool.h"

#include "base/memory.h"
#include "rank/aes256_lefts.h"
#include "rank/sort.h"

#include <math.h>

enum { LISTED = 32, INDEX_BITS = 24 };

/* A sampled left, with one right drawn under it. */
typedef struct {
    double log_mass; /* of its rights; -inf for the key's own left, which has its stratum */
    double score;
} sample;

struct sc_pool {
    const sc_aes256_attack *attack;
    size_t column;
    sc_lefts *lefts;
    uint32_t own_right;
    size_t strata, own;
    uint32_t listed[LISTED + 1];
    sc_right_table *tables;
    sc_right_sampler *samplers;

    sc_right_tilt tilt;
    double own_score;
    double log_weights[LISTED + 1];
    double log_unlisted; /* of the unlisted lefts' weights in round 1 */
    double sampled_share;
    sample *samples; /* sample i is in group i % SC_POOL_GROUPS */
    size_t sample_count;
};

sc_pool *sc_pool_new(const sc_aes256_attack *attack, const uint8_t *key, size_t column, sc_error *err) {
    sc_pool *pool = SC_NEW(sc_pool, 1);
    pool->attack = attack;
    pool->column = column;
    pool->lefts = sc_lefts_new(attack->round_one, column, LISTED, pool->listed);
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        pool->own_right |= (uint32_t)key[SC_AES_BLOCK + SC_COLUMN_BYTES * column + i] << 8 * i;
    pool->listed[LISTED] = sc_column_left(key, column);
    while (pool->listed[pool->own] != pool->listed[LISTED])
        pool->own++;
    pool->strata = LISTED + (pool->own == LISTED);
    pool->tables = SC_NEW_ALIGNED(sc_right_table, pool->strata);
    pool->samplers = SC_NEW_ALIGNED(sc_right_sampler, pool->strata);
    sc_column_query query = {.column = column, .count = pool->strata, .lefts = pool->listed};
    if (attack->ask(attack->context, &query, pool->tables, err))
        return pool;
    sc_pool_free(pool);
    return NULL;
}

void sc_pool_free(sc_pool *pool) {
    if (!pool)
        return;
    sc_lefts_free(pool->lefts);
    free(pool->tables);
    free(pool->samplers);
    free(pool->samples);
    free(pool);
}

const sc_right_table *sc_pool_own_table(const sc_pool *pool) {
    return &pool->tables[pool->own];
}

/* The root allows for a poor forecast. Joint weights have a long tail, which makes it poorer. */
double sc_pool_need(const sc_pool *pool) {
    return pow(pool->sampled_share, pool->tilt.joint ? 0.125 : 0.5);
}

void sc_pool_start(sc_pool *pool, bool joint) {
    pool->tilt.joint = joint;
    pool->sample_count = 0;
    for (size_t s = 0; s < pool->strata; s++)
        sc_right_sampler_start(&pool->samplers[s], &pool->tables[s], joint);
    pool->own_score = sc_lefts_score(pool->lefts, pool->listed[pool->own]) +
                      sc_right_score(&pool->samplers[pool->own], pool->own_right);
}

/* Turns logs into shares of their total, and returns ln of that. */
static double to_shares(double *logs, size_t count) {
    double greatest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        greatest = SC_MAX(greatest, logs[i]);
    for (size_t i = 0; i < count; i++)
        sum += logs[i] = logs[i] - greatest > -700 ? exp(logs[i] - greatest) : 0;
    for (size_t i = 0; i < count; i++)
        logs[i] /= sum;
    return greatest + log(sum);
}

/* Leaves out the heaviest, which is the device's own left when the known key is wrong. */
static double typical_log_mass(const sc_pool *pool) {
    double masses[LISTED];
    size_t count = 0, heaviest = 0;
    for (size_t s = 0; s < LISTED; s++)
        if (s != pool->own) {
            masses[count] = pool->samplers[s].log_mass;
            heaviest = masses[count] > masses[heaviest] ? count : heaviest;
            count++;
        }
    masses[heaviest] = masses[--count];
    return to_shares(masses, count) - log((double)count);
}

double sc_pool_tilt(sc_pool *pool, float delta) {
    double logs[LISTED + 2];
    pool->tilt.delta = delta;
    pool->sample_count = 0;
    for (size_t s = 0; s < pool->strata; s++) {
        sc_right_sampler_tilt(&pool->samplers[s], delta);
        logs[s] = pool->log_weights[s] =
            delta * (sc_lefts_score(pool->lefts, pool->listed[s]) - pool->own_score) +
            pool->samplers[s].log_mass;
    }
    pool->log_unlisted = sc_lefts_tilt(pool->lefts, delta) - delta * pool->own_score;
    logs[pool->strata] = pool->log_unlisted + typical_log_mass(pool);
    double total = to_shares(logs, pool->strata + 1);
    pool->sampled_share = logs[pool->strata];
    return total;
}

/* `drawn` is sorted, with each sample's left above its index. */
static bool ask_about(sc_pool *pool, const int64_t *drawn, size_t count, uint64_t seed, sc_error *err) {
    SC_SCOPED uint32_t *lefts = SC_NEW(uint32_t, 2 * count);
    uint32_t *draws = lefts + count;
    sc_column_query query = {pool->column, 0, lefts, draws, pool->tilt, seed};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || drawn[i] >> INDEX_BITS != drawn[i - 1] >> INDEX_BITS)
            lefts[query.count++] = (uint32_t)(drawn[i] >> INDEX_BITS);
        draws[query.count - 1]++;
    }
    SC_SCOPED double *answer = sc_alloc_aligned(sc_column_answer_size(&query), 1);
    if (!pool->attack->ask(pool->attack->context, &query, answer, err))
        return false;
    const double *next = answer;
    for (size_t l = 0; l < query.count; l++) {
        double log_mass = *next++, left = sc_lefts_score(pool->lefts, lefts[l]);
        for (size_t draw = 0; draw < draws[l]; draw++)
            pool->samples[pool->sample_count + *drawn++ % (1 << INDEX_BITS)] = (sample){
                lefts[l] == pool->listed[pool->own] ? -INFINITY : log_mass, left + *next++ - pool->own_score};
    }
    pool->sample_count += count;
    return true;
}

bool sc_pool_grow(sc_pool *pool, size_t per_group, uint64_t seed, sc_error *err) {
    enum { AT_ONCE = 1 << 16 };
    size_t wanted = isfinite(pool->log_unlisted) ? per_group * SC_POOL_GROUPS : 0;
    if (wanted > pool->sample_count)
        pool->samples = sc_resize(pool->samples, wanted, sizeof *pool->samples);
    while (pool->sample_count < wanted) {
        size_t count = SC_MIN(wanted - pool->sample_count, AT_ONCE);
        sc_random random = {.seed = sc_seed(seed, pool->sample_count)};
        SC_SCOPED int64_t *drawn = SC_NEW_ALIGNED(int64_t, 2 * count);
        for (size_t i = 0; i < count; i++)
            drawn[i] = (int64_t)sc_lefts_draw(pool->lefts, &random) << INDEX_BITS | (int64_t)i;
        sc_sort_costs(drawn, count, drawn + count);
        if (!ask_about(pool, drawn, count, sc_random_bits(&random), err))
            return false;
    }
    return true;
}

static sc_pool_point draw_in_stratum(const sc_pool *pool, size_t s, sc_random *random) {
    uint32_t right = sc_right_draw(&pool->samplers[s], random);
    double score = sc_lefts_score(pool->lefts, pool->listed[s]) + sc_right_score(&pool->samplers[s], right);
    return (sc_pool_point){score - pool->own_score, s == pool->own && right == pool->own_right};
}

double sc_pool_draw(const sc_pool *pool, size_t group, sc_random *random, sc_pool_point *points,
                    size_t count) {
    size_t samples = pool->sample_count / SC_POOL_GROUPS, entries = pool->strata + samples;
    SC_SCOPED double *shares = SC_NEW_ALIGNED(double, entries);
    double log_each = samples ? pool->log_unlisted - log((double)samples) : 0;
    for (size_t e = 0; e < entries; e++)
        shares[e] = e < pool->strata
                        ? pool->log_weights[e]
                        : log_each + pool->samples[(e - pool->strata) * SC_POOL_GROUPS + group].log_mass;
    double log_total = to_shares(shares, entries);
    while (shares[entries - 1] == 0)
        entries--;

    /* Systematic sampling: equally spaced picks from one random start. */
    double start = sc_random_unit(random), reached = shares[0];
    for (size_t p = 0, e = 0; p < count; p++) {
        while (reached * count <= p + start && e + 1 < entries)
            reached += shares[++e];
        points[p] =
            e < pool->strata
                ? draw_in_stratum(pool, e, random)
                : (sc_pool_point){pool->samples[(e - pool->strata) * SC_POOL_GROUPS + group].score, false};
    }
    return log_total;
}
