/* Answers a request for traces, by way of a source's read() or a filter's process(). */
#include "base/memory.h"
#include "runtime/process.h"

#include <string.h>

enum { PAGE_BYTES = 4096 };

struct sc_output {
    const sc_stage *stage;
    const sc_request *request; /* the whole of it */
    size_t rows, row_bytes;
    size_t base; /* the row where the part that the stage is working on starts */
    uint8_t *samples, *fields[SC_FIELD_COUNT], *rejected;
    sc_ledger ledger;
    char *path;
    size_t offset, stride;
};

void *sc_output_samples(sc_output *out) {
    if (!out->samples)
        out->samples = sc_resize(NULL, out->rows, out->row_bytes);
    return out->samples + out->base * out->row_bytes;
}

bool sc_output_refer(sc_output *out, const char *path, size_t offset, size_t stride) {
    /* A few short spans of long rows are cheaper to copy than their pages are to map. */
    size_t page_each = out->request->span_count * PAGE_BYTES;
    bool sparse = out->row_bytes < page_each && 4 * (out->row_bytes + page_each) < stride;
    if (!out->stage->placement->one_machine || !out->row_bytes || sparse)
        return false;
    out->path = sc_format("%s", path);
    out->offset = offset;
    out->stride = stride;
    return true;
}

uint8_t *sc_output_field(sc_output *out, sc_field_id field) {
    return out->fields[field] + out->base * out->request->stream->field_widths[field];
}

void sc_output_reject(sc_output *out, size_t row, const char *reason) {
    if (out->rejected[out->base + row])
        return;
    out->rejected[out->base + row] = true;
    out->ledger.rejected++;
    sc_ledger_count(&out->ledger, out->stage->node->name, reason, true, 0, 1);
}

void sc_output_tally(sc_output *out, const char *name, int64_t bin, size_t count) {
    sc_ledger_count(&out->ledger, out->stage->node->name, name, false, bin, count);
}

static void take_core(sc_stage *stage) {
    while (sem_wait(&stage->cores) != 0)
        continue;
}

static bool read_source(sc_stage *stage, sc_output *out, sc_error *err) {
    out->ledger.traces = out->rows;
    take_core(stage);
    bool ok = stage->node->def->read(stage, out->request, out, err);
    sem_post(&stage->cores);
    return ok;
}

static bool process_part(sc_stage *stage, const sc_batch *in, sc_output *out, sc_error *err) {
    sc_request part = *out->request;
    part.positions = (sc_range){in->first, in->first + in->samples.rows};
    out->base = in->first - out->request->positions.first;
    memcpy(out->rejected + out->base, in->rejected, in->samples.rows);
    sc_ledger_add(&out->ledger, &in->ledger);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        if (in->fields[id].width && in->fields[id].width == part.stream->field_widths[id])
            memcpy(sc_output_field(out, id), in->fields[id].data, in->samples.rows * in->fields[id].width);
    take_core(stage);
    bool ok = !in->samples.rows || stage->node->def->process(stage, &part, in, out, err);
    sem_post(&stage->cores);
    return ok;
}

/* In parts, since a filter may need far more bytes than it makes. */
static bool run_filter(sc_stage *stage, sc_output *out, sc_error *err) {
    const sc_request *request = out->request;
    sc_ranges needed = {0};
    stage->node->def->needs(stage, request, &needed);
    SC_SCOPED sc_range *ranges = needed.items;
    sc_read read = {.stream = sc_stage_input(stage, request->stream->source, err),
                    .ranges = ranges,
                    .range_count = needed.count,
                    .positions = request->positions};
    if (!read.stream)
        return false;
    sc_reader *reader = sc_reader_new(stage, &read);
    bool ok = true;
    while (ok && !sc_reader_done(reader)) {
        const sc_batch *in = sc_reader_next(reader, err);
        ok = in && process_part(stage, in, out, err);
    }
    sc_reader_free(reader);
    return ok;
}

static bool check_request(sc_stage *stage, sc_request *request, sc_error *err) {
    const sc_stream *stream = request->stream;
    const sc_stage_def *def = stage->node->def;
    size_t known = stream->traces, rows = sc_range_length(request->positions), reached = 0;
    if (stream->live)
        known = def->await ? def->await(stage, 0, 0).traces : SIZE_MAX;
    bool sound = (def->read || def->process) && request->positions.first < request->positions.end &&
                 request->positions.end <= known;
    for (size_t i = 0; sound && i < request->span_count; i++) {
        sc_range span = request->spans[i];
        sound = reached <= span.first && span.first < span.end && span.end <= stream->samples;
        reached = span.end;
        request->cols += sc_range_length(span);
    }
    return (sound && rows <= sc_rows_in_message(stream, request->cols, SC_LOCAL_MESSAGE_BYTES)) ||
           sc_fail(err, "asked for traces or samples that '%s' does not have, or too many",
                   stream->source->name);
}

static void pack_output(sc_output *out, sc_reply *reply) {
    ProtobufCBinaryData fields[SC_FIELD_COUNT];
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        fields[id] = (ProtobufCBinaryData){out->rows * sc_stream_sent_width(out->request->stream, id),
                                           out->fields[id]};
    sc_bytes ledger = sc_ledger_pack(&out->ledger);
    Sc__Batch batch = SC__BATCH__INIT;
    batch.n_fields = SC_FIELD_COUNT;
    batch.fields = fields;
    batch.rejected = (ProtobufCBinaryData){out->rows, out->rejected};
    batch.ledger = (ProtobufCBinaryData){ledger.size, ledger.data};
    batch.path = out->path;
    batch.offset = out->offset;
    batch.stride = out->stride;
    sc_reply_set(reply, &batch);
    free(ledger.data);
}

static bool serve_traces(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    const Sc__TracesRequest *asked = message;
    sc_request request = {.stream = sc_stage_output(stage, asked->source, err),
                          .positions = {asked->first, asked->end},
                          .spans = (const sc_range *)asked->spans,
                          .span_count = asked->n_spans / 2};
    if (!request.stream || !check_request(stage, &request, err))
        return false;

    sc_output out = {.stage = stage,
                     .request = &request,
                     .rows = sc_range_length(request.positions),
                     .row_bytes = request.cols * sc_dtype_size(request.stream->type)};
    out.rejected = SC_NEW(uint8_t, out.rows);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        out.fields[id] = sc_alloc(out.rows, request.stream->field_widths[id]);
    bool ok = stage->node->def->read ? read_source(stage, &out, err) : run_filter(stage, &out, err);
    if (ok)
        pack_output(&out, reply);
    reply->body = (sc_bytes){out.samples, out.samples ? out.rows * out.row_bytes : 0};
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        free(out.fields[id]);
    free(out.rejected);
    free(out.path);
    sc_ledger_clear(&out.ledger);
    return ok;
}

const sc_method sc_producer_methods[] = {{"traces", &sc__traces_request__descriptor, serve_traces}, {0}};
