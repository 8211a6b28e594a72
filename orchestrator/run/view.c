#include "orchestrator/run/view.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "orchestrator/run/verdict.h"
#include "runtime/stage.h"
#include "stages/ingest/live.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

sc_view *sc_view_of(sc_views views, const sc_node *node, size_t replica) {
    return &views.views[sc_placement_find(views.placement, node, replica) - views.placement->places];
}

static bool handles_traces(const sc_node *node) {
    return node->def->read || sc_node_input(node, SC_ANY_TRACES);
}

/* Whether a source's traces pass through the stage called `name` on their way to `node`. */
static bool is_upstream(const char *name, const sc_node *node, const sc_node *source) {
    for (const sc_route *route; (route = sc_node_route(node, source)) && (node = route->via);)
        if (strcmp(node->name, name) == 0)
            return true;
    return false;
}

/* Sources and filters keep no count, since they serve the same traces many times. Theirs is that of the
 * consumer downstream that has come furthest. */
static const sc_ledger *ledger_of(sc_views views, const sc_node *node, const sc_node *source) {
    static const sc_ledger none;
    const sc_ledger *best = &none;
    for (size_t i = 0; i < views.placement->count; i++) {
        const sc_node *consumer = views.placement->places[i].node;
        const sc_route *route = sc_node_route(consumer, source);
        if (!route || (consumer != node && !is_upstream(node->name, consumer, source)))
            continue;
        const sc_ledger *ledger = &views.views[i].ledgers[route - consumer->routes];
        if (ledger->traces > best->traces ||
            (ledger->traces == best->traces && ledger->rejected > best->rejected))
            best = ledger;
    }
    return best;
}

static json_t *member(json_t *object, const char *name) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static void add_count(json_t *object, const char *name, size_t count) {
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + (json_int_t)count));
}

static void add_counters(json_t *object, size_t in, size_t rejected) {
    add_count(object, "traces_in", in);
    add_count(object, "traces_out", in - rejected);
    add_count(object, "rejected", rejected);
}

static void add_account(json_t *entry, const sc_node *node, const sc_node *source, const sc_ledger *ledger) {
    json_t *account = member(member(entry, "sources"), source->name);
    json_t *reasons = json_object(), *tallies = json_object();
    size_t in = ledger->traces, rejected = 0;
    for (const sc_tally *tally = ledger->tallies; tally < ledger->tallies + ledger->tally_count; tally++) {
        char bin[24];
        snprintf(bin, sizeof bin, "%lld", (long long)tally->bin);
        if (strcmp(tally->stage, node->name) != 0) {
            in -= tally->rejection && is_upstream(tally->stage, node, source) ? tally->count : 0;
        } else if (tally->rejection) {
            rejected += tally->count;
            add_count(reasons, tally->name, tally->count);
        } else {
            add_count(member(tallies, tally->name), bin, tally->count);
        }
    }
    add_counters(entry, in, rejected);
    add_counters(account, in, rejected);
    json_object_set_new(account, "reasons", reasons);
    json_object_set_new(account, "tallies", tallies);
}

/* A live source's readers may have heard of more than it last said itself. */
static size_t total_of(sc_views views, const sc_node *source) {
    return SC_MAX(sc_view_of(views, source, 0)->totals[0], ledger_of(views, source, source)->traces);
}

static json_t *stage_entry(sc_views views, const sc_node *node) {
    const sc_view *view = sc_view_of(views, node, 0);
    json_t *entry = json_pack("{s:s, s:[]}", "type", node->def->name, "inputs");
    for (size_t i = 0; i < node->input_count; i++)
        json_array_append_new(json_object_get(entry, "inputs"), json_string(node->inputs[i]->name));
    if (node->callback)
        json_object_set_new(entry, "callback", json_string(node->callback->name));
    if (node->def->read) {
        json_object_set_new(entry, "role", json_string(sc_role_names[node->role]));
        add_count(entry, "traces", total_of(views, node));
        const sc_ledger *ledger = ledger_of(views, node, node);
        add_count(entry, "traces_used", ledger->traces - ledger->rejected);
    }
    for (size_t i = 0; handles_traces(node) && i < node->route_count; i++)
        add_account(entry, node, node->routes[i].source, ledger_of(views, node, node->routes[i].source));
    for (size_t replica = 0; replica < node->replicas; replica++)
        add_count(entry, "restarts", sc_view_of(views, node, replica)->restarts);
    if (view->resumption)
        json_object_set_new(entry, "resumption", sc_json_text(view->resumption));
    json_object_update(entry, view->report);
    return entry;
}

json_t *sc_result_build(sc_views views) {
    const sc_pipeline *pipeline = views.placement->pipeline;
    json_t *stages = json_object();
    for (size_t i = 0; i < pipeline->node_count; i++)
        json_object_set_new(stages, pipeline->nodes[i].name, stage_entry(views, &pipeline->nodes[i]));
    return json_pack("{s:s, s:o, s:s, s:s, s:s, s:o}", "status", "running", "lowest",
                     sc_lowest_rank(stages, "final"), "version", SC_VERSION, "cipher",
                     sc_cipher_names[pipeline->target.cipher], "target",
                     sc_intermediate_names[pipeline->target.intermediate], "stages", stages);
}

static bool expects_more(sc_views views, const sc_node *node) {
    for (const sc_route *route = node->routes; route < node->routes + node->route_count; route++)
        if (sc_live_options_of(route->source) &&
            !json_object_get(sc_view_of(views, route->source, 0)->report, "ended"))
            return true;
    return false;
}

static json_t *stage_status(sc_views views, const sc_node *node, const json_t *before, double seconds) {
    static const char *const phases[] = {"starting", "running", "finished", "failed"};
    json_t *pids = json_array();
    size_t restarts = 0, traces = 0, total = 0;
    for (size_t replica = 0; replica < node->replicas; replica++) {
        const sc_view *view = sc_view_of(views, node, replica);
        restarts += view->restarts;
        if (view->status)
            json_array_append_new(pids, json_integer(view->status->pid));
    }
    for (size_t i = 0; handles_traces(node) && i < node->route_count; i++) {
        traces += ledger_of(views, node, node->routes[i].source)->traces;
        total += total_of(views, node->routes[i].source);
    }
    const Sc__Status *status = sc_view_of(views, node, 0)->status;
    Sc__Phase phase = status ? status->phase : SC__PHASE__STARTING;
    if (phase == SC__PHASE__FINISHED && node->def->describe &&
        (traces < total || !total || expects_more(views, node)))
        phase = SC__PHASE__RUNNING; /* it works for as long as it is read */

    /* Smoothed over about two seconds, since traces come in blocks. */
    double rate = json_number_value(json_object_get(before, "rate")),
           weight = rate > 0 ? 1 - exp(-seconds / 2) : 1;
    if (before && seconds > 0)
        rate +=
            weight *
            (fmax(0, (double)traces - json_number_value(json_object_get(before, "traces"))) / seconds - rate);
    return json_pack("{s:s, s:o, s:I, s:I, s:I, s:I, s:f, s:o}", "state", phases[phase], "pids", pids,
                     "restarts", (json_int_t)restarts, "traces", (json_int_t)traces, "total",
                     (json_int_t)total, "backlog", (json_int_t)(total - SC_MIN(traces, total)), "rate",
                     phase == SC__PHASE__RUNNING ? rate : 0.0, "activity",
                     sc_json_text(status && phase != SC__PHASE__FINISHED ? status->activity : ""));
}

json_t *sc_status_build(sc_views views, const json_t *result, const json_t *before) {
    const sc_pipeline *pipeline = views.placement->pipeline;
    double now = sc_now(), seconds = now - json_number_value(json_object_get(before, "clock"));
    json_t *stages = json_object();
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        json_object_set_new(
            stages, node->name,
            stage_status(views, node, sc_json_at(before, "stages", node->name, NULL), seconds));
    return json_pack("{s:f, s:o, s:o}", "clock", now, "latest",
                     sc_lowest_rank(json_object_get(result, "stages"), "latest"), "stages", stages);
}
