#include "attack/repeats.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/sorting.h"
#include "rank/rank.h"

#include <cblas.h>
#include <math.h>

typedef struct {
    const sc_trace_runs *runs;
    sc_shuffles shuffles;
    const sc_range *groups;
    uint64_t seed;
    double *log2_ranks, *subkey_ranks;
    sc_error *errors; /* by worker */
} repetition;

static size_t width_of(const sc_trace_runs *runs) {
    return sc_evidence_width(runs->correlation);
}

/* Here and below, `evidence` is of those subkeys alone. */
static void add_runs(const sc_trace_runs *runs, sc_range range, sc_range subkeys, double *evidence) {
    size_t width = width_of(runs);
    for (size_t run = range.first; run < range.end; run++)
        cblas_daxpy((int)(sc_range_length(subkeys) * width), 1,
                    runs->evidence + (run * runs->subkeys + subkeys.first) * width, 1, evidence, 1);
}

static bool all_first(const double *subkey_ranks, size_t count) {
    bool found = true;
    for (size_t j = 0; j < count; j++)
        found &= subkey_ranks[j] == 1;
    return found;
}

/* With `log2_rank`, the subkeys are all that there are. */
static void rank_evidence(const sc_trace_runs *runs, sc_range subkeys, const double *evidence, uint64_t seed,
                          double *subkey_ranks, double *log2_rank, sc_error *err) {
    size_t count = sc_range_length(subkeys);
    SC_SCOPED double *of_correlations = runs->correlation ? SC_NEW(double, (count * SC_VALUES)) : NULL;
    if (runs->correlation)
        sc_evidence_scores(evidence, true, count, of_correlations);
    const double *scores = runs->correlation ? of_correlations : evidence;
    for (size_t j = subkeys.first; j < subkeys.end; j++)
        subkey_ranks[j] = sc_rank_in_row(scores + (j - subkeys.first) * SC_VALUES, SC_VALUES, runs->key[j]);
    if (!log2_rank)
        return;
    sc_rank_result result = {0};
    if (!all_first(subkey_ranks, count))
        sc_rank_bytes((sc_score_table){scores, count, SC_VALUES}, runs->key,
                      &(sc_rank_settings){.bits = SC_REPEAT_BITS, .seed = seed}, &result, err);
    *log2_rank = result.log2_rank;
}

/* Where the key is not ranked, a few subkeys go through all the orders while their evidence is in the cache.
 */
static size_t subkeys_together(const repetition *job) {
    return job->shuffles.key_rank ? job->runs->subkeys : 2;
}

static void follow_order(void *context, size_t index, size_t worker) {
    const repetition *job = context;
    const sc_trace_runs *runs = job->runs;
    const sc_shuffles *plan = &job->shuffles;
    size_t number = index % plan->orders, first = index / plan->orders * subkeys_together(job);
    sc_range subkeys = {first, SC_MIN(first + subkeys_together(job), runs->subkeys)};
    sc_random random = {.seed = sc_seed(job->seed, number)};
    SC_SCOPED uint32_t *order = SC_NEW(uint32_t, plan->unit_count);
    SC_SCOPED double *evidence = SC_NEW(double, (sc_range_length(subkeys) * width_of(runs)));
    sc_random_order(&random, order, plan->unit_count);
    for (size_t rung = 0, added = 0, at = number * plan->rung_count; rung < plan->rung_count; rung++, at++) {
        for (; added < plan->rungs[rung]; added++)
            add_runs(runs, plan->units[order[added]], subkeys, evidence);
        rank_evidence(runs, subkeys, evidence, sc_random_bits(&random),
                      job->subkey_ranks + at * runs->subkeys, plan->key_rank ? &job->log2_ranks[at] : NULL,
                      &job->errors[worker]);
    }
}

static void rank_group(void *context, size_t index, size_t worker) {
    const repetition *job = context;
    sc_range all = {0, job->runs->subkeys};
    size_t size = all.end * width_of(job->runs);
    SC_SCOPED double *evidence = SC_NEW(double, size + all.end);
    add_runs(job->runs, job->groups[index], all, evidence);
    rank_evidence(job->runs, all, evidence, sc_seed(job->seed, index), evidence + size,
                  &job->log2_ranks[index], &job->errors[worker]);
}

static bool repeat(repetition job, size_t count, sc_job *each, sc_error *err) {
    SC_SCOPED sc_error *errors = job.errors = SC_NEW(sc_error, sc_threads());
    sc_parallel_for(count, each, &job);
    for (size_t worker = 0; worker < sc_threads(); worker++)
        if (errors[worker].kind) {
            *err = errors[worker];
            return false;
        }
    return true;
}

bool sc_repeat_orders(const sc_trace_runs *runs, sc_shuffles shuffles, uint64_t seed, double *log2_ranks,
                      double *subkey_ranks, sc_error *err) {
    repetition job = {runs, shuffles, .seed = seed, .log2_ranks = log2_ranks, .subkey_ranks = subkey_ranks};
    size_t parts = (runs->subkeys - 1) / subkeys_together(&job) + 1;
    bool ok = repeat(job, parts * shuffles.orders, follow_order, err);
    for (size_t at = 0; !shuffles.key_rank && at < shuffles.orders * shuffles.rung_count; at++)
        log2_ranks[at] = all_first(subkey_ranks + at * runs->subkeys, runs->subkeys) ? 0 : INFINITY;
    return ok;
}

bool sc_repeat_groups(const sc_trace_runs *runs, const sc_range *groups, size_t count, uint64_t seed,
                      double *log2_ranks, sc_error *err) {
    return repeat((repetition){runs, .groups = groups, .seed = seed, .log2_ranks = log2_ranks}, count,
                  rank_group, err);
}

sc_rank_spread sc_repeat_spread(const double *log2_ranks, size_t count, size_t stride) {
    sc_rank_spread spread = {0};
    SC_SCOPED double *sorted = SC_NEW(double, count);
    for (size_t i = 0; i < count; i++) {
        spread.mean += sorted[i] = log2_ranks[i * stride];
        spread.success_rate += sorted[i] == 0;
    }
    spread.mean /= count;
    spread.success_rate /= count;
    sc_sort_doubles(sorted, count);
    for (size_t q = 0; q < SC_COUNT(spread.quantiles); q++) {
        size_t below = q * (count - 1) / 4, quarters = q * (count - 1) % 4;
        spread.quantiles[q] =
            sorted[below] + (quarters ? (sorted[below + 1] - sorted[below]) * quarters / 4 : 0);
    }
    return spread;
}
