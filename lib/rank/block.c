#include "rank/block.h"

#include "base/memory.h"
#include "rank/kernels.h"
#include "rank/sort.h"

#include <math.h>

enum { LEFT, RIGHT };

/* Turns n distances in cost into the factors by which weights fall over them. */
static void decay(const sc_costs *costs, float theta, float *x, size_t n) {
    for (size_t i = n; i < sc_padded(n); i++)
        x[i] = 0;
    SC_KERNELS(sc_rank)->weights(x, sc_padded(n), theta / (float)costs->limit, x);
}

static void summarise(sc_block *block, size_t n) {
    for (size_t side = 0; side < block->sides; side++) {
        double sums[2];
        SC_KERNELS(sc_rank)->weighted_sums(block->weight[side], block->count[side], block->groups, sums);
        double sum = sums[0], squares = sums[1];
        block->summary.mean = sum / (double)n;
        block->summary.variance += fmax(squares - sum * block->summary.mean, 0) / (double)(n * (n - 1));
    }
}

void sc_block_weigh_alone(sc_block *block, const sc_costs *costs, float theta, const int64_t *sums,
                          size_t n) {
    float *weight = block->weight[LEFT];
    block->sides = 1;
    block->groups = n;
    block->summary = (sc_block_summary){.heaviest = 1};
    for (size_t i = 0; i < n; i++)
        weight[i] = (float)SC_MAX(costs->limit - sums[i], 0);
    decay(costs, theta, weight, n);
    for (size_t i = 0; i < n; i++) {
        int64_t lead = costs->limit - sums[i];
        float share = 0.5f * (float)((lead > costs->slack) + (lead >= -costs->slack));
        weight[i] *= share;
        block->count[LEFT][i] = 1;
        block->summary.ahead += share / (double)n;
    }
    summarise(block, n);
}

/* Puts both sides on one line: a left half at its cost, and a right half at what it leaves of the limit.
 * A key is then ahead if its left half comes first, and ties if both are in one group. `gaps` gets each
 * group's distance from the one before. */
static void line_up(sc_block *block, const sc_costs *costs, const int64_t *left, const int64_t *right,
                    size_t n, float *gaps) {
    /* Halves past the limit are clamped well clear of it, so that they join no group of ties. */
    int64_t line[2 * SC_BLOCK], scratch[2 * SC_BLOCK], margin = costs->limit / 16,
                                                       far = costs->limit + margin;
    for (size_t i = 0; i < n; i++) {
        line[2 * i] = 2 * (margin + SC_MIN(left[i], far)) + LEFT;
        line[2 * i + 1] = 2 * (far - SC_MIN(right[i], far)) + RIGHT;
    }
    sc_sort_costs(line, 2 * n, scratch);
    size_t group = 0;
    uint16_t members = 0, rights = 0;
    gaps[0] = 0;
    for (size_t i = 0; i < 2 * n; i++) {
        int64_t gap = (line[SC_MIN(i + 1, 2 * n - 1)] >> 1) - (line[i] >> 1);
        rights += line[i] & 1;
        block->count[RIGHT][group] = rights;
        block->count[LEFT][group] = ++members - rights;
        gaps[group + 1] = (float)gap;
        if (gap > costs->slack) {
            group++;
            members = rights = 0;
        }
    }
    block->groups = group + 1;
}

void sc_block_weigh_joined(sc_block *block, const sc_costs *costs, float theta, const int64_t *left,
                           const int64_t *right, size_t n) {
    float steps[2 * SC_BLOCK + 1], each = 1 / (float)n;
    block->sides = 2;
    line_up(block, costs, left, right, n, steps);
    decay(costs, theta, steps, block->groups);

    /* The weight of the left halves before a group, and of the right halves after one. */
    float before = 0, after = 0, most_before = 0, most_after = 0;
    size_t lefts = 0, twice_ahead = 0;
    for (size_t up = 0, down = block->groups - 1; up < block->groups; up++, down--) {
        float new_left = each * (float)block->count[LEFT][up],
              new_right = each * (float)block->count[RIGHT][down];
        before = before * steps[up] + new_left;
        after += new_right;
        block->weight[RIGHT][up] = before - 0.5f * new_left;
        block->weight[LEFT][down] = after - 0.5f * new_right;
        most_before = SC_MAX(most_before, before);
        most_after = SC_MAX(most_after, after);
        after *= steps[down];
        twice_ahead += block->count[RIGHT][up] * (2 * lefts + block->count[LEFT][up]);
        lefts += block->count[LEFT][up];
    }
    block->summary = (sc_block_summary){.heaviest = most_before * most_before + most_after * most_after,
                                        .ahead = (double)twice_ahead / (double)(2 * n * n)};
    summarise(block, n);
}

void sc_block_list(const sc_block *block, size_t side, float *weights) {
    for (size_t g = 0; g < block->groups; g++)
        for (size_t i = 0; i < block->count[side][g]; i++)
            *weights++ = block->weight[side][g];
}
