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

/* Draws rights under one left. */
typedef struct {
    const sc_right_table *table;
    double normaliser; /* taken from the sum of the entries */
    double log_mass;   /* ln of the sum of e^(delta * score) over all 2^32 rights */
    /* Guess 16 i + j is in strand j: running totals within each strand, and then over the strands. */
    float within[SC_COLUMN_BYTES][SC_BYTE_VALUES], across[SC_COLUMN_BYTES][16];
} sc_right_sampler;

/* Borrows the table. Tilt the sampler before drawing, as often as you like. */
void sc_right_sampler_start(sc_right_sampler *sampler, const sc_right_table *table, bool joint);
void sc_right_sampler_tilt(sc_right_sampler *sampler, double delta);
uint32_t sc_right_draw(const sc_right_sampler *sampler, sc_random *random);
double sc_right_score(const sc_right_sampler *sampler, uint32_t right);

/* What a ranker asks of whoever holds the traces. Without `draws`, the answer is each left's sc_right_table.
 * With them it is doubles: for each left in turn its log_mass, then the scores of draws[i] drawn rights.
 * A left's part of the answer does not depend on the other lefts, so a query can be split. */
typedef struct {
    size_t column, count;
    const uint32_t *lefts, *draws;
    sc_right_tilt tilt;
    uint64_t seed;
} sc_column_query;

/* In bytes. */
size_t sc_column_answer_size(const sc_column_query *query);
sc_column_query sc_column_query_part(const sc_column_query *query, size_t first, size_t count);
/* Writes the answer from the lefts' tables. */
void sc_column_answer(const sc_column_query *query, const sc_right_table *tables, void *answer);

typedef struct {
    /* Of 256 floats. */
    float (*greatest)(const float *row);
    /* Fills in the running totals of e^(delta (row - greatest)), and returns their sum. */
    float (*accumulate)(const float *row, float greatest, float delta, float *within, float *across);
} sc_right_kernels;

SC_DECLARE_KERNELS(sc_right);

#endif
