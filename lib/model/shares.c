#include "model/shares.h"

#include "base/memory.h"
#include "model/classes.h"
#include "model/gaussian.h"
#include "stats/walsh.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 32 };

typedef struct {
    sc_model model;
    sc_model *mask, *masked;
} shares;

sc_model *sc_shares_new(sc_model *mask, sc_model *masked, const double *mask_counts) {
    sc_gaussian *prior = (sc_gaussian *)mask;
    for (size_t c = 0; mask_counts && c < prior->shape.classes; c++)
        prior->bias[c] += log(fmax(mask_counts[c], 1e-6) / sc_class_share(prior->shape.classes, c));
    shares *self = SC_NEW(shares, 1);
    *self = (shares){{&sc_shares_kind, mask->length}, mask, masked};
    return &self->model;
}

/* Writes the Walsh transform of a share's likelihoods, one window to a column. */
static void spectrum(const sc_model *share, sc_samples windows, float *likelihoods, double *columns) {
    sc_model_score(share, windows, likelihoods);
    for (size_t row = 0; row < windows.rows; row++)
        for (size_t value = 0; value < SC_VALUES; value++)
            columns[value * windows.rows + row] = expf(likelihoods[row * SC_VALUES + value]);
    sc_walsh(columns, windows.rows);
}

static void score(const sc_model *model, sc_samples windows, float *likelihoods) {
    const shares *self = (const shares *)model;
    SC_SCOPED double *mask = SC_NEW_ALIGNED(double, 2 * BLOCK_ROWS * SC_VALUES);
    double *masked = mask + BLOCK_ROWS * SC_VALUES;
    for (size_t first = 0; first < windows.rows; first += BLOCK_ROWS) {
        size_t rows = SC_MIN(BLOCK_ROWS, windows.rows - first);
        sc_samples block =
            sc_samples_part(windows, (sc_range){first, first + rows}, (sc_range){0, windows.cols});
        float *out = likelihoods + first * SC_VALUES;
        spectrum(self->mask, block, out, mask);
        spectrum(self->masked, block, out, masked);
        for (size_t at = 0; at < rows * SC_VALUES; at++)
            mask[at] *= masked[at];
        sc_walsh(mask, rows);
        /* The best value has at least 256 here; far below that the transform leaves only rounding. */
        for (size_t row = 0; row < rows; row++)
            for (size_t value = 0; value < SC_VALUES; value++)
                out[row * SC_VALUES + value] = logf((float)SC_MAX(mask[value * rows + row], 1e-9));
    }
}

/* The size of the mask's part, then both parts. */
static sc_bytes pack(const sc_model *model) {
    const shares *self = (const shares *)model;
    sc_bytes mask = sc_gaussian_kind.pack(self->mask), masked = sc_gaussian_kind.pack(self->masked);
    uint64_t split = mask.size;
    sc_bytes bytes = {.size = sizeof split + mask.size + masked.size};
    bytes.data = sc_alloc(bytes.size, 1);
    memcpy(mempcpy(mempcpy(bytes.data, &split, sizeof split), mask.data, mask.size), masked.data,
           masked.size);
    free(mask.data);
    free(masked.data);
    return bytes;
}

static sc_model *unpack(sc_bytes bytes, size_t length, sc_error *err) {
    uint64_t split = 0;
    if (bytes.size >= sizeof split)
        memcpy(&split, bytes.data, sizeof split);
    if (!split || split > bytes.size - sizeof split) {
        sc_error_set(err, SC_ERROR_INPUT, "the model of two shares is malformed");
        return NULL;
    }
    sc_bytes first = {bytes.data + sizeof split, split};
    sc_bytes second = {first.data + split, bytes.size - sizeof split - split};
    sc_model *mask = sc_gaussian_kind.unpack(first, length, err);
    sc_model *masked = mask ? sc_gaussian_kind.unpack(second, length, err) : NULL;
    if (masked)
        return sc_shares_new(mask, masked, NULL);
    sc_model_free(mask);
    return NULL;
}

static void release(sc_model *model) {
    shares *self = (shares *)model;
    sc_model_free(self->mask);
    sc_model_free(self->masked);
    free(self);
}

static void rebase(sc_model *model, const double *baseline) {
    shares *self = (shares *)model;
    sc_gaussian_kind.rebase(self->mask, baseline);
    sc_gaussian_kind.rebase(self->masked, baseline);
}

static void weaken(sc_model *model, double gain) {
    sc_gaussian_kind.weaken(((shares *)model)->masked, gain);
}

const sc_model_kind sc_shares_kind = {"shares", score, pack, unpack, release, rebase, weaken};
