#include "model/mlp_pass.h"

#include "base/memory.h"

#include <cblas.h>
#include <string.h>

/* Beyond this many floats a product's right side leaves the cache, and the blocking of OpenBLAS wins. */
enum { LARGEST_FUSED = 1 << 17 };

typedef struct {
    float *by_unit;    /* the inputs, then a row of ones for the bias; later their gradient */
    float *by_example; /* the same, transposed */
    float *sums;
    float *mean, *variance; /* of the batch */
} layer_room;

struct sc_mlp_pass {
    const sc_mlp *network;
    const sc_mlp_kernels *kernels;
    size_t count, cols, stride; /* examples; that, padded; floats from one unit's row to the next */
    float *present;
    float *gradient; /* made when first needed */
    layer_room rooms[SC_MLP_MAX_HIDDEN + 1];
};

static float *zeros(size_t count) {
    return memset(SC_NEW_ALIGNED(float, count), 0, count * sizeof(float));
}

sc_mlp_pass *sc_mlp_pass_new(const sc_mlp *network, size_t capacity) {
    sc_mlp_pass *pass = SC_NEW(sc_mlp_pass, 1);
    size_t cols = sc_mlp_padded(capacity);
    /* Long rows an odd number of cache lines apart do not evict each other. */
    *pass = (sc_mlp_pass){network, SC_KERNELS(sc_mlp), .stride = cols > 32 ? cols | SC_MLP_LANES : cols,
                          .present = zeros(cols)};
    for (size_t l = 0; l <= network->shape.hidden_count; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        layer_room *room = &pass->rooms[l];
        *room = (layer_room){zeros(layer->stride * pass->stride), zeros(cols * layer->stride),
                             zeros(layer->units * pass->stride), zeros(layer->units), zeros(layer->units)};
        for (size_t i = 0; i < cols; i++)
            room->by_unit[layer->inputs * pass->stride + i] =
                room->by_example[i * layer->stride + layer->inputs] = 1;
    }
    return pass;
}

void sc_mlp_pass_free(sc_mlp_pass *pass) {
    for (layer_room *room = pass->rooms; room < pass->rooms + SC_COUNT(pass->rooms); room++) {
        free(room->by_unit);
        free(room->by_example);
        free(room->sums);
        free(room->mean);
        free(room->variance);
    }
    free(pass->present);
    free(pass->gradient);
    free(pass);
}

static sc_mlp_matrix unit_rows(const sc_mlp_pass *pass, float *data, size_t rows) {
    return (sc_mlp_matrix){data, rows, pass->cols, pass->stride};
}

static sc_mlp_matrix example_rows(const sc_mlp_pass *pass, size_t l) {
    size_t stride = pass->network->layers[l].stride;
    return (sc_mlp_matrix){pass->rooms[l].by_example, pass->count, stride, stride};
}

static void prefetch_row(sc_samples rows, size_t row) {
    const char *bytes = sc_samples_at(rows, row, 0);
    for (size_t i = 0; i < SC_MIN(rows.cols * sc_dtype_size(rows.type), 1024); i += 64)
        __builtin_prefetch(bytes + i);
}

void sc_mlp_pass_load(sc_mlp_pass *pass, sc_samples rows, const uint32_t *picks, size_t count) {
    enum { AHEAD = 4 };
    const sc_mlp *network = pass->network;
    pass->count = count;
    pass->cols = sc_mlp_padded(count);
    for (size_t i = 0; i < pass->cols; i++)
        pass->present[i] = i < count;
    sc_mlp_matrix inputs = example_rows(pass, 0);
    for (size_t i = 0; i < count; i++) {
        if (picks && i + AHEAD < count)
            prefetch_row(rows, picks[i + AHEAD]);
        pass->kernels->standardise(sc_samples_at(rows, picks ? picks[i] : i, 0), rows.type, rows.cols,
                                   network->centre, network->values + network->scale,
                                   inputs.data + i * inputs.stride);
    }
    pass->kernels->transpose(inputs, pass->rooms[0].by_unit, pass->stride);
}

static bool is_large(sc_mlp_matrix right) {
    return right.rows * right.cols > LARGEST_FUSED;
}

static void multiply(const sc_mlp_pass *pass, sc_mlp_factor left, sc_mlp_matrix right, sc_mlp_matrix out) {
    if (!is_large(right)) {
        pass->kernels->multiply(left, right, out);
        return;
    }
    cblas_sgemm(CblasRowMajor, left.inner_step == 1 ? CblasNoTrans : CblasTrans, CblasNoTrans, (int)out.rows,
                (int)out.cols, (int)right.rows, 1, left.data, (int)SC_MAX(left.row_step, left.inner_step),
                right.data, (int)right.stride, 0, out.data, (int)out.stride);
}

static sc_mlp_norm norm_of(const sc_mlp_pass *pass, size_t l) {
    const sc_mlp_layer *layer = &pass->network->layers[l];
    const float *values = pass->network->values;
    const layer_room *room = &pass->rooms[l];
    return (sc_mlp_norm){.sums = unit_rows(pass, room->sums, layer->units),
                         .outputs = unit_rows(pass, room[1].by_unit, layer->units),
                         .present = pass->present,
                         .count = pass->count,
                         .gain = values + layer->gain,
                         .shift = values + layer->shift,
                         .mean = room->mean,
                         .variance = room->variance};
}

/* Returns the logits. Prediction keeps away from OpenBLAS, whose bits depend on the size of the batch. */
static sc_mlp_matrix forward(sc_mlp_pass *pass, bool training) {
    const sc_mlp *network = pass->network;
    for (size_t l = 0;; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        sc_mlp_factor weights = {network->values + layer->weights, layer->stride, 1};
        sc_mlp_matrix inputs = unit_rows(pass, pass->rooms[l].by_unit, layer->inputs + 1);
        sc_mlp_matrix sums = unit_rows(pass, pass->rooms[l].sums, layer->units);
        if (training)
            multiply(pass, weights, inputs, sums);
        else
            pass->kernels->multiply(weights, inputs, sums);
        if (l == network->shape.hidden_count)
            return sums;
        sc_mlp_norm norm = norm_of(pass, l);
        if (training) {
            pass->kernels->measure(&norm);
        } else {
            norm.mean = network->values + layer->mean;
            norm.variance = network->values + layer->variance;
        }
        pass->kernels->normalise(&norm);
    }
}

sc_mlp_matrix sc_mlp_pass_predict(sc_mlp_pass *pass) {
    sc_mlp_matrix logits = forward(pass, false);
    pass->kernels->log_softmax(logits);
    return logits;
}

/* Replaces a hidden layer's outputs by their gradient, given that of the sums of the layer above. */
static void pass_down(sc_mlp_pass *pass, size_t above, sc_mlp_matrix slopes) {
    const sc_mlp_layer *layer = &pass->network->layers[above];
    layer_room *room = &pass->rooms[above];
    pass->kernels->transpose(unit_rows(pass, room->by_unit, layer->inputs + 1), room->by_example,
                             layer->stride);
    multiply(pass, (sc_mlp_factor){pass->network->values + layer->weights, 1, layer->stride}, slopes,
             unit_rows(pass, room->by_unit, layer->inputs));
}

/* Room for the gradient, and the values to step on. */
typedef struct {
    float *gradient, *values;
    sc_mlp_optimiser optimiser;
} descent;

static void descend(const sc_mlp_pass *pass, descent to, size_t first, size_t count) {
    pass->kernels->descend(to.gradient + first, count, to.values + first, to.optimiser);
}

static void descend_weights(const sc_mlp_pass *pass, size_t l, sc_mlp_matrix slopes, descent to) {
    const sc_mlp_layer *layer = &pass->network->layers[l];
    sc_mlp_factor left = {slopes.data, slopes.stride, 1};
    sc_mlp_matrix inputs = example_rows(pass, l);
    sc_mlp_matrix out = {to.gradient + layer->weights, layer->units, layer->stride, layer->stride};
    if (!is_large(inputs)) {
        out.data = to.values + layer->weights;
        pass->kernels->multiply_and_descend(left, inputs, out, to.optimiser);
    } else {
        multiply(pass, left, inputs, out);
        descend(pass, to, layer->weights, layer->units * layer->stride);
    }
}

static double forward_and_back(sc_mlp_pass *pass, const uint8_t *labels, descent to) {
    sc_mlp_matrix slopes = forward(pass, true);
    double loss = pass->kernels->cross_entropy(slopes, labels, pass->count);
    for (size_t l = pass->network->shape.hidden_count; l > 0; l--) {
        const sc_mlp_layer *below = &pass->network->layers[l - 1];
        pass_down(pass, l, slopes);
        descend_weights(pass, l, slopes, to);
        sc_mlp_norm norm = norm_of(pass, l - 1);
        pass->kernels->normalise_backward(&norm, to.gradient + below->gain, to.gradient + below->shift);
        descend(pass, to, below->gain, sc_mlp_padded(below->units));
        descend(pass, to, below->shift, sc_mlp_padded(below->units));
        slopes = norm.outputs;
    }
    descend_weights(pass, 0, slopes, to);
    return loss;
}

/* The last term keeps a dead unit's averages from decaying into denormals. */
static void follow(float *restrict average, const float *restrict latest, size_t n, float scale) {
    for (size_t i = 0; i < n; i++)
        average[i] = 0.9f * average[i] + 0.1f * scale * latest[i] + 1e-20f;
}

double sc_mlp_pass_learn(sc_mlp_pass *pass, const uint8_t *labels, float *values,
                         sc_mlp_optimiser optimiser) {
    const sc_mlp *network = pass->network;
    if (!pass->gradient)
        pass->gradient = zeros(network->trained);
    double loss = forward_and_back(pass, labels, (descent){pass->gradient, values, optimiser});
    float unbiased = (float)pass->count / (float)SC_MAX(pass->count - 1, 1);
    for (size_t l = 0; l < network->shape.hidden_count; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        follow(values + layer->mean, pass->rooms[l].mean, layer->units, 1);
        follow(values + layer->variance, pass->rooms[l].variance, layer->units, unbiased);
    }
    return loss;
}
