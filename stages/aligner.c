/* Shifts each trace, step by step, to where it best matches the reference trace. */
#include "stages/aligner/aligner.h"

#include "base/memory.h"

enum { MOST_STEPS = 256, REFERENCE_TRIES = 1024 };

static const sc_option step_table[] = {
    {SC_OPT_RANGE(sc_align_step, reference), .required = true, .unit = "samples",
     .help = "The pattern to look for, cut from the first usable profiling trace."},
    {SC_OPT_RANGE(sc_align_step, search), .required = true, .unit = "samples",
     .help = "Where to look for it, after the earlier steps. It must hold the reference."},
    {SC_OPT_REAL(sc_align_step, min_correlation), .preset = "0", .min = -1, .max = 1,
     .help = "A trace whose best match correlates less is rejected."},
    {SC_OPT_RANGE(sc_align_step, applies_to), .unit = "samples",
     .help = "Shift only these samples, such as one group of windows. Without it, the whole trace."},
    {0},
};

static const sc_option aligner_table[] = {
    {SC_OPT_LIST(SC_OPTION_GROUP, sc_aligner_options, steps), .group = step_table, .required = true,
     .help = "The steps, in order."},
    {SC_OPT_RANGE(sc_aligner_options, must_cover), .unit = "samples",
     .help = "Reject a trace that is shifted so far that any of these samples would be padding."},
    {0},
};

static void check(sc_node *node, sc_problems *problems) {
    const sc_aligner_options *options = node->options;
    if (!options->steps.count || options->steps.count > MOST_STEPS)
        sc_node_problem(node, problems, "steps", "there are %zu steps; give 1 to %d", options->steps.count,
                        MOST_STEPS);
    for (size_t s = 0; s < options->steps.count; s++) {
        sc_range reference = options->steps.items[s].reference, search = options->steps.items[s].search;
        SC_SCOPED char *at_reference = sc_format("steps.%zu.reference", s),
                       *at_search = sc_format("steps.%zu.search", s);
        if (sc_range_length(reference) < 3)
            sc_node_problem(node, problems, at_reference,
                            "so short a reference matches everywhere; give it 3 samples or more");
        else if (search.first > reference.first || search.end < reference.end)
            sc_node_problem(
                node, problems, at_search,
                "the search [%zu, %zu] does not hold the reference [%zu, %zu]; widen the reference on "
                "both sides by the largest shift that you expect",
                search.first, search.end, reference.first, reference.end);
    }
}

static bool check_fit(const sc_aligner_options *options, const sc_stream *stream, sc_error *err) {
    for (size_t s = 0; s < options->steps.count; s++) {
        const sc_align_step *step = &options->steps.items[s];
        if (step->reference.end > stream->samples || step->applies_to.first >= stream->samples)
            return sc_refuse(err, "step %zu's '%s' lies past the end of the %zu samples of %s", s + 1,
                             step->reference.end > stream->samples ? "reference" : "applies_to",
                             stream->samples, stream->origin);
        if (step->search.end > stream->samples)
            return sc_refuse(err, "step %zu searches up to sample %zu, but the traces of %s have %zu samples",
                             s + 1, step->search.end, stream->origin, stream->samples);
    }
    return options->must_cover.end <= stream->samples ||
           sc_refuse(err, "'must_cover' ends at sample %zu, but the traces of %s have %zu samples",
                     options->must_cover.end, stream->origin, stream->samples);
}

static json_t *range_json(sc_range range) {
    return range.end ? json_pack("[II]", (json_int_t)range.first, (json_int_t)range.end) : NULL;
}

static void report_steps(sc_stage *stage, const sc_batch *reference) {
    const sc_aligner_options *options = sc_stage_options(stage);
    json_t *steps = json_array();
    for (size_t s = 0; s < options->steps.count; s++) {
        const sc_align_step *step = &options->steps.items[s];
        json_array_append_new(steps,
                              json_pack("{so so sf so*}", "reference", range_json(step->reference), "search",
                                        range_json(step->search), "min_correlation", step->min_correlation,
                                        "applies_to", range_json(step->applies_to)));
    }
    sc_stage_report(stage, "steps", steps);
    sc_stage_report(stage, "preview", range_json(sc_aligner_preview_range(options)));
    sc_stage_report(stage, "reference",
                    json_pack("{ss sI}", "source", reference->stream->source->name, "trace",
                              (json_int_t)reference->first));
}

/* The reference trace matches itself where it is, so no step moves it. */
static bool take_reference(sc_stage *stage, const sc_batch *trace, sc_error *err) {
    const sc_aligner_options *options = sc_stage_options(stage);
    sc_aligner_data *data = sc_stage_data(stage);
    const void *references[MOST_STEPS];
    for (size_t s = 0; s < options->steps.count; s++)
        references[s] = sc_samples_at(trace->samples, 0, trace->offsets[s]);
    data->alignment =
        sc_alignment_new(options->steps.items, options->steps.count, references, trace->samples.type, err);
    if (!data->alignment)
        return sc_wrap(err, "trace %zu of %s", trace->first, trace->stream->origin);
    report_steps(stage, trace);
    return true;
}

static bool open_aligner(sc_stage *stage, sc_error *err) {
    const sc_aligner_options *options = sc_stage_options(stage);
    const sc_stream *stream = sc_stage_input(stage, sc_node_reference_source(sc_stage_node(stage)), err);
    if (!stream || !check_fit(options, stream, err))
        return false;
    sc_range ranges[MOST_STEPS];
    for (size_t s = 0; s < options->steps.count; s++)
        ranges[s] = options->steps.items[s].reference;
    sc_reader *reader = sc_reader_new(stage, &(sc_read){stream, ranges, options->steps.count,
                                                        .positions = {0, REFERENCE_TRIES}, .block = 1});
    const sc_batch *trace = NULL;
    bool usable = false;
    while (!usable && !sc_reader_done(reader) && (trace = sc_reader_next(reader, err)))
        usable = trace->samples.rows && !trace->rejected[0];
    if (trace && !usable)
        sc_error_set(err, SC_ERROR_INPUT, "none of the first traces of %s is usable as the reference",
                     stream->origin);
    bool ok = usable && take_reference(stage, trace, err);
    sc_reader_free(reader);
    return ok;
}

static bool describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    if (!check_fit(sc_stage_options(stage), stream, err))
        return false;
    return sc_stage_replica(stage) > 0 || sc_aligner_trial(stage, stream->source, err);
}

const sc_stage_def sc_stage_aligner_def = {
    .name = "aligner",
    .summary = "Shifts each trace to where it correlates best with a reference, in any number of steps.",
    .options = aligner_table,
    .options_size = sizeof(sc_aligner_options),
    .data_size = sizeof(sc_aligner_data),
    .accepts = SC_TRACES,
    .produces = SC_TRACES,
    .replicable = true,
    .reads_reference = true,
    .check = check,
    .open = open_aligner,
    .describe = describe,
    .needs = sc_aligner_needs,
    .process = sc_aligner_process,
};
