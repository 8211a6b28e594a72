/* The AES-128 keys of a table in order of score, in bounded memory.
 *
 * The rows are merged into a few sorted lists of partial keys. Sweeping two of them against each other
 * yields, as runs, all keys whose cost lies in a band. Bands come in order of cost. Each adds up to about
 * a third to the keys before it, unless its keys tie. */
#ifndef SC_RANK_ORDER_H
#define SC_RANK_ORDER_H

#include "rank/costs.h"
#include "rank/trial.h"

/* The keys prefix ^ parts[0 .. count). The parts last until the next band. */
typedef struct {
    sc_key_block prefix;
    const sc_key_block *parts;
    size_t count;
} sc_key_run;

/* Returns false to end the band early. */
typedef bool sc_run_visitor(void *context, const sc_key_run *run);

typedef struct sc_key_order sc_key_order;

/* The table is 16 x 256. The order holds at least the first `wanted` possible keys, if there are so
 * many. The caller releases it with sc_key_order_free(). */
sc_key_order *sc_key_order_new(sc_score_table table, const sc_row_survey *rows, uint64_t wanted);
void sc_key_order_free(sc_key_order *order);

/* Visits the next band, which may be empty. False if none is left, or the visitor ended it. */
bool sc_key_order_next(sc_key_order *order, sc_run_visitor *visit, void *context);

/* The place, from 1, in the exact order of a key of the latest band, which came as number `visited`. Among
 * ties that is the middle, or where it came if they make up the band. */
uint64_t sc_key_order_place(const sc_key_order *order, sc_key_block key, uint64_t visited);

#endif
