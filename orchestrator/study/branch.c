/* Which stages of a pipeline belong to one profiler. */
#include "orchestrator/study/study.h"

#include "base/memory.h"
#include "orchestrator/pipeline/tree.h"
#include "stages/ingest/ingest.h"

#include <string.h>

bool sc_node_is(const sc_node *node, const char *type) {
    return node && strcmp(node->def->name, type) == 0;
}

static const sc_node *ranker_of(const sc_node *profiler) {
    const sc_pipeline *pipeline = profiler->pipeline;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        if (sc_node_is(node, "ranker") &&
            sc_node_input(sc_node_input(node, SC_SCORES), SC_MODELS) == profiler)
            return node;
    return NULL;
}

bool sc_branch_find(const sc_node *profiler, sc_branch *branch, sc_error *err) {
    *branch = (sc_branch){profiler->routes[0].source, profiler->routes[0].via, profiler, ranker_of(profiler)};
    if (profiler->route_count != 1)
        return sc_refuse(err,
                         "it reads %zu profiling sources, and a study takes fewer and fewer traces of one; "
                         "join their files in one source",
                         profiler->route_count);
    if (!sc_node_is(branch->pooler, "pooler"))
        return sc_refuse(err, "its windows come from '%s'; a study needs them straight from a pooler",
                         branch->pooler->name);
    if (!branch->ranker)
        return sc_refuse(err, "its model is never ranked; add an attacker and a ranker after it");
    for (size_t i = 0; i <= branch->ranker->route_count; i++) {
        const sc_node *source = i ? branch->ranker->routes[i - 1].source : branch->source;
        if (sc_node_given(source, "listen") || sc_node_given(source, "follow"))
            return sc_refuse(err, "'%s' is live, and a study reads its traces many times; export them first",
                             source->name);
    }
    return true;
}

bool *sc_upstream_of(const sc_node *last) {
    const sc_node *nodes = last->pipeline->nodes;
    bool *needed = SC_NEW(bool, last->pipeline->node_count);
    needed[last - nodes] = true;
    for (size_t i = (size_t)(last - nodes) + 1; i--;)
        for (size_t input = 0; needed[i] && input < nodes[i].input_count; input++)
            needed[nodes[i].inputs[input] - nodes] = true;
    return needed;
}

bool sc_branch_hold_files(const sc_branch *branch, sc_error *err) {
    const sc_pipeline *pipeline = branch->ranker->pipeline;
    SC_SCOPED bool *needed = sc_upstream_of(branch->ranker);
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (needed[i] && sc_node_is(&pipeline->nodes[i], "ingest") &&
            !sc_ingest_hold(&pipeline->nodes[i], err))
            return false;
    return true;
}

bool sc_branch_shares_sums(const sc_branch *branch) {
    const sc_node *nodes = branch->profiler->pipeline->nodes;
    SC_SCOPED bool *upstream = sc_upstream_of(branch->profiler);
    for (const sc_node *node = nodes; node < branch->profiler; node++)
        if (upstream[node - nodes] && sc_node_is(node, "transform") && sc_node_given(node, "products"))
            return false;
    return true;
}

char *sc_branch_stages(const sc_branch *branch) {
    const sc_pipeline *pipeline = branch->ranker->pipeline;
    SC_SCOPED bool *needed = sc_upstream_of(branch->ranker);
    SC_SCOPED sc_yaml **items = SC_NEW(sc_yaml *, pipeline->node_count);
    sc_yaml stages = {.kind = SC_YAML_MAP, .items = items};
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (needed[i])
            items[stages.count++] = pipeline->nodes[i].yaml;
    return sc_yaml_text(&stages, true);
}
