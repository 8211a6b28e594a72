/* A multi-layer perceptron in the form of Table 1 of Zhou and Standaert, "S-box Pooling" (2022):
 * standardised inputs, hidden layers that are each dense, ReLU and batch normalisation, and a softmax. */
#ifndef SC_MODEL_MLP_NETWORK_H
#define SC_MODEL_MLP_NETWORK_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/samples.h"

enum { SC_MLP_MAX_HIDDEN = 16, SC_MLP_MAX_UNITS = 8192, SC_MLP_MAX_CLASSES = 256 };

typedef struct {
    uint32_t inputs, classes, hidden_count, hidden[SC_MLP_MAX_HIDDEN];
} sc_mlp_shape;

/* Where one layer's numbers are in the network's `values`. The last layer has weights only. */
typedef struct {
    size_t inputs, units;
    size_t weights, stride; /* a row for each unit: its weights, its bias, then zeros */
    size_t gain, shift;     /* of the normalisation */
    size_t mean, variance;  /* its running averages */
} sc_mlp_layer;

typedef struct {
    sc_mlp_shape shape;
    sc_mlp_layer layers[SC_MLP_MAX_HIDDEN + 1];
    size_t trained, size; /* the first `trained` of the `size` values have a gradient */
    size_t scale;         /* where 1 / deviation of each input is; 0 for a constant one */
    size_t log_prior;     /* where ln P(class) is */
    float *values;
    double *centre; /* the mean of each input */
    uint64_t rows;  /* how many it was trained on; 0 if not known */
} sc_mlp;

/* How many values such a network has. */
size_t sc_mlp_size(const sc_mlp_shape *shape);

/* All its numbers are zero. The caller releases it with sc_mlp_free(), which accepts NULL. */
sc_mlp *sc_mlp_new(const sc_mlp_shape *shape);
void sc_mlp_free(sc_mlp *network);
/* Between networks of one shape. */
void sc_mlp_copy(sc_mlp *to, const sc_mlp *from);

/* The caller frees the bytes, or releases the network. */
sc_bytes sc_mlp_pack(const sc_mlp *network);
sc_mlp *sc_mlp_unpack(const uint8_t *data, size_t size, sc_error *err);

/* Writes scores[row * classes + class] = ln P(class | row) - ln P(class), which is the log-likelihood
 * up to a constant of the row. A row's scores do not depend on the other rows. Safe from any thread. */
void sc_mlp_score(const sc_mlp *network, sc_samples rows, float *scores);

#endif
