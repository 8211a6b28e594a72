#ifndef SC_STAGES_RANKER_OWN_KEY_H
#define SC_STAGES_RANKER_OWN_KEY_H

#include "stages/common/scores.h"

/* Marks `final` as unconfirmed, with a note, where the scores' model may have learnt only the plaintext and
 * the low rank is of the profiling key itself. `subkeys` are those of the source's key. */
bool sc_ranker_doubt_own_key(sc_stage *stage, const sc_node *source, const Sc__Scores *scores,
                             const uint8_t *subkeys, json_t *final, sc_error *err);

#endif
