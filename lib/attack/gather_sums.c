/* Traces with one text byte are scored together, from their sums. */
#include "attack/gatherer.h"

#include "attack/spectrum.h"
#include "base/memory.h"

#include <string.h>

typedef struct {
    sc_gatherer base;
    sc_class_sums *sums;    /* by text: of the windows side by side, or of one window's features */
    const double *spectrum; /* of the model, and shared by neighbours with that model */
    double *own_spectrum;
} by_sums;

static void use_for_samples(sc_gatherer *base, const sc_gatherer *before) {
    by_sums *self = (by_sums *)base;
    const sc_attack_layout *layout = base->layout;
    size_t texts = sc_attack_text_values(layout);
    if (!self->sums)
        self->sums = sc_class_sums_new(texts, sc_range_length(base->windows) * layout->length, 0);
    bool shared = before && before->models->model == base->models->model;
    free(self->own_spectrum);
    self->own_spectrum = !shared && texts == SC_VALUES && layout->length <= SC_MOST_SPECTRUM_SAMPLES
                             ? sc_spectrum_new(base->models->model, sc_target_table(layout->target))
                             : NULL;
    self->spectrum = shared ? ((const by_sums *)before)->spectrum : self->own_spectrum;
}

/* Even those of a silent window, which the next model may have a use for. */
static void add_samples(sc_gatherer *base, sc_attack_rows block, sc_range piece, float *room) {
    (void)room;
    by_sums *self = (by_sums *)base;
    sc_attack_rows rows = sc_attack_part(block, piece.first, sc_range_length(piece));
    sc_samples samples = sc_attack_window(base->layout, rows, base->windows.first);
    samples.cols = self->sums->samples;
    sc_class_sums_add(self->sums, samples,
                      (sc_row_classes){sc_gatherer_text(base, rows, 0), rows.known_stride});
}

static void use_for_features(sc_gatherer *base, const sc_gatherer *before) {
    (void)before;
    ((by_sums *)base)->sums =
        sc_class_sums_new(sc_attack_text_values(base->layout), base->models->model->features, 0);
}

static void add_features(sc_gatherer *base, sc_attack_rows block, sc_range piece, float *room) {
    (void)room;
    if (base->models->silent)
        return;
    const sc_model *model = base->models->model;
    sc_attack_rows rows = sc_attack_part(block, piece.first, sc_range_length(piece));
    sc_class_sums *sums = ((by_sums *)base)->sums;
    sc_model_add_features(model, sc_attack_window(base->layout, rows, base->windows.first),
                          sc_gatherer_text(base, rows, 0), rows.known_stride, sums->sums);
    for (size_t r = 0; r < rows.count; r++)
        sums->counts[*sc_gatherer_text(base, rows, r)]++;
}

/* `part` is the window's place in the gatherer. */
static void score_each_text(const by_sums *self, size_t part, double *scores) {
    enum { TEXTS = 32 }; /* at a time */
    const sc_class_sums *sums = self->sums;
    const uint8_t *table = sc_target_table(self->base.layout->target);
    size_t width = sums->samples / sc_range_length(self->base.windows), column = part * width;
    SC_SCOPED double *by_value =
        sc_resize(NULL, SC_MIN(TEXTS, sums->classes) * (SC_VALUES + width), sizeof(double));
    double *picked = by_value + SC_MIN(TEXTS, sums->classes) * SC_VALUES, counts[TEXTS];
    for (size_t next = 0; next < sums->classes;) {
        size_t texts[TEXTS], count = 0;
        for (; next < sums->classes && count < TEXTS; next++)
            if (sums->counts[next] > 0) {
                memcpy(picked + count * width, sums->sums + next * sums->samples + column,
                       width * sizeof *picked);
                counts[count] = sums->counts[next];
                texts[count++] = next;
            }
        if (count)
            sc_model_score_sums(self->base.models[part].model, count, counts, picked, sums->offset + column,
                                by_value);
        for (size_t i = 0; i < count; i++)
#pragma GCC unroll 8
            for (size_t k = 0; k < SC_VALUES; k++)
                scores[k] += by_value[i * SC_VALUES + table[texts[i] ^ k]];
    }
}

/* Guesses tie only where few texts occur, and scoring those one by one keeps the ties exact. */
static void read_sums(const sc_gatherer *base, double *evidence) {
    enum { FEW_TEXTS = 24 };
    const by_sums *self = (const by_sums *)base;
    size_t texts = 0;
    for (size_t text = 0; text < self->sums->classes; text++)
        texts += self->sums->counts[text] > 0;
    for (size_t part = 0; part < sc_range_length(base->windows); part++, evidence += SC_VALUES) {
        if (base->models[part].silent)
            continue;
        if (self->spectrum && texts > FEW_TEXTS)
            sc_spectrum_scores(self->spectrum, base->models->model, sc_target_table(base->layout->target),
                               self->sums, evidence);
        else
            score_each_text(self, part, evidence);
    }
}

/* Only the texts that occurred, since small groups of traces are cleared often. */
static void clear_sums(sc_gatherer *base) {
    sc_class_sums *sums = ((by_sums *)base)->sums;
    for (size_t text = 0; text < sums->classes; text++)
        if (sums->counts[text] > 0) {
            sums->counts[text] = 0;
            memset(sums->sums + text * sums->samples, 0, sums->samples * sizeof *sums->sums);
        }
}

static void release_sums(sc_gatherer *base) {
    free(((by_sums *)base)->sums);
    free(((by_sums *)base)->own_spectrum);
}

const sc_gatherer_kind sc_gather_sample_sums = {sizeof(by_sums), SIZE_MAX,   use_for_samples, add_samples,
                                                read_sums,       clear_sums, release_sums};
const sc_gatherer_kind sc_gather_feature_sums = {sizeof(by_sums), 64,         use_for_features, add_features,
                                                 read_sums,       clear_sums, release_sums};
