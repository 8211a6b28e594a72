#include "model/mlp_training.h"

#include "base/memory.h"
#include "base/random.h"
#include "model/mlp_pass.h"

#include <math.h>
#include <string.h>

/* A loss counts as lower for the plateau only by more than this share. */
#define PLATEAU_THRESHOLD 1e-4

typedef struct {
    uint64_t epochs, best, stalled, shuffles;
    double rate, plateau_loss;
} progress;

/* Of the epoch under way. */
typedef struct {
    size_t trained, validated, right;
    double training_loss, validation_loss, prior_loss;
} totals;

/* Sums of the distance from the first row, which keeps a large offset out of the squares. */
typedef struct {
    size_t rows, classes[SC_MLP_MAX_CLASSES];
    double *sums, *squares;
} survey;

struct sc_mlp_trainer {
    sc_mlp_settings settings;
    sc_mlp *network; /* its values are followed by the optimiser's two averages */
    sc_mlp *best;
    sc_mlp_pass *pass;
    survey survey;
    progress progress;
    totals totals;
    sc_mlp_epoch *history;
};

static size_t state_floats(const sc_mlp *network) {
    return 2 * network->size + network->trained;
}

double sc_mlp_trainer_bytes(const sc_mlp_settings *settings) {
    double units = settings->shape.inputs + settings->shape.classes;
    for (size_t l = 0; l < settings->shape.hidden_count; l++)
        units += settings->shape.hidden[l];
    /* Values, two averages, the gradient and the best copy; four of those again while they are saved. */
    return sizeof(float) *
           (9.0 * (double)sc_mlp_size(&settings->shape) + 3 * units * (double)settings->batch);
}

sc_mlp_trainer *sc_mlp_trainer_new(const sc_mlp_settings *settings) {
    sc_mlp *network = sc_mlp_new(&settings->shape);
    free(network->values);
    network->values = SC_NEW_ALIGNED(float, state_floats(network));
    for (size_t i = 0; i < state_floats(network); i++)
        network->values[i] = i < network->size ? 0 : SC_MLP_STEP_EPSILON;
    sc_mlp_trainer *trainer = SC_NEW(sc_mlp_trainer, 1);
    *trainer = (sc_mlp_trainer){
        .settings = *settings,
        .network = network,
        .best = sc_mlp_new(&settings->shape),
        .pass = sc_mlp_pass_new(network, settings->batch),
        .survey = {.sums = SC_NEW(double, settings->shape.inputs),
                   .squares = SC_NEW(double, settings->shape.inputs)},
        .progress = {.rate = settings->learning_rate, .plateau_loss = INFINITY},
    };
    return trainer;
}

void sc_mlp_trainer_free(sc_mlp_trainer *trainer) {
    if (!trainer)
        return;
    sc_mlp_pass_free(trainer->pass);
    sc_mlp_free(trainer->network);
    sc_mlp_free(trainer->best);
    free(trainer->survey.sums);
    free(trainer->survey.squares);
    free(trainer->history);
    free(trainer);
}

void sc_mlp_survey(sc_mlp_trainer *trainer, sc_mlp_examples examples) {
    survey *seen = &trainer->survey;
    sc_samples rows = examples.rows;
    double *origin = trainer->network->centre;
    SC_SCOPED double *samples = SC_NEW(double, rows.cols);
    for (size_t row = 0; row < rows.rows; row++) {
        sc_to_f64(sc_samples_at(rows, row, 0), rows.type, rows.cols, samples);
        if (!seen->rows++)
            memcpy(origin, samples, rows.cols * sizeof *origin);
        seen->classes[examples.labels[row]]++;
        for (size_t i = 0; i < rows.cols; i++) {
            double distance = samples[i] - origin[i];
            seen->sums[i] += distance;
            seen->squares[i] += distance * distance;
        }
    }
}

bool sc_mlp_survey_varies(const sc_mlp_trainer *trainer) {
    for (size_t i = 0; i < trainer->settings.shape.inputs; i++)
        if (trainer->survey.squares[i] > 0)
            return true;
    return false;
}

size_t sc_mlp_survey_empty_classes(const sc_mlp_trainer *trainer) {
    size_t empty = 0;
    for (size_t label = 0; label < trainer->settings.shape.classes; label++)
        empty += !trainer->survey.classes[label];
    return empty;
}

static void set_standardisation(sc_mlp *network, const survey *seen) {
    for (size_t i = 0; i < network->shape.inputs; i++) {
        double mean = seen->sums[i] / (double)seen->rows;
        float scale = (float)(1 / sqrt(seen->squares[i] / (double)seen->rows - mean * mean));
        network->centre[i] += mean;
        network->values[network->scale + i] = isfinite(scale) ? scale : 0;
    }
}

/* Weights and biases are uniform within 1 / sqrt(inputs). */
static void draw_weights(sc_mlp *network, uint64_t seed) {
    sc_random random = {.seed = sc_seed_named(seed, "weights")};
    float *values = network->values;
    for (size_t l = 0; l <= network->shape.hidden_count; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        for (size_t unit = 0; unit < layer->units; unit++) {
            for (size_t i = 0; i <= layer->inputs; i++)
                values[layer->weights + unit * layer->stride + i] =
                    (float)((2 * sc_random_unit(&random) - 1) / sqrt((double)layer->inputs));
            if (l < network->shape.hidden_count)
                values[layer->gain + unit] = values[layer->variance + unit] = 1;
        }
    }
}

bool sc_mlp_start(sc_mlp_trainer *trainer, sc_error *err) {
    const survey *seen = &trainer->survey;
    sc_mlp *network = trainer->network;
    if (seen->rows < 2)
        return sc_refuse(err, "the network has %zu windows to train on; give it more profiling traces",
                         seen->rows);
    set_standardisation(network, seen);
    /* One more of each class, so that an empty one has a prior too. */
    for (size_t label = 0; label < network->shape.classes; label++)
        network->values[network->log_prior + label] =
            (float)log((double)(seen->classes[label] + 1) / (double)(seen->rows + network->shape.classes));
    draw_weights(network, trainer->settings.seed);
    return true;
}

void sc_mlp_learn(sc_mlp_trainer *trainer, sc_mlp_examples examples) {
    size_t rows = examples.rows.rows, batch = trainer->settings.batch;
    sc_random random = {.seed = sc_seed(trainer->settings.seed, trainer->progress.shuffles++)};
    SC_SCOPED uint32_t *order = SC_NEW(uint32_t, rows);
    SC_SCOPED uint8_t *labels = SC_NEW(uint8_t, batch);
    sc_random_order(&random, order, rows);
    sc_mlp_optimiser optimiser = {trainer->network->size, (float)trainer->progress.rate};
    for (size_t first = 0; first + 1 < rows; first += batch) {
        size_t count = SC_MIN(batch, rows - first);
        if (first && 2 * count < batch)
            break; /* the statistics of a few rows would spoil the running averages */
        for (size_t i = 0; i < count; i++)
            labels[i] = examples.labels[order[first + i]];
        sc_mlp_pass_load(trainer->pass, examples.rows, order + first, count);
        trainer->totals.training_loss +=
            sc_mlp_pass_learn(trainer->pass, labels, trainer->network->values, optimiser);
        trainer->totals.trained += count;
    }
}

static bool is_likeliest(const float *column, size_t classes, size_t stride, size_t label) {
    for (size_t other = 0; other < classes; other++)
        if (column[other * stride] > column[label * stride])
            return false;
    return true;
}

void sc_mlp_validate(sc_mlp_trainer *trainer, sc_mlp_examples examples) {
    const float *log_prior = trainer->network->values + trainer->network->log_prior;
    size_t batch = SC_MIN(trainer->settings.batch, 32);
    totals *sum = &trainer->totals;
    for (size_t first = 0; first < examples.rows.rows; first += batch) {
        sc_range some = {first, SC_MIN(first + batch, examples.rows.rows)};
        sc_samples rows = sc_samples_part(examples.rows, some, (sc_range){0, examples.rows.cols});
        sc_mlp_pass_load(trainer->pass, rows, NULL, rows.rows);
        sc_mlp_matrix posterior = sc_mlp_pass_predict(trainer->pass);
        for (size_t row = 0; row < rows.rows; row++) {
            size_t label = examples.labels[first + row];
            sum->validation_loss -= posterior.data[label * posterior.stride + row];
            sum->prior_loss -= log_prior[label];
            sum->right += is_likeliest(posterior.data + row, posterior.rows, posterior.stride, label);
        }
    }
    sum->validated += examples.rows.rows;
}

double sc_mlp_epoch_loss(const sc_mlp_epoch *epoch) {
    return isnan(epoch->validation_loss) ? epoch->training_loss : epoch->validation_loss;
}

static bool is_better(const sc_mlp_epoch *epoch, const sc_mlp_epoch *best, sc_mlp_keep keep) {
    if (keep == SC_MLP_HIGHEST_ACCURACY && !isnan(epoch->validation_accuracy))
        return epoch->validation_accuracy > best->validation_accuracy;
    return sc_mlp_epoch_loss(epoch) < sc_mlp_epoch_loss(best);
}

static void cut_rate_on_plateau(progress *now, const sc_mlp_settings *settings, double loss) {
    if (loss < now->plateau_loss * (1 - PLATEAU_THRESHOLD)) {
        now->plateau_loss = loss;
        now->stalled = 0;
    } else if (++now->stalled > settings->patience) {
        now->rate = fmax(now->rate * settings->plateau_factor, 1e-9);
        now->stalled = 0;
    }
}

bool sc_mlp_end_epoch(sc_mlp_trainer *trainer, sc_error *err) {
    progress *now = &trainer->progress;
    totals sum = trainer->totals;
    double validated = sum.validated ? (double)sum.validated : NAN;
    sc_mlp_epoch epoch = {.training_loss = sum.training_loss / (double)sum.trained,
                          .validation_loss = sum.validation_loss / validated,
                          .validation_accuracy = (double)sum.right / validated,
                          .information = (sum.prior_loss - sum.validation_loss) / validated / M_LN2,
                          .learning_rate = now->rate};
    if (!isfinite(epoch.training_loss + sum.validation_loss))
        return sc_fail(err, "training diverged in epoch %zu; lower the learning rate",
                       (size_t)now->epochs + 1);
    if (!now->epochs || is_better(&epoch, &trainer->history[now->best], trainer->settings.keep)) {
        now->best = now->epochs;
        sc_mlp_copy(trainer->best, trainer->network);
    }
    trainer->history = sc_resize(trainer->history, now->epochs + 1, sizeof epoch);
    trainer->history[now->epochs++] = epoch;
    cut_rate_on_plateau(now, &trainer->settings, sc_mlp_epoch_loss(&epoch));
    trainer->totals = (totals){0};
    return true;
}

sc_mlp_history sc_mlp_trainer_history(const sc_mlp_trainer *trainer) {
    return (sc_mlp_history){trainer->history, trainer->progress.epochs, trainer->progress.best};
}

const sc_mlp *sc_mlp_trainer_best(const sc_mlp_trainer *trainer) {
    return trainer->best;
}

enum { STATE_PARTS = 5 };

/* Lists the memory that makes up the state, and returns its size. */
static size_t state_parts(const sc_mlp_trainer *trainer, sc_bytes parts[STATE_PARTS]) {
    const sc_mlp *network = trainer->network;
    parts[0] = (sc_bytes){(uint8_t *)&trainer->progress, sizeof(progress)};
    parts[1] = (sc_bytes){(uint8_t *)network->centre, network->shape.inputs * sizeof(double)};
    parts[2] = (sc_bytes){(uint8_t *)network->values, state_floats(network) * sizeof(float)};
    parts[3] = (sc_bytes){(uint8_t *)trainer->best->values, network->size * sizeof(float)};
    parts[4] = (sc_bytes){(uint8_t *)trainer->history, trainer->progress.epochs * sizeof(sc_mlp_epoch)};
    size_t size = 0;
    for (size_t i = 0; i < STATE_PARTS; i++)
        size += parts[i].size;
    return size;
}

sc_bytes sc_mlp_trainer_save(const sc_mlp_trainer *trainer) {
    sc_bytes parts[STATE_PARTS];
    size_t size = state_parts(trainer, parts);
    uint8_t *data = sc_alloc(size, 1), *to = data;
    for (size_t i = 0; i < STATE_PARTS && parts[i].size; i++)
        to = mempcpy(to, parts[i].data, parts[i].size);
    return (sc_bytes){data, size};
}

bool sc_mlp_trainer_restore(sc_mlp_trainer *trainer, sc_bytes state, sc_error *err) {
    progress *now = &trainer->progress;
    sc_bytes parts[STATE_PARTS];
    if (state.size >= sizeof *now)
        memcpy(now, state.data, sizeof *now);
    if (now->epochs > state.size || now->best >= now->epochs || state_parts(trainer, parts) != state.size)
        return sc_fail(err, "the stored training does not fit this network; start again with --fresh");
    trainer->history = SC_NEW(sc_mlp_epoch, now->epochs);
    state_parts(trainer, parts);
    for (size_t i = 0, at = 0; i < STATE_PARTS; at += parts[i++].size)
        memcpy(parts[i].data, state.data + at, parts[i].size);
    memcpy(trainer->best->centre, trainer->network->centre, parts[1].size);
    return true;
}
