#ifndef SC_STAGES_RANKER_WRONG_KEY_H
#define SC_STAGES_RANKER_WRONG_KEY_H

#include "stages/common/scores.h"

/* Lists in `final`, with a note, the bytes of the source's key that the scores all but rule out. A wrong key
 * ranks as high as a secure device does, but only weak scores are unsure of every guess. */
void sc_ranker_doubt_given_key(sc_stage *stage, const sc_node *source, const Sc__Scores *scores,
                               const uint8_t *subkeys, json_t *final);

#endif
