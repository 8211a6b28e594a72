/* Times fitting pooled templates with LDA, and scoring with them.
 *
 *     templates WINDOWS VALUES LENGTH DIMENSIONS SCORED
 *
 * The files hold raw int16 windows and a byte for each. Prints the best times, and the mean log-likelihood of
 * the true value over that of value 0 among the first SCORED windows. */
#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "model/gaussian.h"
#include "model/points.h"

#include <cblas.h>
#include <math.h>
#include <stdio.h>

enum { REPEATS = 5, SAMPLES_A_THREAD = 1 << 18, BLOCK = 8192, SCORED_BLOCK = 256 };

typedef struct {
    sc_samples windows;
    const uint8_t *values;
    sc_class_sums **sums; /* by share */
    size_t shares;
    sc_model *model;
    size_t scored;
    float *likelihoods;
} job;

static sc_samples block_of(const job *work, size_t first, size_t end) {
    return sc_samples_part(work->windows, (sc_range){first, end}, (sc_range){0, work->windows.cols});
}

static void add_share(void *context, size_t index, size_t worker) {
    const job *work = context;
    (void)worker;
    size_t rows = work->windows.rows, end = rows * (index + 1) / work->shares;
    work->sums[index] = sc_class_sums_new(SC_VALUES, work->windows.cols, SC_KEEP_PRODUCTS);
    for (size_t first = rows * index / work->shares; first < end; first += BLOCK)
        sc_class_sums_add(work->sums[index], block_of(work, first, SC_MIN(end, first + BLOCK)),
                          (sc_row_classes){work->values + first, 1});
}

static void fit(job *work, size_t dimensions) {
    work->shares = SC_MIN(sc_threads(), work->windows.rows * work->windows.cols / SAMPLES_A_THREAD + 1);
    SC_SCOPED sc_class_sums **sums = work->sums = SC_NEW(sc_class_sums *, work->shares);
    SC_SCOPED uint32_t *points = SC_NEW(uint32_t, work->windows.cols);
    sc_parallel_for(work->shares, add_share, work);
    for (size_t i = 1; i < work->shares; i++) {
        sc_class_sums_merge(sums[0], sums[i], 1);
        free(sums[i]);
    }
    SC_SCOPED sc_classes *classes = sc_classes_new(sums[0]);
    size_t count = sc_points_choose(classes, (sc_point_settings){0}, SIZE_MAX, points);
    sc_model_free(work->model);
    work->model = sc_gaussian_fit((sc_gaussian_settings){SC_POOLED_TEMPLATE, false, dimensions}, classes,
                                  points, count);
    free(sums[0]);
}

static void score_block(void *context, size_t index, size_t worker) {
    const job *work = context;
    (void)worker;
    size_t first = index * SCORED_BLOCK;
    sc_model_score(work->model, block_of(work, first, SC_MIN(work->scored, first + SCORED_BLOCK)),
                   work->likelihoods + first * SC_VALUES);
}

int main(int argc, char **argv) {
    sc_error err = {.message = "usage: templates WINDOWS VALUES LENGTH DIMENSIONS SCORED"};
    size_t bytes, rows;
    SC_SCOPED char *windows = argc == 6 ? sc_file_read(argv[1], SIZE_MAX / 2, &bytes, &err) : NULL;
    SC_SCOPED char *values = windows ? sc_file_read(argv[2], SIZE_MAX / 2, &rows, &err) : NULL;
    if (!values) {
        fprintf(stderr, "%s\n", err.message);
        return SC_ERROR_INPUT;
    }
    openblas_set_num_threads(1);
    size_t length = strtoul(argv[3], NULL, 10);
    job work = {{windows, SC_I16, rows, length, length * sizeof(int16_t)},
                (const uint8_t *)values,
                .scored = strtoul(argv[5], NULL, 10)};
    double fitting = INFINITY, scoring = INFINITY, margin = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = sc_now();
        fit(&work, strtoul(argv[4], NULL, 10));
        double fitted = sc_now();
        SC_SCOPED float *likelihoods = work.likelihoods =
            sc_resize(NULL, work.scored * SC_VALUES, sizeof(float));
        sc_parallel_for((work.scored + SCORED_BLOCK - 1) / SCORED_BLOCK, score_block, &work);
        scoring = fmin(scoring, sc_now() - fitted);
        fitting = fmin(fitting, fitted - start);
        for (size_t row = 0; repeat == 0 && row < work.scored; row++)
            margin += likelihoods[row * SC_VALUES + work.values[row]] - likelihoods[row * SC_VALUES];
    }
    sc_model_free(work.model);
    printf("{\"fitting\": %g, \"scoring\": %g, \"margin\": %.9g}\n", fitting, scoring, margin / work.scored);
    return 0;
}
