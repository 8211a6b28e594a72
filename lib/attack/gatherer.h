/* The ways in which a scorer gathers evidence. One gatherer takes a few neighbouring windows. */
#ifndef SC_ATTACK_GATHERER_H
#define SC_ATTACK_GATHERER_H

#include "attack/evidence.h"
#include "attack/traces.h"

/* The first member of each kind's own struct, which starts zeroed. */
typedef struct {
    const sc_attack_layout *layout;
    sc_range windows;
    const sc_window_model *models; /* from the first of those windows on */
} sc_gatherer;

typedef struct {
    size_t size;  /* of the struct */
    size_t block; /* the most rows that add() takes */
    /* After the models are set: once, or for sums of samples again with each new model. It may borrow from
     * the gatherer before it, if there is one. It may be NULL. */
    void (*use)(sc_gatherer *self, const sc_gatherer *before);
    /* Adds a piece of a block. The pieces come in order from 0, and by trace with the same room
     * for 256 floats a row. */
    void (*add)(sc_gatherer *self, sc_attack_rows block, sc_range piece, float *room);
    /* Fills in sc_evidence_width() zeroed doubles for each window that is not silent. */
    void (*read)(const sc_gatherer *self, double *evidence);
    void (*clear)(sc_gatherer *self);
    void (*release)(sc_gatherer *self); /* what the struct points to. It may be NULL. */
} sc_gatherer_kind;

/* Any model: the likelihoods of each trace. */
extern const sc_gatherer_kind sc_gather_by_trace;
/* Models with a prediction. */
extern const sc_gatherer_kind sc_gather_correlations;
/* Without extras: sums by text byte, of the samples under linear models, and of the model's features under
 * quadratic ones. The first takes several windows if there is no text. */
extern const sc_gatherer_kind sc_gather_sample_sums, sc_gather_feature_sums;

static inline size_t sc_attack_text_values(const sc_attack_layout *layout) {
    return layout->target.cipher == SC_KEY_LOAD ? 1 : SC_VALUES;
}

/* The byte that a gatherer's subkey meets in one row. The next row's is a stride further on. */
static inline const uint8_t *sc_gatherer_text(const sc_gatherer *self, sc_attack_rows rows, size_t row) {
    return sc_attack_text(rows, row) + self->layout->sboxes[self->windows.first] % SC_AES_BLOCK;
}

#endif
