#include "rank/aes256_column.h"

#include <math.h>
#include <string.h>

enum { STRANDS = 16 };

/* ln of the sum of e^(delta * sum of entries) over all rights. */
static double accumulate(sc_right_sampler *sampler, double delta) {
    const sc_right_kernels *kernels = SC_KERNELS(sc_right);
    double product = 1, best = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        const float *row = sampler->table->bytes[i];
        float greatest = kernels->greatest(row);
        product *= kernels->accumulate(row, greatest, (float)delta, sampler->within[i], sampler->across[i]);
        best += greatest;
    }
    return (float)delta * best + log(product);
}

void sc_right_sampler_tilt(sc_right_sampler *sampler, double delta) {
    sampler->log_mass = accumulate(sampler, delta) - (float)delta * sampler->normaliser;
}

void sc_right_sampler_start(sc_right_sampler *sampler, const sc_right_table *table, bool joint) {
    sampler->table = table;
    sampler->normaliser = joint ? 0 : accumulate(sampler, 1);
}

/* The first of 16 running totals, `step` apart, that passes a random share of the last. Two rounds of three
 * comparisons wait less for memory than four of one. */
static inline size_t first_past(const float *totals, size_t step, uint32_t random) {
    float threshold = totals[(STRANDS - 1) * step] * ((float)(random >> 8) * 0x1p-24f);
    size_t at =
        (totals[3 * step] <= threshold) + (totals[7 * step] <= threshold) + (totals[11 * step] <= threshold);
    totals += 4 * at * step;
    return 4 * at + (totals[0] <= threshold) + (totals[step] <= threshold) + (totals[2 * step] <= threshold);
}

uint32_t sc_right_draw(const sc_right_sampler *sampler, sc_random *random) {
    uint32_t right = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        uint64_t bits = sc_random_bits(random);
        size_t strand = first_past(sampler->across[i], 1, (uint32_t)bits);
        size_t depth = first_past(sampler->within[i] + strand, STRANDS, (uint32_t)(bits >> 32));
        right |= (uint32_t)(depth * STRANDS + strand) << 8 * i;
    }
    return right;
}

double sc_right_score(const sc_right_sampler *sampler, uint32_t right) {
    double sum = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sum += sampler->table->bytes[i][sc_column_byte(right, i)];
    return sum - sampler->normaliser;
}

size_t sc_column_answer_size(const sc_column_query *query) {
    if (!query->draws)
        return query->count * sizeof(sc_right_table);
    size_t values = query->count;
    for (size_t i = 0; i < query->count; i++)
        values += query->draws[i];
    return values * sizeof(double);
}

sc_column_query sc_column_query_part(const sc_column_query *query, size_t first, size_t count) {
    sc_column_query part = *query;
    part.count = count;
    part.lefts += first;
    part.draws = query->draws ? query->draws + first : NULL;
    return part;
}

void sc_column_answer(const sc_column_query *query, const sc_right_table *tables, void *answer) {
    if (!query->draws) {
        memcpy(answer, tables, query->count * sizeof *tables);
        return;
    }
    double *values = answer;
    sc_right_sampler sampler;
    for (size_t i = 0; i < query->count; i++) {
        sc_random random = {.seed = sc_seed(query->seed, query->lefts[i])};
        sc_right_sampler_start(&sampler, &tables[i], query->tilt.joint);
        sc_right_sampler_tilt(&sampler, query->tilt.delta);
        *values++ = sampler.log_mass;
        for (size_t draw = 0; draw < query->draws[i]; draw++)
            *values++ = sc_right_score(&sampler, sc_right_draw(&sampler, &random));
    }
}
