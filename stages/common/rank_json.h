/* Ranks as result.json and `sidestream rank --json` give them. The caller owns each result. */
#ifndef SC_STAGES_COMMON_RANK_JSON_H
#define SC_STAGES_COMMON_RANK_JSON_H

#include "rank/enumerate.h"

#include <jansson.h>

/* The rank, its interval, and what its method has to add. */
json_t *sc_rank_json(const sc_rank_result *result);

/* For each row, the rank of the key's value in it. */
json_t *sc_byte_ranks_json(sc_score_table table, const uint16_t *key);

json_t *sc_enumeration_json(const sc_enumeration *result, uint64_t budget);

/* What an evaluator must be told of a flagged rank, without a full stop; else NULL. Not owned. */
const char *sc_rank_flag_note(sc_rank_flag flag);

/* Of a reported rank with a joint one in it, that of the better attacker; else the rank itself. */
const json_t *sc_rank_that_counts(const json_t *point);

#endif
