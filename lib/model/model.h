/* A fitted model of how a window of samples depends on a byte: one interface for every kind.
 * A model never changes, so any number of threads may score with it. */
#ifndef SC_MODEL_MODEL_H
#define SC_MODEL_MODEL_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/samples.h"

enum { SC_VALUES = 256 };

typedef enum { SC_LABELS_IDENTITY, SC_LABELS_WEIGHT } sc_labels;

static inline size_t sc_labels_classes(sc_labels labels) {
    return labels == SC_LABELS_WEIGHT ? 9 : SC_VALUES;
}

static inline uint8_t sc_labels_class(sc_labels labels, uint8_t value) {
    return labels == SC_LABELS_WEIGHT ? (uint8_t)__builtin_popcount(value) : value;
}

typedef struct sc_model sc_model;

typedef struct {
    const char *name; /* stored with the model */
    void (*score)(const sc_model *model, sc_samples windows, float *likelihoods);
    /* The caller frees the bytes. */
    sc_bytes (*pack)(const sc_model *model);
    /* The bytes may come from a user's file and have any alignment: check every size and index. */
    sc_model *(*unpack)(sc_bytes bytes, size_t length, sc_error *err);
    void (*free)(sc_model *model);
    /* Makes a model that is not yet in use subtract `baseline` from each window. */
    void (*rebase)(sc_model *model, const double *baseline);
    /* Makes such a model expect `gain` times its leakage, from -1 to 1. */
    void (*weaken)(sc_model *model, double gain);
} sc_model_kind;

/* The first member of each kind's own struct. */
struct sc_model {
    const sc_model_kind *kind;
    size_t length; /* samples in a window */
    bool linear;   /* sc_model_score_sums() applies */
    /* Of profiled correlation, else NULL: what sc_model_project() should give for each of the 256 values.
     * A guess is then scored by the correlation of the two over the traces, not by likelihoods. */
    const double *prediction;
    size_t features; /* of a quadratic model, else 0: sc_model_add_features() applies */
};

/* Writes likelihoods[row * 256 + value] = ln p(window | value), plus any constant of the row. All are
 * finite, and values of one class tie exactly. windows.cols is the model's length; any sample type.
 * The bits depend on how rows are split between calls, so score fixed blocks. */
static inline void sc_model_score(const sc_model *model, sc_samples windows, float *likelihoods) {
    model->kind->score(model, windows, likelihoods);
}

/* For a linear model: the same for `groups` groups of windows at once, such as all with one text byte.
 * Group g has counts[g] windows, whose sum is row g of `sums` (groups x length) once `offset` (length
 * values, or NULL for none) is taken from each window. Writes groups x 256 sums of log-likelihoods. */
void sc_model_score_sums(const sc_model *model, size_t groups, const double *counts, const double *sums,
                         const double *offset, double *likelihoods);

/* Adds each window's model->features values, in which the model is linear, to the row of `sums` that
 * groups[row * stride] names. sc_model_score_sums() takes those, and ignores the offset, in place of sums of
 * samples. */
void sc_model_add_features(const sc_model *model, sc_samples windows, const uint8_t *groups, size_t stride,
                           double *sums);

/* For a model with a prediction: one number for each window, about 0 on average. */
void sc_model_project(const sc_model *model, sc_samples windows, double *projected);

/* Accepts NULL. */
static inline void sc_model_free(sc_model *model) {
    if (model)
        model->kind->free(model);
}

#endif
