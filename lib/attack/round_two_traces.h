/* What round_two.c keeps of the traces, and round_two_answer.c reads. */
#ifndef SC_ATTACK_ROUND_TWO_TRACES_H
#define SC_ATTACK_ROUND_TWO_TRACES_H

#include "attack/round_two.h"
#include "attack/span.h"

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
    size_t counts[SC_COLUMNS]; /* of each column's texts: the traces, unless those of one text were merged */
    uint32_t mixed[SC_COLUMN_BYTES][SC_VALUES]; /* what each byte adds to its column in one round */
    sbox_traces sboxes[SC_AES_BLOCK];
};

#endif
