/* The first usable traces, which each fit holds out. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"

enum { HELD_WINDOWS = 8192, MOST_HELD_TRACES = 1024, LEAST_HELD_TRACES = 8, MOST_HELD_BYTES = 32 << 20 };

static void make_room(sc_first_traces *first, const sc_layout *layout) {
    size_t views = sc_layout_views(layout), row_bytes = layout->kept * sizeof(double);
    size_t wanted = SC_MIN(HELD_WINDOWS * sc_layout_parts(layout) / views, MOST_HELD_TRACES);
    first->capacity = SC_MAX(SC_MIN(wanted, MOST_HELD_BYTES / (views * row_bytes)), LEAST_HELD_TRACES);
    first->samples = SC_NEW_ALIGNED(double, (views * first->capacity * layout->kept));
    first->values = SC_NEW(uint8_t, (views * first->capacity));
    first->views = SC_NEW(sc_examples, views);
    for (size_t view = 0; view < views; view++)
        first->views[view] = (sc_examples){
            {first->samples + view * first->capacity * layout->kept, SC_F64, 0, layout->kept, row_bytes},
            first->values + view * first->capacity};
}

void sc_first_traces_clear(sc_first_traces *first) {
    sc_window_survey_clear(&first->survey);
    free(first->views);
    free(first->samples);
    free(first->values);
    *first = (sc_first_traces){0};
}

void sc_first_traces_observe(sc_first_traces *first, const sc_layout *layout, const sc_batch *batch) {
    sc_window_survey_observe(&first->survey, layout->profiling, batch);
    if (!first->views)
        make_room(first, layout);
    if (batch->stream != layout->profiling->streams[first->route] || batch->first != first->position ||
        first->traces == first->capacity)
        return;
    size_t rows = batch->samples.rows, windows = layout->profiling->windows.count;
    SC_SCOPED uint8_t *values = sc_layout_values(layout, batch);
    SC_SCOPED double *room = layout->columns ? SC_NEW_ALIGNED(double, (rows * layout->kept)) : NULL;
    for (size_t view = 0; view < sc_layout_views(layout); view++) {
        sc_samples samples = sc_layout_samples(layout, batch, view, room);
        size_t *held = &first->views[view].samples.rows;
        for (size_t row = 0; row < rows && *held < first->capacity; row++) {
            if (batch->rejected[row])
                continue;
            size_t at = view * first->capacity + (*held)++;
            sc_to_f64(sc_samples_at(samples, row, 0), samples.type, layout->kept,
                      first->samples + at * layout->kept);
            first->values[at] = values[(view / windows * rows + row) * windows + view % windows];
        }
    }
    first->traces = first->views[0].samples.rows;
    first->position += rows;
}

bool sc_first_traces_catch_up(sc_first_traces *first, const sc_layout *layout, size_t usable, sc_error *err) {
    const sc_profiling *profiling = layout->profiling;
    if (!first->views)
        make_room(first, layout);
    while (first->traces < SC_MIN(first->capacity, usable)) {
        const sc_stream *stream = profiling->streams[first->route];
        size_t end = SC_MIN(sc_stage_ledger(profiling->stage, stream->source)->traces,
                            first->position + first->capacity - first->traces);
        if (end == first->position) {
            first->position = 0;
            if (++first->route == profiling->stream_count)
                return sc_fail(err, "the profiling traces changed while they were being read");
            continue;
        }
        sc_tame_reader reader = sc_tame_open(profiling, stream, (sc_range){first->position, end});
        const sc_batch *batch = NULL;
        while (!sc_reader_done(reader.source) && (batch = sc_tame_next(&reader, err)))
            sc_first_traces_observe(first, layout, batch);
        sc_tame_close(&reader);
        if (!batch)
            return false;
    }
    return sc_window_survey_catch_up(&first->survey, profiling, err);
}
