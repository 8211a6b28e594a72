#include "leakage/ttest.h"

#include "base/convert.h"
#include "base/parallel.h"
#include "leakage/kernels.h"
#include "stats/tails.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum {
    SLAB_ROWS = 1024,  /* of both groups, summed in floats */
    PANEL_TILES = 256, /* the most that one job takes of each row */
    LEAST_JOBS = 8,    /* so short traces are also split by rows */
};

/* Not on the stack, whose pages each new thread would fault in again. */
typedef struct {
    sc_line lines[2 * PANEL_TILES * SC_POWERS];
    uint32_t rows[2][SLAB_ROWS];
} scratch;

struct sc_ttest {
    size_t samples, tiles, panels;
    size_t shares; /* each takes a run of every batch's rows, and they are merged at the end */
    struct {
        size_t counts[2];
        float scale; /* a power of two that keeps fourth powers within a float's range */
    } so_far;
    sc_origin *origins;  /* groups x tiles */
    sc_power_sums *sums; /* groups x shares x tiles */
    sc_power_sums *undo; /* what they were before a trial; NULL until the first */
    scratch *scratch;    /* for each worker */
};

double sc_ttest_bytes(size_t samples) {
    return 2.0 * (sc_tile_count(samples) + LEAST_JOBS * PANEL_TILES) *
           (sizeof(sc_origin) + 2 * sizeof(sc_power_sums));
}

static void *aligned_zeros(size_t count, size_t size) {
    return memset(sc_alloc_aligned(count, size), 0, count * size);
}

sc_ttest *sc_ttest_new(size_t samples) {
    sc_ttest *test = SC_NEW(sc_ttest, 1);
    test->samples = samples;
    test->tiles = sc_tile_count(samples);
    test->panels = (test->tiles + PANEL_TILES - 1) / PANEL_TILES;
    test->shares = (LEAST_JOBS + test->panels - 1) / test->panels;
    test->origins = aligned_zeros(2 * test->tiles, sizeof *test->origins);
    test->sums = aligned_zeros(2 * test->shares * test->tiles, sizeof *test->sums);
    test->scratch = SC_NEW_ALIGNED(scratch, sc_threads());
    return test;
}

void sc_ttest_free(sc_ttest *test) {
    if (!test)
        return;
    free(test->origins);
    free(test->sums);
    free(test->undo);
    free(test->scratch);
    free(test);
}

void sc_ttest_state(sc_ttest *test, sc_state_visitor *visit, void *context) {
    visit(context, &test->so_far, sizeof test->so_far);
    visit(context, test->origins, 2 * test->tiles * sizeof *test->origins);
    visit(context, test->sums, 2 * test->shares * test->tiles * sizeof *test->sums);
}

size_t sc_ttest_count(const sc_ttest *test, size_t group) {
    return test->so_far.counts[group];
}

static float choose_scale(sc_samples samples, size_t row) {
    if (sc_dtype_size(samples.type) <= 2)
        return 1;
    SC_SCOPED double *values = SC_NEW(double, samples.cols);
    sc_to_f64(sc_samples_at(samples, row, 0), samples.type, samples.cols, values);
    double largest = 0;
    for (size_t s = 0; s < samples.cols; s++)
        largest = SC_MAX(largest, fabs(values[s]));
    return largest > 0x1p-100 && largest < 0x1p100 ? ldexpf(1, 10 - ilogb(largest)) : 1;
}

/* Gives how many of the rows are in the group, and lists them; there is room for all. */
static size_t list_group(const uint8_t *groups, sc_range rows, size_t group, uint32_t *listed) {
    size_t count = 0;
    for (size_t row = rows.first; row < rows.end; row++) {
        listed[count] = (uint32_t)row;
        count += groups[row] == group;
    }
    return count;
}

static void start_group(sc_ttest *test, sc_samples samples, const uint8_t *groups, size_t group) {
    SC_SCOPED uint32_t *rows = SC_NEW(uint32_t, samples.rows);
    size_t count = list_group(groups, (sc_range){0, samples.rows}, group, rows);
    if (count && !test->so_far.scale)
        test->so_far.scale = choose_scale(samples, rows[0]);
    if (count)
        sc_tile_origins(samples, rows, count, test->origins + group * test->tiles);
}

typedef struct {
    sc_ttest *test;
    sc_samples samples;
    const uint8_t *groups;
    size_t parts; /* of each row; their number changes no bit */
    bool trial;
    atomic_bool spoilt;
    atomic_size_t counts[2];
} addition;

static void add_share(void *context, size_t index, size_t worker) {
    addition *add = context;
    const sc_ttest *test = add->test;
    size_t part = index % add->parts, share = index / add->parts;
    sc_range tiles = {part * test->tiles / add->parts, (part + 1) * test->tiles / add->parts};
    size_t bytes = sc_range_length(tiles) * sizeof *test->sums, counts[2] = {0, 0};
    scratch *room = &test->scratch[worker];
    sc_panel panels[2];
    sc_power_sums *sums[2];
    for (size_t group = 0; group < 2; group++) {
        size_t at = (group * test->shares + share) * test->tiles + tiles.first;
        panels[group] =
            (sc_panel){add->samples, room->rows[group], 0, tiles, test->origins + group * test->tiles};
        sums[group] = test->sums + at;
        if (add->trial)
            memcpy(test->undo + at, sums[group], bytes);
    }
    size_t end = (share + 1) * add->samples.rows / test->shares;
    for (size_t first = share * add->samples.rows / test->shares; first < end; first += SLAB_ROWS) {
        sc_range slab = {first, SC_MIN(first + SLAB_ROWS, end)};
        for (size_t group = 0; group < 2; group++)
            counts[group] += panels[group].count = list_group(add->groups, slab, group, room->rows[group]);
        SC_KERNELS(sc_powers)->add(panels, test->so_far.scale, room->lines, sums);
    }
    for (size_t group = 0; group < 2; group++) {
        add->counts[group] += part ? 0 : counts[group];
        if (add->trial && !SC_KERNELS(sc_convert)->all_finite(sums[group], SC_F64, bytes / sizeof(double)))
            add->spoilt = true;
    }
}

static bool add_rows(sc_ttest *test, sc_samples samples, const uint8_t *groups, bool trial) {
    SC_SCOPED void *copy = NULL;
    size_t for_threads = SC_MIN(test->tiles, (2 * sc_threads() + test->shares - 1) / test->shares);
    addition add = {test, sc_tile_padded(samples, &copy), groups, SC_MAX(test->panels, for_threads), trial};
    for (size_t group = 0; group < 2; group++)
        if (!test->so_far.counts[group])
            start_group(test, add.samples, groups, group);
    sc_parallel_for(add.parts * test->shares, add_share, &add);
    if (add.spoilt) {
        memcpy(test->sums, test->undo, 2 * test->shares * test->tiles * sizeof *test->sums);
        return false;
    }
    for (size_t group = 0; group < 2; group++)
        test->so_far.counts[group] += add.counts[group];
    return true;
}

void sc_ttest_add(sc_ttest *test, sc_samples samples, const uint8_t *groups) {
    add_rows(test, samples, groups, false);
}

bool sc_ttest_try_add(sc_ttest *test, sc_samples samples, const uint8_t *groups) {
    /* A group's first rows also set its origins, which are not undone. */
    if (!test->so_far.counts[0] || !test->so_far.counts[1])
        return false;
    if (!test->undo)
        test->undo = SC_NEW_ALIGNED(sc_power_sums, 2 * test->shares * test->tiles);
    return add_rows(test, samples, groups, true);
}

typedef struct {
    double origin, mean, error; /* the mean is from the origin; the error is its variance */
} estimate;

static void estimate_group(const sc_ttest *test, size_t group, size_t sample,
                           estimate orders[SC_TTEST_ORDERS]) {
    size_t tile = sample / SC_TILE, lane = sample - sc_tile_start(test->samples, tile);
    double n = (double)test->so_far.counts[group], raw[SC_POWERS] = {0};
    for (size_t share = 0; share < test->shares; share++)
        for (size_t power = 0; power < SC_POWERS; power++)
            raw[power] += test->sums[(group * test->shares + share) * test->tiles + tile].of[power][lane] / n;
    double mean = raw[0], second = SC_MAX(raw[1] - mean * mean, 0);
    double fourth = raw[3] - mean * (4 * raw[2] - mean * (6 * raw[1] - 3 * mean * mean));
    double origin = test->origins[group * test->tiles + tile].exact[lane] * test->so_far.scale;
    orders[0] = (estimate){origin, mean, second / (n - 1)};
    /* A spread below the precision of the sums is rounding, and must not pass for certainty. */
    orders[1] = (estimate){0, second, SC_MAX(fourth - second * second, 1e-6 * raw[3]) / (n - 1)};
}

void sc_ttest_result(const sc_ttest *test, float *t, size_t stride) {
    bool defined = test->so_far.counts[0] > 1 && test->so_far.counts[1] > 1;
    for (size_t sample = 0; sample < test->samples; sample++) {
        estimate groups[2][SC_TTEST_ORDERS] = {0};
        for (size_t group = 0; defined && group < 2; group++)
            estimate_group(test, group, sample, groups[group]);
        for (size_t order = 0; order < SC_TTEST_ORDERS; order++) {
            estimate a = groups[0][order], b = groups[1][order];
            double gap = (a.origin - b.origin) + (a.mean - b.mean);
            t[order * stride + sample] =
                gap ? (float)(gap / sqrt(SC_MAX(a.error + b.error, 1e-12 * gap * gap))) : 0;
        }
    }
}

double sc_ttest_threshold(double probability, size_t order, const size_t counts[2]) {
    /* Welch's degrees of freedom are never fewer than the smaller group's. */
    double a = 1.0 / counts[0], b = 1.0 / counts[1];
    double t = sc_t_threshold(probability, SC_MIN(counts[0], counts[1]) - 1.0);
    if (order == 1)
        return t;
    /* Squares are skewed, which cancels only between equal groups. This is the first Cornish-Fisher term. */
    double skew = sqrt(8) * fabs(a * a - b * b) / pow(a + b, 1.5);
    return t + skew * (2 * t * t + 1) / 6;
}

size_t sc_most_frequent_row(sc_field field, const uint8_t *rejected, size_t rows, uint8_t *row) {
    size_t most = 0;
    for (size_t one = 0; one + most < rows; one++) {
        size_t count = 0;
        for (size_t other = one; !rejected[one] && other < rows; other++)
            count += !rejected[other] &&
                     !memcmp(sc_field_row(field, one), sc_field_row(field, other), field.width);
        if (count > most)
            memcpy(row, sc_field_row(field, one), field.width);
        most = SC_MAX(most, count);
    }
    return most;
}
