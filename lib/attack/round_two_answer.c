/* Attacks on the scored traces of round 2, under given lefts. */
#include "attack/round_two_traces.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "rank/aes256_lefts.h"

#include <math.h>
#include <string.h>

enum {
    LEFTS = 32, /* scored together, so that a row fetched from memory serves them all */
    TILE = 32   /* rows that stay in the first cache meanwhile */
};

static void add_rows(const sc_round_two *round, const sc_column_query *query, sc_right_table *tables) {
    const sc_attack_kernels *kernels = SC_KERNELS(sc_attack);
    const sbox_traces *sboxes = &round->sboxes[query->column * SC_COLUMN_BYTES];
    uint32_t inputs[LEFTS][TILE];
    for (size_t first = 0, texts = round->counts[query->column]; first < texts; first += TILE) {
        size_t count = SC_MIN(TILE, texts - first);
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
