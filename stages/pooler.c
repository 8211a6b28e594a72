/* Says where each S-box is in a trace, and which of them share a model. It never touches a sample: its
 * readers fetch just those windows from further upstream. */
#include "base/memory.h"
#include "cipher/aes.h"
#include "stages/pooler/auto.h"

#include <math.h>

enum { MOST_WINDOWS = SC_MAX_KEY_BYTES };

typedef struct {
    double start, stride;
    SC_LIST(size_t) starts;
    size_t length;
} window_layout;

typedef struct {
    window_layout windows;
    int search; /* 0 for auto */
    SC_LIST(size_t) sboxes;
    size_t rounds;
    bool pooling;
    int pooling_by; /* 0 for by round */
} pooler_options;

static const sc_option layout_table[] = {
    {SC_OPT_REAL(window_layout, start), .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "Where the window of S-box 0 starts."},
    {SC_OPT_REAL(window_layout, stride), .min = -(double)SC_MAX_SAMPLES, .max = SC_MAX_SAMPLES,
     .unit = "samples",
     .help = "From one S-box's window to the next one's. It may be fractional; starts are rounded."},
    {SC_OPT_LIST(SC_OPTION_SIZE, window_layout, starts), .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "In place of start and stride: one start for each S-box, or for each of `sboxes`."},
    {SC_OPT_SIZE(window_layout, length), .required = true, .min = 1, .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "Of every window."},
    {0},
};

static const char *const search_names[] = {"auto", NULL};
static const char *const pooling_names[] = {"by-round", NULL};

static const sc_option option_table[] = {
    {SC_OPT_GROUP(pooler_options, windows, layout_table), .required = true,
     .help = "The samples in which each S-box leaks; auto finds them in the first profiling traces."},
    {SC_OPT_CHOICE(pooler_options, search, search_names), .as = "windows"},
    {SC_OPT_LIST(SC_OPTION_SIZE, pooler_options, sboxes), .max = MOST_WINDOWS - 1,
     .help = "Only these S-boxes. Number 16 r + b is byte b of round r + 1. By default, all."},
    {SC_OPT_SIZE(pooler_options, rounds), .min = 1, .max = 14,
     .help =
         "How many rounds have windows: by default 1, or 2 for AES-256. Later ones add to the profiling."},
    {SC_OPT_BOOL(pooler_options, pooling), .preset = "true",
     .help = "One model for all S-boxes (true), one for each (false), or one for each round."},
    {SC_OPT_CHOICE(pooler_options, pooling_by, pooling_names), .as = "pooling"},
    {0},
};

/* The number of S-boxes, where they are not listed. */
static size_t usual_count(const pooler_options *options, sc_target target, size_t key_bytes) {
    if (options->rounds)
        return options->rounds * SC_AES_BLOCK;
    return target.cipher == SC_KEY_LOAD ? key_bytes : sc_target_key_bytes(target);
}

static double start_of(const pooler_options *options, size_t index, size_t sbox) {
    const window_layout *layout = &options->windows;
    return layout->starts.count ? (double)layout->starts.items[index]
                                : round(layout->start + (double)sbox * layout->stride);
}

static void check_sboxes(const sc_node *node, sc_problems *problems) {
    const pooler_options *options = node->options;
    size_t limit = sc_target_sboxes(node->pipeline->target, SC_MAX_KEY_BYTES);
    bool seen[MOST_WINDOWS] = {false};
    for (size_t i = 0; i < options->sboxes.count; i++) {
        size_t sbox = options->sboxes.items[i];
        SC_SCOPED char *path = sc_format("sboxes.%zu", i);
        if (sbox >= limit)
            sc_node_problem(node, problems, path, "there is no S-box %zu; choose 0 to %zu", sbox, limit - 1);
        else if (seen[sbox])
            sc_node_problem(node, problems, path, "S-box %zu is listed twice; remove one", sbox);
        seen[sbox] = true;
    }
    if (options->rounds && (options->sboxes.count || node->pipeline->target.cipher == SC_KEY_LOAD))
        sc_node_problem(node, problems, "rounds",
                        "'rounds' goes with neither 'sboxes' nor key-load; remove it");
    else if (options->rounds * SC_AES_BLOCK > limit)
        sc_node_problem(node, problems, "rounds", "this cipher and target have %zu rounds at most",
                        limit / SC_AES_BLOCK);
}

static void check_layout(const sc_node *node, sc_problems *problems) {
    const pooler_options *options = node->options;
    const window_layout *layout = &options->windows;
    sc_target target = node->pipeline->target;
    size_t listed = layout->starts.count;
    size_t wanted = options->sboxes.count ? options->sboxes.count : usual_count(options, target, listed);
    if (listed ? !isnan(layout->start) || !isnan(layout->stride)
               : isnan(layout->start) || isnan(layout->stride))
        sc_node_problem(node, problems, "windows", "give either 'start' and 'stride', or 'starts'");
    else if (listed && listed != wanted)
        sc_node_problem(
            node, problems, "windows.starts",
            "%zu starts for %zu S-boxes; give one for each, or say which they are with 'sboxes' or 'rounds'",
            listed, wanted);
}

static void check(sc_node *node, sc_problems *problems) {
    const pooler_options *options = node->options;
    check_sboxes(node, problems);
    if (options->search != 0)
        check_layout(node, problems);
    else if (node->route_count && sc_node_reference_source(node)->role != SC_PROFILING)
        sc_node_problem(node, problems, "windows",
                        "auto needs profiling traces; add a source of them to 'inputs'");
}

static bool lay_out(const pooler_options *options, sc_target target, sc_stream *stream, sc_error *err) {
    size_t count =
        options->sboxes.count ? options->sboxes.count : usual_count(options, target, stream->key_bytes);
    if (options->windows.starts.count && options->windows.starts.count != count)
        return sc_refuse(err, "%zu starts, but the key of %s has %zu bytes", options->windows.starts.count,
                         stream->origin, count);
    uint32_t *sboxes = SC_NEW(uint32_t, count);
    size_t *starts = SC_NEW(size_t, count);
    stream->windows = (sc_windows){count, options->windows.length, sboxes, starts};
    for (size_t i = 0; i < count; i++) {
        sboxes[i] = (uint32_t)(options->sboxes.count ? options->sboxes.items[i] : i);
        double start = options->search == 0 ? 0 : start_of(options, i, sboxes[i]);
        if (start < 0)
            return sc_refuse(err, "the window of S-box %u would start at sample %.0f", sboxes[i], start);
        starts[i] = (size_t)start;
    }
    return true;
}

static bool check_fit(const sc_stream *stream, sc_target target, sc_error *err) {
    const sc_windows *windows = &stream->windows;
    for (size_t i = 0; i < windows->count; i++) {
        if (windows->sboxes[i] >= sc_target_sboxes(target, stream->key_bytes))
            return sc_refuse(err, "there is no S-box %u, since the key of %s has %zu bytes",
                             windows->sboxes[i], stream->origin, stream->key_bytes);
        if (windows->starts[i] + windows->length > stream->samples)
            return sc_refuse(
                err,
                "the window of S-box %u is samples [%zu, %zu), but the traces of '%s' (%s) have %zu; "
                "move or shorten the windows",
                windows->sboxes[i], windows->starts[i], windows->starts[i] + windows->length,
                stream->source->name, stream->origin, stream->samples);
    }
    return true;
}

static void assign_pools(const pooler_options *options, sc_windows *windows) {
    uint32_t *pools = SC_NEW(uint32_t, windows->count), used = 0;
    size_t sboxes_in_pool = options->pooling_by == 0 ? SC_AES_BLOCK : options->pooling ? MOST_WINDOWS : 1;
    for (size_t i = 0; i < windows->count; i++) {
        size_t first = 0;
        while (windows->sboxes[first] / sboxes_in_pool != windows->sboxes[i] / sboxes_in_pool)
            first++;
        pools[i] = first == i ? used++ : pools[first];
    }
    windows->pools = pools;
}

static void report(sc_stage *stage, const sc_windows *windows) {
    json_t *sboxes = json_array(), *starts = json_array(), *pools = json_array();
    for (size_t i = 0; i < windows->count; i++) {
        json_array_append_new(sboxes, json_integer(windows->sboxes[i]));
        json_array_append_new(starts, json_integer((json_int_t)windows->starts[i]));
        json_array_append_new(pools, json_integer(windows->pools[i]));
    }
    sc_stage_report(stage, "windows",
                    json_pack("{s:o, s:o, s:I, s:o}", "sboxes", sboxes, "starts", starts, "length",
                              (json_int_t)windows->length, "pools", pools));
}

static bool open_stage(sc_stage *stage, sc_error *err) {
    const pooler_options *options = sc_stage_options(stage);
    if (options->search != 0)
        return true;
    const sc_stream *input = sc_stage_input(stage, sc_node_reference_source(sc_stage_node(stage)), err);
    if (!input)
        return false;
    sc_stream all = *input;
    bool found = lay_out(options, sc_stage_target(stage), &all, err) &&
                 sc_pooler_find_windows(stage, input, &all.windows, sc_stage_data(stage), err);
    free((void *)all.windows.sboxes);
    free((void *)all.windows.starts);
    return found;
}

static bool describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    const pooler_options *options = sc_stage_options(stage);
    sc_target target = sc_stage_target(stage);
    stream->windows = *(sc_windows *)sc_stage_data(stage);
    if ((options->search != 0 && !lay_out(options, target, stream, err)) || !check_fit(stream, target, err))
        return false;
    assign_pools(options, &stream->windows);
    if (stream->source == sc_node_reference_source(sc_stage_node(stage)))
        report(stage, &stream->windows);
    return true;
}

const sc_stage_def sc_stage_pooler_def = {
    .name = "pooler",
    .summary = "Marks each S-box's window, and pools the S-boxes so that one model learns from all of them.",
    .options = option_table,
    .options_size = sizeof(pooler_options),
    .data_size = sizeof(sc_windows), /* those that were found */
    .accepts = SC_TRACES,
    .produces = SC_WINDOWS,
    .replicable = true,
    .reads_reference = true,
    .check = check,
    .open = open_stage,
    .describe = describe,
};
