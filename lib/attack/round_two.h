/* Round 2 of AES-256, attacked under guesses of the left half of the key, one column at a time. The traces
 * are scored once. Under a guess, one round of AES then gives the inputs x of round 2, and each trace adds
 * its row of likelihoods with x XORed into the index. */
#ifndef SC_ATTACK_ROUND_TWO_H
#define SC_ATTACK_ROUND_TWO_H

#include "attack/traces.h"
#include "rank/aes256_column.h"

typedef struct sc_round_two sc_round_two;

/* For `traces` traces, which must all be added before any question. Borrows the layout and one model for
 * each of its windows. Refuses what does not fit in memory. The caller owns the result. */
sc_round_two *sc_round_two_new(const sc_attack_layout *layout, const sc_window_model *models, size_t traces,
                               sc_error *err);
void sc_round_two_free(sc_round_two *round); /* accepts NULL */

void sc_round_two_add(sc_round_two *round, sc_attack_rows rows);

/* Writes the answers one after another, on all threads. An S-box without a window or without leakage gets a
 * row of zeros. */
void sc_round_two_answer(const sc_round_two *round, const sc_column_query *queries, size_t count,
                         void *answer);

/* `table` is 32 x 256, and comes with the scores of round 1. Finds the 32 bytes with the best joint
 * likelihood under the best few lefts of each column, and fills in round 2 under them. */
void sc_round_two_best(const sc_round_two *round, double *table, uint8_t *key);

#endif
