/* Training a network, from data that may come in parts:
 *
 *     sc_mlp_survey() every training part, then sc_mlp_start();
 *     for each epoch: sc_mlp_learn() every training part, sc_mlp_validate() every held-out part,
 *                     then sc_mlp_end_epoch().
 *
 * The same calls give the same bits on one kind of processor. */
#ifndef SC_MODEL_MLP_TRAINING_H
#define SC_MODEL_MLP_TRAINING_H

#include "model/mlp_network.h"

/* Which epoch's network is kept. */
typedef enum { SC_MLP_LOWEST_LOSS, SC_MLP_HIGHEST_ACCURACY } sc_mlp_keep;

typedef struct {
    sc_mlp_shape shape;
    size_t batch;
    double learning_rate;
    size_t patience;       /* after more epochs than this without a lower loss, */
    double plateau_factor; /* the rate is multiplied by this */
    sc_mlp_keep keep;
    uint64_t seed;
} sc_mlp_settings;

/* Borrowed: fewer than 2^32 rows, and the class of each. */
typedef struct {
    sc_samples rows;
    const uint8_t *labels;
} sc_mlp_examples;

/* Losses are mean cross-entropies in nats. The validation figures are NaN where no row was held out;
 * the training loss then steers the rate and picks the epoch. */
typedef struct {
    double training_loss, validation_loss, validation_accuracy;
    double information; /* perceived, in bits: the held-out mean of log2 P(class | row) - log2 P(class) */
    double learning_rate;
} sc_mlp_epoch;

/* The loss that steers. */
double sc_mlp_epoch_loss(const sc_mlp_epoch *epoch);

typedef struct {
    const sc_mlp_epoch *epochs;
    size_t count, best; /* `best` is an index */
} sc_mlp_history;

typedef struct sc_mlp_trainer sc_mlp_trainer;

/* About how many bytes a trainer takes. */
double sc_mlp_trainer_bytes(const sc_mlp_settings *settings);

/* The caller releases it with sc_mlp_trainer_free(), which accepts NULL. */
sc_mlp_trainer *sc_mlp_trainer_new(const sc_mlp_settings *settings);
void sc_mlp_trainer_free(sc_mlp_trainer *trainer);

/* Learns each input's mean and deviation, and how common each class is. */
void sc_mlp_survey(sc_mlp_trainer *trainer, sc_mlp_examples examples);
bool sc_mlp_survey_varies(const sc_mlp_trainer *trainer);
size_t sc_mlp_survey_empty_classes(const sc_mlp_trainer *trainer);
/* Draws the first weights. Refuses fewer than two rows. */
bool sc_mlp_start(sc_mlp_trainer *trainer, sc_error *err);

/* One pass in a random order. A last batch under half full is left out, unless it is the only one. */
void sc_mlp_learn(sc_mlp_trainer *trainer, sc_mlp_examples examples);
void sc_mlp_validate(sc_mlp_trainer *trainer, sc_mlp_examples examples);
/* Fails if the loss is no longer a number. */
bool sc_mlp_end_epoch(sc_mlp_trainer *trainer, sc_error *err);

/* Both are borrowed, until the next epoch ends. */
sc_mlp_history sc_mlp_trainer_history(const sc_mlp_trainer *trainer);
const sc_mlp *sc_mlp_trainer_best(const sc_mlp_trainer *trainer);

/* The state between two epochs; the caller frees it. Restore it into a new trainer of the same settings. */
sc_bytes sc_mlp_trainer_save(const sc_mlp_trainer *trainer);
bool sc_mlp_trainer_restore(sc_mlp_trainer *trainer, sc_bytes state, sc_error *err);

#endif
