#include "rank/montecarlo.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/sorting.h"
#include "rank/alias.h"
#include "rank/block.h"
#include "rank/kernels.h"

#include <math.h>

enum {
    THREAD_WORTH = 1 << 18,   /* draws that repay starting a thread */
    UNSEEN = 3,               /* draws of the heaviest kind that are assumed to have been missed */
    REPLICATES = 2000,        /* of the bootstrap, */
    BOOTSTRAP_BLOCKS = 1 << 6 /* which resamples at most this many blocks */
};

/* A quarter of a block gives an ordinary table an interval of 0.35 bit. */
static const double WIDE_BITS = 0.5;

typedef struct {
    const sc_costs *costs;
    const sc_rank_settings *settings;
    float theta;
    size_t block, slots;
    uint32_t *alias;
    uint8_t *side; /* the half that each row belongs to */
} sampler;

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
    size_t most = settings->bits >= WIDE_BITS ? SC_BLOCK / 4 : SC_BLOCK,
           blocks = (settings->samples + most - 1) / most;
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

static void sample_block(const sampler *self, size_t index, sc_block *block) {
    const sc_costs *costs = self->costs;
    int64_t sums[2][SC_BLOCK] = {0};
    uint64_t seed = sc_seed(self->settings->seed, index);
    for (size_t j = 0; j < costs->rows; j++)
        SC_KERNELS(sc_rank)->draw(self->alias + j * self->slots, sc_alias_slots(costs->counts[j]) - 1,
                                  costs->cost + j * costs->stride, sc_seed(seed, j), sc_padded(self->block),
                                  sums[self->side[j]]);
    if (self->settings->plain)
        sc_block_weigh_alone(block, costs, self->theta, sums[0], self->block);
    else
        sc_block_weigh_joined(block, costs, self->theta, sums[0], sums[1], self->block);
}

typedef struct {
    const sampler *sampler;
    size_t first;
    sc_block_summary *summaries;
} round_job;

static void sample_job(void *context, size_t index, size_t worker) {
    (void)worker;
    round_job *self = context;
    sc_block block;
    sample_block(self->sampler, self->first + index, &block);
    self->summaries[index] = block.summary;
}

/* Adds blocks [first, end) to the sums in `total`, in order. */
static void sample_round(const sampler *self, size_t first, size_t end, sc_block_summary *total) {
    SC_SCOPED sc_block_summary *summaries = SC_NEW(sc_block_summary, end - first);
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

/* How far resampling moves the mean weight, at the percentiles that match three standard errors. */
static void bootstrap(const sampler *self, size_t blocks, double *down, double *up) {
    double moves[REPLICATES] = {0};
    size_t used = SC_MIN(blocks, BOOTSTRAP_BLOCKS), n = self->block;
    sc_random random = {.seed = sc_seed_named(self->settings->seed, "bootstrap")};
    for (size_t b = 0; b < used; b++) {
        sc_block block;
        sample_block(self, b, &block);
        for (size_t side = 0; side < block.sides; side++) {
            float weights[SC_BLOCK];
            sc_block_list(&block, side, weights);
            for (size_t r = 0; r < REPLICATES; r++) {
                double sum = 0;
                for (size_t i = 0; i < n; i++)
                    sum += weights[sc_random_below(&random, n)];
                moves[r] += (sum / (double)n - block.summary.mean) / sqrt((double)(used * blocks));
            }
        }
    }
    sc_sort_doubles(moves, REPLICATES);
    size_t tail = (size_t)(0.00135 * REPLICATES);
    *down = moves[tail];
    *up = moves[REPLICATES - 1 - tail];
}

void sc_rank_by_sampling(const sc_costs *costs, sc_rank_frame frame, sc_tilt tilt,
                         const sc_rank_settings *settings, sc_rank_result *result) {
    SC_CLEANUP(sampler_free) sampler self = sampler_new(costs, tilt.theta, settings);
    size_t budget = SC_MAX(settings->samples / self.block, 1), blocks = 0;
    double log2_bound = sc_tilt_log2_bound(costs, tilt), mean = 0;
    sc_block_summary total = {0};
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
