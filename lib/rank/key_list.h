/* Partial AES-128 keys over some rows of a table, by ascending cost. The first costs nothing. */
#ifndef SC_RANK_KEY_LIST_H
#define SC_RANK_KEY_LIST_H

#include "rank/trial.h"

enum { SC_KEY_LIST_BITS = 19 }; /* a list has at most 2^19 entries */

typedef struct {
    int64_t *cost;     /* and after the last, one that no key reaches */
    sc_key_block *key; /* SC_TRIAL_SPILL more can be read */
    size_t size;
    uint32_t *starts; /* the first entry whose cost >> shift is at least the index, for up to `buckets` + 1 */
    size_t buckets;
    unsigned shift;
} sc_key_list;

/* Each of `packed` has a cost above SC_KEY_LIST_BITS bits that index `keys`. It is overwritten, and has room
 * for 2 n. The caller releases a list with sc_key_list_free(), which accepts one of zeros and leaves one. */
sc_key_list sc_key_list_new(int64_t *packed, const sc_key_block *keys, size_t n);
sc_key_list sc_key_list_of_no_rows(void);
void sc_key_list_free(sc_key_list *list);

/* Adds a row, keeping the keys that cost up to `reach`. False, changing nothing, if they are too many. */
bool sc_key_list_extend(sc_key_list *list, const sc_key_list *row, int64_t reach);

/* How many entries cost no more than `cost`. */
static inline size_t sc_key_list_within(const sc_key_list *list, int64_t cost) {
    size_t bucket = cost < 0 ? 0 : (size_t)cost >> list->shift;
    bucket = bucket < list->buckets ? bucket : list->buckets;
    size_t least = list->starts[bucket], span = list->starts[bucket + 1] - least;
    for (; span > 3; span /= 2)
        least += list->cost[least + span / 2] <= cost ? span - span / 2 : 0;
    /* Most buckets hold so few, and a loop over them would be mispredicted. */
    least += list->cost[least] <= cost;
    least += list->cost[least] <= cost;
    return least + (list->cost[least] <= cost);
}

#endif
