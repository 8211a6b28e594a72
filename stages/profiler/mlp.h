/* The profiler's work for `model: mlp`. */
#ifndef SC_STAGES_PROFILER_MLP_H
#define SC_STAGES_PROFILER_MLP_H

#include "stages/profiler/profiler.h"

typedef struct {
    SC_LIST(size_t) layers;
    size_t epochs, batch, patience, memory;
    double validation, learning_rate, plateau_factor;
    int keep;
} sc_mlp_options;

extern const sc_option sc_mlp_table[];

void sc_mlp_check(const sc_node *node, const sc_mlp_options *options, sc_problems *problems);

/* Trains a network for each pool, from wherever the last commit left off, and publishes them. */
bool sc_profile_mlp(const sc_profiling *profiling, const sc_mlp_options *options, sc_error *err);

#endif
