/* One batch on its way through a network, forward and back. */
#ifndef SC_MODEL_MLP_PASS_H
#define SC_MODEL_MLP_PASS_H

#include "model/mlp_kernels.h"
#include "model/mlp_network.h"

typedef struct sc_mlp_pass sc_mlp_pass;

/* Room for batches of up to `capacity` rows. It borrows the network. */
sc_mlp_pass *sc_mlp_pass_new(const sc_mlp *network, size_t capacity);
void sc_mlp_pass_free(sc_mlp_pass *pass);

/* Makes a batch of `count` rows: those numbered in `picks`, or the first ones if that is NULL. */
void sc_mlp_pass_load(sc_mlp_pass *pass, sc_samples rows, const uint32_t *picks, size_t count);

/* ln P(class | row) under the running averages, a row for each class. It lasts until the next call. */
sc_mlp_matrix sc_mlp_pass_predict(sc_mlp_pass *pass);

/* Takes one step on `values`, which are the network's and are followed by the optimiser's averages, and
 * moves the running averages a tenth of the way to the batch's. Normalises by the batch's own statistics, and
 * returns its summed cross-entropy, in nats. */
double sc_mlp_pass_learn(sc_mlp_pass *pass, const uint8_t *labels, float *values, sc_mlp_optimiser optimiser);

#endif
