#include "rank/aes256_pool.h"

#include "base/memory.h"
#include "rank/aes256_lefts.h"
#include "rank/sort.h"

#include <math.h>

enum { LISTED = 32, FEW_LISTED = 8, INDEX_BITS = 24, AT_ONCE = 1 << 15, AMPLE_RIGHTS = 1 << 16 };

static const double rare_share = 1e-3;

/* A sampled left, with a batch of rights drawn under it. */
typedef struct {
    double log_mass;       /* of its rights; -inf for the key's own left, which has its stratum */
    uint32_t first, count; /* in the pool's scores */
} sample;

struct sc_pool {
    size_t column;
    sc_lefts *lefts;
    uint32_t own_right;
    size_t strata, best, own; /* the strata are the best lefts, and then the own if it is not among them */
    uint32_t listed[LISTED + 1];
    const sc_right_table *tables;
    sc_right_sampler *samplers;

    sc_right_tilt tilt;
    double own_score;
    double log_weights[LISTED + 1];
    double log_unlisted;  /* of the unlisted lefts' weights in round 1 */
    double sampled_share; /* of the weight, were every unlisted left as heavy in round 2 as any listed */
    sample *samples;      /* sample i is in group i % SC_POOL_GROUPS */
    double *scores;
    size_t sample_count, score_count;

    int64_t *drawn;  /* the samples that await their answer, sorted, each with its left above its index */
    uint32_t *asked; /* the lefts and the draws of the query about them */
};

/* Lefts that are each drawn once at most gain nothing from a stratum, so a few do, for the forecast. */
static void list_lefts(sc_pool *pool, const double *round_one, uint32_t own) {
    pool->best = FEW_LISTED;
    pool->lefts = sc_lefts_new(round_one, pool->column);
    sc_lefts_list(pool->lefts, FEW_LISTED, pool->listed);
    double last = sc_lefts_score(pool->lefts, pool->listed[FEW_LISTED - 1]);
    if (last - sc_lefts_tilt(pool->lefts, 1) > log(rare_share) || sc_lefts_score(pool->lefts, own) >= last) {
        pool->best = LISTED;
        sc_lefts_list(pool->lefts, LISTED - FEW_LISTED, pool->listed + FEW_LISTED);
    }
    pool->listed[pool->best] = own;
    while (pool->listed[pool->own] != own)
        pool->own++;
    pool->strata = pool->best + (pool->own == pool->best);
}

sc_pool *sc_pool_new(const double *round_one, const uint8_t *key, size_t column, sc_column_query *query) {
    sc_pool *pool = SC_NEW(sc_pool, 1);
    pool->column = column;
    list_lefts(pool, round_one, sc_column_left(key, column));
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        pool->own_right |= (uint32_t)key[SC_AES_BLOCK + SC_COLUMN_BYTES * column + i] << 8 * i;
    pool->samplers = SC_NEW_ALIGNED(sc_right_sampler, pool->strata);
    *query = (sc_column_query){.column = column, .count = pool->strata, .lefts = pool->listed};
    return pool;
}

void sc_pool_free(sc_pool *pool) {
    if (!pool)
        return;
    sc_lefts_free(pool->lefts);
    free(pool->drawn);
    free(pool->asked);
    free(pool->samplers);
    free(pool->samples);
    free(pool->scores);
    free(pool);
}

void sc_pool_set_tables(sc_pool *pool, const sc_right_table *tables) {
    pool->tables = tables;
}

const sc_right_table *sc_pool_own_table(const sc_pool *pool) {
    return &pool->tables[pool->own];
}

/* The root allows for lefts that are heavier still, of which the joint rank has more. */
double sc_pool_need(const sc_pool *pool) {
    return pow(pool->sampled_share, pool->tilt.joint ? 0.125 : 0.5);
}

void sc_pool_start(sc_pool *pool, bool joint) {
    pool->tilt.joint = joint;
    pool->sample_count = pool->score_count = 0;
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

/* Of the listed wrong lefts; returns their number. Leaves out the heaviest, which is the device's own left
 * when the known key is wrong. */
static size_t wrong_log_masses(const sc_pool *pool, double masses[LISTED]) {
    size_t count = 0, heaviest = 0;
    for (size_t s = 0; s < pool->best; s++)
        if (s != pool->own) {
            masses[count] = pool->samplers[s].log_mass;
            heaviest = masses[count] > masses[heaviest] ? count : heaviest;
            count++;
        }
    masses[heaviest] = masses[--count];
    return count;
}

static double typical_log_mass(const sc_pool *pool) {
    double masses[LISTED] = {0};
    size_t count = wrong_log_masses(pool, masses);
    return to_shares(masses, count) - log((double)count);
}

double sc_pool_spread(const sc_pool *pool) {
    double masses[LISTED] = {0}, mean = 0, squares = 0;
    size_t count = wrong_log_masses(pool, masses);
    for (size_t i = 0; i < count; i++)
        mean += masses[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (masses[i] - mean) * (masses[i] - mean);
    return sqrt(squares / (double)(count - 1));
}

double sc_pool_tilt(sc_pool *pool, float delta) {
    double logs[LISTED + 1], heaviest = -INFINITY;
    pool->tilt.delta = delta;
    pool->sample_count = pool->score_count = 0;
    for (size_t s = 0; s < pool->strata; s++) {
        sc_right_sampler_tilt(&pool->samplers[s], delta);
        logs[s] = pool->log_weights[s] =
            delta * (sc_lefts_score(pool->lefts, pool->listed[s]) - pool->own_score) +
            pool->samplers[s].log_mass;
        heaviest = SC_MAX(heaviest, pool->samplers[s].log_mass);
    }
    pool->log_unlisted = sc_lefts_tilt(pool->lefts, delta) - delta * pool->own_score;
    double log_listed = to_shares(logs, pool->strata);
    pool->sampled_share = 1 / (1 + exp(log_listed - pool->log_unlisted - heaviest));
    return to_shares((double[]){log_listed, pool->log_unlisted + typical_log_mass(pool)}, 2);
}

static void draw_for_groups(sc_pool *pool, size_t count, size_t candidates, uint64_t seed) {
    pool->drawn = sc_resize(pool->drawn, 2 * count, sizeof *pool->drawn);
    for (size_t group = 0; group < SC_POOL_GROUPS; group++) {
        uint32_t lefts[AT_ONCE / SC_POOL_GROUPS];
        sc_lefts_draw(pool->lefts, sc_seed(seed, group), count / SC_POOL_GROUPS, candidates, lefts);
        for (size_t i = group; i < count; i += SC_POOL_GROUPS)
            pool->drawn[i] = (int64_t)lefts[i / SC_POOL_GROUPS] << INDEX_BITS | (int64_t)i;
    }
    sc_sort_costs(pool->drawn, count, pool->drawn + count);
}

bool sc_pool_has(const sc_pool *pool, size_t per_group) {
    return pool->sample_count >= per_group * SC_POOL_GROUPS || !isfinite(pool->log_unlisted);
}

sc_column_query sc_pool_draw_lefts(sc_pool *pool, size_t per_group, uint64_t seed) {
    size_t wanted = per_group * SC_POOL_GROUPS;
    if (sc_pool_has(pool, per_group))
        return (sc_column_query){.column = pool->column, .lefts = pool->listed};
    /* Rights and candidates cost far less than an attack under a left. Once lefts are many, though, the error
     * that remains is in round 2 under them. */
    size_t batch = SC_MAX(SC_MIN(AMPLE_RIGHTS / wanted, SC_RIGHTS_BATCH), 1),
           candidates = SC_MAX(batch / 4, 1);
    size_t count = SC_MIN(wanted - pool->sample_count, AT_ONCE);
    seed = sc_seed(seed, pool->sample_count);
    draw_for_groups(pool, count, candidates, seed);
    pool->samples = sc_resize(pool->samples, pool->sample_count + count, sizeof *pool->samples);
    pool->scores = sc_resize(pool->scores, pool->score_count + count * batch, sizeof *pool->scores);

    uint32_t *lefts = pool->asked = sc_resize(pool->asked, 2 * count, sizeof *pool->asked),
             *draws = lefts + count;
    sc_column_query query = {pool->column, 0, lefts, draws, pool->tilt, sc_seed(seed, SC_POOL_GROUPS), batch};
    for (size_t i = 0; i < count; i++) {
        uint32_t left = (uint32_t)(pool->drawn[i] >> INDEX_BITS);
        if (i == 0 || left != lefts[query.count - 1]) {
            lefts[query.count] = left;
            draws[query.count++] = 0;
        }
        draws[query.count - 1]++;
    }
    return query;
}

void sc_pool_add_answer(sc_pool *pool, const sc_column_query *query, const double *answer) {
    size_t added = 0;
    for (size_t l = 0; l < query->count; l++) {
        double log_mass = *answer++, left = sc_lefts_score(pool->lefts, query->lefts[l]);
        log_mass = query->lefts[l] == pool->listed[pool->own] ? -INFINITY : log_mass;
        for (size_t draw = 0; draw < query->draws[l]; draw++) {
            pool->samples[pool->sample_count + pool->drawn[added++] % (1 << INDEX_BITS)] =
                (sample){log_mass, (uint32_t)pool->score_count, (uint32_t)query->batch};
            for (size_t r = 0; r < query->batch; r++)
                pool->scores[pool->score_count++] = left + *answer++ - pool->own_score;
        }
    }
    pool->sample_count += added;
}

static void draw_in_stratum(const sc_pool *pool, size_t s, sc_random *random, sc_pool_point *points,
                            size_t count) {
    const sc_right_sampler *sampler = &pool->samplers[s];
    double left = sc_lefts_score(pool->lefts, pool->listed[s]);
    uint32_t rights[SC_RIGHTS_BATCH];
    for (size_t p = 0; p < count; p++) {
        if (p % SC_RIGHTS_BATCH == 0)
            sc_right_draw(sampler, random, SC_MIN(count - p, SC_RIGHTS_BATCH), rights);
        uint32_t right = rights[p % SC_RIGHTS_BATCH];
        points[p] = (sc_pool_point){left + sc_right_score(sampler, right) - pool->own_score,
                                    s == pool->own && right == pool->own_right};
    }
}

static void draw_in_sample(const sc_pool *pool, sample left, sc_pool_point *points, size_t count) {
    for (size_t p = 0, r = 0; p < count; p++, r = r + 1 < left.count ? r + 1 : 0)
        points[p] = (sc_pool_point){pool->scores[left.first + r], false};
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
    double reached = sc_random_unit(random);
    for (size_t e = 0, first = 0, end; e < entries; e++, first = end) {
        reached += shares[e] * count;
        end = e + 1 < entries ? SC_MIN((size_t)reached, count) : count;
        if (end == first)
            continue;
        if (e < pool->strata)
            draw_in_stratum(pool, e, random, points + first, end - first);
        else
            draw_in_sample(pool, pool->samples[(e - pool->strata) * SC_POOL_GROUPS + group], points + first,
                           end - first);
    }
    return log_total;
}
