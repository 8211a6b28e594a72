#include "rank/aes256_group.h"

#include "base/memory.h"
#include "rank/sort.h"

#include <math.h>

/* Equal scores differ by less than this after their sums in different orders. */
static const double rounding = 1e-9;

typedef struct {
    double *scores;
    size_t own; /* how many are the key's own two columns */
    double log_weight, mean, variance;
} half_keys;

static half_keys draw_half(sc_pool *const *pools, size_t group, size_t count, sc_random *random) {
    SC_SCOPED sc_pool_point *points = SC_NEW_ALIGNED(sc_pool_point, 2 * count);
    SC_SCOPED uint32_t *order = SC_NEW_ALIGNED(uint32_t, count);
    half_keys half = {.scores = SC_NEW_ALIGNED(double, count)};
    for (size_t side = 0; side < 2; side++)
        half.log_weight += sc_pool_draw(pools[side], group, random, points + side * count, count);
    sc_random_order(random, order, count);
    for (size_t i = 0; i < count; i++) {
        const sc_pool_point *a = &points[i], *b = &points[count + order[i]];
        half.scores[i] = a->score + b->score;
        half.own += a->own && b->own;
        half.mean += half.scores[i];
        half.variance += half.scores[i] * half.scores[i];
    }
    half.mean /= (double)count;
    half.variance = fmax(half.variance / (double)count - half.mean * half.mean, 0);
    return half;
}

/* Sorts in fixed point, and returns the step that the values were rounded to. */
static double sort_scores(double *scores, size_t count) {
    double largest = 1;
    for (size_t i = 0; i < count; i++)
        largest = SC_MAX(largest, fabs(scores[i]));
    const double middle = 0x1p52, step = ldexp(1, ilogb(largest) + 1 - 52), steps = 1 / step;
    SC_SCOPED int64_t *fixed = SC_NEW_ALIGNED(int64_t, 2 * count);
    for (size_t i = 0; i < count; i++)
        fixed[i] = (int64_t)(scores[i] * steps + middle);
    sc_sort_costs(fixed, count, fixed + count);
    for (size_t i = 0; i < count; i++)
        scores[i] = ((double)fixed[i] - middle) * step;
    return step;
}

typedef struct {
    double weight; /* the sum of e^(-delta (a + b)) over the pairs with a + b > 0 */
    double better, tied;
} pair_counts;

/* Both are ascending. As a rises, more of the highest b join; their weights are kept relative to the lowest.
 */
static pair_counts count_pairs(const double *a, const double *b, size_t count, double delta,
                               double tolerance) {
    pair_counts counts = {0};
    double joined = 0;
    for (size_t i = 0, above = count, level = count; i < count; i++) {
        for (; above > 0 && a[i] + b[above - 1] > tolerance; above--)
            joined = 1 + (above < count ? joined * exp(delta * (b[above - 1] - b[above])) : 0);
        while (level > 0 && a[i] + b[level - 1] >= -tolerance)
            level--;
        if (above < count)
            counts.weight += joined * exp(-delta * (a[i] + b[above]));
        counts.better += (double)(count - above);
        counts.tied += (double)(above - level);
    }
    return counts;
}

sc_group_estimate sc_group_count(sc_pool *const pools[SC_COLUMNS], size_t group, size_t points, double delta,
                                 uint64_t seed) {
    sc_random random = {.seed = seed};
    half_keys a = draw_half(pools, group, points, &random), b = draw_half(pools + 2, group, points, &random);
    double tolerance = rounding + sort_scores(a.scores, points) + sort_scores(b.scores, points);
    pair_counts counts = count_pairs(a.scores, b.scores, points, delta, tolerance);
    free(a.scores);
    free(b.scores);
    double keys = (double)points * points, log_weight = a.log_weight + b.log_weight;
    double others = counts.weight + (counts.tied - (double)a.own * b.own) / 2;
    return (sc_group_estimate){log_weight, log_weight + log(others / keys),
                               (counts.better + counts.tied / 2) / keys, a.mean + b.mean,
                               a.variance + b.variance};
}
