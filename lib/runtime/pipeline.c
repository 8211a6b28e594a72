#include "runtime/pipeline.h"

#include "base/random.h"

#include <string.h>

const char *const sc_role_names[] = {"profiling", "attack", NULL};

const sc_node *sc_pipeline_find(const sc_pipeline *pipeline, const char *name) {
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (strcmp(pipeline->nodes[i].name, name) == 0)
            return &pipeline->nodes[i];
    return NULL;
}

const sc_node *sc_node_input(const sc_node *node, unsigned kinds) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->produces & kinds)
            return node->inputs[i];
    return NULL;
}

const sc_route *sc_node_route(const sc_node *node, const sc_node *source) {
    for (size_t i = 0; i < node->route_count; i++)
        if (node->routes[i].source == source)
            return &node->routes[i];
    return NULL;
}

const sc_node *sc_node_supplier(const sc_node *node, const sc_node *source) {
    const sc_route *route = sc_node_route(node, source);
    return route && route->via ? route->via : source;
}

uint64_t sc_node_identity(const sc_node *node) {
    return sc_seed_named(node->settings_hash, SC_VERSION);
}

const sc_node *sc_node_reference_source(const sc_node *node) {
    for (size_t i = 0; i < node->route_count; i++)
        if (node->routes[i].source->role == SC_PROFILING)
            return node->routes[i].source;
    return node->route_count ? node->routes[0].source : NULL;
}
