/* Traces from files, or live (ingest/live.h). */
#include "stages/ingest/ingest.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "stages/common/traceset_json.h"

#include <string.h>

static bool is_live(const sc_stage *stage) {
    return sc_live_options_of(sc_stage_node(stage));
}

static bool ingest_identify(sc_stage *stage, uint64_t *hash, sc_error *err) {
    if (is_live(stage))
        return sc_live_identify(stage, hash, err);
    sc_ingest *ingest = sc_stage_data(stage);
    if (!sc_ingest_open_files(sc_stage_node(stage), ingest, err))
        return false;
    SC_SCOPED char *listed = json_dumps(ingest->files, JSON_COMPACT);
    *hash = sc_checksum(listed, strlen(listed), *hash ^ ingest->fingerprint);
    return true;
}

/* Samples of a new file with the plaintexts of the old one would give a rank that is too high. */
static bool ingest_verify(sc_stage *stage, sc_error *err) {
    const sc_ingest *ingest = sc_stage_data(stage);
    return is_live(stage) || sc_traceset_fingerprint(ingest->set) == ingest->fingerprint ||
           sc_refuse(err,
                     "%s, or a file of its fields, changed during the run; run again once it is "
                     "whole, or say 'follow: true'",
                     sc_ingest_files(sc_stage_node(stage)).path);
}

static void report_contents(sc_stage *stage) {
    const sc_ingest *ingest = sc_stage_data(stage);
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    json_t *found = sc_traceset_json(info), *value;
    size_t outside = info->traces - sc_range_length(ingest->rows);
    if (outside)
        json_object_set_new(json_object_get(found, "left_out"), "outside the range",
                            json_integer((json_int_t)outside));
    json_object_set_new(found, "file_count", json_integer((json_int_t)info->path_count));
    json_object_set_new(found, "files", json_incref(ingest->files));
    const char *member;
    json_object_foreach (found, member, value)
        sc_stage_report(stage, member, json_incref(value));
    json_decref(found);
    for (size_t i = 0; i < info->note_count; i++)
        sc_stage_note(stage, "%s", info->notes[i]);
    for (const sc_left_out *part = info->left_out; part < info->left_out + info->left_out_count; part++)
        sc_stage_note(stage, "Left out as %s: %zu, beside %zu traces.", part->reason, part->traces,
                      info->traces);
}

static bool ingest_open(sc_stage *stage, sc_error *err) {
    if (is_live(stage))
        return sc_live_open(stage, err);
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    const char *path = sc_ingest_files(sc_stage_node(stage)).path;
    ingest->rows = options->range.end ? options->range : (sc_range){0, info->traces};
    if (ingest->rows.end > info->traces)
        return sc_refuse(err, "%s: 'range' ends at %zu, but there are %zu traces", path, ingest->rows.end,
                         info->traces);
    if (!options->likelihoods && info->axes[0] > 1 && info->axes[1] > 1)
        return sc_refuse(err,
                         "%s: its array is %zu x %zu x %zu, and traces have two axes; if these are a model's "
                         "outputs, give them as 'likelihoods'",
                         path, info->traces, info->axes[0], info->axes[1]);
    report_contents(stage);
    return sc_ingest_check_overlap(sc_stage_node(stage), info, err) && sc_ingest_settle_fields(stage, err) &&
           (!options->likelihoods || sc_ingest_open_likelihoods(stage, err));
}

static bool ingest_describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    if (is_live(stage))
        return sc_live_describe(stage, stream, err);
    const sc_ingest *ingest = sc_stage_data(stage);
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    stream->origin = sc_ingest_files(sc_stage_node(stage)).path;
    stream->type = ingest->windows.count ? SC_F32 : info->type;
    stream->samples = info->samples;
    stream->traces = sc_range_length(ingest->rows);
    stream->mappable = stream->traces && sc_traceset_locate(ingest->set, ingest->rows, &(sc_plain_rows){0});
    stream->windows = ingest->windows;
    sc_ingest_describe_fields(stage, stream);
    if (!stream->key_bytes && sc_stage_target(stage).cipher == SC_KEY_LOAD)
        stream->key_bytes = ingest->windows.count;
    return true;
}

static bool ingest_read(sc_stage *stage, const sc_request *request, sc_output *out, sc_error *err) {
    if (is_live(stage))
        return sc_live_read(stage, request, out, err);
    const sc_ingest *ingest = sc_stage_data(stage);
    sc_range rows = {ingest->rows.first + request->positions.first,
                     ingest->rows.first + request->positions.end};
    if (!sc_ingest_read_fields(stage, ingest, request->stream, rows, out, err))
        return false;
    if (ingest->windows.count)
        return sc_ingest_read_likelihoods(stage, request, rows, out, err);
    sc_plain_rows plain;
    return (sc_traceset_locate(ingest->set, rows, &plain) &&
            sc_output_refer(out, plain.path, plain.offset, plain.stride)) ||
           sc_traceset_read(ingest->set, rows, request->spans, request->span_count, sc_output_samples(out),
                            err);
}

static sc_bytes ingest_key(sc_stage *stage) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    return options->fold_keys ? (sc_bytes){ingest->folded_key, sizeof ingest->folded_key} : ingest->key;
}

const sc_stage_def sc_stage_ingest_def = {
    .name = "ingest",
    .summary = "Reads traces, with their plaintexts and keys, from files of any common format, or live.",
    .options = sc_ingest_option_table,
    .options_size = sizeof(sc_ingest_options),
    .data_size = sizeof(sc_ingest),
    .produces = SC_TRACES,
    .replicable = true,
    .check = sc_ingest_check,
    .identify = ingest_identify,
    .verify = ingest_verify,
    .open = ingest_open,
    .describe = ingest_describe,
    .read = ingest_read,
    .await = sc_live_await,
    .key = ingest_key,
    .methods = sc_live_methods,
};
