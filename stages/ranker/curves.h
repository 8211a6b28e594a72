/* Guessing entropy, success rates, and the spread of the rank between groups of attack traces. The attacker
 * gives the evidence of runs of traces, so it still never sees the key. */
#ifndef SC_STAGES_RANKER_CURVES_H
#define SC_STAGES_RANKER_CURVES_H

#include "stages/common/scores.h"

typedef struct {
    size_t orders, groups, group_size, traces;
    bool key_rank;
} sc_curves_options;

extern const sc_option sc_curves_table[];

/* Reports attacks.SOURCE.guessing_entropy and .groups, and writes their CSV files. `scores` is the last
 * record from an attacker, `curve` the source's ranks, and `key` all its subkeys. */
bool sc_ranker_curves(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, const json_t *curve,
                      const uint8_t *key, const sc_curves_options *options, sc_error *err);

#endif
