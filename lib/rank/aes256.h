/* The rank of an AES-256 key, whose right half can be attacked only under a guess of the left (MCRank,
 * section 3.2). A key's score is the sum of its round-1 scores and of its round-2 scores under its own left
 * half. The paper normalises round 2 under each left half; the joint rank does not, and so keeps the evidence
 * that a wrong left half explains round 2 badly. Ranks and ties are as in rank/rank.h. */
#ifndef SC_RANK_AES256_H
#define SC_RANK_AES256_H

#include "rank/aes256_column.h"
#include "rank/rank.h"

typedef struct {
    const double *round_one; /* 16 x 256 finite natural-log scores */
    /* Attacks round 2, and writes the answers to one query for each column, one after another. The lefts of
     * a query are distinct, and may be none. */
    bool (*ask)(void *context, const sc_column_query *queries, void *answer, sc_error *err);
    void *context;
} sc_aes256_attack;

typedef struct {
    sc_rank_result paper, joint;
    double byte_ranks[2 * SC_AES_BLOCK]; /* those of round 2 are under the key's own left half */
} sc_aes256_ranks;

enum { SC_AES256_SAMPLES = 1 << 19 };

/* Of the settings, `bits`, `seed` and `samples` count. A sample is one left for each column, and the default
 * budget is SC_AES256_SAMPLES for each rank. The result depends on the arguments alone. */
bool sc_rank_aes256(const sc_aes256_attack *attack, const uint8_t key[2 * SC_AES_BLOCK],
                    const sc_rank_settings *settings, bool with_joint, sc_aes256_ranks *ranks, sc_error *err);

#endif
