/* What the ranker does for a source whose key is unknown. */
#ifndef SC_STAGES_RANKER_SEARCH_H
#define SC_STAGES_RANKER_SEARCH_H

#include "stages/common/scores.h"

/* Tests up to `budget` of the best keys against one of the source's plaintexts and its ciphertext, where
 * that can be done. Reports attacks.SOURCE.search, which says whether a key was verified, or why not. */
bool sc_ranker_search(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, uint64_t budget,
                      sc_error *err);

#endif
