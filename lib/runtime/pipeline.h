/* A checked pipeline, as every process of a run knows it. The orchestrator builds it from YAML. */
#ifndef SC_RUNTIME_PIPELINE_H
#define SC_RUNTIME_PIPELINE_H

#include "base/error.h"
#include "cipher/target.h"

typedef struct sc_node sc_node;
typedef struct sc_pipeline sc_pipeline;
typedef struct sc_stage_def sc_stage_def;
typedef struct sc_yaml sc_yaml;

enum { SC_MAX_STAGES = 256, SC_MAX_REPLICAS = 256 };

/* What travels along an edge. The first three are streams of traces, the rest streams of records. */
typedef enum {
    SC_TRACES = 1 << 0,
    SC_WINDOWS = 1 << 1,     /* traces, and where each S-box is in them */
    SC_LIKELIHOODS = 1 << 2, /* windows of 256 natural-log likelihoods, from the user's own model */
    SC_MODELS = 1 << 3,
    SC_SCORES = 1 << 4,
    SC_ANY_TRACES = SC_TRACES | SC_WINDOWS | SC_LIKELIHOODS,
} sc_kind;

typedef enum { SC_PROFILING, SC_ATTACK } sc_role;
extern const char *const sc_role_names[]; /* ends with NULL */

/* How one source's traces reach a stage. */
typedef struct {
    const sc_node *source;
    const sc_node *via; /* the input that they come through; NULL at the source, and past scores */
} sc_route;

/* One stage of the graph. All is borrowed from the pipeline. */
struct sc_node {
    const char *name;
    const sc_stage_def *def;
    const sc_pipeline *pipeline;
    void *options; /* the struct that def->options describes */

    const sc_node **inputs;
    size_t input_count;
    const sc_node *callback; /* the one backward edge, of AES-256; set by the ranker's check */
    unsigned produces;       /* one sc_kind, or 0; the stage's check may change it */

    sc_route *routes; /* the sources that it reads (see sc_stage_def.roles), ordered by name */
    size_t route_count;

    sc_role role; /* of a source */
    size_t batch; /* of a source: the most traces in one message; 0 for no limit but the size */
    size_t replicas, threads;
    const char *host;

    uint64_t settings_hash; /* of every option that its results depend on, the pipeline's included */
    sc_yaml *yaml;
};

struct sc_pipeline {
    const char *name; /* the file's, without its extension */
    size_t seed;
    sc_target target;
    sc_node *nodes; /* every stage comes after its inputs */
    size_t node_count;
    sc_yaml *yaml; /* with defaults and full paths filled in */
};

/* Each returns NULL if there is none. */
const sc_node *sc_pipeline_find(const sc_pipeline *pipeline, const char *name);
const sc_node *sc_node_input(const sc_node *node, unsigned kinds); /* the first that produces one of them */
const sc_route *sc_node_route(const sc_node *node, const sc_node *source);

/* The stage that a source's traces come from: an input, or else the source itself. */
const sc_node *sc_node_supplier(const sc_node *node, const sc_node *source);

/* The source that a filter settles things from: its first profiling source by name, else its first. */
const sc_node *sc_node_reference_source(const sc_node *node);

/* The settings and this release, which all the processes of a run must share. */
uint64_t sc_node_identity(const sc_node *node);

/* For a stage's check. Options are named by dotted paths: "windows.length", "steps.0.search". */
typedef struct sc_problems sc_problems;

/* Whether the option has a value other than its preset. */
bool sc_node_given(const sc_node *node, const char *option);

/* Records "file:line:column: stage 'NAME': message" at the option, or at the stage if the option is
 * NULL or absent. Give the cause, then after a semicolon what to do. */
void sc_node_problem(const sc_node *node, sc_problems *problems, const char *option, const char *format, ...)
    SC_PRINTF(4);

#endif
