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

static size_t run_size(const sc_trace_runs *runs) {
    return runs->subkeys * sc_evidence_width(runs->correlation);
}

static void add_runs(const sc_trace_runs *runs, sc_range range, double *evidence) {
    for (size_t run = range.first; run < range.end; run++)
        cblas_daxpy((int)run_size(runs), 1, runs->evidence + run * run_size(runs), 1, evidence, 1);
}

static double rank_evidence(const sc_trace_runs *runs, const double *evidence, bool key_rank, uint64_t seed,
                            double *subkey_ranks, sc_error *err) {
    SC_SCOPED double *of_correlations =
        runs->correlation ? SC_NEW(double, (runs->subkeys * SC_VALUES)) : NULL;
    if (runs->correlation)
        sc_evidence_scores(evidence, true, runs->subkeys, of_correlations);
    const double *scores = runs->correlation ? of_correlations : evidence;
    bool found = true;
    for (size_t j = 0; j < runs->subkeys; j++) {
        subkey_ranks[j] = sc_rank_in_row(scores + j * SC_VALUES, SC_VALUES, runs->key[j]);
        found &= subkey_ranks[j] == 1;
    }
    if (found || !key_rank)
        return found ? 0 : INFINITY;
    sc_rank_result result = {0};
    sc_rank_bytes((sc_score_table){scores, runs->subkeys, SC_VALUES}, runs->key,
                  &(sc_rank_settings){.bits = SC_REPEAT_BITS, .seed = seed}, &result, err);
    return result.log2_rank;
}

static void follow_order(void *context, size_t index, size_t worker) {
    const repetition *job = context;
    const sc_trace_runs *runs = job->runs;
    sc_random random = {.seed = sc_seed(job->seed, index)};
    const sc_shuffles *plan = &job->shuffles;
    SC_SCOPED uint32_t *order = SC_NEW(uint32_t, plan->unit_count);
    SC_SCOPED double *evidence = SC_NEW(double, run_size(runs));
    sc_random_order(&random, order, plan->unit_count);
    for (size_t rung = 0, added = 0, at = index * plan->rung_count; rung < plan->rung_count; rung++, at++) {
        for (; added < plan->rungs[rung]; added++)
            add_runs(runs, plan->units[order[added]], evidence);
        job->log2_ranks[at] = rank_evidence(runs, evidence, plan->key_rank, sc_random_bits(&random),
                                            job->subkey_ranks + at * runs->subkeys, &job->errors[worker]);
    }
}

static void rank_group(void *context, size_t index, size_t worker) {
    const repetition *job = context;
    SC_SCOPED double *evidence = SC_NEW(double, run_size(job->runs) + job->runs->subkeys);
    add_runs(job->runs, job->groups[index], evidence);
    job->log2_ranks[index] = rank_evidence(job->runs, evidence, true, sc_seed(job->seed, index),
                                           evidence + run_size(job->runs), &job->errors[worker]);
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
    return repeat(job, shuffles.orders, follow_order, err);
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
