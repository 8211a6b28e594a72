#include "rank/montecarlo.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "rank/alias.h"
#include "rank/kernels.h"
#include "rank/sort.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 1024,             /* samples that are recombined with each other; blocks are independent */
    THREAD_WORTH = 1 << 18,   /* draws that repay starting a thread */
    UNSEEN = 3,               /* draws of the heaviest kind that are assumed to have been missed */
    REPLICATES = 2000,        /* of the bootstrap, */
    BOOTSTRAP_BLOCKS = 1 << 6 /* which resamples at most this many blocks */
};

typedef struct {
    const sc_costs *costs;
    const sc_rank_settings *settings;
    float theta;
    size_t block, slots;
    uint32_t *alias;
    uint8_t *side; /* the half that each row belongs to */
} sampler;

/* Weights are relative to that of a key that ties with the known one, so at most 1. */
typedef struct {
    double mean, variance; /* of the block's estimate */
    double heaviest;       /* the square of the most that one sample could weigh, summed over the sides */
    double ahead;
} block_summary;

typedef struct {
    int64_t sums[2][BLOCK], scratch[BLOCK];
    float weight[2][BLOCK]; /* of each half: the mean over the keys that it is part of */
    size_t sides;
} block_samples;

static void build_alias(void *context, size_t row, size_t worker) {
    (void)worker;
    sampler *self = context;
    const sc_costs *costs = self->costs;
    SC_SCOPED float *weights = SC_NEW_ALIGNED(float, costs->stride);
    SC_KERNELS(sc_rank)->weights(costs->relative + row * costs->stride, costs->stride, self->theta, weights);
    sc_alias_build(weights, costs->counts[row], self->alias + row * self->slots);
}

static void for_each(size_t count, size_t draws, sc_job *job, void *context) {
    if (draws >= THREAD_WORTH) {
        sc_parallel_for(count, job, context);
        return;
    }
    for (size_t i = 0; i < count; i++)
        job(context, i, 0);
}

static sampler sampler_new(const sc_costs *costs, float theta, const sc_rank_settings *settings) {
    sampler self = {.costs = costs, .settings = settings, .theta = theta};
    size_t blocks = (settings->samples + BLOCK - 1) / BLOCK;
    self.block = SC_MAX(settings->samples / blocks, 2);
    self.slots = sc_alias_slots(costs->stride);
    self.alias = SC_NEW_ALIGNED(uint32_t, costs->rows * self.slots);
    for_each(costs->rows, 8 * costs->rows * self.slots, build_alias, &self);

    /* Recombining gains most when the halves vary alike. */
    SC_SCOPED double *variances = SC_NEW(double, costs->rows);
    double spread[2] = {0};
    sc_tilt_at(costs, theta, variances);
    self.side = SC_NEW(uint8_t, costs->rows);
    for (size_t j = 0; j < costs->rows && !settings->plain; j++) {
        self.side[j] = spread[1] < spread[0];
        spread[self.side[j]] += variances[j];
    }
    return self;
}

static void sampler_free(sampler *self) {
    free(self->alias);
    free(self->side);
}

static size_t padded(size_t n) {
    return (n + 15) / 16 * 16;
}

/* Turns distances ahead of the known key, in cost, into weights. */
static void decay(const sampler *self, float *x) {
    for (size_t i = self->block; i % 16; i++)
        x[i] = 0;
    SC_KERNELS(sc_rank)->weights(x, padded(self->block), self->theta / (float)self->costs->limit, x);
}

static void weigh_alone(const sampler *self, block_samples *samples, block_summary *summary) {
    const int64_t *sums = samples->sums[0], limit = self->costs->limit, slack = self->costs->slack;
    float *weight = samples->weight[0];
    for (size_t i = 0; i < self->block; i++)
        weight[i] = (float)SC_MAX(limit - sums[i], 0);
    decay(self, weight);
    for (size_t i = 0; i < self->block; i++) {
        float share = 0.5f * (float)((sums[i] < limit - slack) + (sums[i] <= limit + slack));
        weight[i] *= share;
        summary->ahead += share / (double)self->block;
    }
    summary->heaviest = 1;
}

/* Joins each of x to all of y. Both are sorted. */
static void weigh_joined(const sampler *self, const int64_t *x, const int64_t *y, float *weight,
                         block_summary *summary) {
    size_t n = self->block, ahead = 0;
    int64_t limit = self->costs->limit, slack = self->costs->slack;
    /* running[j]: the weight of y[0 .. j), if y[j - 1] weighs 1. */
    float running[BLOCK + 1], steps[BLOCK], heaviest = 0;
    for (size_t j = 0; j < n; j++)
        steps[j] = (float)(y[j] - y[j - (j > 0)]);
    decay(self, steps);
    running[0] = 0;
    for (size_t j = 0; j < n; j++) {
        running[j + 1] = running[j] * steps[j] + 1;
        heaviest = SC_MAX(heaviest, running[j + 1]);
    }

    uint16_t reached[BLOCK]; /* how many of y make a key that is ahead or tied */
    for (size_t i = 0, j = n; i < n;) {
        size_t behind = j && y[j - 1] + x[i] > limit + slack;
        reached[i] = (uint16_t)j;
        j -= behind;
        i += 1 - behind;
    }
    for (size_t i = 0; i < n; i++)
        steps[i] = reached[i] ? (float)SC_MAX(limit - x[i] - y[reached[i] - 1], 0) : 0;
    decay(self, steps);
    for (size_t i = 0, strict = n; i < n; i++) {
        strict = SC_MIN(strict, reached[i]);
        while (strict && y[strict - 1] + x[i] >= limit - slack)
            strict--;
        weight[i] = (running[reached[i]] * steps[i] - 0.5f * (float)(reached[i] - strict)) / (float)n;
        ahead += reached[i] + strict;
    }
    summary->ahead = 0.5 * (double)ahead / (double)(n * n);
    summary->heaviest += (double)heaviest * heaviest / (double)(n * n);
}

static block_summary sample_block(const sampler *self, size_t index, block_samples *samples) {
    const sc_costs *costs = self->costs;
    size_t n = self->block;
    uint64_t seed = sc_seed(self->settings->seed, index);
    memset(samples->sums, 0, sizeof samples->sums);
    for (size_t j = 0; j < costs->rows; j++)
        SC_KERNELS(sc_rank)->draw(self->alias + j * self->slots, sc_alias_slots(costs->counts[j]) - 1,
                                  costs->cost + j * costs->stride, sc_seed(seed, j), padded(n),
                                  samples->sums[self->side[j]]);
    block_summary summary = {0};
    samples->sides = self->settings->plain ? 1 : 2;
    if (self->settings->plain) {
        weigh_alone(self, samples, &summary);
    } else {
        sc_sort_costs(samples->sums[0], n, samples->scratch);
        sc_sort_costs(samples->sums[1], n, samples->scratch);
        weigh_joined(self, samples->sums[0], samples->sums[1], samples->weight[0], &summary);
        weigh_joined(self, samples->sums[1], samples->sums[0], samples->weight[1], &summary);
    }
    for (size_t side = 0; side < samples->sides; side++) {
        double sum = 0, squares = 0;
        for (size_t i = 0; i < n; i++) {
            double weight = samples->weight[side][i];
            sum += weight;
            squares += weight * weight;
        }
        summary.mean = sum / (double)n;
        summary.variance += fmax(squares - sum * summary.mean, 0) / (double)(n * (n - 1));
    }
    return summary;
}

typedef struct {
    const sampler *sampler;
    size_t first;
    block_summary *summaries;
} round_job;

static void sample_job(void *context, size_t index, size_t worker) {
    (void)worker;
    round_job *self = context;
    block_samples samples;
    self->summaries[index] = sample_block(self->sampler, self->first + index, &samples);
}

/* Adds blocks [first, end) to the sums in `total`, in order. */
static void sample_round(const sampler *self, size_t first, size_t end, block_summary *total) {
    SC_SCOPED block_summary *summaries = SC_NEW(block_summary, end - first);
    for_each(end - first, (end - first) * self->block * (self->costs->rows + 32), sample_job,
             &(round_job){self, first, summaries});
    for (size_t b = 0; b < end - first; b++) {
        total->mean += summaries[b].mean;
        total->variance += summaries[b].variance;
        total->heaviest = fmax(total->heaviest, summaries[b].heaviest);
        total->ahead += summaries[b].ahead;
    }
}

/* The ranks for a mean weight and its interval. With no hit, only the interval means anything. */
static sc_log2_count ranks_for(sc_rank_frame frame, double log2_bound, double mean, double low, double high) {
    sc_log2_count count = {log2(fmin(mean, 1)) + log2_bound, log2(fmax(low, 0)) + log2_bound,
                           log2(fmin(high, 1)) + log2_bound};
    if (mean <= 0)
        count.estimate = fmin(count.high, frame.log2_keys) / 2;
    return sc_rank_of_count(frame, count);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* How far resampling moves the mean weight, at the percentiles that match three standard errors. */
static void bootstrap(const sampler *self, size_t blocks, double *down, double *up) {
    double moves[REPLICATES] = {0};
    size_t used = SC_MIN(blocks, BOOTSTRAP_BLOCKS), n = self->block;
    sc_random random = {.seed = sc_seed_named(self->settings->seed, "bootstrap")};
    for (size_t b = 0; b < used; b++) {
        block_samples samples;
        double mean = sample_block(self, b, &samples).mean;
        for (size_t r = 0; r < REPLICATES; r++)
            for (size_t side = 0; side < samples.sides; side++) {
                double sum = 0;
                for (size_t i = 0; i < n; i++)
                    sum += samples.weight[side][sc_random_below(&random, n)];
                moves[r] += (sum / (double)n - mean) / sqrt((double)(used * blocks));
            }
    }
    qsort(moves, REPLICATES, sizeof *moves, compare_doubles);
    size_t tail = (size_t)(0.00135 * REPLICATES);
    *down = moves[tail];
    *up = moves[REPLICATES - 1 - tail];
}

void sc_rank_by_sampling(const sc_costs *costs, sc_rank_frame frame, sc_tilt tilt,
                         const sc_rank_settings *settings, sc_rank_result *result) {
    SC_CLEANUP(sampler_free) sampler self = sampler_new(costs, tilt.theta, settings);
    size_t budget = SC_MAX(settings->samples / self.block, 1), blocks = 0;
    double log2_bound = sc_tilt_log2_bound(costs, tilt), mean = 0;
    block_summary total = {0};
    sc_log2_count rank = {0};
    for (size_t wanted = 1; blocks < wanted;) {
        sample_round(&self, blocks, wanted, &total);
        blocks = wanted;
        double n = (double)(blocks * self.block), pairs = n * (double)self.block;
        double unseen = UNSEEN * (total.heaviest / (n * n) + 1 / (pairs * pairs));
        double error = 3 * sqrt(total.variance / (double)(blocks * blocks) + unseen);
        mean = total.mean / (double)blocks;
        rank = ranks_for(frame, log2_bound, mean, mean - error, mean + error);
        double excess = (rank.high - rank.low) / settings->bits;
        if (!(excess <= 1))
            wanted = SC_MIN(budget, blocks + (size_t)ceil((double)blocks * fmin(excess * excess - 1, 7)));
    }
    double ahead = total.ahead / (double)blocks;
    *result = (sc_rank_result){rank.estimate,
                               rank.low,
                               rank.high,
                               .method = SC_RANK_MC,
                               .samples = blocks * self.block,
                               .share_above = frame.mirrored ? 1 - ahead : ahead};
    if (settings->bootstrap) {
        double down, up;
        bootstrap(&self, blocks, &down, &up);
        rank = ranks_for(frame, log2_bound, mean, mean + down, mean + up);
        result->bootstrapped = true;
        result->log2_bootstrap_low = rank.low;
        result->log2_bootstrap_high = rank.high;
    }
}
