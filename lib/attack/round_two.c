#include "attack/round_two.h"

#include "attack/round_two_traces.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <string.h>

enum {
    TRACES_PER_GROUP = 96, /* above which a group of features is quicker than whole rows */
    FEW_TEXTS = 32         /* under which many guesses may tie */
};

/* Keeps sums of floats finite. A trace this unlikely rules a guess out either way. */
static const float least_likelihood = -1e25f;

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
    for (size_t column = 0; column < SC_COLUMNS; column++) {
        round->texts[column] = SC_NEW(uint32_t, traces);
        round->counts[column] = traces;
    }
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

/* Writes the place of each trace's text among the distinct ones, and returns their number; 0 if they are
 * many. */
static size_t find_few_texts(const uint32_t *texts, size_t traces, uint32_t *distinct, uint8_t *places) {
    size_t count = 0;
    for (size_t t = 0; t < traces; t++) {
        uint8_t place = 0;
        while (place < count && distinct[place] != texts[t])
            place++;
        if (place == FEW_TEXTS)
            return 0;
        distinct[place] = texts[t];
        count += place == count;
        places[t] = place;
    }
    return count;
}

/* Leaves one row for each of `count` texts. */
static void merge_traces(sbox_traces *sbox, const uint8_t *places, size_t traces, size_t count) {
    size_t width = sbox->form == ROWS ? SC_VALUES : SC_FEATURES,
           groups = sbox->form == ROWS ? 1 : sbox->span->groups;
    const float *from = sbox->form == ROWS ? sbox->rows : sbox->features;
    SC_SCOPED double *sums = SC_NEW(double, (count * groups * width));
    for (size_t group = 0; group < groups; group++)
        for (size_t t = 0; t < traces; t++)
            for (size_t i = 0; i < width; i++)
                sums[(places[t] * groups + group) * width + i] += *from++;
    bool whole_rows = sbox->form == ROWS;
    free(sbox->block);
    sbox->form = ROWS;
    make_room(sbox, count);
    for (size_t i = 0; whole_rows && i < count * SC_VALUES; i++)
        sbox->rows[i] = (float)sums[i];
    for (size_t text = 0; !whole_rows && text < count; text++)
        sc_span_expand(sbox->span, sums + text * groups * width, sbox->rows + text * SC_VALUES);
}

/* With few texts, as under a fixed plaintext, many guesses tie. Rows keep them equal, and transforms would
 * not. */
static void merge_column(sc_round_two *round, size_t column) {
    sbox_traces *sboxes = &round->sboxes[column * SC_COLUMN_BYTES];
    uint32_t distinct[FEW_TEXTS];
    SC_SCOPED uint8_t *places = SC_NEW(uint8_t, round->traces);
    size_t count = find_few_texts(round->texts[column], round->traces, distinct, places);
    bool mergeable = count && count < round->traces;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        mergeable &= sboxes[i].form != PROJECTIONS;
    if (!mergeable)
        return;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        if (sboxes[i].form != SILENT)
            merge_traces(&sboxes[i], places, round->traces, count);
    memcpy(round->texts[column], distinct, count * sizeof *distinct);
    round->counts[column] = count;
}

void sc_round_two_add(sc_round_two *round, sc_attack_rows rows) {
    sc_parallel_for(SC_AES_BLOCK, add_sbox, &(addition){round, rows});
    for (size_t r = 0; r < rows.count; r++, round->added++)
        for (size_t column = 0; column < SC_COLUMNS; column++)
            round->texts[column][round->added] = sc_column_left(sc_attack_text(rows, r), column);
    for (size_t column = 0; round->added == round->traces && column < SC_COLUMNS; column++)
        merge_column(round, column);
}
