/* Streams of records: publishing them, serving them, and fetching another stage's. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/process.h"

#include <math.h>
#include <string.h>
#include <time.h>

static char *stored_name(const char *stream, size_t index) {
    return sc_format(".record/%s/%zu", stream, index);
}

static sc_record_stream *find_stream(const sc_stage *stage, const char *name) {
    for (size_t i = 0; i < stage->streams.count; i++)
        if (strcmp(stage->streams.items[i].name, name) == 0)
            return &stage->streams.items[i];
    return NULL;
}

sc_record_stream *sc_stage_record_stream(sc_stage *stage, const char *name) {
    sc_record_stream *stream = find_stream(stage, name);
    if (!stream) {
        stream = SC_APPEND(stage->streams.items, stage->streams.count);
        stream->name = sc_format("%s", name);
    }
    return stream;
}

size_t sc_stage_published(const sc_stage *stage, const char *name) {
    pthread_mutex_t *lock = (pthread_mutex_t *)&stage->lock;
    pthread_mutex_lock(lock);
    const sc_record_stream *stream = find_stream(stage, name);
    size_t count = stream ? stream->count : 0;
    pthread_mutex_unlock(lock);
    return count;
}

void sc_stage_publish(sc_stage *stage, const char *name, const void *message, bool last) {
    sc_bytes packed = sc_message_pack(message);
    pthread_mutex_lock(&stage->lock);
    sc_record_stream *stream = sc_stage_record_stream(stage, name);
    SC_SCOPED char *stored = stored_name(name, stream->count++);
    stream->ended = last;
    sc_store_put(stage->store, stored, packed);
    pthread_mutex_unlock(&stage->lock);
    pthread_cond_broadcast(&stage->changed);
}

void sc_stage_show(sc_stage *stage, const char *name, const void *message) {
    sc_bytes packed = sc_message_pack(message);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now); /* so that the index rises across restarts too */
    pthread_mutex_lock(&stage->lock);
    sc_record_stream *stream = sc_stage_record_stream(stage, name);
    stream->count = SC_MAX(stream->count + 1, (size_t)now.tv_sec * 1000000 + (size_t)now.tv_nsec / 1000);
    free(stream->shown.data);
    stream->shown = packed;
    pthread_mutex_unlock(&stage->lock);
    pthread_cond_broadcast(&stage->changed);
}

/* With the lock held. NULL if the record did not come in time, or the stage failed. */
static const sc_record_stream *await_record(sc_stage *stage, const Sc__RecordRequest *request) {
    double deadline = sc_now() + fmin(request->seconds, SC_LONGEST_WAIT);
    do {
        const sc_record_stream *stream = find_stream(stage, request->stream);
        if (stream && stream->count > request->index)
            return stream;
    } while (stage->phase != SC__PHASE__FAILED && sc_wait_until(&stage->changed, &stage->lock, deadline));
    return NULL;
}

static bool serve_record(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    const Sc__RecordRequest *request = message;
    Sc__Record record = SC__RECORD__INIT;
    pthread_mutex_lock(&stage->lock);
    const sc_record_stream *stream = await_record(stage, request);
    if (stream) {
        record.present = true;
        record.index = request->newest || stream->shown.data ? stream->count - 1 : request->index;
        record.last = stream->ended && record.index == stream->count - 1;
        if (stream->shown.data)
            reply->body = (sc_bytes){sc_copy(stream->shown.data, stream->shown.size), stream->shown.size};
    }
    *err = stage->error;
    pthread_mutex_unlock(&stage->lock);

    sc_reply_set(reply, &record);
    if (!record.present)
        return !err->kind;
    SC_SCOPED char *stored = stored_name(request->stream, record.index);
    return reply->body.data || sc_stage_load(stage, stored, &reply->body, err);
}

const sc_method sc_record_methods[] = {{"record", &sc__record_request__descriptor, serve_record}, {0}};

static bool fetch_record(sc_stage *stage, const sc_record_query *query, double seconds, sc_record *record,
                         sc_error *err) {
    Sc__RecordRequest request = SC__RECORD_REQUEST__INIT;
    request.stream = (char *)query->stream;
    request.index = query->index;
    request.newest = query->newest;
    request.seconds = seconds;
    sc_call *call = sc_call_start(sc_stage_endpoint(stage, query->from, 0), "record", &request);
    SC_MESSAGE Sc__Record *reply = sc_call_reply(call, &sc__record__descriptor, err);
    sc_bytes body = sc_call_body(call);
    *record = (sc_record){0};
    if (reply && reply->present)
        *record =
            (sc_record){sc_message_unpack(query->type, body.data, body.size, err), reply->index, reply->last};
    sc_call_free(call);
    return reply && (!reply->present || record->message);
}

bool sc_stage_record(sc_stage *stage, const sc_record_query *query, sc_record *record, sc_error *err) {
    double deadline = query->seconds < 0 ? INFINITY : sc_now() + query->seconds;
    do {
        if (!fetch_record(stage, query, fmin(deadline - sc_now(), SC_LONGEST_WAIT), record, err))
            return false;
    } while (!record->message && sc_now() < deadline);
    return true;
}
