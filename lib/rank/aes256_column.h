/* One of the four independent parts of an AES-256 key: a column of round key 2 (its "right" bytes) and the
 * four bytes of round key 1 that feed it (its "left" bytes). Either four are packed with the first lowest. */
#ifndef SC_RANK_AES256_COLUMN_H
#define SC_RANK_AES256_COLUMN_H

#include "base/isa.h"
#include "base/random.h"
#include "cipher/aes.h"

enum { SC_COLUMNS = 4, SC_COLUMN_BYTES = 4, SC_BYTE_VALUES = 256 };

/* Where byte i of a column's left is in the key. Byte i of its right is at 16 + 4 column + i. */
static inline size_t sc_left_subkey(size_t column, size_t i) {
    return sc_aes_shift_rows[SC_COLUMN_BYTES * column + i];
}

static inline uint8_t sc_column_byte(uint32_t packed, size_t i) {
    return (uint8_t)(packed >> 8 * i);
}

/* The column's left bytes of a key, or the plaintext bytes that they are added to. */
static inline uint32_t sc_column_left(const uint8_t *block, size_t column) {
    uint32_t packed = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        packed |= (uint32_t)block[sc_left_subkey(column, i)] << 8 * i;
    return packed;
}

/* The log-likelihood of each guess of each right byte under one left: finite, and up to a constant that is
 * the same for all lefts. */
typedef struct {
    float bytes[SC_COLUMN_BYTES][SC_BYTE_VALUES];
} sc_right_table;

/* A right's score is the sum of its four entries: as they are if `joint`, else less the log of each row's
 * total probability. Rights are drawn in proportion to e^(delta * score). */
typedef struct {
    double delta; /* at least 0 */
    bool joint;
} sc_right_tilt;

enum { SC_STRANDS = 16, SC_WEIGHT_BITS = 22, SC_RIGHTS_BATCH = 16 };

/* Of one byte's guesses, the best of which weighs 2^SC_WEIGHT_BITS. Whole numbers add up alike in any order,
 * so keys that tie still do once they are normalised. Guess 16 i + j is at depth i of strand j. */
typedef struct {
    _Alignas(
        64) int32_t within[SC_BYTE_VALUES / SC_STRANDS][SC_STRANDS]; /* running totals down each strand */
    int32_t before[SC_STRANDS], total;                               /* and over the strands */
} sc_byte_weights;

/* Draws rights under one left. */
typedef struct {
    sc_byte_weights weights[SC_COLUMN_BYTES];
    const sc_right_table *table;
    float greatest[SC_COLUMN_BYTES], delta;
    double log_total;  /* ln of the sum of e^(delta * sum of the entries) over all 2^32 rights */
    double normaliser; /* taken from the sum of the entries */
    double log_mass;   /* ln of the sum of e^(delta * score) */
} sc_right_sampler;

/* Borrows the table. Tilt the sampler before drawing, as often as you like. */
void sc_right_sampler_start(sc_right_sampler *sampler, const sc_right_table *table, bool joint);
void sc_right_sampler_tilt(sc_right_sampler *sampler, double delta);
/* Draws a batch of `count` rights, which lie more evenly than independent ones. The rest are left undefined.
 */
void sc_right_draw(const sc_right_sampler *sampler, sc_random *random, size_t count,
                   uint32_t rights[SC_RIGHTS_BATCH]);

static inline double sc_right_score(const sc_right_sampler *sampler, uint32_t right) {
    double sum = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sum += sampler->table->bytes[i][sc_column_byte(right, i)];
    return sum - sampler->normaliser;
}

/* What a ranker asks of whoever holds the traces. Without `draws`, the answer is each left's sc_right_table.
 * With them it is doubles: for each left in turn its log_mass, then the scores of draws[i] batches of rights.
 * A left's part of the answer does not depend on the other lefts, so a query can be split. */
typedef struct {
    size_t column, count;
    const uint32_t *lefts, *draws;
    sc_right_tilt tilt;
    uint64_t seed;
    size_t batch; /* rights in each, up to SC_RIGHTS_BATCH */
} sc_column_query;

/* In bytes. */
size_t sc_column_answer_size(const sc_column_query *query);
size_t sc_column_answers_size(const sc_column_query *queries, size_t count);
sc_column_query sc_column_query_part(const sc_column_query *query, size_t first, size_t count);
/* Writes the answer from the lefts' tables. */
void sc_column_answer(const sc_column_query *query, const sc_right_table *tables, void *answer);

typedef struct {
    /* Of 256 floats. */
    float (*greatest)(const float *row);
    /* The weights are e^(delta (row - greatest)). */
    void (*accumulate)(const float *row, float greatest, float delta, sc_byte_weights *weights);
    /* sc_right_draw(), from the weights of the four bytes. */
    void (*draw)(const sc_byte_weights *bytes, sc_random *random, size_t count, uint32_t *rights);
} sc_right_kernels;

SC_DECLARE_KERNELS(sc_right);

#endif
