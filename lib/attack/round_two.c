#include "attack/round_two.h"

#include "attack/span.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "rank/aes256_lefts.h"

#include <math.h>
#include <string.h>

enum {
    LEFTS = 32,            /* scored together, so that a row fetched from memory serves them all */
    TILE = 32,             /* rows that stay in the first cache meanwhile */
    TRACES_PER_GROUP = 192 /* above which a group of features is quicker than whole rows */
};

/* Keeps sums of floats finite. A trace this unlikely rules a guess out either way. */
static const float least_likelihood = -1e25f;

typedef enum { SILENT, ROWS, FEATURES, PROJECTIONS } form;

/* What the traces say about one S-box of round 2. */
typedef struct {
    form form;
    size_t window;
    void *block;     /* holds one of the next three */
    float *rows;     /* traces x 256 likelihoods by input, each with 0 as its best */
    float *features; /* groups x traces x SC_FEATURES */
    double *projections;
    sc_span *span;
    double predictions[SC_VALUES]; /* by input */
} sbox_traces;

struct sc_round_two {
    const sc_attack_layout *layout;
    const sc_window_model *models;
    size_t traces, added;
    uint32_t *texts[SC_COLUMNS];
    uint32_t mixed[SC_COLUMN_BYTES][SC_VALUES]; /* what each byte adds to its column in one round */
    sbox_traces sboxes[SC_AES_BLOCK];
};

static void fill_mixed(sc_round_two *round) {
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        for (size_t x = 0; x < SC_VALUES; x++) {
            uint8_t state[SC_AES_BLOCK];
            memset(state, sc_aes_inverse_sbox[0], sizeof state);
            state[sc_left_subkey(0, i)] = (uint8_t)x;
            sc_aes_round(state);
            for (size_t j = 0; j < SC_COLUMN_BYTES; j++)
                round->mixed[i][x] |= (uint32_t)state[j] << 8 * j;
        }
}

static sc_span *span_of(const sc_round_two *round, const sc_model *model) {
    for (const sbox_traces *other = round->sboxes; other < round->sboxes + SC_AES_BLOCK; other++)
        if (other->span && round->models[other->window].model == model)
            return sc_copy(other->span, sizeof *other->span);
    return sc_span_new(model, sc_target_table(round->layout->target));
}

static void choose_form(sc_round_two *round, sbox_traces *sbox) {
    const sc_model *model = round->models[sbox->window].model;
    if (round->models[sbox->window].silent)
        return;
    if (model && model->prediction) {
        sbox->form = PROJECTIONS;
        sc_predictions_by_input(model->prediction, sc_target_table(round->layout->target), 0,
                                sbox->predictions);
        return;
    }
    if (round->traces > TRACES_PER_GROUP && !round->layout->extras)
        sbox->span = span_of(round, model);
    sbox->form = sbox->span && round->traces > sbox->span->groups * TRACES_PER_GROUP ? FEATURES : ROWS;
}

static size_t bytes_per_trace(const sbox_traces *sbox) {
    return sbox->form == ROWS          ? SC_VALUES * sizeof(float)
           : sbox->form == FEATURES    ? sbox->span->groups * SC_FEATURES * sizeof(float)
           : sbox->form == PROJECTIONS ? sizeof(double)
                                       : 0;
}

static void make_room(sbox_traces *sbox, size_t traces) {
    const size_t row_bytes = SC_VALUES * sizeof(float);
    sbox->block = sc_alloc_aligned(traces * bytes_per_trace(sbox) + row_bytes, 1);
    sbox->features = sbox->block;
    sbox->projections = sbox->block;
    sbox->rows = (float *)((char *)sbox->block + -(uintptr_t)sbox->block % row_bytes);
}

sc_round_two *sc_round_two_new(const sc_attack_layout *layout, const sc_window_model *models, size_t traces,
                               sc_error *err) {
    sc_round_two *round = SC_NEW(sc_round_two, 1);
    *round = (sc_round_two){.layout = layout, .models = models, .traces = traces};
    fill_mixed(round);
    double bytes = SC_AES_BLOCK * (double)traces;
    for (size_t w = 0; w < layout->count; w++)
        if (layout->sboxes[w] >= SC_AES_BLOCK) {
            sbox_traces *sbox = &round->sboxes[layout->sboxes[w] - SC_AES_BLOCK];
            sbox->window = w;
            choose_form(round, sbox);
            bytes += (double)traces * bytes_per_trace(sbox);
        }
    if (!sc_memory_fits(bytes, "holding round 2 of every attack trace", err)) {
        sc_round_two_free(round);
        return NULL;
    }
    for (size_t s = 0; s < SC_AES_BLOCK; s++)
        make_room(&round->sboxes[s], traces);
    for (size_t column = 0; column < SC_COLUMNS; column++)
        round->texts[column] = SC_NEW(uint32_t, traces);
    return round;
}

void sc_round_two_free(sc_round_two *round) {
    for (size_t s = 0; round && s < SC_AES_BLOCK; s++) {
        free(round->sboxes[s].block);
        free(round->sboxes[s].span);
    }
    for (size_t column = 0; round && column < SC_COLUMNS; column++)
        free(round->texts[column]);
    free(round);
}

static void rows_by_input(const sc_round_two *round, size_t window, sc_attack_rows rows, float *scratch,
                          float *to) {
    const sc_attack_layout *layout = round->layout;
    const uint8_t *table = sc_target_table(layout->target);
    sc_samples likelihoods =
        sc_window_likelihoods(round->models[window].model, sc_attack_window(layout, rows, window), scratch);
    for (size_t r = 0; r < rows.count; r++, to += SC_VALUES) {
        const float *by_value = sc_samples_at(likelihoods, r, 0);
        size_t extra = sc_attack_extra(rows, r, window);
        float least, best;
        SC_KERNELS(sc_attack)->extremes(by_value, &least, &best);
#pragma GCC unroll 8
        for (size_t u = 0; u < SC_VALUES; u++)
            to[u] = by_value[table[u] ^ extra] - best;
        for (size_t u = 0; least - best < least_likelihood && u < SC_VALUES; u++)
            to[u] = SC_MAX(to[u], least_likelihood);
    }
}

typedef struct {
    sc_round_two *round;
    sc_attack_rows rows;
} addition;

static void add_sbox(void *context, size_t index, size_t worker) {
    (void)worker;
    const sc_round_two *round = ((addition *)context)->round;
    sc_attack_rows rows = ((addition *)context)->rows;
    const sbox_traces *sbox = &round->sboxes[index];
    size_t floats = SC_MIN(rows.count, SC_SCORED_ROWS) * SC_VALUES;
    SC_SCOPED float *scratch = SC_NEW_ALIGNED(float, 2 * floats);
    for (size_t first = 0; sbox->form != SILENT && first < rows.count; first += SC_SCORED_ROWS) {
        sc_attack_rows part = sc_attack_part(rows, first, SC_MIN(SC_SCORED_ROWS, rows.count - first));
        size_t at = round->added + first;
        if (sbox->form == PROJECTIONS)
            sc_model_project(round->models[sbox->window].model,
                             sc_attack_window(round->layout, part, sbox->window), sbox->projections + at);
        else
            rows_by_input(round, sbox->window, part, scratch,
                          sbox->form == ROWS ? sbox->rows + at * SC_VALUES : scratch + floats);
        for (size_t group = 0; sbox->form == FEATURES && group < sbox->span->groups; group++)
            sc_span_project(sbox->span, group, scratch + floats, part.count,
                            sbox->features + (group * round->traces + at) * SC_FEATURES);
    }
}

void sc_round_two_add(sc_round_two *round, sc_attack_rows rows) {
    sc_parallel_for(SC_AES_BLOCK, add_sbox, &(addition){round, rows});
    for (size_t r = 0; r < rows.count; r++, round->added++)
        for (size_t column = 0; column < SC_COLUMNS; column++)
            round->texts[column][round->added] = sc_column_left(sc_attack_text(rows, r), column);
}

static void add_rows(const sc_round_two *round, const sc_column_query *query, sc_right_table *tables) {
    const sc_attack_kernels *kernels = SC_KERNELS(sc_attack);
    const sbox_traces *sboxes = &round->sboxes[query->column * SC_COLUMN_BYTES];
    uint32_t inputs[LEFTS][TILE];
    for (size_t first = 0; first < round->traces; first += TILE) {
        size_t count = SC_MIN(TILE, round->traces - first);
        for (size_t l = 0; l < query->count; l++)
            kernels->mix(round->mixed, round->texts[query->column] + first, count, query->lefts[l],
                         inputs[l]);
        for (unsigned i = 0; i < SC_COLUMN_BYTES; i++)
            for (size_t l = 0; sboxes[i].form == ROWS && l < query->count; l++)
                kernels->add_permuted(tables[l].bytes[i], sboxes[i].rows + first * SC_VALUES, inputs[l],
                                      8 * i, count);
    }
}

static void add_features(const sbox_traces *sbox, const uint32_t *inputs, unsigned shift, size_t traces,
                         float *row) {
    const sc_attack_kernels *kernels = SC_KERNELS(sc_attack);
    _Alignas(64) float bins[SC_VALUES * SC_FEATURES];
    for (size_t group = 0; group < sbox->span->groups; group++) {
        memset(bins, 0, sizeof bins);
        kernels->add_binned(bins, sbox->features + group * traces * SC_FEATURES, inputs, shift, traces);
        kernels->convolve(row, bins, sbox->span->transformed[group][0]);
    }
}

static void correlate(const sbox_traces *sbox, const uint32_t *inputs, unsigned shift, size_t traces,
                      float *row) {
    sc_projections projections = {0};
    sc_correlation_sums sums = {0};
    double scores[SC_VALUES];
    for (size_t t = 0; t < traces; t++)
        sc_projections_add(&projections, (uint8_t)(inputs[t] >> shift), sbox->projections[t]);
    sc_correlation_add(&sums, &projections, sbox->predictions);
    sc_correlation_scores(&sums, scores);
    for (size_t k = 0; k < SC_VALUES; k++)
        row[k] = (float)scores[k];
}

/* The forms that sum the traces by input first. */
static void add_sums(const sc_round_two *round, const sc_column_query *query, sc_right_table *tables) {
    const sbox_traces *sboxes = &round->sboxes[query->column * SC_COLUMN_BYTES];
    SC_SCOPED uint32_t *inputs = SC_NEW_ALIGNED(uint32_t, query->count * round->traces);
    for (size_t l = 0; l < query->count; l++)
        SC_KERNELS(sc_attack)->mix(round->mixed, round->texts[query->column], round->traces, query->lefts[l],
                                   inputs + l * round->traces);
    for (unsigned i = 0; i < SC_COLUMN_BYTES; i++)
        for (size_t l = 0; sboxes[i].form >= FEATURES && l < query->count; l++)
            (sboxes[i].form == FEATURES ? add_features : correlate)(&sboxes[i], inputs + l * round->traces,
                                                                    8 * i, round->traces, tables[l].bytes[i]);
}

/* Up to LEFTS lefts of a query. */
typedef struct {
    sc_column_query query;
    char *answer;
} part;

typedef struct {
    const sc_round_two *round;
    const part *parts;
    sc_right_table *tables; /* LEFTS for each worker */
} answering;

static void answer_part(void *context, size_t index, size_t worker) {
    const answering *job = context;
    const sc_column_query *query = &job->parts[index].query;
    sc_right_table *tables = job->tables + worker * LEFTS;
    bool used[PROJECTIONS + 1] = {0};
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        used[job->round->sboxes[query->column * SC_COLUMN_BYTES + i].form] = true;
    memset(tables, 0, query->count * sizeof *tables);
    if (used[ROWS])
        add_rows(job->round, query, tables);
    if (used[FEATURES] || used[PROJECTIONS])
        add_sums(job->round, query, tables);
    sc_column_answer(query, tables, job->parts[index].answer);
}

void sc_round_two_answer(const sc_round_two *round, const sc_column_query *queries, size_t count,
                         void *answer) {
    SC_SCOPED part *parts = NULL;
    size_t part_count = 0;
    char *next = answer;
    for (const sc_column_query *query = queries; query < queries + count; query++)
        for (size_t first = 0; first < query->count; first += LEFTS) {
            sc_column_query some = sc_column_query_part(query, first, SC_MIN(LEFTS, query->count - first));
            *SC_APPEND(parts, part_count) = (part){some, next};
            next += sc_column_answer_size(&some);
        }
    SC_SCOPED sc_right_table *tables = SC_NEW_ALIGNED(sc_right_table, LEFTS * sc_threads());
    sc_parallel_for(part_count, answer_part, &(answering){round, parts, tables});
}

static void best_of_column(const sc_round_two *round, size_t column, double *table, uint8_t *key) {
    enum { TRIED = 64 };
    uint32_t tried[TRIED];
    sc_lefts *lefts = sc_lefts_new(table, column);
    sc_lefts_list(lefts, TRIED, tried);
    SC_SCOPED sc_right_table *rights = SC_NEW_ALIGNED(sc_right_table, TRIED);
    sc_round_two_answer(round, &(sc_column_query){.column = column, .count = TRIED, .lefts = tried}, 1,
                        rights);
    size_t winner = 0;
    double best = -INFINITY;
    for (size_t l = 0; l < TRIED; l++) {
        double score = sc_lefts_score(lefts, tried[l]);
        for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
            score += SC_KERNELS(sc_right)->greatest(rights[l].bytes[i]);
        winner = score > best ? l : winner;
        best = SC_MAX(best, score);
    }
    sc_lefts_free(lefts);
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        size_t subkey = SC_AES_BLOCK + column * SC_COLUMN_BYTES + i;
        const float *row = rights[winner].bytes[i];
        float greatest = SC_KERNELS(sc_right)->greatest(row);
        key[sc_left_subkey(column, i)] = sc_column_byte(tried[winner], i);
        for (size_t k = SC_VALUES; k--;) {
            table[subkey * SC_VALUES + k] = (double)row[k] - greatest;
            key[subkey] = row[k] == greatest ? (uint8_t)k : key[subkey];
        }
    }
}

void sc_round_two_best(const sc_round_two *round, double *table, uint8_t *key) {
    for (size_t column = 0; column < SC_COLUMNS; column++)
        best_of_column(round, column, table, key);
}
