#include "leakage/cpa.h"

#include "base/parallel.h"
#include "leakage/kernels.h"
#include "stats/correlation_score.h"
#include "stats/walsh.h"

#include <math.h>
#include <string.h>

enum { PAIRS = 4 /* of bits in a byte */, PAIR_VALUES = 4, MOST_SLICES = PAIRS * PAIR_VALUES };

struct sc_cpa {
    size_t extras; /* how many values the extra byte has: 1 or 256 */
    size_t slices; /* of 256 classes, for each key byte */
    float spectra[MOST_SLICES][256];
    double *weight_spectra; /* of the weight and of its square: 2 x 256 x extras */
    double *counts;         /* bytes x texts x extras, if there is an extra byte */
    size_t workers;
    float *inverse_spreads; /* stops x SC_CPA_SCORES */
    float *best;            /* stops x workers x SC_CPA_SCORES */
};

sc_tiled_shape sc_cpa_shape(size_t samples, bool extra) {
    return (sc_tiled_shape){samples, SC_CPA_BYTES * (extra ? PAIRS : 1), 256 * (extra ? PAIR_VALUES : 1)};
}

static void make_spectra(sc_cpa *cpa, const uint8_t table[256]) {
    for (size_t slice = 0; slice < cpa->slices; slice++) {
        double weights[256];
        for (size_t x = 0; x < 256; x++) {
            unsigned pair = (table[x] >> 2 * (slice / PAIR_VALUES) ^ slice) % PAIR_VALUES;
            weights[x] = __builtin_popcount(cpa->slices > 1 ? pair : table[x]);
        }
        sc_walsh(weights, 1);
        /* The sums are centred, so the constant term would carry nothing but their rounding. */
        weights[0] = 0;
        for (size_t x = 0; x < 256; x++)
            cpa->spectra[slice][x] = (float)(weights[x] / 256);
    }
    size_t cells = 256 * cpa->extras;
    for (size_t cell = 0; cell < cells; cell++) {
        int weight = __builtin_popcount(table[cell / cpa->extras] ^ (unsigned)(cell % cpa->extras));
        cpa->weight_spectra[cell] = weight;
        cpa->weight_spectra[cells + cell] = weight * weight;
    }
    sc_walsh(cpa->weight_spectra, cpa->extras);
    sc_walsh(cpa->weight_spectra + cells, cpa->extras);
}

sc_cpa *sc_cpa_new(const uint8_t table[256], bool extra) {
    sc_cpa *cpa = SC_NEW(sc_cpa, 1);
    cpa->extras = extra ? 256 : 1;
    cpa->slices = extra ? MOST_SLICES : 1;
    cpa->workers = sc_threads();
    cpa->weight_spectra = SC_NEW(double, 2 * 256 * cpa->extras);
    cpa->counts = SC_NEW(double, SC_CPA_SCORES * cpa->extras);
    make_spectra(cpa, table);
    return cpa;
}

void sc_cpa_free(sc_cpa *cpa) {
    if (!cpa)
        return;
    free(cpa->weight_spectra);
    free(cpa->counts);
    free(cpa->inverse_spreads);
    free(cpa->best);
    free(cpa);
}

void sc_cpa_restart(sc_cpa *cpa) {
    memset(cpa->counts, 0, SC_CPA_SCORES * cpa->extras * sizeof *cpa->counts);
}

void sc_cpa_state(sc_cpa *cpa, sc_state_visitor *visit, void *context) {
    visit(context, cpa->counts, SC_CPA_SCORES * cpa->extras * sizeof *cpa->counts);
}

/* For each guess, 1 / sqrt of the sum of squared deviations of its weights. The sums are whole numbers,
 * so a guess whose weights never vary is told exactly. */
static void invert_spreads(const sc_cpa *cpa, const double *counts, float *inverse) {
    size_t cells = 256 * cpa->extras;
    SC_SCOPED double *spectrum = sc_copy(counts, cells * sizeof *counts);
    double sums[256][2], traces = 0;
    sc_walsh(spectrum, cpa->extras);
    for (size_t extra = 0; extra < cpa->extras; extra++)
        traces += spectrum[extra];
    for (size_t x = 0; x < 256; x++) {
        double first = 0, second = 0;
        for (size_t cell = x * cpa->extras; cell < (x + 1) * cpa->extras; cell++) {
            first += spectrum[cell] * cpa->weight_spectra[cell];
            second += spectrum[cell] * cpa->weight_spectra[cells + cell];
        }
        sums[x][0] = first / 256;
        sums[x][1] = second / 256;
    }
    sc_walsh(sums[0], 2);
    for (size_t guess = 0; guess < 256; guess++) {
        double spread = sums[guess][1] - sums[guess][0] / traces * sums[guess][0];
        inverse[guess] = spread > 0.25 ? (float)(1 / sqrt(spread)) : 0;
    }
}

typedef struct {
    sc_cpa *cpa;
    const sc_tiled_batch *batch;
    const uint8_t *texts, *extras;
} beginning;

static void count_rows(const beginning *begin, size_t byte, sc_range rows, double *counts) {
    for (size_t i = rows.first; i < rows.end; i++) {
        size_t at = begin->batch->rows[i] * SC_CPA_BYTES + byte;
        counts[begin->texts[at] * 256 + begin->extras[at]]++;
    }
}

static void begin_byte(void *context, size_t byte, size_t worker) {
    (void)worker;
    const beginning *begin = context;
    const sc_tiled_batch *batch = begin->batch;
    sc_cpa *cpa = begin->cpa;
    double *counts = cpa->counts + byte * 256 * cpa->extras;
    size_t first = 0;
    for (size_t stop = 0; stop < batch->stop_count; first = batch->stops[stop++]) {
        count_rows(begin, byte, (sc_range){first, batch->stops[stop]}, counts);
        invert_spreads(cpa, counts, cpa->inverse_spreads + stop * SC_CPA_SCORES + byte * 256);
    }
    count_rows(begin, byte, (sc_range){first, batch->count}, counts);
}

void sc_cpa_begin(sc_cpa *cpa, const sc_tiled_batch *batch, const uint8_t *texts, const uint8_t *extras) {
    free(cpa->inverse_spreads);
    free(cpa->best);
    cpa->inverse_spreads = SC_NEW(float, batch->stop_count *SC_CPA_SCORES);
    cpa->best = SC_NEW(float, batch->stop_count * cpa->workers * SC_CPA_SCORES);
    if (cpa->extras > 1)
        sc_parallel_for(SC_CPA_BYTES, begin_byte, &(beginning){cpa, batch, texts, extras});
}

void sc_cpa_classify(const sc_cpa *cpa, const sc_tiled_batch *batch, const uint8_t *texts,
                     const uint8_t *extras, size_t plane, uint16_t *classes) {
    size_t byte = cpa->extras > 1 ? plane / PAIRS : plane, shift = 2 * (plane % PAIRS);
    sc_tiled_column(batch, texts + byte, SC_CPA_BYTES, classes);
    for (size_t i = 0; cpa->extras > 1 && i < batch->count; i++)
        classes[i] += (extras[batch->rows[i] * SC_CPA_BYTES + byte] >> shift) % PAIR_VALUES * 256;
}

void sc_cpa_counted(sc_cpa *cpa, size_t stop, size_t plane, const double *counts) {
    if (cpa->extras == 1)
        invert_spreads(cpa, counts, cpa->inverse_spreads + stop * SC_CPA_SCORES + plane * 256);
}

void sc_cpa_visit(sc_cpa *cpa, size_t stop, const sc_tile *tile, float *curves, size_t stride) {
    const sc_judge_kernels *kernels = SC_KERNELS(sc_judge);
    _Alignas(64) sc_line centred[256], spare[256], by_lane, largest;
    sc_line *product = cpa->slices > 1 ? spare : centred;
    for (size_t lane = 0; lane < SC_TILE; lane++)
        by_lane.at[lane] = tile->scatter[lane] > 0 ? (float)(1 / sqrt(tile->scatter[lane])) : 0;
    for (size_t byte = 0; byte < SC_CPA_BYTES; byte++) {
        for (size_t slice = 0; slice < cpa->slices; slice++) {
            sc_tile_centred(tile, (byte * cpa->slices + slice) * 256, centred);
            kernels->filter(centred, cpa->spectra[slice], slice == 0, slice + 1 == cpa->slices, product);
        }
        float *best = cpa->best + (stop * cpa->workers + tile->worker) * SC_CPA_SCORES + byte * 256;
        kernels->correlations(product, cpa->inverse_spreads + stop * SC_CPA_SCORES + byte * 256, &by_lane,
                              best, curves ? &largest : NULL);
        for (size_t s = tile->own.first; curves && s < tile->own.end; s++)
            curves[byte * stride + s] = SC_MIN(largest.at[s - tile->start], 1);
    }
}

void sc_cpa_raise_scores(const sc_cpa *cpa, size_t stop, size_t traces, double *scores) {
    const float *best = cpa->best + stop * cpa->workers * SC_CPA_SCORES;
    for (size_t i = 0; i < SC_CPA_SCORES; i++) {
        float r = 0;
        for (size_t worker = 0; worker < cpa->workers; worker++)
            r = SC_MAX(r, best[worker * SC_CPA_SCORES + i]);
        scores[i] = fmax(scores[i], sc_correlation_score(r, traces));
    }
}
