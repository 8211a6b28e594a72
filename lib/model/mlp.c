#include "model/mlp.h"

#include "base/memory.h"

#include <math.h>

typedef struct {
    sc_model model;
    sc_mlp *network;
} mlp_model;

static const sc_mlp *network_of(const sc_model *model) {
    return ((const mlp_model *)model)->network;
}

static sc_model *model_of(sc_mlp *network) {
    mlp_model *model = SC_NEW(mlp_model, 1);
    *model = (mlp_model){{.kind = &sc_mlp_kind, .length = network->shape.inputs}, network};
    return &model->model;
}

sc_model *sc_mlp_model_new(const sc_mlp *network) {
    sc_mlp *copy = sc_mlp_new(&network->shape);
    sc_mlp_copy(copy, network);
    return model_of(copy);
}

static void score(const sc_model *model, sc_samples windows, float *likelihoods) {
    const sc_mlp *network = network_of(model);
    size_t classes = network->shape.classes;
    if (classes == SC_VALUES) {
        sc_mlp_score(network, windows, likelihoods);
        return;
    }
    SC_SCOPED float *by_class = SC_NEW(float, windows.rows *classes);
    sc_mlp_score(network, windows, by_class);
    for (size_t value = 0; value < SC_VALUES; value++) {
        size_t label = sc_labels_class(SC_LABELS_WEIGHT, (uint8_t)value);
        for (size_t row = 0; row < windows.rows; row++)
            likelihoods[row * SC_VALUES + value] = by_class[row * classes + label];
    }
}

static sc_bytes pack(const sc_model *model) {
    return sc_mlp_pack(network_of(model));
}

static sc_model *unpack(sc_bytes bytes, size_t length, sc_error *err) {
    sc_mlp *network = sc_mlp_unpack(bytes.data, bytes.size, err);
    if (!network)
        return NULL;
    size_t classes = network->shape.classes;
    if (network->shape.inputs == length &&
        (classes == SC_VALUES || classes == sc_labels_classes(SC_LABELS_WEIGHT)))
        return model_of(network);
    sc_error_set(err, SC_ERROR_INPUT, "the network does not fit the model's windows or labels");
    sc_mlp_free(network);
    return NULL;
}

static void free_model(sc_model *model) {
    sc_mlp_free(((mlp_model *)model)->network);
    free(model);
}

static void rebase(sc_model *model, const double *baseline) {
    for (size_t i = 0; i < model->length; i++)
        ((mlp_model *)model)->network->centre[i] += baseline[i];
}

/* Scales the scores. */
static void weaken(sc_model *model, double gain) {
    sc_mlp *network = ((mlp_model *)model)->network;
    const sc_mlp_layer *last = &network->layers[network->shape.hidden_count];
    for (size_t i = 0; i < last->units * last->stride; i++)
        network->values[last->weights + i] *= (float)gain;
    for (size_t label = 0; label < last->units; label++)
        network->values[network->log_prior + label] *= (float)gain;
}

const sc_model_kind sc_mlp_kind = {"mlp", score, pack, unpack, free_model, rebase, weaken};

void sc_mlp_weigh(const sc_mlp *network, sc_mlp_examples examples, const uint32_t *windows,
                  sc_mlp_evidence *evidence) {
    enum { BLOCK = 256 };
    size_t classes = network->shape.classes;
    SC_SCOPED float *scores = SC_NEW(float, BLOCK *classes);
    double prior[SC_MLP_MAX_CLASSES];
    for (size_t label = 0; label < classes; label++)
        prior[label] = expf(network->values[network->log_prior + label]);
    for (size_t first = 0; first < examples.rows.rows; first += BLOCK) {
        sc_range some = {first, SC_MIN(first + BLOCK, examples.rows.rows)};
        sc_mlp_score(network, sc_samples_part(examples.rows, some, (sc_range){0, examples.rows.cols}),
                     scores);
        for (size_t row = first; row < some.end; row++) {
            const float *by_class = scores + (row - first) * classes;
            double truth = by_class[examples.labels[row]], margin = truth;
            for (size_t label = 0; label < classes; label++)
                margin -= prior[label] * by_class[label];
            sc_mlp_evidence *sums = &evidence[windows[row]];
            sums->rows++;
            sums->information += truth / M_LN2;
            sums->margins += margin;
            sums->squared_margins += margin * margin;
        }
    }
}

/* The mean margin plus some standard errors; NaN from too few rows for the normal law to hold. */
static double margin_bound(const sc_mlp_evidence *evidence, double errors) {
    double rows = evidence->rows >= 20 ? (double)evidence->rows : NAN, mean = evidence->margins / rows;
    return mean + errors * sqrt(fmax(evidence->squared_margins / rows - mean * mean, 0) / (rows - 1));
}

bool sc_mlp_shows_leakage(const sc_mlp_evidence *evidence) {
    return margin_bound(evidence, -3) > 0;
}

sc_response sc_mlp_response(const sc_mlp_evidence *evidence) {
    double rows = (double)evidence->rows;
    return (sc_response){rows, evidence->margins,
                         evidence->squared_margins - evidence->margins * evidence->margins / rows};
}

void sc_mlp_find_quiet(const sc_mlp_evidence *evidence, size_t count, bool *quiet) {
    double best = 0;
    for (size_t w = 0; w < count; w++)
        best = fmax(best, margin_bound(&evidence[w], -3));
    for (size_t w = 0; w < count; w++)
        quiet[w] =
            best > 0 && !sc_mlp_shows_leakage(&evidence[w]) && margin_bound(&evidence[w], 3) < best / 4;
}
