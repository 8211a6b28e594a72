/* What is known of a stream before its traces: its description, its key, and how far a live one has come. */
#include "base/memory.h"
#include "runtime/process.h"

#include <math.h>
#include <string.h>

enum { MAX_FIELD_WIDTH = 1 << 16 };

/* The stream takes over the message, which it points into. */
static sc_stream *stream_from(Sc__Stream *message, const sc_node *source, sc_error *err) {
    size_t windows = message->n_window_sboxes;
    bool sound = message->type < SC_DTYPE_COUNT && message->samples <= SC_MAX_SAMPLES &&
                 message->n_field_widths == SC_FIELD_COUNT && message->key_bytes <= SC_MAX_KEY_BYTES &&
                 message->n_window_starts == windows && message->n_window_pools == windows &&
                 message->window_length <= message->samples;
    for (size_t i = 0; sound && i < windows; i++)
        sound = message->window_starts[i] <= message->samples - message->window_length &&
                message->window_pools[i] < windows;
    for (size_t i = 0; sound && i < SC_FIELD_COUNT; i++)
        sound = message->field_widths[i] <= MAX_FIELD_WIDTH;
    if (!sound) {
        sc_fail(err, "the description of '%s' is malformed", source->name);
        sc_message_free(message);
        return NULL;
    }
    sc_stream *stream = SC_NEW(sc_stream, 1);
    *stream = (sc_stream){.source = source,
                          .origin = message->origin,
                          .type = (sc_dtype)message->type,
                          .samples = message->samples,
                          .traces = message->traces,
                          .live = message->live,
                          .mappable = message->mappable,
                          .key_bytes = message->key_bytes,
                          .windows = {windows, message->window_length, message->window_sboxes,
                                      message->window_starts, message->window_pools}};
    for (size_t i = 0; i < SC_FIELD_COUNT; i++)
        stream->field_widths[i] = message->field_widths[i];
    return stream;
}

const sc_stream *sc_stage_input(sc_stage *stage, const sc_node *source, sc_error *err) {
    sc_lane *lane = sc_stage_lane(stage, source);
    pthread_mutex_lock(&stage->lock);
    const sc_stream *stream = lane->input;
    pthread_mutex_unlock(&stage->lock);
    if (stream)
        return stream;

    Sc__Stream *message = sc_stage_ask(stage, sc_node_supplier(stage->node, source), "describe", source->name,
                                       &sc__stream__descriptor, err);
    stream = message ? stream_from(message, source, err) : NULL;
    pthread_mutex_lock(&stage->lock);
    lane->input = stream ? stream : lane->input;
    pthread_mutex_unlock(&stage->lock);
    return stream;
}

bool sc_stage_describe(sc_stage *stage, const sc_node *source, sc_error *err) {
    sc_lane *lane = sc_stage_lane(stage, source);
    sc_stream *stream = &lane->output;
    *stream = (sc_stream){.source = source, .origin = source->name};
    if (source != stage->node) {
        const sc_stream *input = sc_stage_input(stage, source, err);
        if (!input)
            return false;
        *stream = *input;
    }
    if (!stage->node->def->describe(stage, stream, err))
        return false;
    if (stream->samples > SC_MAX_SAMPLES)
        return sc_refuse(err, "%s: traces of %zu samples; the limit is %zu", stream->origin, stream->samples,
                         SC_MAX_SAMPLES);
    stream->mappable &= stage->placement->one_machine && !stage->node->def->process;
    if (!stream->key_bytes)
        stream->key_bytes = sc_target_key_bytes(sc_stage_target(stage));
    pthread_mutex_lock(&stage->lock);
    lane->total = stream->traces;
    pthread_mutex_unlock(&stage->lock);
    sc_stage_announce(stage, &lane->described);
    return true;
}

const sc_stream *sc_stage_output(sc_stage *stage, const char *source, sc_error *err) {
    if (!stage->node->def->describe) {
        sc_fail(err, "asked for traces, which it does not make");
        return NULL;
    }
    const sc_route *route = sc_stage_named_route(stage, source, err);
    sc_lane *lane = route ? sc_stage_lane(stage, route->source) : NULL;
    return lane && sc_stage_wait_for(stage, &lane->described, err) ? &lane->output : NULL;
}

size_t sc_stream_sent_width(const sc_stream *stream, sc_field_id field) {
    bool secret = stream->source->role == SC_ATTACK && (field == SC_FIELD_KEY || field == SC_FIELD_LABEL);
    return secret ? 0 : stream->field_widths[field];
}

static bool serve_description(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    const sc_stream *stream = sc_stage_output(stage, ((const Sc__Name *)request)->name, err);
    if (!stream)
        return false;
    uint32_t widths[SC_FIELD_COUNT];
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        widths[field] = (uint32_t)sc_stream_sent_width(stream, field);
    Sc__Stream message = SC__STREAM__INIT;
    message.origin = (char *)stream->origin;
    message.type = stream->type;
    message.samples = stream->samples;
    message.traces = stream->traces;
    message.live = stream->live;
    message.mappable = stream->mappable;
    message.n_field_widths = SC_FIELD_COUNT;
    message.field_widths = widths;
    message.key_bytes = (uint32_t)stream->key_bytes;
    message.window_length = stream->windows.length;
    message.n_window_sboxes = message.n_window_starts = message.n_window_pools = stream->windows.count;
    message.window_sboxes = (uint32_t *)stream->windows.sboxes;
    message.window_starts = (uint64_t *)stream->windows.starts;
    message.window_pools = (uint32_t *)stream->windows.pools;
    sc_reply_set(reply, &message);
    return true;
}

void sc_stage_count_live_traces(sc_stage *stage) {
    sc_lane *lane = sc_stage_lane(stage, stage->node);
    pthread_mutex_lock(&stage->lock);
    bool live = lane->described && lane->output.live;
    pthread_mutex_unlock(&stage->lock);
    size_t traces = live ? stage->node->def->await(stage, 0, 0).traces : 0;
    pthread_mutex_lock(&stage->lock);
    lane->total = SC_MAX(lane->total, traces);
    pthread_mutex_unlock(&stage->lock);
}

static bool serve_extent(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    const Sc__AwaitRequest *request = message;
    const sc_stream *stream = sc_stage_output(stage, stage->node->name, err);
    if (!stream)
        return false;
    sc_extent extent = {stream->traces, true};
    if (stream->live)
        extent =
            stage->node->def->await(stage, request->traces, fmax(0, fmin(request->seconds, SC_LONGEST_WAIT)));
    Sc__Extent answer = SC__EXTENT__INIT;
    answer.traces = extent.traces;
    answer.sealed = extent.sealed;
    sc_reply_set(reply, &answer);
    return true;
}

static bool serve_key(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    (void)request;
    if (!sc_stage_output(stage, stage->node->name, err))
        return false;
    sc_bytes key = stage->node->def->key ? stage->node->def->key(stage) : (sc_bytes){0};
    Sc__Blob answer = SC__BLOB__INIT;
    answer.data = (ProtobufCBinaryData){key.size, key.data};
    sc_reply_set(reply, &answer);
    return true;
}

bool sc_stage_source_key(sc_stage *stage, const sc_node *source, sc_bytes *key, sc_error *err) {
    SC_MESSAGE Sc__Blob *reply = sc_stage_ask(stage, source, "key", "", &sc__blob__descriptor, err);
    *key = (sc_bytes){0};
    if (reply && reply->data.len)
        *key = (sc_bytes){sc_copy(reply->data.data, reply->data.len), reply->data.len};
    return reply;
}

const sc_method sc_stream_methods[] = {
    {"describe", &sc__name__descriptor, serve_description},
    {"await", &sc__await_request__descriptor, serve_extent},
    {"key", &sc__name__descriptor, serve_key},
    {0},
};
