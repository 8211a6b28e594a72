/* Times opening a trace set and reading its samples and plaintexts, block by block on every core, and prints
 * JSON. The sums are taken in a pass of their own, which is not timed.
 *
 *     read_traces PATH [DTYPE SAMPLES]        the last two for a raw file
 */
#include "base/memory.h"
#include "base/parallel.h"
#include "format/traceset.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK_BYTES = 2 << 20, REPEATS = 5 };

typedef struct {
    sc_traceset *set;
    size_t block_rows, row_size;
    uint8_t *buffers;
    double *sums; /* of each worker's samples and plaintexts, each row weighted by its number; or NULL */
} pass;

static void or_exit(bool ok, const sc_error *err) {
    if (!ok) {
        fprintf(stderr, "read_traces: %s\n", err->message);
        exit(1);
    }
}

static void add_up(sc_samples block, size_t first, double *sum) {
    SC_SCOPED double *values = SC_NEW(double, block.cols);
    for (size_t row = 0; row < block.rows; row++) {
        sc_to_f64(sc_samples_at(block, row, 0), block.type, block.cols, values);
        for (size_t col = 0; col < block.cols; col++)
            *sum += values[col] * (double)(first + row);
    }
}

static void read_block(void *context, size_t index, size_t worker) {
    const pass *all = context;
    const sc_traceset_info *info = sc_traceset_describe(all->set);
    sc_range rows = {index * all->block_rows, SC_MIN((index + 1) * all->block_rows, info->traces)};
    size_t count = sc_range_length(rows), width = info->fields[SC_FIELD_PLAINTEXT].width;
    uint8_t *samples = all->buffers + worker * all->block_rows * all->row_size;
    SC_SCOPED uint8_t *plaintexts = SC_NEW(uint8_t, count * width);
    sc_error err;
    or_exit(sc_traceset_read(all->set, rows, &(sc_range){0, info->samples}, 1, samples, &err) &&
                sc_traceset_read_field(all->set, SC_FIELD_PLAINTEXT, rows, plaintexts, &err),
            &err);
    if (all->sums) {
        add_up((sc_samples){samples, info->type, count, info->samples, all->row_size}, rows.first,
               &all->sums[worker]);
        add_up((sc_samples){plaintexts, SC_U8, count, width, width}, rows.first, &all->sums[worker]);
    }
}

static void read_set(const sc_traceset_options *options, double *sums) {
    sc_error err;
    pass all = {sc_traceset_open(options, &err), .sums = sums};
    or_exit(all.set, &err);
    const sc_traceset_info *info = sc_traceset_describe(all.set);
    all.row_size = info->samples * sc_dtype_size(info->type);
    all.block_rows = BLOCK_BYTES / all.row_size + 1;
    SC_SCOPED uint8_t *buffers = all.buffers = sc_alloc_aligned(sc_threads() * all.block_rows, all.row_size);
    sc_parallel_for((info->traces - 1) / all.block_rows + 1, read_block, &all);
    sc_traceset_close(all.set);
}

int main(int count, char **words) {
    or_exit(count == 2 || count == 4, &(sc_error){.message = "wrong arguments"});
    sc_traceset_options options = {.path = words[1],
                                   .raw.samples = count == 4 ? strtoul(words[3], NULL, 10) : 0};
    while (count == 4 && options.raw.type < SC_F64 && strcmp(sc_dtype_names[options.raw.type], words[2]) != 0)
        options.raw.type++;
    double best = INFINITY, sum = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = sc_now();
        read_set(&options, NULL);
        best = fmin(best, sc_now() - start);
    }
    SC_SCOPED double *sums = SC_NEW(double, sc_threads());
    read_set(&options, sums);
    for (size_t worker = 0; worker < sc_threads(); worker++)
        sum += sums[worker];
    printf("{\"seconds\": %g, \"sum\": %.17g}\n", best, sum);
    return 0;
}
