/* The AES-128 keys of a table in order of score, in bounded memory.
 *
 * The rows are merged into a few sorted lists of partial keys, from which all keys whose cost lies in a band
 * come as runs. Bands come in order of cost. Each adds up to about a third to the keys before it, unless its
 * keys tie, and is cut into slices for threads to share. */
#ifndef SC_RANK_ORDER_H
#define SC_RANK_ORDER_H

#include "rank/costs.h"
#include "rank/trial.h"

/* The keys prefix ^ parts[0 .. count). The parts last until the next band, and SC_TRIAL_SPILL more can be
 * read. */
typedef struct {
    sc_key_block prefix;
    const sc_key_block *parts;
    size_t count;
} sc_key_run;

/* Returns false to end the slice early. */
typedef bool sc_run_visitor(void *context, const sc_key_run *run);

typedef struct sc_key_order sc_key_order;

/* The table is 16 x 256. The order holds at least the first `wanted` possible keys, if there are so
 * many. The caller releases it with sc_key_order_free(). */
sc_key_order *sc_key_order_new(sc_score_table table, const sc_row_survey *rows, uint64_t wanted);
void sc_key_order_free(sc_key_order *order);

/* Goes on to the next band, which may be empty, once every slice of the last has been visited to its end.
 * Returns the number of its slices, or 0 if no band is left. */
size_t sc_key_order_next(sc_key_order *order);
/* Different slices may be visited at the same time. */
void sc_key_order_visit(sc_key_order *order, size_t slice, sc_run_visitor *visit, void *context);

/* The place, from 1, in the exact order of a key of the latest band, which came as number `visited`. Among
 * ties that is the middle, or where it came if they make up the band. */
uint64_t sc_key_order_place(const sc_key_order *order, sc_key_block key, uint64_t visited);

#endif
