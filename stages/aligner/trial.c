/* A look at some traces of a source before any is handed on: it makes the preview, and stops a run whose
 * steps reject nearly everything before that run has read it all. */
#include "stages/aligner/aligner.h"

#include "base/memory.h"
#include "base/sorting.h"
#include "format/npy.h"

#include <math.h>

enum {
    PREVIEW_TRACES = 8,
    PREVIEW_SAMPLES = 20000,
    BLOCKS = 16,
    BLOCK_ROWS = 32,
    MOST_TRIED = BLOCKS * BLOCK_ROWS
};

typedef struct {
    size_t failures, count;
    double correlations[MOST_TRIED];
} step_record;

typedef struct {
    sc_aligner_work work;
    sc_range shown;
    size_t tried, kept;
    float *before, *after;
    step_record *steps;
} trial;

sc_range sc_aligner_preview_range(const sc_aligner_options *options) {
    sc_range all = options->steps.items[0].search;
    for (size_t s = 1; s < options->steps.count; s++) {
        sc_range search = options->steps.items[s].search;
        all = (sc_range){SC_MIN(all.first, search.first), SC_MAX(all.end, search.end)};
    }
    size_t last = options->steps.items[options->steps.count - 1].reference.first;
    if (sc_range_length(all) > PREVIEW_SAMPLES)
        all.first = SC_MAX(all.first + PREVIEW_SAMPLES / 2, last) - PREVIEW_SAMPLES / 2;
    return (sc_range){all.first, SC_MIN(all.end, all.first + PREVIEW_SAMPLES)};
}

static void preview(trial *look, size_t row, size_t samples) {
    const sc_aligner *aligner = &look->work.aligner;
    sc_stretch origin = look->work.held[look->work.steps]; /* which holds the unshifted samples too */
    size_t cols = sc_range_length(look->shown), size = sc_dtype_size(origin.type);
    const char *unshifted = (const char *)origin.data + (look->shown.first - origin.range.first) * size;
    sc_to_f32(unshifted, origin.type, cols, look->before + row * cols);
    SC_SCOPED void *aligned = sc_alloc(cols, size);
    size_t padded = sc_aligner_copy(aligner, origin, look->shown, aligned);
    sc_to_f32(aligned, origin.type, cols, look->after + row * cols);
    for (size_t i = 0; padded && i < cols; i++)
        if (!sc_aligner_covers(aligner, (sc_range){look->shown.first + i, look->shown.first + i + 1},
                               samples))
            look->after[row * cols + i] = NAN;
}

static void try_trace(trial *look, const sc_batch *in, size_t row) {
    size_t passed = sc_aligner_work_find(&look->work, in, row);
    look->tried++;
    for (size_t s = 0; s <= passed && s < look->work.steps; s++)
        if (!isnan(look->work.aligner.correlations[s]))
            look->steps[s].correlations[look->steps[s].count++] = look->work.aligner.correlations[s];
    if (passed < look->work.steps)
        look->steps[passed].failures++;
    else if (look->kept++ < PREVIEW_TRACES)
        preview(look, look->kept - 1, in->stream->samples);
}

static bool try_traces(sc_stage *stage, trial *look, const sc_stream *stream, sc_range positions,
                       sc_error *err) {
    sc_read read = {stream, look->work.needed.items, look->work.needed.count, .positions = positions};
    sc_reader *reader = sc_reader_new(stage, &read);
    bool ok = true;
    while (ok && !sc_reader_done(reader)) {
        const sc_batch *in = sc_reader_next(reader, err);
        ok = in;
        for (size_t row = 0; ok && row < in->samples.rows; row++)
            if (!in->rejected[row])
                try_trace(look, in, row);
    }
    sc_reader_free(reader);
    return ok;
}

static bool explain(const sc_aligner_options *options, trial *look, const char *source, sc_error *err) {
    size_t worst = 0;
    for (size_t s = 1; s < look->work.steps; s++)
        worst = look->steps[s].failures > look->steps[worst].failures ? s : worst;
    size_t count = look->steps[worst].count;
    double *seen = look->steps[worst].correlations;
    sc_sort_doubles(seen, count);
    if (!count)
        sc_error_set(err, SC_ERROR_INPUT,
                     "all that step %zu searched is flat; check the capture and the search", worst + 1);
    else
        sc_error_set(
            err, SC_ERROR_INPUT,
            "in step %zu the correlations run from %.2f to %.2f, with a median of %.2f, and min_correlation "
            "is %g; lower it, widen the search, or choose a clearer reference",
            worst + 1, seen[0], seen[count - 1], seen[count / 2],
            options->steps.items[worst].min_correlation);
    return sc_wrap(err, "%zu of the %zu traces of '%s' that were tried were rejected",
                   look->tried - look->kept, look->tried, source);
}

static void save_preview(sc_stage *stage, const trial *look, const char *source, const char *when,
                         const float *rows) {
    SC_SCOPED char *name = sc_format("%s.%s.npy", source, when);
    sc_shape shape = SC_SHAPE(SC_MIN(look->kept, PREVIEW_TRACES), sc_range_length(look->shown));
    sc_stage_file(stage, name, sc_npy_encode(rows, SC_F32, shape));
}

/* Blocks spread over the source, so that a poor start does not condemn it; until enough have passed. */
static bool try_source(sc_stage *stage, trial *look, const sc_stream *stream, sc_error *err) {
    if (stream->live) /* later traces may be long in coming */
        return try_traces(stage, look, stream, (sc_range){0, 1}, err);
    size_t spacing = SC_MAX(stream->traces / BLOCKS, BLOCK_ROWS);
    bool ok = true;
    for (size_t block = 0;
         ok && block < BLOCKS && block * spacing < stream->traces && look->kept <= MOST_TRIED / 20; block++)
        ok = try_traces(stage, look, stream, (sc_range){block * spacing, block * spacing + BLOCK_ROWS}, err);
    size_t matches_itself = stream->source == sc_node_reference_source(sc_stage_node(stage));
    if (ok && look->kept < look->tried && look->kept <= SC_MAX(look->tried / 20, matches_itself))
        return explain(sc_stage_options(stage), look, stream->source->name, err);
    return ok;
}

bool sc_aligner_trial(sc_stage *stage, const sc_node *source, sc_error *err) {
    const sc_aligner_options *options = sc_stage_options(stage);
    const sc_stream *stream = sc_stage_input(stage, source, err);
    if (!stream)
        return false;
    sc_range shown = sc_aligner_preview_range(options);
    SC_SCOPED float *before = SC_NEW(float, PREVIEW_TRACES *sc_range_length(shown));
    SC_SCOPED float *after = SC_NEW(float, PREVIEW_TRACES *sc_range_length(shown));
    SC_SCOPED step_record *steps = SC_NEW(step_record, options->steps.count);
    trial look = {sc_aligner_work_start(stage, &(sc_request){stream, .spans = &shown, .span_count = 1}),
                  shown, .before = before, .after = after, .steps = steps};
    bool ok = try_source(stage, &look, stream, err);
    if (ok && look.kept) {
        save_preview(stage, &look, source->name, "before", before);
        save_preview(stage, &look, source->name, "after", after);
    }
    sc_aligner_work_end(&look.work);
    return ok;
}
