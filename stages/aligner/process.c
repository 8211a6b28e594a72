/* Aligns the traces of a request, and accounts for them. */
#include "stages/aligner/aligner.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void sc_aligner_needs(sc_stage *stage, const sc_request *request, sc_ranges *ranges) {
    const sc_aligner_options *options = sc_stage_options(stage);
    const sc_aligner_data *data = sc_stage_data(stage);
    for (size_t s = 0; s < options->steps.count; s++)
        *SC_APPEND(ranges->items, ranges->count) =
            sc_alignment_searched(data->alignment, s, request->stream->samples);
    for (size_t i = 0; i < request->span_count; i++)
        *SC_APPEND(ranges->items, ranges->count) =
            sc_alignment_origin(data->alignment, request->spans[i], request->stream->samples);
}

sc_aligner_work sc_aligner_work_start(sc_stage *stage, const sc_request *request) {
    const sc_aligner_options *options = sc_stage_options(stage);
    const sc_aligner_data *data = sc_stage_data(stage);
    sc_aligner_work work = {sc_aligner_start(data->alignment), options->steps.count};
    sc_aligner_needs(stage, request, &work.needed);
    work.held = SC_NEW(sc_stretch, work.needed.count);
    return work;
}

void sc_aligner_work_end(sc_aligner_work *work) {
    sc_aligner_end(&work->aligner);
    free(work->needed.items);
    free(work->held);
}

size_t sc_aligner_work_find(sc_aligner_work *work, const sc_batch *in, size_t row) {
    for (size_t i = 0; i < work->needed.count; i++)
        work->held[i] = (sc_stretch){sc_samples_at(in->samples, row, in->offsets[i]), in->samples.type,
                                     work->needed.items[i]};
    return sc_aligner_find(&work->aligner, work->held);
}

/* What one step saw in one batch. Counting here first spares the ledger a look-up for every trace. */
typedef struct {
    ptrdiff_t earliest;
    size_t shift_count;
    uint32_t *shifts, correlations[201];
} histograms;

static histograms *start_histograms(const sc_aligner_options *options) {
    histograms *seen = SC_NEW(histograms, options->steps.count);
    for (size_t s = 0; s < options->steps.count; s++) {
        const sc_align_step *step = &options->steps.items[s];
        seen[s].earliest = (ptrdiff_t)step->search.first - (ptrdiff_t)step->reference.first;
        seen[s].shift_count = sc_range_length(step->search) - sc_range_length(step->reference) + 1;
        seen[s].shifts = SC_NEW(uint32_t, seen[s].shift_count);
    }
    return seen;
}

static void count_trace(histograms *seen, const sc_aligner_work *work, size_t passed) {
    for (size_t s = 0; s <= passed && s < work->steps; s++) {
        double correlation = work->aligner.correlations[s];
        if (!isnan(correlation))
            seen[s].correlations[(size_t)(100 * correlation + 100 + 1e-9)]++;
        if (s < passed)
            seen[s].shifts[work->aligner.shifts[s] - seen[s].earliest]++;
    }
}

static void tally(sc_output *out, size_t step, const char *what, const uint32_t *counts, size_t bins,
                  int64_t lowest) {
    SC_SCOPED char *name = sc_format("step %zu %s", step + 1, what);
    for (size_t bin = 0; bin < bins; bin++)
        if (counts[bin])
            sc_output_tally(out, name, lowest + (int64_t)bin, counts[bin]);
}

static void end_histograms(histograms *seen, size_t steps, sc_output *out) {
    for (size_t s = 0; s < steps; s++) {
        tally(out, s, "correlation", seen[s].correlations, SC_COUNT(seen[s].correlations), -100);
        tally(out, s, "shift", seen[s].shifts, seen[s].shift_count, seen[s].earliest);
        free(seen[s].shifts);
    }
    free(seen);
}

static void reject(sc_output *out, size_t row, const sc_aligner_options *options, const sc_aligner_work *work,
                   size_t passed) {
    char reason[SC_NAME_SIZE] = "shifted out of must_cover";
    if (passed < work->steps && isnan(work->aligner.correlations[passed]))
        snprintf(reason, sizeof reason, "flat or cut off in step %zu", passed + 1);
    else if (passed < work->steps)
        snprintf(reason, sizeof reason, "correlation below %g in step %zu",
                 options->steps.items[passed].min_correlation, passed + 1);
    sc_output_reject(out, row, reason);
}

/* Returns whether any sample is padding. */
static bool copy_spans(const sc_aligner_work *work, const sc_request *request, char *to) {
    size_t padded = 0;
    for (size_t i = 0; i < request->span_count; i++) {
        padded += sc_aligner_copy(&work->aligner, work->held[work->steps + i], request->spans[i], to);
        to += sc_range_length(request->spans[i]) * sc_dtype_size(request->stream->type);
    }
    return padded;
}

bool sc_aligner_process(sc_stage *stage, const sc_request *request, const sc_batch *in, sc_output *out,
                        sc_error *err) {
    (void)err;
    const sc_aligner_options *options = sc_stage_options(stage);
    sc_aligner_work work = sc_aligner_work_start(stage, request);
    histograms *seen = start_histograms(options);
    size_t row_bytes = request->cols * sc_dtype_size(request->stream->type), padded = 0;
    char *to = sc_output_samples(out);
    for (size_t row = 0; row < in->samples.rows; row++, to += row_bytes) {
        if (!in->rejected[row]) {
            size_t passed = sc_aligner_work_find(&work, in, row);
            count_trace(seen, &work, passed);
            if (passed == work.steps &&
                sc_aligner_covers(&work.aligner, options->must_cover, request->stream->samples)) {
                padded += copy_spans(&work, request, to);
                continue;
            }
            reject(out, row, options, &work, passed);
        }
        memset(to, 0, row_bytes);
    }
    end_histograms(seen, work.steps, out);
    sc_aligner_work_end(&work);
    if (padded) {
        sc_output_tally(out, "padded", 0, padded);
        sc_stage_note(
            stage,
            "Some samples that were read from '%s' lie beyond the ends of its shifted traces, and repeat the "
            "sample at the end. 'must_cover' rejects the traces that lack samples you rely on.",
            request->stream->source->name);
    }
    return true;
}
