/* The ranker's side of the AES-256 loop. */
#ifndef SC_STAGES_RANKER_AES256_H
#define SC_STAGES_RANKER_AES256_H

#include "rank/aes256.h"
#include "stages/common/scores.h"

/* The budget of one rank where the user set none. A sample costs a pass over the attack traces, and far more
 * if it correlates. The points on the way to the final rank get less. */
size_t sc_ranker_aes256_budget(const Sc__Scores *scores, bool final);

/* sc_rank_aes256() for scores with `round_two`, calling back the replicas of the ranker's `callback`. */
bool sc_ranker_aes256(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, const uint8_t *key,
                      const sc_rank_settings *settings, bool with_joint, sc_aes256_ranks *ranks,
                      sc_error *err);

#endif
