/* Each source's stream has a fingerprint of its own, so that another attack file leaves the profiling be. */
#include "base/memory.h"
#include "base/random.h"
#include "runtime/process.h"

static bool ask_fingerprint(sc_stage *stage, const sc_node *input, const char *source, uint64_t *hash,
                            sc_error *err) {
    SC_MESSAGE Sc__Fingerprint *theirs =
        sc_stage_ask(stage, input, "fingerprint", source, &sc__fingerprint__descriptor, err);
    if (theirs)
        *hash = theirs->hash;
    return theirs;
}

static bool mix_route(sc_stage *stage, const sc_route *route, uint64_t *hash, sc_error *err) {
    uint64_t theirs = 0;
    if (route->via && !ask_fingerprint(stage, route->via, route->source->name, &theirs, err))
        return false;
    *hash = sc_seed(*hash, theirs);
    return true;
}

/* Before all else that is learnt of the inputs, so that any later change to them shows as a difference. */
static bool note_inputs(sc_stage *stage, sc_error *err) {
    const sc_node *node = stage->node;
    stage->input_fingerprints = SC_NEW(uint64_t, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (!ask_fingerprint(stage, node->inputs[i], "", &stage->input_fingerprints[i], err))
            return false;
    return true;
}

bool sc_stage_identify(sc_stage *stage, sc_error *err) {
    const sc_node *node = stage->node;
    uint64_t own = node->settings_hash;
    if (!note_inputs(stage, err) || (node->def->identify && !node->def->identify(stage, &own, err)))
        return false;
    if (node->def->reads_reference &&
        !mix_route(stage, sc_node_route(node, sc_node_reference_source(node)), &own, err))
        return false;

    uint64_t whole = own;
    for (const sc_route *route = node->routes; route < node->routes + node->route_count; route++) {
        sc_lane *lane = sc_stage_lane(stage, route->source);
        lane->fingerprint = own;
        if (!mix_route(stage, route, &lane->fingerprint, err))
            return false;
        whole = sc_seed(whole, lane->fingerprint);
    }
    for (size_t i = 0; i < node->input_count; i++)
        if (!(node->inputs[i]->produces & SC_ANY_TRACES))
            whole = sc_seed(whole, stage->input_fingerprints[i]);
    stage->fingerprint = whole;
    sc_stage_announce(stage, &stage->identified);
    return true;
}

static bool serve_fingerprint(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    const char *source = ((const Sc__Name *)request)->name;
    const sc_route *route = NULL;
    if ((*source && !(route = sc_stage_named_route(stage, source, err))) ||
        !sc_stage_wait_for(stage, &stage->identified, err))
        return false;
    Sc__Fingerprint answer = SC__FINGERPRINT__INIT;
    answer.hash = route ? sc_stage_lane(stage, route->source)->fingerprint : stage->fingerprint;
    sc_reply_set(reply, &answer);
    return true;
}

const sc_method sc_fingerprint_methods[] = {{"fingerprint", &sc__name__descriptor, serve_fingerprint}, {0}};
