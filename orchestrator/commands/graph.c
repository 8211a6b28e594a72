#include "orchestrator/pipeline/graph.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/load.h"

typedef struct {
    enum { DOT, MERMAID } format;
    sc_words set;
} graph_flags;

static const char *const formats[] = {"dot", "mermaid", NULL};

static const sc_option flag_table[] = {
    {SC_OPT_CHOICE(graph_flags, format, formats), .preset = "dot", .unit = "NAME", .help = "The language."},
    {SC_FLAG_SET(graph_flags)},
    {0},
};

/* Stage names need no escaping, but in Mermaid some are keywords, so its nodes go by number. */
static void print_edge(bool dot, const sc_node *from, const sc_node *to, const char *label, bool back) {
    const sc_node *first = from->pipeline->nodes;
    if (dot)
        printf("  \"%s\" -> \"%s\" [label=\"%s\"%s];\n", from->name, to->name, label,
               back ? ", style=dashed, constraint=false" : "");
    else
        printf("  n%td %s|%s| n%td\n", from - first, back ? "-.->" : "-->", label, to - first);
}

static void print_node(bool dot, const sc_node *node) {
    SC_SCOPED char *type = node->replicas > 1 ? sc_format("%s x%zu", node->def->name, node->replicas)
                                              : sc_format("%s", node->def->name);
    if (dot)
        printf("  \"%s\" [label=\"%s\\n%s\"];\n", node->name, node->name, type);
    else
        printf("  n%td[\"%s<br>%s\"]\n", node - node->pipeline->nodes, node->name, type);
    for (size_t i = 0; i < node->input_count; i++) {
        SC_SCOPED char *kind = sc_kinds_text(node->inputs[i]->produces);
        print_edge(dot, node->inputs[i], node, kind, false);
    }
    if (node->callback)
        print_edge(dot, node, node->callback, "callback", true);
}

static bool graph(const void *values, sc_words arguments, sc_error *err) {
    const graph_flags *flags = values;
    const sc_pipeline *pipeline =
        sc_pipeline_load(arguments.items[0], flags->set.items, flags->set.count, err);
    if (!pipeline)
        return false;
    bool dot = flags->format == DOT;
    puts(dot ? "digraph pipeline {\n  rankdir=LR;\n  node [shape=box, style=rounded];" : "flowchart LR");
    for (size_t i = 0; i < pipeline->node_count; i++)
        print_node(dot, &pipeline->nodes[i]);
    fputs(dot ? "}\n" : "", stdout);
    return true;
}

const sc_command sc_command_graph = {
    .name = "graph",
    .arguments = "PIPELINE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Draws a pipeline, in DOT or Mermaid.",
    .flags = flag_table,
    .flags_size = sizeof(graph_flags),
    .run = graph,
};
