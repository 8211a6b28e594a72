#include "attack/scorer.h"

#include "attack/spectrum.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <string.h>

static const double most_bytes_of_sums = 64 << 20;
enum { LEAST_SHARED_WORK = 512 }; /* windows to score, below which a thread costs more than it saves */

typedef enum { NOT_CHOSEN, BY_SUMS, BY_TRACE, BY_CORRELATION } method;

struct sc_scorer {
    const sc_attack_layout *layout;
    const sc_window_model *models;
    size_t windows, traces;
    method method;
    sc_class_sums **sums;        /* BY_SUMS: of each window, by text */
    double **spectra;            /* BY_SUMS: of each window's model; neighbours with one model share it */
    double *evidence;            /* the other two */
    sc_projections *projections; /* BY_CORRELATION: not yet in the evidence */
};

static size_t text_values(const sc_scorer *scorer) {
    return scorer->layout->target.cipher == SC_KEY_LOAD ? 1 : SC_VALUES;
}

static size_t text_byte(const sc_scorer *scorer, size_t window) {
    return scorer->layout->sboxes[window] % SC_AES_BLOCK;
}

bool sc_scorer_correlates(const sc_scorer *scorer) {
    return scorer->method == BY_CORRELATION;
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

static void release_spectra(sc_scorer *scorer) {
    for (size_t w = scorer->spectra ? scorer->windows : 0; w--;)
        if (w == 0 || scorer->spectra[w] != scorer->spectra[w - 1])
            free(scorer->spectra[w]);
    free(scorer->spectra);
    scorer->spectra = NULL;
}

static void make_spectra(sc_scorer *scorer) {
    const sc_window_model *models = scorer->models;
    scorer->spectra = SC_NEW(double *, scorer->windows);
    for (size_t w = 0; w < scorer->windows; w++)
        scorer->spectra[w] = w && models[w].model == models[w - 1].model
                                 ? scorer->spectra[w - 1]
                                 : sc_spectrum_new(models[w].model, sc_target_table(scorer->layout->target));
}

static void release_sums(sc_scorer *scorer) {
    release_spectra(scorer);
    for (size_t w = 0; scorer->sums && w < scorer->windows; w++)
        free(scorer->sums[w]);
    free(scorer->sums);
    free(scorer->evidence);
    free(scorer->projections);
    scorer->sums = NULL;
    scorer->evidence = NULL;
    scorer->projections = NULL;
    scorer->traces = 0;
}

void sc_scorer_free(sc_scorer *scorer) {
    if (scorer)
        release_sums(scorer);
    free(scorer);
}

/* Sums by text cost about as much to set up, and to read, as scoring so many traces one by one. */
static bool sums_pay(const sc_scorer *scorer, sc_scorer_plan plan) {
    enum { SETTING_UP = 128, READING = 32 };
    return text_values(scorer) == 1 || plan.traces > SETTING_UP + READING * plan.runs;
}

static method choose_method(const sc_scorer *scorer, const sc_window_model *models, sc_scorer_plan plan) {
    double bytes = scorer->windows * sc_class_sums_bytes(text_values(scorer), scorer->layout->length, 0);
    bool summable = !scorer->layout->extras && bytes <= most_bytes_of_sums && sums_pay(scorer, plan);
    for (size_t w = 0; w < scorer->windows; w++) {
        if (models[w].model && models[w].model->prediction)
            return BY_CORRELATION;
        summable &= models[w].model && models[w].model->linear;
    }
    return summable ? BY_SUMS : BY_TRACE;
}

void sc_scorer_use(sc_scorer *scorer, const sc_window_model *models, sc_scorer_plan plan) {
    method chosen = choose_method(scorer, models, plan);
    if (chosen != BY_SUMS || scorer->method != BY_SUMS) {
        release_sums(scorer);
        scorer->method = chosen;
        if (chosen == BY_SUMS)
            scorer->sums = SC_NEW(sc_class_sums *, scorer->windows);
        else
            scorer->evidence = SC_NEW(double, (scorer->windows * width(scorer)));
        if (chosen == BY_CORRELATION)
            scorer->projections = SC_NEW(sc_projections, scorer->windows);
        for (size_t w = 0; scorer->sums && w < scorer->windows; w++)
            scorer->sums[w] = sc_class_sums_new(text_values(scorer), scorer->layout->length, 0);
    }
    scorer->models = models;
    release_spectra(scorer);
    if (chosen == BY_SUMS && text_values(scorer) == SC_VALUES &&
        scorer->layout->length <= SC_MOST_SPECTRUM_SAMPLES)
        make_spectra(scorer);
}

/* Only the texts that occurred, since small groups of traces are cleared often. */
static void clear_sums(sc_class_sums *sums) {
    for (size_t text = 0; text < sums->classes; text++)
        if (sums->counts[text] > 0) {
            sums->counts[text] = 0;
            memset(sums->sums + text * sums->samples, 0, sums->samples * sizeof *sums->sums);
        }
}

static void clear_window(sc_scorer *scorer, size_t window) {
    if (scorer->sums)
        clear_sums(scorer->sums[window]);
    if (scorer->evidence)
        memset(scorer->evidence + window * width(scorer), 0, width(scorer) * sizeof *scorer->evidence);
    if (scorer->projections)
        memset(&scorer->projections[window], 0, sizeof *scorer->projections);
}

void sc_scorer_clear(sc_scorer *scorer) {
    scorer->traces = 0;
    for (size_t w = 0; w < scorer->windows; w++)
        clear_window(scorer, w);
}

static void for_each_window(const sc_scorer *scorer, size_t work, sc_job *job, void *context) {
    if (work >= LEAST_SHARED_WORK)
        sc_parallel_for(scorer->windows, job, context);
    else
        for (size_t w = 0; w < scorer->windows; w++)
            job(context, w, 0);
}

static void score_each_text(const sc_scorer *scorer, size_t window, double *scores) {
    enum { TEXTS = 32 }; /* at a time */
    const sc_class_sums *sums = scorer->sums[window];
    const uint8_t *table = sc_target_table(scorer->layout->target);
    SC_SCOPED double *by_value = SC_NEW_ALIGNED(double, (TEXTS * (SC_VALUES + sums->samples)));
    double *picked = by_value + TEXTS * SC_VALUES, counts[TEXTS];
    for (size_t next = 0; next < sums->classes;) {
        size_t texts[TEXTS], count = 0;
        for (; next < sums->classes && count < TEXTS; next++)
            if (sums->counts[next] > 0) {
                memcpy(picked + count * sums->samples, sums->sums + next * sums->samples,
                       sums->samples * sizeof *picked);
                counts[count] = sums->counts[next];
                texts[count++] = next;
            }
        if (count)
            sc_model_score_sums(scorer->models[window].model, count, counts, picked, sums->offset, by_value);
        for (size_t i = 0; i < count; i++)
#pragma GCC unroll 8
            for (size_t k = 0; k < SC_VALUES; k++)
                scores[k] += by_value[i * SC_VALUES + table[texts[i] ^ k]];
    }
}

/* Guesses tie only where few texts occur, and scoring those one by one keeps the ties exact. */
static void score_sums(const sc_scorer *scorer, size_t window, double *scores) {
    enum { FEW_TEXTS = 24 };
    const sc_class_sums *sums = scorer->sums[window];
    size_t texts = 0;
    for (size_t text = 0; text < sums->classes; text++)
        texts += sums->counts[text] > 0;
    if (scorer->spectra && texts > FEW_TEXTS)
        sc_spectrum_scores(scorer->spectra[window], scorer->models[window].model,
                           sc_target_table(scorer->layout->target), sums, scores);
    else
        score_each_text(scorer, window, scores);
}

static void read_window(const sc_scorer *scorer, size_t window, double *all_evidence) {
    double *evidence = all_evidence + window * width(scorer), by_input[SC_VALUES];
    memset(evidence, 0, width(scorer) * sizeof *evidence);
    if (scorer->models[window].silent)
        return;
    if (scorer->method == BY_SUMS)
        score_sums(scorer, window, evidence);
    else
        memcpy(evidence, scorer->evidence + window * width(scorer), width(scorer) * sizeof *evidence);
    if (scorer->method == BY_CORRELATION) {
        const uint8_t *table = sc_target_table(scorer->layout->target);
        sc_predictions_by_input(scorer->models[window].model->prediction, table, 0, by_input);
        sc_correlation_add((sc_correlation_sums *)evidence, &scorer->projections[window], by_input);
    }
}

typedef struct {
    const sc_scorer *scorer;
    double *evidence;
} reading;

static void read_job(void *context, size_t window, size_t worker) {
    (void)worker;
    read_window(((reading *)context)->scorer, window, ((reading *)context)->evidence);
}

static void read_all(const sc_scorer *scorer, double *evidence) {
    size_t texts = scorer->method == BY_TRACE ? 0 : SC_MIN(scorer->traces, text_values(scorer));
    for_each_window(scorer, texts * scorer->windows, read_job, &(reading){scorer, evidence});
}

void sc_scorer_scores(const sc_scorer *scorer, double *scores) {
    SC_SCOPED double *evidence = SC_NEW_ALIGNED(double, (scorer->windows * width(scorer)));
    read_all(scorer, evidence);
    sc_evidence_scores(evidence, sc_scorer_correlates(scorer), scorer->windows, scores);
}

static void add_likelihoods(sc_scorer *scorer, size_t window, sc_attack_rows rows, sc_samples likelihoods) {
    const sc_attack_layout *layout = scorer->layout;
    const uint8_t *table = sc_target_table(layout->target);
    double *scores = scorer->evidence + window * SC_VALUES;
    for (size_t r = 0; r < rows.count; r++) {
        const float *by_value = sc_samples_at(likelihoods, r, 0);
        size_t text = sc_attack_text(layout, rows, r)[text_byte(scorer, window)];
        size_t extra = sc_attack_extra(layout, rows, r, window);
#pragma GCC unroll 8
        for (size_t k = 0; k < SC_VALUES; k++)
            scores[k] += by_value[table[text ^ k] ^ extra];
    }
}

static void add_projections(sc_scorer *scorer, size_t window, sc_attack_rows rows) {
    const sc_attack_layout *layout = scorer->layout;
    const sc_model *model = scorer->models[window].model;
    double projected[SC_SCORED_ROWS], by_input[SC_VALUES];
    sc_model_project(model, sc_attack_window(layout, rows, window), projected);
    for (size_t r = 0; r < rows.count; r++) {
        uint8_t text = sc_attack_text(layout, rows, r)[text_byte(scorer, window)];
        uint8_t extra = sc_attack_extra(layout, rows, r, window);
        if (!extra) {
            sc_projections_add(&scorer->projections[window], text, projected[r]);
            continue;
        }
        sc_projections alone = {0};
        sc_projections_add(&alone, text, projected[r]);
        sc_predictions_by_input(model->prediction, sc_target_table(layout->target), extra, by_input);
        sc_correlation_add((sc_correlation_sums *)scorer->evidence + window, &alone, by_input);
    }
}

static void add_sums(sc_scorer *scorer, size_t window, sc_attack_rows rows) {
    const uint8_t *texts = sc_attack_text(scorer->layout, rows, 0) + text_byte(scorer, window);
    sc_class_sums_add(scorer->sums[window], sc_attack_window(scorer->layout, rows, window),
                      (sc_row_classes){.classes = texts, .stride = rows.stride});
}

typedef struct {
    sc_scorer *scorer;
    sc_attack_rows rows;
    sc_run_ends runs;
} addition;

/* The model scores a block at once, however many runs end in it. *run counts those that have ended. */
static void add_block(const addition *job, size_t window, sc_range block, float *scratch, size_t *run) {
    sc_scorer *scorer = job->scorer;
    sc_window_model model = scorer->models[window];
    sc_attack_rows rows = sc_attack_part(job->rows, block.first, sc_range_length(block));
    sc_samples likelihoods = {0};
    if (scorer->method == BY_TRACE && !model.silent)
        likelihoods =
            sc_window_likelihoods(model.model, sc_attack_window(scorer->layout, rows, window), scratch);
    for (sc_range piece = {0}; piece.end < rows.count; piece.first = piece.end) {
        bool ends = *run < job->runs.count && job->runs.ends[*run] <= block.end;
        piece.end = ends ? job->runs.ends[*run] - block.first : rows.count;
        sc_attack_rows part = sc_attack_part(rows, piece.first, sc_range_length(piece));
        if (scorer->method == BY_SUMS) /* even if silent, since the next model may not be */
            add_sums(scorer, window, part);
        else if (scorer->method == BY_TRACE && !model.silent)
            add_likelihoods(scorer, window, part,
                            sc_samples_part(likelihoods, piece, (sc_range){0, SC_VALUES}));
        else if (!model.silent)
            add_projections(scorer, window, part);
        if (ends) {
            read_window(scorer, window, job->runs.evidence + (*run)++ * job->runs.stride);
            clear_window(scorer, window);
        }
    }
}

static void add_window(void *context, size_t window, size_t worker) {
    (void)worker;
    const addition *job = context;
    size_t count = job->rows.count, run = 0;
    size_t block = job->scorer->method == BY_SUMS ? count : SC_MIN(count, SC_SCORED_ROWS);
    SC_SCOPED float *scratch =
        job->scorer->method == BY_TRACE ? SC_NEW_ALIGNED(float, block *SC_VALUES) : NULL;
    for (size_t first = 0; first < count; first += block)
        add_block(job, window, (sc_range){first, SC_MIN(first + block, count)}, scratch, &run);
}

void sc_scorer_add_runs(sc_scorer *scorer, sc_attack_rows rows, sc_run_ends runs) {
    size_t work = rows.count * scorer->windows / (scorer->method == BY_SUMS && !runs.count ? 8 : 1);
    for_each_window(scorer, work, add_window, &(addition){scorer, rows, runs});
    scorer->traces = runs.count ? rows.count - runs.ends[runs.count - 1] : scorer->traces + rows.count;
}

void sc_scorer_add(sc_scorer *scorer, sc_attack_rows rows) {
    sc_scorer_add_runs(scorer, rows, (sc_run_ends){0});
}
