/* align FILE SAMPLES REFERENCE_FIRST REFERENCE_END: searches every row of a raw int16 file for that part of
 * the first row. Prints the best time in seconds, then each row's offset. */
#include "align/match.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "format/blob.h"

#include <math.h>
#include <stdio.h>

enum { ROWS_IN_JOB = 16, REPEATS = 5 };

typedef struct {
    sc_samples traces;
    sc_range reference;
    sc_matcher *matcher;
    void **scratch; /* by worker */
    size_t *offsets;
} search;

static void find_some(void *context, size_t job, size_t worker) {
    search *all = context;
    sc_samples traces = all->traces;
    if (!all->scratch[worker])
        all->scratch[worker] = sc_matcher_scratch(all->matcher);
    for (size_t row = job * ROWS_IN_JOB; row < SC_MIN((job + 1) * ROWS_IN_JOB, traces.rows); row++)
        all->offsets[row] = sc_matcher_find(all->matcher, sc_samples_at(traces, row, 0), traces.type,
                                            traces.cols, all->reference.first, all->scratch[worker])
                                .offset;
}

static bool find_all(search *all, sc_error *err) {
    all->matcher = sc_matcher_new(sc_samples_at(all->traces, 0, all->reference.first), all->traces.type,
                                  sc_range_length(all->reference), all->traces.cols, err);
    if (!all->matcher)
        return false;
    SC_SCOPED void **scratch = all->scratch = SC_NEW(void *, sc_threads());
    sc_parallel_for((all->traces.rows + ROWS_IN_JOB - 1) / ROWS_IN_JOB, find_some, all);
    for (size_t worker = 0; worker < sc_threads(); worker++)
        free(scratch[worker]);
    sc_matcher_free(all->matcher);
    return true;
}

int main(int count, char **words) {
    sc_error err = {.message = "usage: align FILE SAMPLES REFERENCE_FIRST REFERENCE_END"};
    SC_POOL pool = {0};
    const sc_blob *file = count == 5 ? sc_blob_open(&pool, words[1], &err) : NULL;
    if (!file)
        return fprintf(stderr, "%s\n", err.message), 1;
    size_t cols = strtoul(words[2], NULL, 10), stride = cols * sizeof(int16_t);
    SC_SCOPED size_t *offsets = SC_NEW(size_t, file->size / stride);
    search all = {{file->data, SC_I16, file->size / stride, cols, stride},
                  {strtoul(words[3], NULL, 10), strtoul(words[4], NULL, 10)},
                  .offsets = offsets};
    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = sc_now();
        if (!find_all(&all, &err))
            return fprintf(stderr, "%s\n", err.message), 1;
        best = fmin(best, sc_now() - start);
    }
    printf("%.9f\n", best);
    for (size_t row = 0; row < all.traces.rows; row++)
        printf("%zu\n", offsets[row]);
    return 0;
}
