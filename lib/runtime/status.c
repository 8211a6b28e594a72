/* What a stage tells the orchestrator: its phase, progress, report and files. */
#include "base/checksum.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/process.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void sc_stage_report(sc_stage *stage, const char *member, json_t *value) {
    json_t *own = json_deep_copy(value); /* the stage may go on changing parts that it still holds */
    json_decref(value);
    pthread_mutex_lock(&stage->lock);
    json_object_set_new(stage->report, member, own);
    stage->report_version++;
    pthread_mutex_unlock(&stage->lock);
    pthread_cond_broadcast(&stage->changed);
}

json_t *sc_stage_reported(sc_stage *stage, const char *member) {
    pthread_mutex_lock(&stage->lock);
    json_t *value = json_deep_copy(json_object_get(stage->report, member));
    pthread_mutex_unlock(&stage->lock);
    return value;
}

void sc_stage_note(sc_stage *stage, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_auto_t *note = sc_json_text(text);

    pthread_mutex_lock(&stage->lock);
    if (!json_object_get(stage->report, "notes"))
        json_object_set_new(stage->report, "notes", json_array());
    json_t *notes = json_object_get(stage->report, "notes");
    size_t at = 0;
    while (at < json_array_size(notes) && !json_equal(json_array_get(notes, at), note))
        at++;
    if (at == json_array_size(notes))
        json_array_append(notes, note);
    stage->report_version++;
    pthread_mutex_unlock(&stage->lock);
}

void sc_stage_activity(sc_stage *stage, const char *format, ...) {
    va_list args;
    va_start(args, format);
    pthread_mutex_lock(&stage->lock);
    vsnprintf(stage->activity, sizeof stage->activity, format, args);
    pthread_mutex_unlock(&stage->lock);
    va_end(args);
}

static char *stored_name(const char *file) {
    return sc_format(".file/%s", file);
}

void sc_stage_list_file(sc_stage *stage, const char *name, uint64_t checksum) {
    size_t at = 0;
    while (at < stage->files.count && strcmp(stage->files.items[at]->name, name) != 0)
        at++;
    if (at == stage->files.count) {
        Sc__File *file = *SC_APPEND(stage->files.items, stage->files.count) = SC_NEW(Sc__File, 1);
        sc__file__init(file);
        file->name = sc_format("%s", name);
    }
    stage->files.items[at]->checksum = checksum;
}

void sc_stage_file(sc_stage *stage, const char *name, sc_bytes content) {
    SC_SCOPED char *stored = stored_name(name);
    uint64_t checksum = sc_checksum(content.data, content.size, 0);
    pthread_mutex_lock(&stage->lock);
    sc_store_put(stage->store, stored, content);
    sc_stage_list_file(stage, name, checksum);
    pthread_mutex_unlock(&stage->lock);
}

static bool serve_file(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    SC_SCOPED char *stored = stored_name(((const Sc__Name *)request)->name);
    /* Answered at once, since a stage that keeps the orchestrator waiting is taken to hang. */
    return !sc_stage_is_open(stage) || sc_stage_load(stage, stored, &reply->body, err);
}

static bool serve_status(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    (void)err;
    const Sc__StatusRequest *request = message;
    if (request->verify)
        sc_stage_verify(stage);
    double deadline = sc_now() + fmin(request->seconds, SC_LONGEST_WAIT);
    sc_stage_count_live_traces(stage);
    pthread_mutex_lock(&stage->lock);
    while (stage->phase <= request->known_phase &&
           !(request->await_report && request->known_version != stage->report_version) &&
           sc_wait_until(&stage->changed, &stage->lock, deadline))
        continue;
    SC_SCOPED char *report =
        request->known_version == stage->report_version ? NULL : json_dumps(stage->report, JSON_COMPACT);
    Sc__Status status = SC__STATUS__INIT;
    status.phase = stage->phase;
    status.error_kind = stage->error.kind;
    status.error = stage->error.message;
    status.settings = sc_node_identity(stage->node);
    if (stage->identified) {
        status.fingerprint = stage->fingerprint;
        status.n_input_fingerprints = stage->node->input_count;
        status.input_fingerprints = stage->input_fingerprints;
    }
    status.pid = (uint32_t)getpid();
    status.incarnation = stage->incarnation;
    status.restarts = (uint32_t)stage->restarts;
    status.version = stage->report_version;
    status.commits = stage->commits;
    status.report = report;
    status.activity = stage->activity;
    status.resumption = stage->resumption;
    status.n_progress = stage->node->route_count;
    status.progress = sc_stage_progress(stage);
    status.n_files = stage->opened ? stage->files.count : 0;
    status.files = stage->files.items;
    sc_reply_set(reply, &status);
    pthread_mutex_unlock(&stage->lock);
    sc_progress_free(status.progress, status.n_progress);
    return true;
}

static void *exit_soon(void *unused) {
    (void)unused;
    usleep(100000); /* time for the answer to leave; the caller does not depend on it */
    _exit(0);
}

static bool serve_quit(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    (void)stage, (void)request, (void)reply, (void)err;
    sc_thread_start(exit_soon, NULL);
    return true;
}

const sc_method sc_status_methods[] = {
    {"status", &sc__status_request__descriptor, serve_status},
    {"file", &sc__name__descriptor, serve_file},
    {"quit", &sc__name__descriptor, serve_quit},
    {0},
};
