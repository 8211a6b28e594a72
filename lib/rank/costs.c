#include "rank/costs.h"

#include "base/memory.h"
#include "rank/kernels.h"

#include <math.h>

static bool refuse_row(const double *scores, size_t values, size_t subkey, sc_error *err) {
    for (size_t value = 0; value < values; value++)
        if (!(scores[value] < INFINITY))
            return sc_refuse(err, "subkey %zu has the score %s for guess %zu; scores are finite, or -inf",
                             subkey, isnan(scores[value]) ? "NaN" : "+inf", value);
    return sc_refuse(err, "every guess of subkey %zu is impossible (-inf); one of them must be right",
                     subkey);
}

bool sc_table_survey(sc_score_table table, sc_row_survey *rows, sc_error *err) {
    if (table.subkeys < 1 || table.subkeys > SC_MAX_SUBKEYS || table.values < 2 ||
        table.values > SC_MAX_VALUES)
        return sc_refuse(err, "the table is %zu x %zu; it needs 1 to %d rows (subkeys) of 2 to %d values",
                         table.subkeys, table.values, SC_MAX_SUBKEYS, SC_MAX_VALUES);
    for (size_t j = 0; j < table.subkeys; j++) {
        const double *scores = table.scores + j * table.values;
        if (!SC_KERNELS(sc_rank)->survey(scores, table.values, &rows[j]))
            return refuse_row(scores, table.values, j, err);
    }
    return true;
}

static double distance(const sc_row_survey *row, double score, bool mirrored) {
    return mirrored ? score - row->worst : row->best - score;
}

/* A row whose kept values all cost nothing only multiplies the count. */
static void add_row(sc_costs *costs, const double *scores, size_t values, sc_row_survey row, bool mirrored,
                    bool pruned, double scale) {
    int64_t *cost = costs->cost + costs->rows * costs->stride, any = 0;
    float *relative = costs->relative + costs->rows * costs->stride;
    double clamp = 2 * (double)costs->limit;
    double kept_below = pruned ? (double)(costs->limit + costs->slack) + 0.5 : INFINITY;
    double per_limit = 1 / (double)SC_MAX(costs->limit, 1);
    size_t count = 0;
    for (size_t value = 0; value < values; value++) {
        double exact = distance(&row, scores[value], mirrored) * scale;
        if (!sc_guess_possible(&row, scores[value]) || exact >= kept_below)
            continue;
        any |= cost[count] = (int64_t)(SC_MIN(exact, clamp) + 0.5);
        relative[count++] = (float)SC_MIN(exact * per_limit, SC_NO_COST);
    }
    if (!any) {
        costs->log2_factor += log2((double)count);
        costs->factor *= (double)count;
        return;
    }
    costs->counts[costs->rows++] = count;
    for (; count < costs->stride; count++)
        relative[count] = SC_NO_COST;
}

sc_costs sc_costs_new(sc_score_table table, const sc_row_survey *rows, const uint16_t *key, bool mirrored,
                      bool pruned) {
    sc_costs costs = {.stride = sc_padded(table.values), .factor = 1};
    costs.counts = SC_NEW(size_t, table.subkeys);
    costs.cost = SC_NEW_ALIGNED(int64_t, table.subkeys * costs.stride);
    costs.relative = SC_NEW_ALIGNED(float, table.subkeys *costs.stride);
    for (size_t j = 0; j < table.subkeys; j++)
        costs.gap += distance(&rows[j], table.scores[j * table.values + key[j]], mirrored);

    /* A power of two keeps scores that lie on a binary grid on it. */
    int exponent;
    frexp(costs.gap, &exponent);
    double scale = ldexp(1, costs.gap > 0 ? SC_MIN(SC_COST_BITS - exponent, 1023) : 1023);
    for (size_t j = 0; j < table.subkeys; j++)
        costs.limit += llround(distance(&rows[j], table.scores[j * table.values + key[j]], mirrored) * scale);
    costs.slack = costs.limit ? (int64_t)table.subkeys + 4 : 0;
    for (size_t j = 0; j < table.subkeys; j++)
        add_row(&costs, table.scores + j * table.values, table.values, rows[j], mirrored,
                pruned || !costs.limit, scale);
    return costs;
}

void sc_costs_free(sc_costs *costs) {
    free(costs->counts);
    free(costs->cost);
    free(costs->relative);
}

double sc_log2_add(double a, double b) {
    double high = fmax(a, b), low = fmin(a, b);
    return low == -INFINITY ? high : high + log2(1 + exp2(low - high));
}

double sc_log2_subtract(double a, double b) {
    return a > b ? a + log2(-expm1((b - a) * M_LN2)) : -INFINITY;
}

static double rank_of(sc_rank_frame frame, double count) {
    double ahead = frame.mirrored ? sc_log2_subtract(frame.log2_keys, fmax(count, -1)) : count;
    return fmin(sc_log2_add(fmax(ahead, -1), -1), frame.log2_keys);
}

sc_log2_count sc_rank_of_count(sc_rank_frame frame, sc_log2_count count) {
    double low = rank_of(frame, count.low), high = rank_of(frame, count.high);
    return (sc_log2_count){rank_of(frame, count.estimate), fmin(low, high), fmax(low, high)};
}
