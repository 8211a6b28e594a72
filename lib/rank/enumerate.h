/* Finding an unknown AES-128 key by trying keys in order of score. */
#ifndef SC_RANK_ENUMERATE_H
#define SC_RANK_ENUMERATE_H

#include "rank/rank.h"
#include "rank/trial.h"

enum { SC_MAX_ENUMERATION_BITS = 56 };

typedef struct {
    bool found;
    uint64_t tried;    /* up to and including the key, if it was found */
    uint64_t position; /* of the key in order of score, from 1; `tried` is within about a third of it */
    uint8_t key[2 * SC_AES_BLOCK]; /* the cipher's key, whatever the target */
    size_t key_bytes;
} sc_enumeration;

/* Tries up to `budget` possible keys of a 16 x 256 table, on all threads and in under 100 MB. The result
 * depends on the arguments alone. Refuses another shape, and what sc_rank() refuses. */
bool sc_enumerate(sc_score_table table, const sc_known_pair *pair, uint64_t budget, sc_enumeration *result,
                  sc_error *err);

/* Tries one AES-128 or AES-256 key. */
sc_enumeration sc_try_key(const sc_known_pair *pair, const uint8_t *subkeys);

#endif
