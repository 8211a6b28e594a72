/* Pulls a stream: keeps a few requests in flight, and hands out the replies as fixed blocks. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/piece.h"
#include "runtime/process.h"

#include <stdatomic.h>
#include <string.h>

enum { BLOCK_BYTES = 4 << 20, MOST_BLOCK_ROWS = 1 << 14, CREDIT_BYTES = 12 << 20 /* for each replica */ };

typedef struct {
    sc_range positions;
    sc_call *call;
} pending;

struct sc_reader {
    sc_stage *stage;
    const sc_node *supplier;
    sc_read read;
    sc_request request; /* the spans; its positions are those of the piece in hand */
    size_t *offsets_in_row, *offsets_in_spans;

    sc_extent extent;
    size_t position, requested, message_rows;
    bool ended;
    pending *queue; /* a ring */
    size_t queue_size, queue_head, queue_count;

    sc_call *call; /* whose body the piece may point into */
    sc_piece piece;
    sc_bytes spent;  /* the last piece's mapping, until the next is screened */
    uint8_t *joined; /* a block that came in several pieces */
    sc_batch batch;
};

size_t sc_rows_in_message(const sc_stream *stream, size_t cols, size_t bytes) {
    size_t row_bytes = 1 + cols * sc_dtype_size(stream->type);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        row_bytes += sc_stream_sent_width(stream, id);
    return SC_MAX(1, bytes / row_bytes);
}

static sc_ranges ranges_of(const sc_read *read) {
    const sc_windows *windows = &read->stream->windows;
    if (!read->windows)
        return (sc_ranges){sc_copy(read->ranges, read->range_count * sizeof(sc_range)), read->range_count};
    sc_ranges ranges = {SC_NEW(sc_range, windows->count), windows->count};
    for (size_t i = 0; i < windows->count; i++)
        ranges.items[i] = (sc_range){windows->starts[i], windows->starts[i] + windows->length};
    return ranges;
}

static int by_first(const void *a, const void *b) {
    size_t x = ((const sc_range *)a)->first, y = ((const sc_range *)b)->first;
    return (x > y) - (x < y);
}

/* The request for the union of the ranges. The caller frees its spans. */
static sc_request request_for(const sc_read *read) {
    sc_ranges ranges = ranges_of(read);
    sc_range *spans = ranges.items;
    sc_request request = {.stream = read->stream, .spans = spans};
    qsort(spans, ranges.count, sizeof *spans, by_first);
    for (size_t i = 0; i < ranges.count; i++) {
        sc_range *last = request.span_count ? &spans[request.span_count - 1] : NULL;
        if (last && spans[i].first <= last->end)
            last->end = SC_MAX(last->end, spans[i].end);
        else if (spans[i].first < spans[i].end)
            spans[request.span_count++] = spans[i];
    }
    for (size_t i = 0; i < request.span_count; i++)
        request.cols += sc_range_length(spans[i]);
    return request;
}

size_t sc_read_block(const sc_read *read) {
    /* Neither the sample type nor the fields count, so that the same traces in any format are summed in
     * the same order. */
    sc_request request = request_for(read);
    free((void *)request.spans);
    size_t block = MOST_BLOCK_ROWS;
    while (block > 1 && block * request.cols * sizeof(int16_t) > BLOCK_BYTES)
        block /= 2;
    return block;
}

static void find_offsets(sc_reader *reader) {
    const sc_request *request = &reader->request;
    sc_ranges ranges = ranges_of(&reader->read);
    reader->offsets_in_row = SC_NEW(size_t, ranges.count);
    reader->offsets_in_spans = SC_NEW(size_t, ranges.count);
    for (size_t i = 0; i < ranges.count; i++) {
        size_t first = reader->offsets_in_row[i] = ranges.items[i].first;
        for (size_t s = 0; s < request->span_count && request->spans[s].first < first; s++)
            reader->offsets_in_spans[i] += SC_MIN(request->spans[s].end, first) - request->spans[s].first;
    }
    free(ranges.items);
}

sc_reader *sc_reader_new(sc_stage *stage, const sc_read *read) {
    const sc_stream *stream = read->stream;
    sc_reader *reader = SC_NEW(sc_reader, 1);
    *reader = (sc_reader){.stage = stage,
                          .supplier = sc_node_supplier(stage->node, stream->source),
                          .read = *read,
                          .request = request_for(read),
                          .extent = {stream->traces, !stream->live},
                          .position = read->positions.first,
                          .requested = read->positions.first};
    while (!reader->supplier->def->read && !reader->supplier->def->process)
        reader->supplier = sc_node_supplier(reader->supplier, stream->source);
    if (!read->block)
        reader->read.block = sc_read_block(read);
    find_offsets(reader);

    size_t cols = reader->request.cols, batch = stream->source->batch;
    bool local = stage->placement->one_machine && reader->supplier->def->read && read->block;
    reader->message_rows =
        SC_MIN(sc_rows_in_message(stream, cols, local ? SC_LOCAL_MESSAGE_BYTES : SC_MESSAGE_BYTES),
               batch ? batch : SIZE_MAX);
    size_t credit =
        sc_rows_in_message(stream, cols, CREDIT_BYTES) / SC_MIN(reader->message_rows, reader->read.block);
    reader->queue_size = reader->supplier->replicas * SC_MAX(2, SC_MIN(credit, sc_threads() + 1));
    reader->queue = SC_NEW(pending, reader->queue_size);
    return reader;
}

static void release_piece(sc_reader *reader) {
    if (reader->piece.mapping.data) {
        sc_mapping_release(&reader->spent);
        reader->spent = reader->piece.mapping;
        reader->piece.mapping = (sc_bytes){0};
    }
    sc_piece_close(&reader->piece);
    sc_call_free(reader->call);
    reader->call = NULL;
}

static void release_batch(sc_reader *reader) {
    release_piece(reader);
    sc_ledger_clear(&reader->batch.ledger);
    free(reader->joined);
    reader->joined = NULL;
}

void sc_reader_free(sc_reader *reader) {
    if (!reader)
        return;
    release_batch(reader);
    sc_mapping_release(&reader->spent);
    for (size_t i = 0; i < reader->queue_count; i++)
        sc_call_free(reader->queue[(reader->queue_head + i) % reader->queue_size].call);
    free(reader->queue);
    free((void *)reader->request.spans);
    free(reader->offsets_in_row);
    free(reader->offsets_in_spans);
    free(reader);
}

bool sc_reader_done(const sc_reader *reader) {
    return reader->ended || reader->position >= reader->read.positions.end;
}

static size_t block_end(const sc_reader *reader, size_t position) {
    return SC_MIN(position - position % reader->read.block + reader->read.block, reader->read.positions.end);
}

static void request_ahead(sc_reader *reader) {
    static atomic_size_t turn;
    while (reader->queue_count < reader->queue_size) {
        size_t end = SC_MIN(block_end(reader, reader->requested), reader->extent.traces);
        if (end <= reader->requested)
            return;
        Sc__TracesRequest request = SC__TRACES_REQUEST__INIT;
        request.source = (char *)reader->read.stream->source->name;
        request.first = reader->requested;
        request.end = reader->requested += SC_MIN(end - request.first, reader->message_rows);
        request.n_spans = 2 * reader->request.span_count;
        request.spans = (uint64_t *)reader->request.spans;
        size_t replicas = reader->supplier->replicas, replica = replicas > 1 ? turn++ % replicas : 0;
        reader->queue[(reader->queue_head + reader->queue_count++) % reader->queue_size] = (pending){
            {request.first, request.end},
            sc_call_start(sc_stage_endpoint(reader->stage, reader->supplier, replica), "traces", &request)};
    }
}

/* Learns from a live source that the next block is there, or for an eager reader that some of it is. */
static bool await_block(sc_reader *reader, sc_error *err) {
    size_t end = block_end(reader, reader->position);
    Sc__AwaitRequest request = SC__AWAIT_REQUEST__INIT;
    request.traces = reader->read.eager ? reader->position + 1 : end;
    request.seconds = reader->read.eager ? 0.1 : SC_LONGEST_WAIT;
    while (!reader->extent.sealed && reader->extent.traces < end) {
        SC_MESSAGE Sc__Extent *extent = sc_stage_call(reader->stage, reader->read.stream->source, 0, "await",
                                                      &request, &sc__extent__descriptor, err);
        if (!extent)
            return false;
        reader->extent = (sc_extent){extent->traces, extent->sealed};
        if (reader->read.eager)
            break;
    }
    return true;
}

static void screen_piece(sc_reader *reader, unsigned faults) {
    if (reader->supplier->def->read && reader->supplier->produces == SC_TRACES)
        sc_piece_screen(&reader->piece, &reader->request, faults, reader->spent);
    sc_mapping_release(&reader->spent);
}

static bool take_piece(sc_reader *reader, sc_range block, sc_error *err) {
    release_piece(reader);
    request_ahead(reader);
    pending next = reader->queue[reader->queue_head];
    reader->queue_head = (reader->queue_head + 1) % reader->queue_size;
    reader->queue_count--;
    reader->call = next.call;
    reader->request.positions = next.positions;
    Sc__Batch *reply = sc_call_reply(next.call, &sc__batch__descriptor, err);
    if (!reply)
        return false;
    request_ahead(reader);
    if (!sc_piece_open(&reader->piece, &reader->request, reply, sc_call_body(next.call),
                       reader->stage->placement->one_machine, err))
        return false;
    /* A block of several pieces is joined, after which they could not be screened. */
    bool trusted = reader->read.trusting && sc_range_length(next.positions) == sc_range_length(block);
    screen_piece(reader, (reader->read.part ? 0 : SC_ROW_BLANK) | (trusted ? 0 : SC_ROW_NOT_FINITE));
    sc_ledger_add(&reader->batch.ledger, &reader->piece.ledger);
    reader->position = next.positions.end;
    return true;
}

static void present_piece(sc_reader *reader) {
    sc_batch *batch = &reader->batch;
    const sc_piece *piece = &reader->piece;
    batch->samples = piece->samples;
    batch->offsets = piece->whole_rows ? reader->offsets_in_row : reader->offsets_in_spans;
    batch->rejected = piece->message->rejected.data;
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        batch->fields[id] = (sc_field){piece->message->fields[id].data, batch->stream->field_widths[id]};
}

static void start_joining(sc_reader *reader, size_t rows) {
    sc_batch *batch = &reader->batch;
    const sc_stream *stream = batch->stream;
    size_t stride = reader->request.cols * sc_dtype_size(stream->type), row_bytes = stride + 1;
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        row_bytes += stream->field_widths[id];
    uint8_t *room = reader->joined = sc_resize(NULL, rows, row_bytes);
    batch->samples = (sc_samples){room, stream->type, rows, reader->request.cols, stride};
    batch->offsets = reader->offsets_in_spans;
    room += rows * stride;
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; room += rows * stream->field_widths[id++])
        batch->fields[id] = (sc_field){room, stream->field_widths[id]};
    batch->rejected = room;
}

static void join_piece(sc_reader *reader) {
    const sc_batch *batch = &reader->batch;
    const Sc__Batch *message = reader->piece.message;
    size_t row = reader->request.positions.first - batch->first;
    sc_piece_gather(&reader->piece, &reader->request, (void *)sc_samples_at(batch->samples, row, 0));
    memcpy((uint8_t *)batch->rejected + row, message->rejected.data, message->rejected.len);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        if (message->fields[id].len)
            memcpy((uint8_t *)sc_field_row(batch->fields[id], row), message->fields[id].data,
                   message->fields[id].len);
}

const sc_batch *sc_reader_next(sc_reader *reader, sc_error *err) {
    release_batch(reader);
    if (!await_block(reader, err))
        return NULL;
    size_t first = reader->position;
    size_t end = SC_MAX(first, SC_MIN(block_end(reader, first), reader->extent.traces));
    reader->ended = reader->extent.sealed && end >= reader->extent.traces;
    reader->batch = (sc_batch){.stream = reader->read.stream, .first = first, .last = reader->ended};
    if (first < end && !take_piece(reader, (sc_range){first, end}, err))
        return NULL;
    if (first < end && reader->position == end) {
        present_piece(reader);
        return &reader->batch;
    }
    start_joining(reader, end - first);
    while (reader->piece.message) {
        join_piece(reader);
        release_piece(reader);
        if (reader->position < end && !take_piece(reader, (sc_range){first, end}, err))
            return NULL;
    }
    return &reader->batch;
}

void sc_reader_screen(sc_reader *reader) {
    if (!reader->piece.message)
        return;
    screen_piece(reader, SC_ROW_NOT_FINITE);
    sc_ledger_clear(&reader->batch.ledger);
    sc_ledger_add(&reader->batch.ledger, &reader->piece.ledger);
    present_piece(reader);
}
