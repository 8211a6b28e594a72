/* Gathers the evidence of attack traces on the subkeys of the outer round:
 *     score(k) = sum over traces of ln p(window | table[text ^ k] ^ extra)
 * Under linear models it only sums the windows by their text byte, and those sums serve any such model. */
#ifndef SC_ATTACK_SCORER_H
#define SC_ATTACK_SCORER_H

#include "attack/evidence.h"
#include "attack/traces.h"

typedef struct sc_scorer sc_scorer;

/* For the first `windows` windows of the layout, which is borrowed. The caller owns the result. */
sc_scorer *sc_scorer_new(const sc_attack_layout *layout, size_t windows);
void sc_scorer_free(sc_scorer *scorer); /* accepts NULL */

/* Call it first. Borrows one entry for each window, and the models, until the next call; the earlier ones
 * may be gone by then. The traces added so far are forgotten unless their sums still serve. */
void sc_scorer_use(sc_scorer *scorer, const sc_window_model *models);

void sc_scorer_add(sc_scorer *scorer, sc_attack_rows rows);
void sc_scorer_clear(sc_scorer *scorer);
size_t sc_scorer_traces(const sc_scorer *scorer);

/* Whether the evidence is that of correlations. */
bool sc_scorer_correlates(const sc_scorer *scorer);
/* Writes windows x sc_evidence_width() doubles. */
void sc_scorer_evidence(const sc_scorer *scorer, double *evidence);
/* Writes windows x 256 scores. */
void sc_scorer_scores(const sc_scorer *scorer, double *scores);

#endif
