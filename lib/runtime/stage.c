/* The life of a stage's process: listen, identify, restore, open, work, and go on serving. */
#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "runtime/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const sc_node *sc_stage_node(const sc_stage *stage) {
    return stage->node;
}

const void *sc_stage_options(const sc_stage *stage) {
    return stage->node->options;
}

void *sc_stage_data(sc_stage *stage) {
    return stage->data;
}

size_t sc_stage_replica(const sc_stage *stage) {
    return stage->place->replica;
}

sc_target sc_stage_target(const sc_stage *stage) {
    return stage->node->pipeline->target;
}

uint64_t sc_stage_seed(const sc_stage *stage, const char *name) {
    return sc_seed_named(stage->node->pipeline->seed, name);
}

const char *sc_stage_folder(const sc_stage *stage) {
    return stage->folder;
}

void *sc_stage_call(sc_stage *stage, const sc_node *node, size_t replica, const char *method,
                    const void *request, const ProtobufCMessageDescriptor *reply, sc_error *err) {
    return sc_call_once(sc_stage_endpoint(stage, node, replica), method, request, reply, err);
}

void *sc_stage_call_with_body(sc_stage *stage, const sc_node *node, size_t replica, const char *method,
                              const void *request, const ProtobufCMessageDescriptor *reply, sc_bytes *body,
                              sc_error *err) {
    sc_call *call = sc_call_start(sc_stage_endpoint(stage, node, replica), method, request);
    void *message = sc_call_reply(call, reply, err);
    sc_bytes more = sc_call_body(call);
    if (more.size) {
        body->data = sc_resize(body->data, body->size + more.size, 1);
        memcpy(body->data + body->size, more.data, more.size);
        body->size += more.size;
    }
    sc_call_free(call);
    return message;
}

void *sc_stage_ask(sc_stage *stage, const sc_node *node, const char *method, const char *name,
                   const ProtobufCMessageDescriptor *reply, sc_error *err) {
    Sc__Name request = SC__NAME__INIT;
    request.name = (char *)name;
    return sc_stage_call(stage, node, 0, method, &request, reply, err);
}

const sc_route *sc_stage_named_route(const sc_stage *stage, const char *source, sc_error *err) {
    const sc_route *route = sc_node_route(stage->node, sc_pipeline_find(stage->node->pipeline, source));
    if (!route)
        sc_fail(err, "asked for a source that it does not have; do all stages run the same pipeline?");
    return route;
}

bool sc_stage_wait_for(sc_stage *stage, const bool *flag, sc_error *err) {
    pthread_mutex_lock(&stage->lock);
    while (!*flag && stage->phase != SC__PHASE__FAILED)
        pthread_cond_wait(&stage->changed, &stage->lock);
    bool ok = *flag;
    if (!ok)
        *err = stage->error;
    pthread_mutex_unlock(&stage->lock);
    return ok;
}

void sc_stage_announce(sc_stage *stage, bool *flag) {
    pthread_mutex_lock(&stage->lock);
    *flag = true;
    pthread_mutex_unlock(&stage->lock);
    pthread_cond_broadcast(&stage->changed);
}

static bool place_error(const sc_stage *stage, sc_error *err) {
    sc_wrap(err, "stage '%s'", stage->node->name);
    err->placed = true;
    return false;
}

/* A failure is final. */
static void enter_phase(sc_stage *stage, Sc__Phase phase, sc_error *err) {
    pthread_mutex_lock(&stage->lock);
    if (stage->phase != SC__PHASE__FAILED) {
        stage->phase = phase;
        if (phase == SC__PHASE__FAILED) {
            place_error(stage, err);
            stage->error = *err;
            fprintf(stderr, "%s\n", err->message);
        }
    }
    pthread_mutex_unlock(&stage->lock);
    pthread_cond_broadcast(&stage->changed);
}

void sc_stage_abort(sc_stage *stage, sc_error *err) {
    enter_phase(stage, SC__PHASE__FAILED, err);
}

bool sc_stage_is_open(sc_stage *stage) {
    pthread_mutex_lock(&stage->lock);
    bool opened = stage->opened;
    pthread_mutex_unlock(&stage->lock);
    return opened;
}

void sc_stage_verify(sc_stage *stage) {
    sc_error err;
    if (sc_stage_is_open(stage) && stage->node->def->verify && !stage->node->def->verify(stage, &err))
        sc_stage_abort(stage, &err);
}

static const sc_method *find_method(const sc_method *const *tables, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        for (const sc_method *method = tables[i]; method && method->name; method++)
            if (strcmp(method->name, name) == 0)
                return method;
    return NULL;
}

static bool dispatch(void *context, const char *name, sc_bytes message, sc_bytes body, sc_reply *reply,
                     sc_error *err) {
    (void)body;
    sc_stage *stage = context;
    const sc_method *always[] = {sc_status_methods, sc_fingerprint_methods};
    const sc_method *once_open[] = {sc_producer_methods, sc_stream_methods, sc_record_methods,
                                    stage->node->def->methods};
    const sc_method *method = find_method(always, SC_COUNT(always), name);
    if (!method) {
        method = find_method(once_open, SC_COUNT(once_open), name);
        if (!method)
            return sc_fail(err, "no such method") || place_error(stage, err);
        if (!sc_stage_wait_for(stage, &stage->opened, err))
            return false;
    }
    SC_MESSAGE void *request = sc_message_unpack(method->request, message.data, message.size, err);
    return (request && method->handle(stage, request, reply, err)) || place_error(stage, err);
}

typedef struct {
    sc_stage *stage;
    const sc_node *source;
    pthread_t thread;
} describer;

static void *describe_one(void *argument) {
    describer *job = argument;
    sc_error err;
    if (!sc_stage_describe(job->stage, job->source, &err))
        enter_phase(job->stage, SC__PHASE__FAILED, &err);
    return NULL;
}

/* Side by side, since a live source may keep its description waiting for days. */
static bool describe_all(sc_stage *stage, sc_error *err) {
    SC_SCOPED describer *jobs = SC_NEW(describer, stage->node->route_count);
    size_t started = 0;
    for (; started < stage->node->route_count; started++) {
        jobs[started] = (describer){stage, stage->node->routes[started].source};
        if (pthread_create(&jobs[started].thread, NULL, describe_one, &jobs[started]) != 0)
            break;
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(jobs[i].thread, NULL);
    return started == stage->node->route_count || sc_fail(err, "cannot start a thread");
}

/* Waits for any earlier process of this replica to be gone. The lock lasts as long as this one. */
static bool claim_folder(const char *folder, sc_error *err) {
    if (!sc_folder_make(folder, err))
        return false;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && flock(fd, LOCK_EX) == 0) ||
           sc_fail(err, "cannot lock %s: %s", folder, strerror(errno));
}

static bool work(sc_stage *stage, sc_error *err) {
    const sc_stage_def *def = stage->node->def;
    SC_SCOPED char *store = sc_format("%s/state.lmdb", stage->folder);
    if (!claim_folder(stage->folder, err) || !sc_stage_identify(stage, err) ||
        !sc_stage_restore(stage, store, err) || (def->open && !def->open(stage, err)))
        return false;
    sc_stage_announce(stage, &stage->opened);
    enter_phase(stage, SC__PHASE__RUNNING, NULL);
    if (def->describe && !describe_all(stage, err))
        return false;
    if (!def->run || stage->finished || stage->place->replica)
        return true;
    return def->run(stage, err) && sc_stage_commit_finished(stage, err);
}

bool sc_stage_main(const sc_placement *placement, const sc_place *place, const char *state_folder,
                   size_t restarts, sc_error *err) {
    const sc_node *node = place->node;
    if (!placement->one_process) {
        if (node->def->run)
            sc_heap_use_huge_pages();
        sc_threads_set(node->threads
                           ? node->threads
                           : SC_MAX(1, sc_threads() / (placement->one_machine ? node->replicas : 1)));
    }
    sc_stage stage = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    stage.placement = placement;
    stage.place = place;
    stage.node = node;
    stage.data = sc_alloc(1, node->def->data_size);
    stage.folder = sc_format("%s/%s.stage", state_folder, place->name);
    stage.restarts = restarts;
    stage.report_version = stage.incarnation = sc_seed((uint64_t)(sc_now() * 1e9), (uint64_t)getpid());
    stage.lanes = SC_NEW(sc_lane, node->pipeline->node_count);
    stage.report = json_object();
    sem_init(&stage.cores, 0, (unsigned)sc_threads());
    if (!sc_serve(&place->endpoint, dispatch, &stage, err))
        return place_error(&stage, err);

    enter_phase(&stage, work(&stage, err) ? SC__PHASE__FINISHED : SC__PHASE__FAILED, err);
    for (double took = 0;;) {
        sleep((unsigned)fmax(1, 100 * took)); /* a source may have a million files to look at */
        double start = sc_now();
        sc_stage_verify(&stage);
        took = sc_now() - start;
    }
}
