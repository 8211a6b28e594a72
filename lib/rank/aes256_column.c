#include "rank/aes256_column.h"

#include <math.h>
#include <string.h>

static void accumulate(sc_right_sampler *sampler, float delta) {
    const sc_right_kernels *kernels = SC_KERNELS(sc_right);
    double product = 1, best = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        kernels->accumulate(sampler->table->bytes[i], sampler->greatest[i], delta, &sampler->weights[i]);
        product *= (double)sampler->weights[i].total / (1 << SC_WEIGHT_BITS);
        best += sampler->greatest[i];
    }
    sampler->delta = delta;
    sampler->log_total = delta * best + log(product);
}

void sc_right_sampler_start(sc_right_sampler *sampler, const sc_right_table *table, bool joint) {
    const sc_right_kernels *kernels = SC_KERNELS(sc_right);
    sampler->table = table;
    sampler->delta = NAN;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sampler->greatest[i] = kernels->greatest(table->bytes[i]);
    if (!joint)
        accumulate(sampler, 1);
    sampler->normaliser = joint ? 0 : sampler->log_total;
}

void sc_right_sampler_tilt(sc_right_sampler *sampler, double delta) {
    if (sampler->delta != (float)delta)
        accumulate(sampler, (float)delta);
    sampler->log_mass = sampler->log_total - sampler->delta * sampler->normaliser;
}

void sc_right_draw(const sc_right_sampler *sampler, sc_random *random, size_t count,
                   uint32_t rights[SC_RIGHTS_BATCH]) {
    SC_KERNELS(sc_right)->draw(sampler->weights, random, count, rights);
}

size_t sc_column_answer_size(const sc_column_query *query) {
    if (!query->draws)
        return query->count * sizeof(sc_right_table);
    size_t values = query->count;
    for (size_t i = 0; i < query->count; i++)
        values += query->draws[i] * query->batch;
    return values * sizeof(double);
}

size_t sc_column_answers_size(const sc_column_query *queries, size_t count) {
    size_t size = 0;
    for (size_t q = 0; q < count; q++)
        size += sc_column_answer_size(&queries[q]);
    return size;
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
        for (size_t draw = 0; draw < query->draws[i]; draw++) {
            uint32_t rights[SC_RIGHTS_BATCH];
            sc_right_draw(&sampler, &random, query->batch, rights);
            for (size_t r = 0; r < query->batch; r++)
                *values++ = sc_right_score(&sampler, rights[r]);
        }
    }
}
