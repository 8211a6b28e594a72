#include "orchestrator/pipeline/graph.h"

#include "base/memory.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    sc_pipeline *pipeline;
    sc_problems *problems;
    sc_draft *drafts;
    size_t count;
    struct mark {
        sc_node *placed;
        bool visiting;
        bool sound; /* it and all upstream make sense, so what follows from them can be checked */
        bool used;
    } * marks;
    sc_words trail; /* the stages being visited, last the most upstream */
} builder;

bool sc_node_given(const sc_node *node, const char *option) {
    const sc_yaml *value = sc_yaml_find(node->yaml, option);
    return value && !value->preset && !sc_yaml_is_null(value);
}

void sc_node_problem(const sc_node *node, sc_problems *problems, const char *option, const char *format,
                     ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const sc_yaml *value = option ? sc_yaml_find(node->yaml, option) : NULL;
    sc_problem_add(problems, value ? value->at : node->yaml->name_at, "stage '%s': %s", node->name, text);
}

char *sc_kinds_text(unsigned kinds) {
    static const char *const names[] = {"traces", "windows", "likelihoods", "models", "scores"};
    const char *chosen[SC_COUNT(names)];
    sc_words words = {chosen, 0};
    for (size_t i = 0; i < SC_COUNT(names); i++)
        if (kinds >> i & 1)
            chosen[words.count++] = names[i];
    return words.count ? sc_words_join(words, " or ") : sc_format("nothing");
}

/* The stage types that take one of `takes` and give one of `gives`; 0 stands for anything. */
static char *types_between(unsigned takes, unsigned gives) {
    sc_words types = {0};
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++)
        if ((!takes || (*def)->accepts & takes) && (!gives || (*def)->produces & gives))
            *SC_APPEND(types.items, types.count) = (*def)->name;
    char *text = types.count ? sc_words_join(types, " or ") : NULL;
    free(types.items);
    return text;
}

static char *input_path(const sc_node *node, size_t index) {
    const sc_yaml *inputs = sc_yaml_child(node->yaml, "inputs");
    return inputs && inputs->kind == SC_YAML_LIST ? sc_format("inputs.%zu", index) : sc_format("inputs");
}

static void report_unknown(const builder *graph, const sc_node *node, const char *path, const char *name) {
    sc_words others = {0};
    for (size_t i = 0; i < graph->count; i++)
        if (strcmp(graph->drafts[i].node.name, node->name) != 0)
            *SC_APPEND(others.items, others.count) = graph->drafts[i].node.name;
    SC_SCOPED char *advice = sc_suggest(name, others);
    sc_node_problem(node, graph->problems, path, "there is no stage '%s'; %s", name, advice);
    free(others.items);
}

static void report_cycle(const builder *graph, const sc_node *node, const char *path, const char *name) {
    sc_words cycle = {0};
    *SC_APPEND(cycle.items, cycle.count) = name;
    for (size_t i = graph->trail.count; i--;) {
        *SC_APPEND(cycle.items, cycle.count) = graph->trail.items[i];
        if (strcmp(graph->trail.items[i], name) == 0)
            break;
    }
    SC_SCOPED char *text = sc_words_join(cycle, " -> ");
    sc_node_problem(node, graph->problems, path,
                    "a cycle, %s; remove one of these inputs (the one loop allowed is a ranker's 'callback')",
                    text);
    free(cycle.items);
}

static bool check_kind(const builder *graph, const sc_node *node, const char *path, const sc_node *input) {
    if (input->produces & node->def->accepts)
        return true;
    SC_SCOPED char *given = sc_kinds_text(input->produces), *taken = sc_kinds_text(node->def->accepts);
    SC_SCOPED char *bridge = input->produces ? types_between(input->produces, node->def->accepts) : NULL;
    SC_SCOPED char *makers = types_between(0, node->def->accepts);
    sc_node_problem(node, graph->problems, path, "type %s takes %s, but '%s' gives %s; %s a stage of type %s",
                    node->def->name, taken, input->name, given, bridge ? "between them, put" : "name",
                    bridge ? bridge : makers);
    return false;
}

static int by_source_name(const void *a, const void *b) {
    return strcmp(((const sc_route *)a)->source->name, ((const sc_route *)b)->source->name);
}

static bool find_routes(const builder *graph, sc_node *node) {
    if (node->def->read) {
        *SC_APPEND(node->routes, node->route_count) = (sc_route){node, NULL};
        return true;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const sc_node *input = node->inputs[i], *via = input->produces & SC_ANY_TRACES ? input : NULL;
        for (size_t r = 0; input->produces != SC_MODELS && r < input->route_count; r++) {
            const sc_node *source = input->routes[r].source;
            const sc_route *known = sc_node_route(node, source);
            if (known && via && known->via) {
                sc_node_problem(node, graph->problems, "inputs",
                                "the traces of '%s' come through both '%s' and '%s'; keep one of them",
                                source->name, known->via->name, via->name);
                return false;
            }
            if (!known && (!node->def->roles || node->def->roles >> source->role & 1))
                *SC_APPEND(node->routes, node->route_count) = (sc_route){source, via};
        }
    }
    if (node->route_count)
        qsort(node->routes, node->route_count, sizeof *node->routes, by_source_name);
    if (node->route_count || !sc_node_input(node, SC_ANY_TRACES))
        return true;
    const char *role = sc_role_names[node->def->roles >> SC_ATTACK];
    sc_node_problem(node, graph->problems, "inputs",
                    "no %s traces reach it; give a source upstream 'role: %s'", role, role);
    return false;
}

static void place(builder *graph, size_t index);

/* Places input `which` of a stage. Returns its index, or the number of stages if it cannot be used. */
static size_t place_input(builder *graph, const sc_draft *draft, size_t which) {
    SC_SCOPED char *path = input_path(&draft->node, which);
    const char *name = draft->inputs.items[which];
    for (size_t i = 0; i < which; i++)
        if (strcmp(draft->inputs.items[i], name) == 0) {
            sc_node_problem(&draft->node, graph->problems, path, "'%s' is an input twice; remove one", name);
            return graph->count;
        }
    for (size_t i = 0; i < graph->count; i++) {
        if (strcmp(graph->drafts[i].node.name, name) != 0)
            continue;
        graph->marks[i].used = true;
        if (graph->marks[i].visiting) {
            report_cycle(graph, &draft->node, path, name);
            return graph->count;
        }
        place(graph, i);
        /* A stage whose check has not run may yet turn out to give something else. */
        const sc_node *input = graph->marks[i].placed;
        bool undecided = !input->def || !draft->node.def || !draft->node.def->accepts ||
                         (!graph->marks[i].sound && (!input->def->accepts || input->def->ends_pipeline));
        return undecided || check_kind(graph, &draft->node, path, input) ? i : graph->count;
    }
    report_unknown(graph, &draft->node, path, name);
    return graph->count;
}

static bool check_input_count(const builder *graph, const sc_draft *draft) {
    const sc_node *node = &draft->node;
    if (!node->def->accepts == !draft->inputs.count)
        return true;
    SC_SCOPED char *makers = types_between(0, node->def->accepts);
    if (!node->def->accepts)
        sc_node_problem(node, graph->problems, "inputs", "type %s is a source; remove 'inputs'",
                        node->def->name);
    else if (draft->options_valid)
        sc_node_problem(node, graph->problems, "inputs",
                        "it has no inputs; add 'inputs: [NAME]' for a stage of type %s", makers);
    return false;
}

/* Appends a stage to the pipeline after all its inputs. */
static void place(builder *graph, size_t index) {
    struct mark *mark = &graph->marks[index];
    sc_draft *draft = &graph->drafts[index];
    if (mark->placed)
        return;
    mark->visiting = true;
    graph->trail.items[graph->trail.count++] = draft->node.name;
    bool wired = draft->node.def && check_input_count(graph, draft);
    for (size_t i = 0; i < draft->inputs.count; i++) {
        size_t input = place_input(graph, draft, i);
        wired &= input < graph->count && graph->marks[input].sound;
        if (input < graph->count)
            *SC_APPEND(draft->node.inputs, draft->node.input_count) = graph->marks[input].placed;
    }
    graph->trail.count--;
    mark->visiting = false;

    sc_node *node = mark->placed = &graph->pipeline->nodes[graph->pipeline->node_count++];
    *node = draft->node;
    mark->sound = wired && draft->options_valid && find_routes(graph, node);
    if (mark->sound && node->def->check)
        node->def->check(node, graph->problems);
}

static void check_used(const builder *graph, const sc_node *node) {
    SC_SCOPED char *takers = node->produces ? types_between(node->produces, 0) : NULL;
    if (takers)
        sc_node_problem(node, graph->problems, NULL,
                        "it feeds nothing; remove it, or name it in the 'inputs' of a stage of type %s",
                        takers);
}

void sc_graph_build(sc_pipeline *pipeline, sc_draft *drafts, size_t count, sc_problems *problems) {
    SC_SCOPED struct mark *marks = SC_NEW(struct mark, count);
    SC_SCOPED const char **trail = SC_NEW(const char *, count);
    builder graph = {pipeline, problems, drafts, count, marks, {trail, 0}};
    pipeline->nodes = SC_NEW(sc_node, count);
    for (size_t i = 0; i < count; i++)
        place(&graph, i);
    for (size_t i = 0; i < count; i++)
        if (!marks[i].used && drafts[i].node.def && !drafts[i].node.def->ends_pipeline)
            check_used(&graph, marks[i].placed);
}
