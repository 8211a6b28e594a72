#include "stats/class_sums.h"

#include "base/memory.h"
#include "stats/scatter.h"
#include "stats/separation.h"

#include <string.h>

/* Noise below this share of a sample's variance is taken for rounding. */
static const double least_noise = 1e-12;

double sc_class_sums_bytes(size_t classes, size_t samples, unsigned moments) {
    double vectors = 1 + (double)classes * (moments & SC_KEEP_SQUARES ? 2 : 1);
    double matrices = (moments & SC_KEEP_PRODUCTS ? 1 : 0) + (moments & SC_KEEP_CLASS_PRODUCTS ? classes : 0);
    return sizeof(double) * (classes + (vectors + matrices * samples) * samples);
}

static double *take(sc_class_sums *sums, size_t count) {
    sums->value_count += count;
    return sums->values + sums->value_count - count;
}

sc_class_sums *sc_class_sums_new(size_t classes, size_t samples, unsigned moments) {
    sc_class_sums *sums = sc_alloc(1, sizeof *sums + (size_t)sc_class_sums_bytes(classes, samples, moments));
    *sums = (sc_class_sums){.classes = classes, .samples = samples, .moments = moments};
    sums->counts = take(sums, classes);
    sums->offset = take(sums, samples);
    sums->sums = take(sums, classes * samples);
    if (moments & SC_KEEP_SQUARES)
        sums->squares = take(sums, classes * samples);
    if (moments & SC_KEEP_PRODUCTS)
        sums->products = take(sums, samples * samples);
    if (moments & SC_KEEP_CLASS_PRODUCTS)
        sums->class_products = take(sums, classes * samples * samples);
    return sums;
}

sc_class_sums *sc_class_sums_copy(const sc_class_sums *sums) {
    sc_class_sums *copy = sc_class_sums_new(sums->classes, sums->samples, sums->moments);
    memcpy(copy->values, sums->values, sums->value_count * sizeof(double));
    return copy;
}

void sc_class_sums_clear(sc_class_sums *sums) {
    memset(sums->values, 0, sums->value_count * sizeof(double));
}

double sc_class_sums_rows(const sc_class_sums *sums) {
    double rows = 0;
    for (size_t c = 0; c < sums->classes; c++)
        rows += sums->counts[c];
    return rows;
}

static bool is_empty(const sc_class_sums *sums) {
    for (size_t c = 0; c < sums->classes; c++)
        if (sums->counts[c] != 0)
            return false;
    return true;
}

static void add_class_by_class(sc_class_sums *sums, sc_samples rows, sc_row_classes classes,
                               const uint32_t *picked, size_t count) {
    enum { ROWS_AHEAD = 24 };
    size_t ends[257] = {0}, n = sums->samples;
    SC_SCOPED uint32_t *sorted = SC_NEW(uint32_t, count);
    for (size_t r = 0; r < count; r++)
        ends[classes.classes[picked[r] * classes.stride] + 1]++;
    for (size_t c = 0; c < sums->classes; c++)
        ends[c + 1] += ends[c];
    for (size_t r = 0; r < count; r++)
        sorted[ends[classes.classes[picked[r] * classes.stride]]++] = picked[r];
    for (size_t c = 0, first = 0, fetched = 0; c < sums->classes; first = ends[c++]) {
        /* A class may have too few rows for the kernel to look ahead in. */
        for (fetched = SC_MAX(fetched, ends[c]); fetched < SC_MIN(ends[c] + ROWS_AHEAD, count); fetched++) {
            __builtin_prefetch(sc_samples_at(rows, sorted[fetched], 0));
            __builtin_prefetch(sc_samples_at(rows, sorted[fetched], n - 1));
        }
        if (ends[c] > first)
            SC_KERNELS(sc_scatter)
                ->add(sums, rows, classes, sorted + first, ends[c] - first, sums->class_products + c * n * n);
    }
}

void sc_class_sums_add(sc_class_sums *sums, sc_samples rows, sc_row_classes classes) {
    SC_SCOPED uint32_t *picked = sc_resize(NULL, rows.rows, sizeof *picked);
    size_t count = 0;
    for (size_t r = 0; r < rows.rows; r++) {
        picked[count] = (uint32_t)r;
        count += !classes.rejected || !classes.rejected[r];
    }
    if (!count)
        return;
    if (is_empty(sums))
        sc_to_f64(sc_samples_at(rows, picked[0], 0), rows.type, sums->samples, sums->offset);
    if (sums->class_products)
        add_class_by_class(sums, rows, classes, picked, count);
    else
        SC_KERNELS(sc_scatter)->add(sums, rows, classes, picked, count, sums->products);
}

void sc_class_sums_add_less(sc_class_sums *sums, sc_samples rows, const double *baseline,
                            sc_row_classes classes) {
    if (!baseline) {
        sc_class_sums_add(sums, rows, classes);
        return;
    }
    bool empty = is_empty(sums);
    SC_SCOPED double *offset = SC_NEW(double, sums->samples);
    for (size_t i = 0; i < sums->samples; i++)
        offset[i] = sums->offset[i] + baseline[i];
    sc_class_sums raised = *sums; /* shares the other arrays */
    raised.offset = offset;
    sc_class_sums_add(&raised, rows, classes);
    for (size_t i = 0; empty && i < sums->samples; i++)
        sums->offset[i] = offset[i] - baseline[i];
}

/* (x + d)(x + d)' summed is  products + sum d' + d (sum + count d)'. */
static void merge_products(double *to, const double *from, const double *sum, double count,
                           const double *shift, double weight, size_t n) {
    for (size_t i = 0; i < n; i++) {
        double moved = sum[i] + count * shift[i];
        for (size_t j = 0; j <= i; j++)
            to[i * n + j] += weight * (from[i * n + j] + moved * shift[j] + shift[i] * sum[j]);
    }
}

void sc_class_sums_merge(sc_class_sums *sums, const sc_class_sums *more, double weight) {
    sc_class_sums_merge_less(sums, more, NULL, weight);
}

void sc_class_sums_merge_less(sc_class_sums *sums, const sc_class_sums *more, const double *baseline,
                              double weight) {
    const sc_scatter_kernels *kernels = SC_KERNELS(sc_scatter);
    size_t n = sums->samples;
    SC_SCOPED double *shift = SC_NEW(double, 2 * n);
    double *total = shift + n;
    bool empty = is_empty(sums);
    for (size_t i = 0; i < n; i++) {
        double offset = more->offset[i] - (baseline ? baseline[i] : 0);
        if (empty)
            sums->offset[i] = offset;
        shift[i] = offset - sums->offset[i];
    }
    for (size_t c = 0; c < sums->classes; c++) {
        const double *sum = more->sums + c * n, count = more->counts[c];
        if (count == 0)
            continue;
        sums->counts[c] += weight * count;
        kernels->add_shifted(sums->sums + c * n, sum, count, shift, weight, n);
        if (sums->products)
            kernels->add_shifted(total, sum, 0, shift, 1, n);
        for (size_t i = 0; sums->squares && i < n; i++)
            sums->squares[c * n + i] +=
                weight * (more->squares[c * n + i] + shift[i] * (2 * sum[i] + count * shift[i]));
        if (sums->class_products)
            merge_products(sums->class_products + c * n * n, more->class_products + c * n * n, sum, count,
                           shift, weight, n);
    }
    if (sums->products)
        merge_products(sums->products, more->products, total, sc_class_sums_rows(more), shift, weight, n);
}

static void fill_strip(const sc_class_sums *sums, size_t first, size_t n, sc_strip *strip) {
    double rows = SC_MAX(sc_class_sums_rows(sums), 1), total[SC_STRIP_SAMPLES] = {0},
           squares[SC_STRIP_SAMPLES] = {0};
    for (size_t c = 0; c < sums->classes; c++) {
        memcpy(strip->sums[c], sums->sums + c * sums->samples + first, n * sizeof(double));
        memcpy(strip->squares[c], sums->squares + c * sums->samples + first, n * sizeof(double));
        for (size_t s = n; s < SC_STRIP_SAMPLES; s++)
            strip->sums[c][s] = strip->squares[c][s] = 0;
        for (size_t s = 0; s < SC_STRIP_SAMPLES; s++) {
            total[s] += strip->sums[c][s];
            squares[s] += strip->squares[c][s];
        }
    }
    for (size_t s = 0; s < SC_STRIP_SAMPLES; s++) {
        strip->mean[s] = total[s] / rows;
        strip->scatter[s] = squares[s] - total[s] * strip->mean[s];
    }
}

static void judge(const sc_class_sums *sums, void (*statistic)(const sc_strip *, double *), double *values) {
    sc_strip strip;
    strip.classes = sums->classes;
    strip.counts = sums->counts;
    strip.precision = least_noise;
    for (size_t first = 0; first < sums->samples; first += SC_STRIP_SAMPLES) {
        size_t n = SC_MIN((size_t)SC_STRIP_SAMPLES, sums->samples - first);
        double found[SC_STRIP_SAMPLES];
        fill_strip(sums, first, n, &strip);
        statistic(&strip, found);
        memcpy(values + first, found, n * sizeof *found);
    }
}

void sc_class_sums_snr(const sc_class_sums *sums, double *snr) {
    judge(sums, SC_KERNELS(sc_separation)->snr, snr);
}

void sc_class_sums_sost(const sc_class_sums *sums, double *sost) {
    judge(sums, SC_KERNELS(sc_separation)->sost, sost);
}
