#include "model/mlp_network.h"

#include "base/convert.h"
#include "base/memory.h"
#include "model/mlp_pass.h"

#include <string.h>

enum { FORMAT_VERSION = 2, SCORED_AT_ONCE = 32 };

/* Packed, a network is this, then its rows (not in version 1), then its centre, then its values. */
typedef struct {
    uint32_t version;
    sc_mlp_shape shape;
} header;

static size_t reserve(sc_mlp *network, size_t count) {
    size_t first = network->size;
    network->size += sc_mlp_padded(count);
    return first;
}

static sc_mlp lay_out(const sc_mlp_shape *shape) {
    sc_mlp network = {*shape};
    sc_mlp_layer *last = &network.layers[shape->hidden_count];
    for (sc_mlp_layer *layer = network.layers; layer <= last; layer++) {
        layer->inputs = layer == network.layers ? shape->inputs : layer[-1].units;
        layer->units = layer == last ? shape->classes : shape->hidden[layer - network.layers];
        layer->stride = sc_mlp_padded(layer->inputs + 1);
        layer->weights = reserve(&network, layer->units * layer->stride);
    }
    for (sc_mlp_layer *layer = network.layers; layer < last; layer++) {
        layer->gain = reserve(&network, layer->units);
        layer->shift = reserve(&network, layer->units);
    }
    network.trained = network.size;
    for (sc_mlp_layer *layer = network.layers; layer < last; layer++) {
        layer->mean = reserve(&network, layer->units);
        layer->variance = reserve(&network, layer->units);
    }
    network.scale = reserve(&network, shape->inputs);
    network.log_prior = reserve(&network, shape->classes);
    return network;
}

size_t sc_mlp_size(const sc_mlp_shape *shape) {
    return lay_out(shape).size;
}

sc_mlp *sc_mlp_new(const sc_mlp_shape *shape) {
    sc_mlp *network = SC_NEW(sc_mlp, 1);
    *network = lay_out(shape);
    network->values = memset(SC_NEW_ALIGNED(float, network->size), 0, network->size * sizeof(float));
    network->centre = SC_NEW(double, shape->inputs);
    return network;
}

void sc_mlp_free(sc_mlp *network) {
    if (!network)
        return;
    free(network->values);
    free(network->centre);
    free(network);
}

void sc_mlp_copy(sc_mlp *to, const sc_mlp *from) {
    memcpy(to->values, from->values, from->size * sizeof(float));
    memcpy(to->centre, from->centre, from->shape.inputs * sizeof(double));
}

static size_t header_size(uint32_t version) {
    return sizeof(header) + (version > 1 ? sizeof(uint64_t) : 0);
}

static size_t body_size(const sc_mlp_shape *shape) {
    return shape->inputs * sizeof(double) + sc_mlp_size(shape) * sizeof(float);
}

sc_bytes sc_mlp_pack(const sc_mlp *network) {
    size_t size = header_size(FORMAT_VERSION) + body_size(&network->shape);
    sc_bytes bytes = {sc_alloc(size, 1), size};
    uint8_t *to = mempcpy(bytes.data, &(header){FORMAT_VERSION, network->shape}, sizeof(header));
    to = mempcpy(to, &network->rows, sizeof network->rows);
    to = mempcpy(to, network->centre, network->shape.inputs * sizeof(double));
    memcpy(to, network->values, network->size * sizeof(float));
    return bytes;
}

static bool shape_is_valid(const sc_mlp_shape *shape) {
    bool valid = shape->inputs >= 1 && shape->inputs <= SC_MAX_SAMPLES && shape->classes >= 2 &&
                 shape->classes <= SC_MLP_MAX_CLASSES && shape->hidden_count <= SC_MLP_MAX_HIDDEN;
    for (size_t l = 0; valid && l < shape->hidden_count; l++)
        valid = shape->hidden[l] >= 1 && shape->hidden[l] <= SC_MLP_MAX_UNITS;
    return valid;
}

sc_mlp *sc_mlp_unpack(const uint8_t *data, size_t size, sc_error *err) {
    header head = {0};
    if (size >= sizeof head)
        memcpy(&head, data, sizeof head);
    size_t start = header_size(head.version);
    if (head.version < 1 || head.version > FORMAT_VERSION || !shape_is_valid(&head.shape) ||
        size != start + body_size(&head.shape)) {
        sc_error_set(err, SC_ERROR_INPUT, "the network is damaged or from another version; train it again");
        return NULL;
    }
    sc_mlp *network = sc_mlp_new(&head.shape);
    size_t centre_size = head.shape.inputs * sizeof(double);
    memcpy(&network->rows, data + sizeof head, start - sizeof head);
    memcpy(network->centre, data + start, centre_size);
    memcpy(network->values, data + start + centre_size, network->size * sizeof(float));
    if (!SC_KERNELS(sc_convert)->all_finite(network->values, SC_F32, network->size)) {
        sc_error_set(err, SC_ERROR_INPUT, "the network holds a weight that is not a number; train it again");
        sc_mlp_free(network);
        return NULL;
    }
    return network;
}

void sc_mlp_score(const sc_mlp *network, sc_samples rows, float *scores) {
    sc_mlp_pass *pass = sc_mlp_pass_new(network, SCORED_AT_ONCE);
    const float *log_prior = network->values + network->log_prior;
    for (size_t first = 0; first < rows.rows; first += SCORED_AT_ONCE) {
        sc_range some = {first, SC_MIN(first + SCORED_AT_ONCE, rows.rows)};
        sc_mlp_pass_load(pass, sc_samples_part(rows, some, (sc_range){0, rows.cols}), NULL,
                         sc_range_length(some));
        sc_mlp_matrix posterior = sc_mlp_pass_predict(pass);
        for (size_t row = 0; row < sc_range_length(some); row++)
            for (size_t label = 0; label < posterior.rows; label++)
                *scores++ = posterior.data[label * posterior.stride + row] - log_prior[label];
    }
    sc_mlp_pass_free(pass);
}
