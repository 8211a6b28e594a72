/* The serving end of calls: one thread owns the socket, and each call in progress has a worker. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/frames.h"
#include "runtime/transport.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

/* Calls past the limit are ignored, so their callers make them again later. */
enum { MAX_CALLS = 1024, MAX_ENVELOPE_BYTES = 8 << 20 };

typedef struct job {
    sc_frames *request;
    enum { WAITING, WORKING, ANSWERED } step;
    sc_reply reply;
    sc_error error;
    struct job *next;
} job;

typedef struct {
    void *socket;
    sc_handler *handler;
    void *context;
    int answers; /* an eventfd that workers wake the socket's thread with */

    pthread_mutex_t lock;
    pthread_cond_t work;
    job *jobs; /* oldest first; only the socket's thread links and unlinks */
    size_t job_count, workers;
} server;

static job *take_job(server *self) {
    for (;; pthread_cond_wait(&self->work, &self->lock))
        for (job *each = self->jobs; each; each = each->next)
            if (each->step == WAITING) {
                each->step = WORKING;
                return each;
            }
}

static void *work(void *argument) {
    server *self = argument;
    for (;;) {
        pthread_mutex_lock(&self->lock);
        job *mine = take_job(self);
        pthread_mutex_unlock(&self->lock);

        const Sc__Envelope *call = mine->request->envelope;
        sc_bytes message = {call->message.data, call->message.len};
        if (self->handler(self->context, call->method, message, sc_frame_bytes(&mine->request->body),
                          &mine->reply, &mine->error))
            mine->error.kind = SC_ERROR_NONE;
        if (mine->reply.message.size + mine->reply.body.size > SC_MAX_REPLY_BYTES - MAX_ENVELOPE_BYTES)
            sc_fail(&mine->error, "an answer is larger than the limit of %zu MB", SC_MAX_REPLY_BYTES >> 20);

        pthread_mutex_lock(&self->lock);
        mine->step = ANSWERED;
        pthread_mutex_unlock(&self->lock);
        eventfd_write(self->answers, 1);
    }
    return NULL;
}

static void answer(server *self, sc_frames *request, Sc__Envelope envelope, sc_bytes body) {
    envelope.id = request->envelope->id;
    sc_frames_send(self->socket, sc_frame_bytes(&request->peer), envelope, body);
}

static void send_reply(server *self, job *done) {
    Sc__Envelope envelope = SC__ENVELOPE__INIT;
    envelope.kind = SC__ENVELOPE__KIND__REPLY;
    if (done->error.kind) {
        envelope.error_kind = done->error.kind;
        envelope.error = done->error.message;
        done->reply.body.size = 0;
    } else {
        envelope.message = (ProtobufCBinaryData){done->reply.message.size, done->reply.message.data};
    }
    answer(self, done->request, envelope, done->reply.body);
    free(done->reply.message.data);
    sc_frames_free(done->request);
    free(done);
}

static job *take_answered(server *self) {
    pthread_mutex_lock(&self->lock);
    job **link = &self->jobs;
    while (*link && (*link)->step != ANSWERED)
        link = &(*link)->next;
    job *done = *link;
    if (done) {
        *link = done->next;
        self->job_count--;
    }
    pthread_mutex_unlock(&self->lock);
    return done;
}

static bool same_call(sc_frames *a, sc_frames *b) {
    sc_bytes x = sc_frame_bytes(&a->peer), y = sc_frame_bytes(&b->peer);
    return a->envelope->id == b->envelope->id && x.size == y.size && memcmp(x.data, y.data, x.size) == 0;
}

/* Returns whether it kept the frames. */
static bool accept_frames(server *self, sc_frames *frames) {
    job **link = &self->jobs;
    while (*link && !same_call((*link)->request, frames))
        link = &(*link)->next;
    if (frames->envelope->kind == SC__ENVELOPE__KIND__PROBE) {
        Sc__Envelope envelope = SC__ENVELOPE__INIT;
        envelope.kind = *link ? SC__ENVELOPE__KIND__WORKING : SC__ENVELOPE__KIND__UNKNOWN;
        answer(self, frames, envelope, (sc_bytes){0});
    }
    if (frames->envelope->kind != SC__ENVELOPE__KIND__CALL || *link || self->job_count == MAX_CALLS)
        return false;

    pthread_mutex_lock(&self->lock);
    *link = SC_NEW(job, 1);
    (*link)->request = frames;
    self->job_count++;
    pthread_mutex_unlock(&self->lock);
    /* A worker for every call, since a handler may wait for something that only another call brings. */
    if (self->workers < self->job_count) {
        self->workers++;
        sc_thread_start(work, self);
    } else {
        pthread_cond_signal(&self->work);
    }
    return true;
}

static void *own_socket(void *argument) {
    server *self = argument;
    for (;;) {
        zmq_pollitem_t ready[] = {{self->socket, 0, ZMQ_POLLIN, 0}, {NULL, self->answers, ZMQ_POLLIN, 0}};
        if (zmq_poll(ready, 2, -1) < 0)
            continue;
        eventfd_t count;
        if (ready[1].revents && eventfd_read(self->answers, &count) == 0)
            for (job *done; (done = take_answered(self));)
                send_reply(self, done);
        sc_frames *frames =
            ready[0].revents ? sc_frames_receive(self->socket, true, MAX_ENVELOPE_BYTES) : NULL;
        if (frames && !(frames->envelope && accept_frames(self, frames)))
            sc_frames_free(frames);
    }
    return NULL;
}

bool sc_serve(const sc_endpoint *endpoint, sc_handler *handler, void *context, sc_error *err) {
    void *socket = sc_socket_bind(endpoint, err);
    if (!socket)
        return false;
    server *self = SC_NEW(server, 1);
    *self = (server){.socket = socket,
                     .handler = handler,
                     .context = context,
                     .answers = eventfd(0, EFD_CLOEXEC),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .work = PTHREAD_COND_INITIALIZER};
    sc_thread_start(own_socket, self);
    return true;
}
