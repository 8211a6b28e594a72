/* The arithmetic of the MLP. Activations lie one unit to a row and one example to a column, so vectors
 * run along the batch and layers of any width fill them. */
#ifndef SC_MODEL_MLP_KERNELS_H
#define SC_MODEL_MLP_KERNELS_H

#include "base/isa.h"
#include "base/samples.h"

enum { SC_MLP_LANES = 16 }; /* every row is padded to a multiple of this */

#define SC_MLP_NORM_EPSILON 1e-5f
#define SC_MLP_STEP_EPSILON 1e-6f

static inline size_t sc_mlp_padded(size_t count) {
    return (count + SC_MLP_LANES - 1) / SC_MLP_LANES * SC_MLP_LANES;
}

/* Borrowed and row-major. `cols` is a multiple of SC_MLP_LANES; `stride` counts floats. */
typedef struct {
    float *data;
    size_t rows, cols, stride;
} sc_mlp_matrix;

/* The left side of a product: element (i, k) is data[i * row_step + k * inner_step]. */
typedef struct {
    const float *data;
    size_t row_step, inner_step;
} sc_mlp_factor;

/* Adadelta (Zeiler, arXiv 1212.5701), with rho = 0.9. For a gradient g:
 *     G = rho G + (1 - rho) g^2,   d = g sqrt((D + epsilon) / (G + epsilon)),
 *     D = rho D + (1 - rho) d^2,   weight -= rate d
 * Each weight's G + epsilon lies `offset` floats after it, and its D + epsilon as far again. */
typedef struct {
    size_t offset;
    float rate;
} sc_mlp_optimiser;

/* ReLU and then batch normalisation (Ioffe and Szegedy, ICML 2015) of one layer. */
typedef struct {
    sc_mlp_matrix sums, outputs; /* before the ReLU; after the normalisation */
    const float *present;        /* 1 for each column that holds an example, else 0 */
    size_t count;                /* of those */
    const float *gain, *shift;
    float *mean, *variance; /* by unit */
} sc_mlp_norm;

typedef struct {
    /* to[i] = (from[i] - mean[i]) * scale[i] */
    void (*standardise)(const void *from, sc_dtype type, size_t n, const double *mean, const float *scale,
                        float *to);
    /* Both sides must have room for their rows rounded up to SC_MLP_LANES. */
    void (*transpose)(sc_mlp_matrix from, float *to, size_t to_stride);
    /* out = left x right. Each element's bits depend on its own row and column alone. */
    void (*multiply)(sc_mlp_factor left, sc_mlp_matrix right, sc_mlp_matrix out);
    /* One step down the gradient left x right, which is never stored. */
    void (*multiply_and_descend)(sc_mlp_factor left, sc_mlp_matrix right, sc_mlp_matrix weights,
                                 sc_mlp_optimiser optimiser);
    void (*descend)(const float *gradient, size_t n, float *weights, sc_mlp_optimiser optimiser);

    /* Writes the batch's mean and (biased) variance of each unit. */
    void (*measure)(const sc_mlp_norm *norm);
    void (*normalise)(const sc_mlp_norm *norm);
    /* Replaces the gradient of the outputs, found in `outputs`, by that of the sums. */
    void (*normalise_backward)(const sc_mlp_norm *norm, float *gain_gradient, float *shift_gradient);

    /* Subtracts from each column the logarithm of the sum of its exponentials. */
    void (*log_softmax)(sc_mlp_matrix logits);
    /* Replaces the logits by the gradient of the mean cross-entropy of the first `count` columns.
     * Returns their summed cross-entropy, in nats. */
    double (*cross_entropy)(sc_mlp_matrix logits, const uint8_t *labels, size_t count);
} sc_mlp_kernels;

SC_DECLARE_KERNELS(sc_mlp);

#endif
