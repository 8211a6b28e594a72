#include "attack/scorer.h"

#include "attack/gatherer.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <string.h>

static const double most_bytes_of_sums = 64 << 20;
enum { LEAST_SHARED_WORK = 512 }; /* windows to score, below which a thread costs more than it saves */

struct sc_scorer {
    const sc_attack_layout *layout;
    size_t windows, traces;
    const sc_gatherer_kind *kind;
    SC_LIST(sc_gatherer *) gatherers;
};

bool sc_scorer_correlates(const sc_scorer *scorer) {
    return scorer->kind == &sc_gather_correlations;
}

static size_t width(const sc_scorer *scorer) {
    return sc_evidence_width(sc_scorer_correlates(scorer));
}

size_t sc_scorer_traces(const sc_scorer *scorer) {
    return scorer->traces;
}

sc_scorer *sc_scorer_new(const sc_attack_layout *layout, size_t windows) {
    sc_scorer *scorer = SC_NEW(sc_scorer, 1);
    *scorer = (sc_scorer){.layout = layout, .windows = windows};
    return scorer;
}

static void release_gatherers(sc_scorer *scorer) {
    for (size_t i = 0; i < scorer->gatherers.count; i++) {
        if (scorer->kind->release)
            scorer->kind->release(scorer->gatherers.items[i]);
        free(scorer->gatherers.items[i]);
    }
    free(scorer->gatherers.items);
    scorer->gatherers.items = NULL;
    scorer->gatherers.count = scorer->traces = 0;
}

void sc_scorer_free(sc_scorer *scorer) {
    if (scorer)
        release_gatherers(scorer);
    free(scorer);
}

/* Sums by text cost about as much to set up, and to read for each run, as scoring so many traces. */
static bool sums_pay(const sc_scorer *scorer, sc_scorer_plan plan, bool linear) {
    size_t setting_up = linear ? 128 : 2048, reading = linear ? 96 : 256;
    return sc_attack_text_values(scorer->layout) == 1 || plan.traces > setting_up + reading * plan.runs;
}

static const sc_gatherer_kind *choose_kind(const sc_scorer *scorer, const sc_window_model *models,
                                           sc_scorer_plan plan) {
    size_t linear = 0, quadratic = 0, columns = 0;
    for (size_t w = 0; w < scorer->windows; w++) {
        const sc_model *model = models[w].model;
        if (model && model->prediction)
            return &sc_gather_correlations;
        linear += model && model->linear;
        quadratic += model && model->features;
        columns += model && model->features ? model->features : scorer->layout->length;
    }
    double bytes = (double)columns * (double)sc_attack_text_values(scorer->layout) * sizeof(double);
    if (scorer->layout->extras || SC_MAX(linear, quadratic) < scorer->windows || bytes > most_bytes_of_sums ||
        !sums_pay(scorer, plan, linear))
        return &sc_gather_by_trace;
    return linear ? &sc_gather_sample_sums : &sc_gather_feature_sums;
}

static void make_gatherers(sc_scorer *scorer, const sc_gatherer_kind *kind) {
    enum { JOINED_SAMPLES = 2048 }; /* since a loaded key has many windows of a few samples */
    bool joined = kind == &sc_gather_sample_sums && sc_attack_text_values(scorer->layout) == 1;
    size_t step = joined ? SC_MAX(JOINED_SAMPLES / scorer->layout->length, 1u) : 1;
    scorer->kind = kind;
    for (size_t first = 0; first < scorer->windows; first += step) {
        sc_gatherer *next = *SC_APPEND(scorer->gatherers.items, scorer->gatherers.count) =
            sc_alloc(1, kind->size);
        *next = (sc_gatherer){scorer->layout, {first, SC_MIN(first + step, scorer->windows)}};
    }
}

static void for_each_gatherer(const sc_scorer *scorer, size_t work, sc_job *job, void *context) {
    if (work >= LEAST_SHARED_WORK)
        sc_parallel_for(scorer->gatherers.count, job, context);
    else
        for (size_t i = 0; i < scorer->gatherers.count; i++)
            job(context, i, 0);
}

void sc_scorer_use(sc_scorer *scorer, const sc_window_model *models, sc_scorer_plan plan) {
    const sc_gatherer_kind *kind = choose_kind(scorer, models, plan);
    if (kind != &sc_gather_sample_sums || scorer->kind != kind) {
        release_gatherers(scorer);
        make_gatherers(scorer, kind);
    }
    for (size_t i = 0; i < scorer->gatherers.count; i++) {
        sc_gatherer *gatherer = scorer->gatherers.items[i];
        gatherer->models = models + gatherer->windows.first;
        if (kind->use)
            kind->use(gatherer, i ? scorer->gatherers.items[i - 1] : NULL);
    }
}

void sc_scorer_clear(sc_scorer *scorer) {
    scorer->traces = 0;
    for (size_t i = 0; i < scorer->gatherers.count; i++)
        scorer->kind->clear(scorer->gatherers.items[i]);
}

static void read_gatherer(const sc_scorer *scorer, const sc_gatherer *gatherer, double *all_evidence) {
    double *evidence = all_evidence + gatherer->windows.first * width(scorer);
    memset(evidence, 0, sc_range_length(gatherer->windows) * width(scorer) * sizeof *evidence);
    scorer->kind->read(gatherer, evidence);
}

typedef struct {
    const sc_scorer *scorer;
    double *evidence;
} reading;

static void read_job(void *context, size_t index, size_t worker) {
    (void)worker;
    const reading *job = context;
    read_gatherer(job->scorer, job->scorer->gatherers.items[index], job->evidence);
}

void sc_scorer_scores(const sc_scorer *scorer, double *scores) {
    SC_SCOPED double *evidence = sc_resize(NULL, scorer->windows * width(scorer), sizeof *evidence);
    size_t texts = scorer->kind == &sc_gather_by_trace
                       ? 0
                       : SC_MIN(scorer->traces, sc_attack_text_values(scorer->layout));
    for_each_gatherer(scorer, texts * scorer->windows, read_job, &(reading){scorer, evidence});
    sc_evidence_scores(evidence, sc_scorer_correlates(scorer), scorer->windows, scores);
}

typedef struct {
    const sc_scorer *scorer;
    sc_attack_rows rows;
    sc_run_ends runs;
} addition;

static void add_job(void *context, size_t index, size_t worker) {
    (void)worker;
    const addition *job = context;
    const sc_gatherer_kind *kind = job->scorer->kind;
    sc_gatherer *gatherer = job->scorer->gatherers.items[index];
    size_t most = SC_MIN(job->rows.count, kind->block);
    SC_SCOPED float *room = kind == &sc_gather_by_trace ? SC_NEW_ALIGNED(float, most *SC_VALUES) : NULL;
    for (size_t first = 0, run = 0; first < job->rows.count; first += most) {
        sc_attack_rows block = sc_attack_part(job->rows, first, SC_MIN(most, job->rows.count - first));
        for (sc_range piece = {0}; piece.end < block.count; piece.first = piece.end) {
            bool ends = run < job->runs.count && job->runs.ends[run] <= first + block.count;
            piece.end = ends ? job->runs.ends[run] - first : block.count;
            kind->add(gatherer, block, piece, room);
            if (ends) {
                read_gatherer(job->scorer, gatherer, job->runs.evidence + run++ * job->runs.stride);
                kind->clear(gatherer);
            }
        }
    }
}

void sc_scorer_add_runs(sc_scorer *scorer, sc_attack_rows rows, sc_run_ends runs) {
    size_t work =
        rows.count * scorer->windows / (scorer->kind == &sc_gather_sample_sums && !runs.count ? 8 : 1);
    for_each_gatherer(scorer, work, add_job, &(addition){scorer, rows, runs});
    scorer->traces = runs.count ? rows.count - runs.ends[runs.count - 1] : scorer->traces + rows.count;
}

void sc_scorer_add(sc_scorer *scorer, sc_attack_rows rows) {
    sc_scorer_add_runs(scorer, rows, (sc_run_ends){0});
}
