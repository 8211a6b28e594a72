/* A trained network as a model, and what it makes of held-out windows. */
#ifndef SC_MODEL_MLP_H
#define SC_MODEL_MLP_H

#include "model/faint.h"
#include "model/mlp_training.h"

extern const sc_model_kind sc_mlp_kind;

/* Copies the network, whose classes are those of one of the sc_labels and which was trained on so many rows.
 * The caller owns the result. */
sc_model *sc_mlp_model_new(const sc_mlp *network, size_t rows);

/* Sums over the held-out rows of one window. Starts as {0}. */
typedef struct {
    size_t rows;
    double information; /* log2 P(class | row) - log2 P(class) */
    /* How far the true class scores above the average class. Unlike the information, which an overconfident
     * network makes negative, its mean is 0 only if the scores tell an attacker nothing. */
    double margins, squared_margins;
} sc_mlp_evidence;

/* Adds each row to evidence[windows[row]]. */
void sc_mlp_weigh(const sc_mlp *network, sc_mlp_examples examples, const uint32_t *windows,
                  sc_mlp_evidence *evidence);

/* Whether the mean margin is more than three standard errors above 0. */
bool sc_mlp_shows_leakage(const sc_mlp_evidence *evidence);

sc_response sc_mlp_response(const sc_mlp_evidence *evidence);

/* Flags the windows that show no leakage and surely have under a quarter of the best window's margin. */
void sc_mlp_find_quiet(const sc_mlp_evidence *evidence, size_t count, bool *quiet);

#endif
