/* The means and deviations of each window's samples, against which attack traces are checked. */
#include "base/memory.h"
#include "stages/profiler/profiler.h"

#include <math.h>

enum { SURVEYED_TRACES = 1024 };

void sc_window_survey_observe(sc_window_survey *survey, const sc_profiling *profiling,
                              const sc_batch *batch) {
    const sc_windows *windows = &profiling->windows;
    if (batch->stream != profiling->streams[0] || batch->first != survey->position)
        return;
    if (!survey->sums)
        survey->sums = SC_NEW(sc_class_sums *, windows->count);
    for (; survey->count < windows->count; survey->count++)
        survey->sums[survey->count] = sc_class_sums_new(1, windows->length, SC_KEEP_SQUARES);
    size_t rows = SC_MIN(batch->samples.rows, SURVEYED_TRACES - survey->position);
    for (size_t w = 0; w < windows->count; w++) {
        sc_samples window = sc_batch_window(batch, w);
        window.rows = rows;
        sc_class_sums_add(survey->sums[w], window, (sc_row_classes){&(uint8_t){0}, 0, batch->rejected});
    }
    sc_window_rows surveyed = sc_batch_windows(batch);
    surveyed.samples.rows = rows;
    SC_SCOPED sc_bounds *extremes = sc_bounds_of(surveyed, (sc_range){0, windows->length});
    if (!survey->extremes)
        survey->extremes = sc_bounds_new(extremes->columns);
    sc_bounds_widen(survey->extremes, extremes);
    survey->position += rows;
}

bool sc_window_survey_catch_up(sc_window_survey *survey, const sc_profiling *profiling, sc_error *err) {
    const sc_stream *stream = profiling->streams[0];
    size_t end = SC_MIN(sc_stage_ledger(profiling->stage, stream->source)->traces, SURVEYED_TRACES);
    if (survey->position >= end)
        return true;
    sc_tame_reader reader = sc_tame_open(profiling, stream, (sc_range){survey->position, end});
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader.source) && (batch = sc_tame_next(&reader, err)))
        sc_window_survey_observe(survey, profiling, batch);
    sc_tame_close(&reader);
    return batch;
}

void sc_window_survey_describe(const sc_window_survey *survey, size_t window, double *means,
                               double *deviations) {
    if (!survey->sums)
        return;
    const sc_class_sums *sums = survey->sums[window];
    double rows = sums->counts[0];
    for (size_t s = 0; rows > 1 && s < sums->samples; s++) {
        double mean = sums->sums[s] / rows;
        means[s] = sums->offset[s] + mean;
        deviations[s] = sqrt(fmax(sums->squares[s] - rows * mean * mean, 0) / (rows - 1));
    }
}

void sc_window_survey_clear(sc_window_survey *survey) {
    for (size_t w = 0; w < survey->count; w++)
        free(survey->sums[w]);
    free(survey->sums);
    free(survey->extremes);
    *survey = (sc_window_survey){0};
}
