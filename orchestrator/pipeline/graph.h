/* Joins stages into a graph and checks it. */
#ifndef SC_PIPELINE_GRAPH_H
#define SC_PIPELINE_GRAPH_H

#include "orchestrator/pipeline/problems.h"

/* A stage as it was written. Its node has no def if the type is unknown. */
typedef struct {
    sc_node node;
    sc_words inputs;
    bool options_valid;
} sc_draft;

/* Fills in the pipeline's nodes, in order and with their inputs and routes, and runs each stage's check. */
void sc_graph_build(sc_pipeline *pipeline, sc_draft *drafts, size_t count, sc_problems *problems);

/* "traces or windows". The caller frees it. */
char *sc_kinds_text(unsigned kinds);

#endif
