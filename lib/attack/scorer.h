/* Gathers the evidence of attack traces on the subkeys of the outer round:
 *     score(k) = sum over traces of ln p(window | table[text ^ k] ^ extra)
 * Under linear models it only sums many windows by their text byte, and those sums serve any such model. */
#ifndef SC_ATTACK_SCORER_H
#define SC_ATTACK_SCORER_H

#include "attack/evidence.h"
#include "attack/traces.h"

typedef struct sc_scorer sc_scorer;

/* For the first `windows` windows of the layout, which is borrowed. The caller owns the result. */
sc_scorer *sc_scorer_new(const sc_attack_layout *layout, size_t windows);
void sc_scorer_free(sc_scorer *scorer); /* accepts NULL */

/* What will be scored, from which the quickest way is chosen. The last bits of the scores depend on it. */
typedef struct {
    size_t traces; /* SIZE_MAX if unknown */
    size_t runs;   /* that they are cut into; 0 if they are not */
} sc_scorer_plan;

/* Call it first. Borrows one entry for each window, and the models, until the next call; the earlier ones
 * may be gone by then. The traces added so far are forgotten unless their sums still serve. */
void sc_scorer_use(sc_scorer *scorer, const sc_window_model *models, sc_scorer_plan plan);

void sc_scorer_add(sc_scorer *scorer, sc_attack_rows rows);

/* Runs of traces that end within some rows. The first began with what the scorer holds. */
typedef struct {
    const size_t *ends; /* ascending, from 1 to the number of rows */
    size_t count;
    double *evidence; /* that of run i, windows x sc_evidence_width() doubles, goes to i * stride */
    size_t stride;
} sc_run_ends;

/* Adds the rows, and at the end of each run writes its evidence and clears the scorer. */
void sc_scorer_add_runs(sc_scorer *scorer, sc_attack_rows rows, sc_run_ends runs);

void sc_scorer_clear(sc_scorer *scorer);
size_t sc_scorer_traces(const sc_scorer *scorer);

/* Whether the evidence is that of correlations. */
bool sc_scorer_correlates(const sc_scorer *scorer);
/* Writes windows x 256 scores. */
void sc_scorer_scores(const sc_scorer *scorer, double *scores);

#endif
