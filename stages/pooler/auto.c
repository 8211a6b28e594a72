#include "stages/pooler/auto.h"

#include "base/text.h"
#include "format/npy.h"
#include "leakage/windows.h"
#include "stages/common/values.h"

#include <string.h>

/* More traces are taken, four times as many at a time, until every S-box stands well above the noise. */
enum { FIRST_TRACES = 1024, MOST_TRACES = 1 << 16, FIRST_LIVE_TRACES = 256, MOST_LIVE_TRACES = 4096 };
#define CLEAR_MARGIN 1.5

static bool has_labels(const sc_stream *stream) {
    return stream->field_widths[SC_FIELD_LABEL];
}

static bool add_pass(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted, size_t traces,
                     sc_survey *survey, sc_error *err) {
    sc_survey_need need = sc_survey_next(survey);
    size_t width = sc_range_length(need.samples);
    sc_read read = {stream,
                    &need.samples,
                    1,
                    .positions = {0, traces},
                    .block = need.block,
                    .part = width < stream->samples};
    sc_reader *reader = sc_reader_new(stage, &read);
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader) && (batch = sc_reader_next(reader, err))) {
        size_t cells = batch->samples.rows * wanted->count;
        SC_SCOPED uint8_t *values = SC_NEW(uint8_t, 2 * cells);
        if (has_labels(stream))
            sc_batch_bytes(batch, SC_FIELD_LABEL, wanted->sboxes, wanted->count, values);
        else
            sc_batch_values(batch, wanted->sboxes, wanted->count, values);
        /* With known masks, it is the masked value that the device handles. */
        if (!has_labels(stream) && stream->field_widths[SC_FIELD_MASK])
            sc_batch_bytes(batch, SC_FIELD_MASK, wanted->sboxes, wanted->count, values + cells);
        for (size_t i = 0; i < cells; i++)
            values[i] ^= values[cells + i];
        sc_samples samples = sc_samples_part(batch->samples, (sc_range){0, batch->samples.rows},
                                             (sc_range){batch->offsets[0], batch->offsets[0] + width});
        sc_survey_add(survey, &(sc_survey_rows){samples, batch->rejected, .values = values,
                                                .last = sc_reader_done(reader)});
    }
    sc_reader_free(reader);
    return batch;
}

static sc_survey *correlate(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted, size_t traces,
                            sc_error *err) {
    sc_survey_plan plan = sc_survey_correlation_plan(stream->type, stream->samples, traces, wanted->count);
    sc_survey *survey = sc_survey_new(&plan, err);
    sc_stage_activity(stage, "looking for windows in %s traces", SC_GROUPED(traces));
    while (survey && sc_range_length(sc_survey_next(survey).samples))
        if (!add_pass(stage, stream, wanted, traces, survey, err)) {
            sc_survey_free(survey);
            return NULL;
        }
    return survey;
}

/* Reports the search, and turns the rows that were found into S-box numbers. */
static bool tell(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted, sc_curves curves,
                 sc_found_windows *found, sc_error *err) {
    json_t *silent = json_array();
    for (size_t row = 0, next = 0; row < wanted->count; row++)
        if (next < found->count && found->sboxes[next] == row)
            next++;
        else
            json_array_append_new(silent, json_integer(wanted->sboxes[row]));
    for (size_t i = 0; i < found->count; i++)
        found->sboxes[i] = wanted->sboxes[found->sboxes[i]];
    SC_SCOPED char *listed = json_dumps(silent, 0);
    sc_stage_report(stage, "search",
                    json_pack("{s:I, s:f, s:o}", "traces", (json_int_t)curves.traces, "threshold",
                              found->threshold, "silent", silent));
    sc_stage_file(stage, "correlation.npy",
                  sc_npy_encode(curves.values, SC_F32, SC_SHAPE(curves.rows, curves.samples)));
    if (!found->count)
        return sc_fail(
            err,
            "no leakage was found: in %s traces of '%s', no S-box correlates with any sample beyond "
            "the %.2g that noise can reach. That does not show that the device is secure: check the key, the "
            "target and the alignment, or for a masked device give 'windows' yourself",
            SC_GROUPED(curves.traces), stream->source->name, found->threshold);
    if (found->count < wanted->count)
        sc_stage_note(stage,
                      "Only %zu of %zu S-boxes leak in %s traces of '%s'. These have no window and are not "
                      "attacked: %s.",
                      found->count, wanted->count, SC_GROUPED(curves.traces), stream->source->name, listed);
    return true;
}

static bool search(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted,
                   sc_found_windows *found, sc_error *err) {
    size_t most = stream->live ? MOST_LIVE_TRACES : SC_MIN(stream->traces, (size_t)MOST_TRACES);
    for (size_t traces = stream->live ? FIRST_LIVE_TRACES : FIRST_TRACES;; traces *= 4) {
        sc_survey *survey = correlate(stage, stream, wanted, SC_MIN(traces, most), err);
        if (!survey)
            return false;
        sc_curves curves = sc_survey_curves(survey, SC_TEST_CORRELATION);
        if (traces < most && sc_windows_margin(curves) <= CLEAR_MARGIN) {
            sc_survey_free(survey);
            continue;
        }
        *found = sc_windows_find(curves, sc_survey_means(survey));
        bool told = tell(stage, stream, wanted, curves, found, err);
        sc_survey_free(survey);
        if (!told) {
            free(found->sboxes);
            free(found->starts);
        }
        return told;
    }
}

static bool check_values(const sc_stream *stream, const sc_windows *wanted, sc_error *err) {
    if (has_labels(stream))
        return sc_bytes_check(stream, SC_FIELD_LABEL, wanted->sboxes, wanted->count, err);
    return sc_values_check(stream, wanted->sboxes, wanted->count, err) &&
           (!stream->field_widths[SC_FIELD_MASK] ||
            sc_bytes_check(stream, SC_FIELD_MASK, wanted->sboxes, wanted->count, err));
}

bool sc_pooler_find_windows(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted,
                            sc_windows *found, sc_error *err) {
    sc_bytes sboxes, starts, length;
    if (!sc_stage_load(stage, "sboxes", &sboxes, err) || !sc_stage_load(stage, "starts", &starts, err) ||
        !sc_stage_load(stage, "length", &length, err))
        return false;
    if (length.data) {
        *found = (sc_windows){starts.size / sizeof(size_t), *(size_t *)length.data, (uint32_t *)sboxes.data,
                              (size_t *)starts.data};
        free(length.data);
        return true;
    }
    sc_found_windows new;
    if (!check_values(stream, wanted, err) || !search(stage, stream, wanted, &new, err))
        return false;
    *found = (sc_windows){new.count, new.length, new.sboxes, new.starts};
    sc_stage_save(stage, "sboxes", new.sboxes, new.count * sizeof *new.sboxes);
    sc_stage_save(stage, "starts", new.starts, new.count * sizeof *new.starts);
    sc_stage_save(stage, "length", &new.length, sizeof new.length);
    return sc_stage_commit(stage, err);
}
