#include "rank/rank.h"

#include "base/memory.h"
#include "rank/exact.h"
#include "rank/histogram.h"
#include "rank/kernels.h"
#include "rank/montecarlo.h"

#include <math.h>

const char *const sc_rank_method_names[] = {"auto", "mc", "histogram", "exact", NULL};

/* What `auto` spends before it decides that a table is a hard one. */
enum { QUICK_WORK = 1 << 12, QUICK_LOG2_COUNT = 21, QUICK_SAMPLES = 1 << 13 };

enum { LARGE_TABLE = 1 << 22 };

/* A key in the last thousandth is all but never there by chance. */
static const double LAST_SHARE = 1e-3;

typedef struct {
    sc_costs costs;
    sc_rank_frame frame;
    double keys; /* the possible ones */
    sc_tilt tilt;
    sc_rank_settings settings;
} problem;

/* A count in both forms: the plain one is exact while small, and the log never overflows. */
typedef struct {
    double plain, log2;
} count;

/* Cancellation leaves the plain form of a difference of huge counts inexact, so it then follows the log. */
static count subtract(count a, count b) {
    if (a.plain < 0x1p53)
        return (count){a.plain - b.plain, log2(a.plain - b.plain)};
    double difference = sc_log2_subtract(a.log2, b.log2);
    return (count){fmax(exp2(difference), 0x1p53), difference};
}

static void set_counts(sc_rank_result *result, count better, count tied) {
    double rank = sc_log2_add(better.log2, sc_log2_add(tied.log2, 0) - 1);
    if (better.plain + tied.plain < 0x1p53)
        rank = log2(better.plain + (tied.plain + 1) / 2);
    *result = (sc_rank_result){rank,
                               rank,
                               rank,
                               .method = SC_RANK_EXACT,
                               .better = better.plain,
                               .tied = tied.plain,
                               .log2_better = better.log2,
                               .log2_tied = tied.log2};
}

static bool count_exactly(const problem *self, size_t work, sc_rank_result *result) {
    const sc_costs *costs = &self->costs;
    double ahead, tied;
    if (!sc_count_exactly(costs, work, &ahead, &tied))
        return false;
    count better = {ahead ? ahead * costs->factor : 0, log2(ahead) + costs->log2_factor};
    if (self->frame.mirrored)
        better = subtract((count){self->keys, self->frame.log2_keys},
                          (count){(ahead + tied) * costs->factor, log2(ahead + tied) + costs->log2_factor});
    set_counts(result, better, (count){tied * costs->factor, log2(tied) + costs->log2_factor});
    return true;
}

static bool narrow_enough(const problem *self, const sc_rank_result *result) {
    return result->log2_high - result->log2_low <= self->settings.bits;
}

static double delta_of(const problem *self, sc_tilt tilt) {
    return tilt.theta > 0 ? (self->frame.mirrored ? -1 : 1) * (tilt.theta / self->costs.gap) : 0;
}

static void sample(const problem *self, size_t budget, sc_rank_result *result) {
    sc_rank_settings settings = self->settings;
    settings.samples = SC_MIN(settings.samples, budget);
    sc_tilt tilt =
        settings.fixed_delta || settings.plain ? self->tilt : sc_tilt_steadied(&self->costs, self->tilt);
    sc_rank_by_sampling(&self->costs, self->frame, tilt, &settings, result);
    result->delta = settings.fixed_delta ? settings.delta : delta_of(self, tilt);
}

static void bin(const problem *self, sc_rank_result *result) {
    sc_rank_by_histogram(&self->costs, self->frame, self->tilt, self->settings.bits, result);
    result->delta = delta_of(self, self->tilt);
}

static void choose_and_rank(const problem *self, sc_rank_result *result) {
    const sc_costs *costs = &self->costs;
    bool few =
        costs->rows <= 2 || sc_tilt_log2_bound(costs, self->tilt) - costs->log2_factor < QUICK_LOG2_COUNT;
    if (few && count_exactly(self, QUICK_WORK, result))
        return;
    /* An ordinary table needs about 25 / bits^2 samples. */
    double bits = self->settings.bits;
    size_t quick = QUICK_SAMPLES + (size_t)fmin(500 / (bits * bits), (double)self->settings.samples);
    sample(self, quick, result);
    if (narrow_enough(self, result) || count_exactly(self, SC_EXACT_MOST_WORK, result) ||
        self->settings.samples <= quick)
        return;
    /* Sampling is slow where the count hangs on rare keys, which a histogram does not mind. */
    bin(self, result);
    if (narrow_enough(self, result))
        return;
    sc_rank_result sampled;
    sample(self, SIZE_MAX, &sampled);
    if (sampled.log2_high - sampled.log2_low < result->log2_high - result->log2_low)
        *result = sampled;
}

static bool estimate(problem *self, sc_rank_result *result, sc_error *err) {
    const sc_rank_settings *settings = &self->settings;
    const sc_costs *costs = &self->costs;
    /* No finite delta fits a key that ties for first or last, and it has no rows left to count. */
    if (settings->method == SC_RANK_EXACT || !costs->rows)
        return count_exactly(self, costs->rows ? SC_EXACT_MOST_WORK : 1, result) ||
               sc_refuse(err, "too many keys are near this one to count them exactly; use the method "
                              "'histogram' for certain bounds, or 'auto'");
    self->tilt = settings->fixed_delta
                     ? sc_tilt_at(costs, (float)fmin(fabs(settings->delta) * costs->gap, 1e15), NULL)
                     : sc_tilt_solve(costs);
    if (settings->method == SC_RANK_AUTO) {
        choose_and_rank(self, result);
    } else if (settings->method == SC_RANK_MC) {
        sample(self, SIZE_MAX, result);
    } else {
        bin(self, result);
        /* No bin is fine enough to split ties, but many ties make counting easy. */
        if (!narrow_enough(self, result))
            count_exactly(self, SC_EXACT_MOST_WORK, result);
    }
    return true;
}

static sc_rank_settings completed(sc_rank_settings settings) {
    if (!settings.samples)
        settings.samples = SC_RANK_SAMPLES;
    if (settings.method == SC_RANK_AUTO && (settings.fixed_delta || settings.plain || settings.bootstrap))
        settings.method = SC_RANK_MC;
    settings.fixed_delta &= settings.method == SC_RANK_MC;
    return settings;
}

/* Counting the keys behind and subtracting is safe once the key is a quarter of a deviation below the
 * mean, since a seventeenth of all keys are then ahead of it (Cantelli). */
static bool is_below_mean(sc_score_table table, const sc_row_survey *rows, const uint16_t *key) {
    double below = 0, variance = 0;
    for (size_t j = 0; j < table.subkeys; j++) {
        below += rows[j].best - table.scores[j * table.values + key[j]] - rows[j].mean;
        variance += rows[j].variance;
    }
    return variance > 0 && below > 0.25 * sqrt(variance);
}

/* It ties with every other impossible key. */
static void rank_impossible(sc_score_table table, const sc_row_survey *rows, count possible,
                            sc_rank_result *result) {
    double values = (double)table.values, log_share = 0;
    for (size_t j = 0; j < table.subkeys; j++)
        log_share += log1p(-(values - (double)rows[j].possible) / values);
    count all = {pow(values, (double)table.subkeys), (double)table.subkeys * log2(values)};
    count tied = subtract(all, possible);
    tied.log2 = all.log2 + log2(-expm1(log_share));
    set_counts(result, possible, tied);
    result->converged = true;
    result->flag = SC_KEY_IMPOSSIBLE;
}

bool sc_rank(sc_score_table table, const uint16_t *key, const sc_rank_settings *settings,
             sc_rank_result *result, sc_error *err) {
    SC_SCOPED sc_row_survey *rows = SC_NEW(sc_row_survey, SC_MIN(table.subkeys, SC_MAX_SUBKEYS));
    if (!sc_table_survey(table, rows, err))
        return false;
    /* Costs and alias tables take up to 20 bytes a score, beside the table's own 8. */
    size_t cells = table.subkeys * table.values;
    if (cells >= LARGE_TABLE && !sc_memory_fits(28.0 * (double)cells, "ranking this table", err))
        return false;
    problem self = {.keys = 1, .settings = completed(*settings)};
    bool possible = true;
    for (size_t j = 0; j < table.subkeys; j++) {
        if (key[j] >= table.values)
            return sc_refuse(err, "subkey %zu of the key is past the table's %zu values", j, table.values);
        possible &= sc_guess_possible(&rows[j], table.scores[j * table.values + key[j]]);
        self.keys *= (double)rows[j].possible;
        self.frame.log2_keys += log2((double)rows[j].possible);
    }
    if (!possible) {
        rank_impossible(table, rows, (count){self.keys, self.frame.log2_keys}, result);
        return true;
    }
    bool fixed = self.settings.fixed_delta;
    self.frame.mirrored = fixed ? settings->delta < 0 : is_below_mean(table, rows, key);
    self.costs = sc_costs_new(table, rows, key, self.frame.mirrored, !fixed);
    bool done = estimate(&self, result, err);
    sc_costs_free(&self.costs);
    if (!done)
        return false;
    result->converged = narrow_enough(&self, result);
    if (result->log2_low > (double)table.subkeys * log2((double)table.values) + log2(1 - LAST_SHARE))
        result->flag = SC_KEY_BELOW_MEDIAN;
    return true;
}

bool sc_rank_bytes(sc_score_table table, const uint8_t *key, const sc_rank_settings *settings,
                   sc_rank_result *result, sc_error *err) {
    SC_SCOPED uint16_t *wide = SC_NEW(uint16_t, table.subkeys);
    for (size_t j = 0; j < table.subkeys; j++)
        wide[j] = key[j];
    return sc_rank(table, wide, settings, result, err);
}

double sc_rank_in_row(const double *row, size_t values, size_t value) {
    return (double)(SC_KERNELS(sc_rank)->twice_ahead(row, values, row[value]) + 1) / 2;
}
