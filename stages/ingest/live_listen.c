/* The listener that capture scripts call. It knows three methods, and none of those of the stage links. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/push.h"
#include "runtime/transport.h"
#include "stages/ingest/live_intake.h"

#include <string.h>

static const double watch_seconds = 1;

static bool take_push(sc_intake *intake, sc_bytes message, sc_bytes samples, sc_reply *reply, sc_error *err) {
    SC_MESSAGE Sc__Push *push = sc_message_unpack(&sc__push__descriptor, message.data, message.size, err);
    sc_spool_traces traces;
    if (!push)
        return sc_refuse(err, "the message is not a Push");
    if (!sc_push_traces(push, samples, &traces, err))
        return false;
    sc_intake_greet(intake, push->client, false);
    if (!sc_intake_add(intake, &traces, err)) {
        sc_stage_activity(intake->stage, "%s", err->message);
        return false;
    }
    sc_stage_activity(intake->stage, "listening");
    sc_intake_answer(intake, push->client, reply);
    return true;
}

static void await_news(sc_intake *intake, uint64_t seen) {
    double deadline = sc_now() + watch_seconds;
    pthread_mutex_lock(&intake->lock);
    while (!intake->ending && intake->version == seen &&
           sc_wait_until(&intake->changed, &intake->lock, deadline))
        continue;
    pthread_mutex_unlock(&intake->lock);
}

static bool serve_client(void *context, const char *method, sc_bytes message, sc_bytes body, sc_reply *reply,
                         sc_error *err) {
    sc_intake *intake = context;
    if (strcmp(method, "push") == 0)
        return take_push(intake, message, body, reply, err);
    bool finish = strcmp(method, "finish") == 0;
    if (!finish && strcmp(method, "watch") != 0)
        return sc_refuse(err, "the methods are push, watch and finish");
    SC_MESSAGE Sc__Watch *watch = sc_message_unpack(&sc__watch__descriptor, message.data, message.size, err);
    if (!watch)
        return sc_refuse(err, "the message is not a Watch");
    sc_intake_greet(intake, watch->client, watch->leaving);
    if (finish)
        sc_intake_end(intake, SC_ENDED_BY_CLIENT);
    else
        await_news(intake, watch->seen);
    sc_intake_answer(intake, watch->client, reply);
    return true;
}

const char *sc_live_socket_path(const sc_live_options *options) {
    if (strncmp(options->listen, "ipc://", 6) == 0)
        return options->listen + 6;
    return strstr(options->listen, "://") ? NULL : options->listen;
}

bool sc_live_listen(sc_intake *intake, sc_error *err) {
    static sc_keys keys;
    const sc_live_options *options = intake->options;
    const char *path = sc_live_socket_path(options);
    SC_SCOPED char *address = path ? sc_format("ipc://%s", path) : sc_format("%s", options->listen);
    sc_stage_activity(intake->stage, "listening");
    return (path || sc_keys_load(&keys, options->listen_keys, err)) &&
           sc_serve(&(sc_endpoint){.address = address, .keys = &keys}, serve_client, intake, err);
}
