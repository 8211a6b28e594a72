#include "rank/aes256.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "rank/aes256_group.h"
#include "rank/tilt.h"

#include <math.h>

enum { FIRST_EFFORT = 8, MOST_EFFORT = 1 << 16 }; /* effort is the most lefts of a column in one group */
enum { FEW_GROUPS = 4, MOST_CORRECTIONS = 8 };

static const double all_keys = 0x1p256;
/* Student's t for 31 degrees of freedom, at the 99.73% of three standard errors. */
static const double standard_errors = 3.26;

typedef struct {
    const sc_aes256_attack *attack;
    const uint8_t *key;
    const sc_rank_settings *settings;
    sc_pool *pools[SC_COLUMNS];
    sc_column_query queries[SC_COLUMNS];
    sc_right_table *tables; /* of the pools' strata */
    double delta, least_delta, most_delta;
    size_t effort, points;
    uint64_t seed;
    sc_group_estimate groups[SC_POOL_GROUPS];
} estimator;

/* ln of the total weight of all keys, which is Chernoff's bound on the rank and convex in delta. */
static double tilt(estimator *self, double delta) {
    double total = 0;
    self->delta = (float)delta;
    for (size_t c = 0; c < SC_COLUMNS; c++)
        total += sc_pool_tilt(self->pools[c], (float)delta);
    return total;
}

typedef struct {
    double delta, bound;
} probe;

static probe probe_at(estimator *self, double delta) {
    return (probe){delta, tilt(self, delta)};
}

/* Near its least, the bound is a parabola whose curvature is the variance of the drawn scores. */
static double steadiest_delta(probe a, probe least, probe b) {
    double slope_a = (a.bound - least.bound) / (a.delta - least.delta);
    double slope_b = (b.bound - least.bound) / (b.delta - least.delta);
    double variance = 2 * (slope_b - slope_a) / (b.delta - a.delta);
    if (!(variance > 0))
        return least.delta;
    double vertex = (a.delta + least.delta) / 2 - slope_a / variance, z = vertex * sqrt(variance);
    return vertex * fmin(sc_steadiest_tilt(z) / z, 4);
}

/* The least bound puts the drawn keys' mean score at the key's. It need not be met closely, and where the key
 * is the best or below the median the bound only levels off. */
static void forecast_delta(estimator *self, bool joint) {
    const double negligible = 0.01, near = 1, limit = 0x1p100;
    /* So few keys are easily hit, and a higher delta would hide the lefts that only round 2 lifts. It lifts
     * them far more in the joint rank. */
    const double few_keys = log(joint ? 1e4 : 100);
    probe behind = probe_at(self, 2), best = probe_at(self, 1), ahead;
    double factor = 0.5;
    if (behind.bound < best.bound && best.bound >= few_keys) {
        ahead = best, best = behind, behind = ahead;
        factor = 2;
    }
    for (;; behind = best, best = ahead) {
        if (best.bound < few_keys) {
            tilt(self, best.delta);
            return;
        }
        ahead = probe_at(self, best.delta * factor);
        double fall = best.bound - ahead.bound;
        if (!(fall > 0))
            break;
        bool levelled = fall < negligible && fall < behind.bound - best.bound;
        if (levelled || ahead.delta > limit || ahead.delta < 1 / limit)
            return;
    }
    for (int step = 0; step < 12 && fmax(behind.bound, ahead.bound) > best.bound + near; step++) {
        bool forwards = fabs(ahead.delta - best.delta) > fabs(behind.delta - best.delta);
        probe *far = forwards ? &ahead : &behind, *close = forwards ? &behind : &ahead;
        probe inner = probe_at(self, best.delta + 0.382 * (far->delta - best.delta));
        if (inner.bound < best.bound)
            *close = best, best = inner;
        else
            *far = inner;
    }
    if (!(tilt(self, steadiest_delta(behind, best, ahead)) < best.bound + 1))
        tilt(self, best.delta);
}

static bool forecast_is_sound(const estimator *self) {
    bool sound = true;
    for (size_t c = 0; c < SC_COLUMNS; c++)
        sound &= sc_pool_spread(self->pools[c]) <= 1;
    return sound;
}

/* The forecast lacks the rare lefts that round 2 favours, so it errs towards a high delta, under which those
 * are never drawn or outweigh all else. Where lefts differ much, sampling therefore starts from 1, at which
 * the right key is a typical draw, and goes higher only if the samples ask for it. */
static void choose_delta(estimator *self, bool joint) {
    forecast_delta(self, joint);
    self->least_delta = 0;
    self->most_delta = self->delta;
    while (self->delta > 1 && !forecast_is_sound(self))
        tilt(self, fmax(1, 0.75 * fmin(self->delta, 16)));
}

static void count_group(void *context, size_t group, size_t worker) {
    (void)worker;
    estimator *self = context;
    self->groups[group] =
        sc_group_count(self->pools, group, self->points, self->delta, sc_seed(self->seed, group));
}

typedef struct {
    double mean, below, above; /* the interval is from mean / below to mean * above */
    double groups;             /* how many carry the mean, in effect */
} estimate_of_count;

/* The groups' counts lean to the right, and a sample that lacks the rare large ones also looks steady. So the
 * interval is taken in the logarithm, and its top is raised by the Cornish-Fisher term for the skewness. */
static estimate_of_count combine(const sc_group_estimate *groups) {
    const double n = SC_POOL_GROUPS, t = standard_errors, float_error = 1e-5;
    double mean = 0, squares = 0, cubes = 0;
    for (size_t g = 0; g < SC_POOL_GROUPS; g++)
        mean += exp(groups[g].log_count) / n;
    for (size_t g = 0; mean > 0 && g < SC_POOL_GROUPS; g++) {
        double deviation = exp(groups[g].log_count) / mean - 1;
        squares += deviation * deviation / n;
        cubes += deviation * deviation * deviation / n;
    }
    double error = sqrt(squares / (n - 1)), skewness = cubes > 0 ? cubes / pow(squares, 1.5) : 0;
    double raised = t + skewness * (2 * t * t + 1) / (6 * sqrt(n));
    return (estimate_of_count){mean, exp(t * error + float_error), exp(raised * error + float_error),
                               n / (1 + squares)};
}

/* Where the drawn keys lie, with each group counted once or by its weight. */
static sc_group_estimate average(const sc_group_estimate *groups, bool by_weight) {
    double greatest = -INFINITY, weight = 0;
    for (size_t g = 0; g < SC_POOL_GROUPS; g++)
        greatest = fmax(greatest, groups[g].log_weight);
    for (size_t g = 0; g < SC_POOL_GROUPS; g++)
        weight += exp(groups[g].log_weight - greatest);
    sc_group_estimate all = {.log_weight = greatest + log(weight / SC_POOL_GROUPS)};
    for (size_t g = 0; g < SC_POOL_GROUPS; g++) {
        double share = by_weight ? exp(groups[g].log_weight - greatest) / weight : 1.0 / SC_POOL_GROUPS;
        all.share_above += share * groups[g].share_above;
        all.mean += share * groups[g].mean;
        all.variance += share * groups[g].variance;
    }
    return all;
}

/* The keys just above the known one make up most of the count, and these draws pass them by. */
static bool overshoots(const estimator *self, sc_group_estimate drawn) {
    return drawn.share_above > 0.9 && self->delta * drawn.mean > 3;
}

/* Where the draws lie to one side of the key, takes a step of Newton's method, which forgets them. */
static bool correct_delta(estimator *self, bool may_rise) {
    sc_group_estimate drawn = average(self->groups, false);
    if (overshoots(self, drawn)) {
        self->most_delta = self->delta;
    } else {
        drawn = average(self->groups, true);
        if (!may_rise || drawn.share_above > 0.2 || drawn.mean >= 0 || self->delta >= self->most_delta)
            return false;
        self->least_delta = self->delta;
    }
    double next = fmin(fmax(self->delta - drawn.mean / drawn.variance, self->delta / 2), 2 * self->delta);
    tilt(self,
         next <= self->least_delta ? (self->least_delta + self->delta) / 2 : fmin(next, self->most_delta));
    return true;
}

/* Returns whether the samples support an interval. If not, its top is Chernoff's bound. */
static bool summarise(const estimator *self, sc_rank_result *result) {
    estimate_of_count others = combine(self->groups);
    sc_group_estimate drawn = average(self->groups, false);
    double weight = exp(drawn.log_weight);
    result->delta = self->delta;
    result->share_above = drawn.share_above;
    /* Without a hit, other keys can still hold this much of the weight (e^-6 is 0.25%). */
    double unseen = 6 * weight / (double)(SC_POOL_GROUPS * self->points);
    /* A rank is a multiple of a half. */
    double rank = 1 + round(2 * others.mean) / 2, low = 1 + ceil(2 * others.mean / others.below) / 2;
    double high = 1 + floor(2 * (others.mean > 0 ? others.mean * others.above : unseen)) / 2;
    bool supported = !overshoots(self, drawn) && (others.groups >= FEW_GROUPS || high == 1);
    high = supported ? high : fmax(high, weight);
    result->log2_rank = log2(fmin(rank, all_keys));
    result->log2_low = fmin(log2(low), result->log2_rank);
    result->log2_high = fmax(log2(fmin(high, all_keys)), result->log2_rank);
    return supported;
}

static size_t lefts_for(const sc_pool *pool, size_t effort) {
    return (size_t)SC_MAX(1, ceil(effort * sc_pool_need(pool)));
}

/* Every right that is drawn, until pairing them is a small part of the error that is allowed. */
static size_t points_for(size_t effort, double bits) {
    return (size_t)fmax(effort, fmin(SC_RIGHTS_BATCH * effort, fmin(128 + 10 / (bits * bits), MOST_EFFORT)));
}

/* Joint weights have a long tail, and a small sample that lacks it looks steady. */
static size_t first_effort(bool joint, size_t budget) {
    return joint ? SC_MAX(4 * FIRST_EFFORT, SC_MIN(budget, SC_AES256_SAMPLES) / 64 / SC_POOL_GROUPS)
                 : FIRST_EFFORT;
}

static size_t most_effort(const estimator *self, size_t budget) {
    double need = 0;
    for (size_t c = 0; c < SC_COLUMNS; c++)
        need = fmax(need, sc_pool_need(self->pools[c]));
    return (size_t)fmin(MOST_EFFORT, floor(fmax(1, (double)budget / SC_POOL_GROUPS) / need));
}

static bool open_pools(estimator *self, sc_error *err) {
    for (size_t c = 0; c < SC_COLUMNS; c++)
        self->pools[c] = sc_pool_new(self->attack->round_one, self->key, c, &self->queries[c]);
    self->tables = sc_alloc_aligned(sc_column_answers_size(self->queries, SC_COLUMNS), 1);
    for (size_t c = 0, first = 0; c < SC_COLUMNS; first += self->queries[c++].count)
        sc_pool_set_tables(self->pools[c], self->tables + first);
    return self->attack->ask(self->attack->context, self->queries, self->tables, err);
}

static void draw_lefts(void *context, size_t column, size_t worker) {
    (void)worker;
    estimator *self = context;
    self->queries[column] =
        sc_pool_draw_lefts(self->pools[column], lefts_for(self->pools[column], self->effort),
                           sc_seed(self->settings->seed, column));
}

/* One call serves all the columns, since a call takes as long as some hundred lefts. */
static bool grow_pools(estimator *self, sc_error *err) {
    for (;;) {
        bool full = true;
        for (size_t c = 0; c < SC_COLUMNS; c++)
            full &= sc_pool_has(self->pools[c], lefts_for(self->pools[c], self->effort));
        if (full)
            return true;
        sc_parallel_for(SC_COLUMNS, draw_lefts, self);
        SC_SCOPED double *answer = sc_resize(NULL, sc_column_answers_size(self->queries, SC_COLUMNS), 1);
        if (!self->attack->ask(self->attack->context, self->queries, answer, err))
            return false;
        for (size_t c = 0; c < SC_COLUMNS; c++)
            sc_pool_add_answer(self->pools[c], &self->queries[c],
                               answer + sc_column_answers_size(self->queries, c) / sizeof *answer);
    }
}

static bool estimate(estimator *self, bool joint, sc_rank_result *result, sc_error *err) {
    const sc_rank_settings *settings = self->settings;
    for (size_t c = 0; c < SC_COLUMNS; c++)
        sc_pool_start(self->pools[c], joint);
    choose_delta(self, joint);
    *result = (sc_rank_result){.method = SC_RANK_MC};
    size_t budget = settings->samples ? settings->samples : SC_AES256_SAMPLES,
           first = first_effort(joint, budget);
    for (size_t effort = first, corrections = 0, forgotten = 0;;) {
        size_t most = most_effort(self, budget - forgotten);
        self->effort = effort = SC_MIN(effort, most);
        if (!grow_pools(self, err))
            return false;
        for (size_t c = 0; c < SC_COLUMNS; c++)
            result->samples =
                SC_MAX(result->samples, forgotten + lefts_for(self->pools[c], effort) * SC_POOL_GROUPS);
        self->points = points_for(effort, settings->bits);
        self->seed = sc_seed(settings->seed, SC_COLUMNS + effort);
        sc_parallel_for(SC_POOL_GROUPS, count_group, self);
        bool supported = summarise(self, result);
        double width = result->log2_high - result->log2_low, too_wide = width / settings->bits;
        result->converged = supported && width <= settings->bits;
        bool affordable = corrections < MOST_CORRECTIONS && result->samples <= budget / 2;
        if (!result->converged && affordable && correct_delta(self, effort <= first)) {
            corrections++;
            forgotten = result->samples;
            effort = first;
            continue;
        }
        if (result->converged || effort == most)
            break;
        effort = (size_t)ceil(effort * fmax(1.3, fmin(1.15 * pow(too_wide, 1.8), 8)));
    }
    if (result->log2_low > log2(0.999 * all_keys))
        result->flag = SC_KEY_BELOW_MEDIAN;
    return true;
}

static void rank_bytes(const estimator *self, const double *round_one, const uint8_t *key, double *ranks) {
    for (size_t b = 0; b < SC_AES_BLOCK; b++) {
        const sc_right_table *table = sc_pool_own_table(self->pools[b / SC_COLUMN_BYTES]);
        double row[SC_BYTE_VALUES];
        for (size_t v = 0; v < SC_BYTE_VALUES; v++)
            row[v] = table->bytes[b % SC_COLUMN_BYTES][v];
        ranks[b] = sc_rank_in_row(round_one + b * SC_BYTE_VALUES, SC_BYTE_VALUES, key[b]);
        ranks[SC_AES_BLOCK + b] = sc_rank_in_row(row, SC_BYTE_VALUES, key[SC_AES_BLOCK + b]);
    }
}

bool sc_rank_aes256(const sc_aes256_attack *attack, const uint8_t key[2 * SC_AES_BLOCK],
                    const sc_rank_settings *settings, bool with_joint, sc_aes256_ranks *ranks,
                    sc_error *err) {
    estimator self = {attack, key, settings};
    bool ok = open_pools(&self, err) && estimate(&self, false, &ranks->paper, err) &&
              (!with_joint || estimate(&self, true, &ranks->joint, err));
    if (ok)
        rank_bytes(&self, attack->round_one, key, ranks->byte_ranks);
    for (size_t c = 0; c < SC_COLUMNS; c++)
        sc_pool_free(self.pools[c]);
    free(self.tables);
    return ok;
}
