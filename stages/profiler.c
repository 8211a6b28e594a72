/* Fits a model of each pool of windows to the profiling traces. */
#include "base/memory.h"
#include "stages/profiler/gaussian.h"
#include "stages/profiler/mlp.h"

#include <string.h>

typedef struct {
    int model; /* an sc_family, or MODEL_MLP */
    sc_labels labels;
    sc_own_labels own_labels;
    sc_gaussian_options gaussian;
    sc_mlp_options mlp;
} profiler_options;

enum { MODEL_MLP = SC_CORRELATION + 1 };

static const char *const model_names[] = {"template", "pooled-template", "stochastic", "correlation", "mlp",
                                          NULL};
static const char *const label_names[] = {"identity", "hamming-weight", NULL};
static const char *const own_label_names[] = {"values", "weights", NULL};
static const char *const poi_names[] = {"all", "auto", NULL};
static const char *const select_names[] = {"auto", "sost", "snr", "second-order", NULL};

static const sc_option profiler_table[] = {
    {SC_OPT_CHOICE(profiler_options, model, model_names), .preset = "pooled-template",
     .help =
         "A covariance for each class (template) or for all (pooled-template), means that are linear in the "
         "bits (stochastic), profiled correlation, or a neural network (mlp)."},
    {SC_OPT_CHOICE(profiler_options, labels, label_names), .preset = "identity",
     .help = "The classes: the target's 256 values, or its 9 Hamming weights."},
    {SC_OPT_CHOICE(profiler_options, own_labels, own_label_names),
     .help =
         "Profile on the source's 'labels', which hold the target's values or its Hamming weights. If not "
         "given, labels are read as values where a source has no keys."},
    {SC_OPT_CHOICE(profiler_options, gaussian.pois, poi_names), .as = "pois", .preset = "auto",
     .help =
         "Points of interest: a count, a list of samples counted from the window's start, all, or auto for "
         "the count that does best on held-out traces."},
    {SC_OPT_SIZE(profiler_options, gaussian.poi_count), .as = "pois", .min = 1},
    {SC_OPT_LIST(SC_OPTION_SIZE, profiler_options, gaussian.poi_list), .as = "pois"},
    {SC_OPT_CHOICE(profiler_options, gaussian.select, select_names), .as = "select", .preset = "auto",
     .help = "How points are ranked. auto is the SOST of the shrunk class means, and for templates also of "
             "centred products; without shrinkage it is the plain SOST."},
    {SC_OPT_SIZE(profiler_options, gaussian.spacing), .as = "spacing", .min = 1, .preset = "1",
     .unit = "samples", .help = "The least distance between two points of interest."},
    {SC_OPT_SIZE(profiler_options, gaussian.lda), .as = "lda", .min = 1, .max = 255, .unit = "dimensions",
     .help = "Project the points onto this many linear discriminants. All are kept if not given."},
    {SC_OPT_BOOL(profiler_options, gaussian.shrinkage), .as = "shrinkage", .preset = "true",
     .help =
         "Shrink means and covariances by weights estimated from the traces. false gives the textbook form, "
         "which needs far more traces."},
    {SC_OPT_BOOL(profiler_options, gaussian.known_masks), .as = "known_masks", .preset = "false",
     .help =
         "Model the mask and the masked value apart, from the profiling source's 'masks'. The attack traces "
         "need no masks."},
    {SC_OPT_SIZE(profiler_options, gaussian.pilot), .as = "pilot", .min = 32, .preset = "4096",
     .unit = "traces",
     .help =
         "The first traces, from which long windows are narrowed to 128 samples (32 for templates). They are "
         "doubled until the leakage is clear."},
    {SC_OPT_BOOL(profiler_options, gaussian.refits), .as = "refits", .preset = "true",
     .help = "Also fit after 32, 64, 128, ... traces, for the curve of the rank against profiling traces."},
    {SC_OPT_GROUP(profiler_options, mlp, sc_mlp_table), .preset = "{}",
     .help = "The network of 'model: mlp' and its training."},
    {0},
};

static void check_gaussian(sc_node *node, sc_problems *problems) {
    const profiler_options *options = node->options;
    const sc_gaussian_options *gaussian = &options->gaussian;
    if (gaussian->lda && options->model != SC_POOLED_TEMPLATE && options->model != SC_STOCHASTIC)
        sc_node_problem(node, problems, "lda", "'lda' does not apply to '%s'; use 'model: pooled-template'",
                        model_names[options->model]);
    if (gaussian->select == SC_BY_SECOND_ORDER && options->model != SC_TEMPLATE)
        sc_node_problem(node, problems, "select",
                        "'%s' cannot see second-order leakage; use 'model: template'",
                        model_names[options->model]);
    if (options->model == SC_CORRELATION && node->pipeline->target.cipher == SC_KEY_LOAD)
        sc_node_problem(node, problems, "model",
                        "a loaded key gives every attack trace the same value, so nothing correlates; use "
                        "'model: pooled-template'");
    if (gaussian->known_masks && options->model == SC_CORRELATION)
        sc_node_problem(
            node, problems, "known_masks",
            "correlation gives no likelihoods to combine over the masks; use 'model: pooled-template'");
    if (gaussian->known_masks && options->own_labels == SC_OWN_WEIGHTS)
        sc_node_problem(node, problems, "known_masks",
                        "Hamming weights cannot be masked; give the values as labels");
    if (gaussian->spacing > 1 && (gaussian->pois == SC_POIS_ALL || gaussian->poi_list.count))
        sc_node_problem(node, problems, "spacing",
                        "'spacing' applies only when points are chosen; set 'pois' to a count or to auto");
}

static void check(sc_node *node, sc_problems *problems) {
    const profiler_options *options = node->options;
    if (options->own_labels == SC_OWN_WEIGHTS && options->labels != SC_LABELS_WEIGHT)
        sc_node_problem(node, problems, "own_labels",
                        "weights give only 9 classes; set 'labels: hamming-weight'");
    if (options->model == MODEL_MLP)
        sc_mlp_check(node, &options->mlp, problems);
    else
        check_gaussian(node, problems);
}

static bool open_profiler(sc_stage *stage, sc_error *err) {
    const profiler_options *options = sc_stage_options(stage);
    sc_profiling *profiling = sc_stage_data(stage);
    *profiling = (sc_profiling){.stage = stage,
                                .labels = options->labels,
                                .own_labels = options->own_labels,
                                .model = model_names[options->model]};
    return sc_profiling_open(profiling, err);
}

/* Of this stage's traces, under a profiler's options. */
static sc_layout layout_of(sc_stage *stage, const profiler_options *options) {
    return (sc_layout){sc_stage_data(stage), &options->gaussian, options->model};
}

static bool keeps_same_sums(const sc_layout *mine, const sc_node *other) {
    const sc_node *node = sc_stage_node(mine->profiling->stage);
    const profiler_options *options = node->options, *theirs = other->options;
    if (other->def != node->def || theirs->model == MODEL_MLP || node->replicas > 1 || other->replicas > 1 ||
        other->input_count != node->input_count ||
        memcmp(other->inputs, node->inputs, node->input_count * sizeof *node->inputs) != 0 ||
        theirs->labels != options->labels || theirs->own_labels != options->own_labels)
        return false;
    sc_layout layout = layout_of(mine->profiling->stage, theirs);
    sc_error theirs_to_report;
    return sc_layout_plan(&layout, false, &theirs_to_report) && layout.kept == mine->kept &&
           layout.moments == mine->moments && layout.shares == mine->shares;
}

static bool run_gaussian(sc_stage *stage, sc_error *err) {
    const sc_pipeline *pipeline = sc_stage_node(stage)->pipeline;
    sc_layout layout = layout_of(stage, sc_stage_options(stage));
    if (!sc_layout_plan(&layout, false, err))
        return false;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        if (keeps_same_sums(&layout, node) && layout.sharers++ == 0)
            layout.host = node;
    if (layout.sharers > 1)
        sc_stage_report(stage, "summed_by", json_string(layout.host->name));
    return sc_profile_gaussian(layout, err);
}

static bool run(sc_stage *stage, sc_error *err) {
    const profiler_options *options = sc_stage_options(stage);
    return options->model == MODEL_MLP ? sc_profile_mlp(sc_stage_data(stage), &options->mlp, err)
                                       : run_gaussian(stage, err);
}

static bool serve_sums(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    return sc_serve_sums(layout_of(stage, sc_stage_options(stage)), request, reply, err);
}

static const sc_method methods[] = {{"sums", &sc__sums_request__descriptor, serve_sums}, {0}};

const sc_stage_def sc_stage_profiler_def = {
    .name = "profiler",
    .summary = "Fits a leakage model to the windows of the profiling traces.",
    .options = profiler_table,
    .options_size = sizeof(profiler_options),
    .data_size = sizeof(sc_profiling),
    .accepts = SC_WINDOWS,
    .produces = SC_MODELS,
    .roles = 1 << SC_PROFILING,
    .ends_pipeline = true,
    .replicable = true,
    .check = check,
    .open = open_profiler,
    .run = run,
    .methods = methods,
};
