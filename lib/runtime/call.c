/* The calling end. Each call in progress has a connection to itself, so no call waits behind another. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/frames.h"
#include "runtime/transport.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

static const double probe_interval = 0.2;
enum { FIRST_PATIENCE = 25, MAX_PATIENCE = 1600 }; /* unanswered probes before connecting anew */

typedef struct {
    const sc_endpoint *endpoint;
    void *socket;
} connection;

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static connection *idle;
static size_t idle_count;
static atomic_uint_fast64_t last_id;

struct sc_call {
    connection link;
    const char *method;
    sc_bytes request;
    uint64_t id;
    double next_probe;
    size_t unanswered, patience;
    sc_frames *answer;
    sc_error error; /* if it could not even connect */
};

static void *take_idle_socket(const sc_endpoint *endpoint) {
    void *socket = NULL;
    pthread_mutex_lock(&idle_lock);
    for (size_t i = idle_count; !socket && i--;)
        if (idle[i].endpoint == endpoint) {
            socket = idle[i].socket;
            idle[i] = idle[--idle_count];
        }
    pthread_mutex_unlock(&idle_lock);
    return socket;
}

static void send_envelope(sc_call *call, Sc__Envelope__Kind kind) {
    Sc__Envelope envelope = SC__ENVELOPE__INIT;
    envelope.kind = kind;
    if (kind == SC__ENVELOPE__KIND__CALL) {
        call->id = ++last_id; /* so that answers to earlier tries are stale */
        envelope.method = (char *)call->method;
        envelope.message = (ProtobufCBinaryData){call->request.size, call->request.data};
    }
    envelope.id = call->id;
    sc_frames_send(call->link.socket, (sc_bytes){0}, envelope, (sc_bytes){0});
    call->next_probe = sc_now() + probe_interval;
}

static void connect_and_send(sc_call *call) {
    if (!call->link.socket)
        call->link.socket = sc_socket_connect(call->link.endpoint, &call->error);
    call->unanswered = 0;
    if (call->link.socket)
        send_envelope(call, SC__ENVELOPE__KIND__CALL);
}

sc_call *sc_call_start(const sc_endpoint *endpoint, const char *method, const void *request) {
    sc_call *call = SC_NEW(sc_call, 1);
    call->link = (connection){endpoint, take_idle_socket(endpoint)};
    call->method = method;
    call->patience = FIRST_PATIENCE;
    if (request)
        call->request = sc_message_pack(request);
    connect_and_send(call);
    return call;
}

void sc_call_free(sc_call *call) {
    if (!call)
        return;
    if (call->answer) {
        pthread_mutex_lock(&idle_lock);
        *SC_APPEND(idle, idle_count) = call->link;
        pthread_mutex_unlock(&idle_lock);
    } else if (call->link.socket) {
        zmq_close(call->link.socket);
    }
    sc_frames_free(call->answer);
    free(call->request.data);
    free(call);
}

static void hear(sc_call *call, sc_frames *frames) {
    call->unanswered = 0;
    bool current = frames->envelope && frames->envelope->id == call->id;
    if (current && frames->envelope->kind == SC__ENVELOPE__KIND__REPLY) {
        call->answer = frames;
        return;
    }
    if (current && frames->envelope->kind == SC__ENVELOPE__KIND__UNKNOWN)
        send_envelope(call, SC__ENVELOPE__KIND__CALL);
    sc_frames_free(frames);
}

static void probe(sc_call *call) {
    if (call->unanswered++ < call->patience) {
        send_envelope(call, SC__ENVELOPE__KIND__PROBE);
        return;
    }
    /* TCP can take many minutes to notice a partition. The silence may also be a large answer on a slow
     * link, hence the growing patience. */
    zmq_close(call->link.socket);
    call->link.socket = NULL;
    call->patience = SC_MIN(2 * call->patience, MAX_PATIENCE);
    connect_and_send(call);
}

bool sc_call_wait(sc_call *call, double seconds) {
    double deadline = seconds < 0 ? INFINITY : sc_now() + seconds;
    while (!call->answer && call->link.socket) {
        sc_frames *frames = sc_frames_receive(call->link.socket, false, SC_MAX_REPLY_BYTES);
        double now = sc_now();
        if (frames) {
            hear(call, frames);
        } else if (now >= call->next_probe) {
            probe(call);
        } else if (now >= deadline) {
            return false;
        } else {
            zmq_pollitem_t item = {call->link.socket, 0, ZMQ_POLLIN, 0};
            zmq_poll(&item, 1, (long)ceil(1e3 * (fmin(deadline, call->next_probe) - now)));
        }
    }
    return true;
}

void *sc_call_reply(sc_call *call, const ProtobufCMessageDescriptor *type, sc_error *err) {
    sc_call_wait(call, -1);
    if (!call->answer) {
        *err = call->error;
        return NULL;
    }
    const Sc__Envelope *reply = call->answer->envelope;
    if (!reply->error_kind)
        return sc_message_unpack(type, reply->message.data, reply->message.len, err);
    sc_error_set(err, reply->error_kind == SC_ERROR_INPUT ? SC_ERROR_INPUT : SC_ERROR_RUN, "%s",
                 reply->error);
    err->placed = true;
    return NULL;
}

sc_bytes sc_call_body(sc_call *call) {
    return call->answer ? sc_frame_bytes(&call->answer->body) : (sc_bytes){0};
}

void *sc_call_once(const sc_endpoint *endpoint, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *type, sc_error *err) {
    sc_call *call = sc_call_start(endpoint, method, request);
    void *reply = sc_call_reply(call, type, err);
    sc_call_free(call);
    return reply;
}
