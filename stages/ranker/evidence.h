/* The evidence of many ranges of attack traces, which may overlap, from one pass of the attacker. */
#ifndef SC_STAGES_RANKER_EVIDENCE_H
#define SC_STAGES_RANKER_EVIDENCE_H

#include "attack/repeats.h"
#include "stages/common/scores.h"

/* Cuts the traces into runs at the ends of every range, and turns each range of traces into one of runs.
 * Fills in all of *runs but the key, under the model of `scores`. The caller frees the evidence, even on
 * failure. */
bool sc_fetch_evidence(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, sc_range *ranges,
                       size_t count, sc_trace_runs *runs, sc_error *err);

#endif
