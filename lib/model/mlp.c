#include "model/mlp.h"

#include "base/memory.h"
#include "model/classes.h"

#include <math.h>

enum { WEIGHTS = 9 };

typedef struct {
    sc_model model;
    sc_mlp *network;
    float gain;
    /* A network rules out what it has hardly seen, so a rare class leans on the others of its Hamming weight,
     * and a rare weight on its neighbour towards 4. These are the shares that they keep. */
    bool leans;
    double priors[SC_VALUES], class_shares[SC_VALUES], weight_priors[WEIGHTS], weight_shares[WEIGHTS];
} mlp_model;

static const sc_mlp *network_of(const sc_model *model) {
    return ((const mlp_model *)model)->network;
}

/* A class is rare with under 16 rows, and under a quarter of those that uniform values give it. */
static double own_share(double rows, double expected) {
    return fmin(fmax(rows / 16, 4 * rows / expected), 1);
}

static void find_rare_classes(mlp_model *self) {
    const sc_mlp *network = self->network;
    size_t classes = network->shape.classes;
    double all = (double)network->rows, weight_rows[WEIGHTS] = {0};
    for (size_t c = 0; c < classes; c++) {
        self->priors[c] = exp((double)network->values[network->log_prior + c]);
        double rows = fmax(round(self->priors[c] * (all + (double)classes)) - 1, 0);
        self->class_shares[c] = own_share(rows, all * sc_class_share(classes, c));
        self->leans |= self->class_shares[c] < 1;
        self->weight_priors[sc_class_weight(classes, c)] += rows > 0 ? self->priors[c] : 0;
        weight_rows[sc_class_weight(classes, c)] += rows;
    }
    for (size_t w = 0; w < WEIGHTS; w++)
        self->weight_shares[w] = own_share(weight_rows[w], all * sc_class_share(WEIGHTS, w));
}

static sc_model *model_of(sc_mlp *network) {
    mlp_model *self = SC_NEW(mlp_model, 1);
    *self = (mlp_model){{.kind = &sc_mlp_kind, .length = network->shape.inputs}, network, .gain = 1};
    if (network->rows)
        find_rare_classes(self);
    return &self->model;
}

sc_model *sc_mlp_model_new(const sc_mlp *network, size_t rows) {
    sc_mlp *copy = sc_mlp_new(&network->shape);
    sc_mlp_copy(copy, network);
    copy->rows = rows;
    return model_of(copy);
}

/* Mixes one row's likelihoods, which are relative to that of any window. */
static void lean(const mlp_model *self, float *scores) {
    size_t classes = self->network->shape.classes;
    double own[SC_VALUES], by_weight[WEIGHTS] = {0};
    for (size_t c = 0; c < classes; c++) {
        own[c] = self->class_shares[c] > 0 ? expf(scores[c]) : 0;
        by_weight[sc_class_weight(classes, c)] += self->priors[c] * own[c];
    }
    static const size_t outwards[WEIGHTS] = {4, 3, 5, 2, 6, 1, 7, 0, 8};
    for (size_t i = 0; i < WEIGHTS; i++) {
        size_t w = outwards[i];
        double share = self->weight_shares[w], neighbour = w == 4 ? 1 : by_weight[w < 4 ? w + 1 : w - 1];
        by_weight[w] =
            (share > 0 ? share * by_weight[w] / self->weight_priors[w] : 0) + (1 - share) * neighbour;
    }
    for (size_t c = 0; c < classes; c++) {
        double share = classes == SC_VALUES ? self->class_shares[c] : 0;
        if (self->class_shares[c] < 1)
            scores[c] =
                logf((float)(share * own[c] + (1 - share) * by_weight[sc_class_weight(classes, c)]) + 1e-30f);
    }
}

static void score(const sc_model *model, sc_samples windows, float *likelihoods) {
    const mlp_model *self = (const mlp_model *)model;
    size_t classes = self->network->shape.classes;
    SC_SCOPED float *by_weight = classes == SC_VALUES ? NULL : SC_NEW(float, (windows.rows * classes));
    float *by_class = by_weight ? by_weight : likelihoods;
    sc_mlp_score(self->network, windows, by_class);
    for (size_t row = 0; self->leans && row < windows.rows; row++)
        lean(self, by_class + row * classes);
    for (size_t at = 0; self->gain != 1 && at < windows.rows * classes; at++)
        by_class[at] *= self->gain;
    for (size_t value = 0; by_weight && value < SC_VALUES; value++) {
        size_t label = sc_labels_class(SC_LABELS_WEIGHT, (uint8_t)value);
        for (size_t row = 0; row < windows.rows; row++)
            likelihoods[row * SC_VALUES + value] = by_weight[row * classes + label];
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

static void weaken(sc_model *model, double gain) {
    ((mlp_model *)model)->gain = (float)gain;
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
