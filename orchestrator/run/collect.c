#include "orchestrator/run/collect.h"

#include "base/checksum.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "orchestrator/run/progress.h"
#include "orchestrator/run/view.h"
#include "proto/transport.pb-c.h"
#include "runtime/stage.h"
#include "runtime/transport.h"
#include "stages/ingest/live.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

static const double tick_seconds = 0.1;
enum { TICKS_BETWEEN_WRITES = 2, SILENT_SECONDS = 15 };

typedef struct {
    sc_views all;
    const sc_run_folder *folder;
    sc_collect_hooks hooks;
    sc_progress progress;
    bool stopping;
    json_t *result, *status; /* as last written */

    pthread_mutex_t lock; /* guards the views and the error */
    pthread_cond_t changed;
    sc_error error;
} collector;

typedef struct {
    collector *owner;
    size_t index;
} watcher;

static sc_call *ask_status(const sc_place *place, const Sc__Status *known, double seconds, bool verify) {
    Sc__StatusRequest request = SC__STATUS_REQUEST__INIT;
    request.known_phase = known ? known->phase : SC__PHASE__STARTING;
    request.known_version = known ? known->version : 0;
    request.seconds = seconds;
    request.verify = verify;
    return sc_call_start(&place->endpoint, "status", &request);
}

/* Silence is counted in waits, not by the clock, so that a run that was suspended finds no one hanging. */
static void *await_reply(const watcher *self, sc_call *call, const ProtobufCMessageDescriptor *type,
                         sc_error *err) {
    const sc_collect_hooks *hooks = &self->owner->hooks;
    for (size_t waits = 1; !sc_call_wait(call, 1); waits++)
        if (waits % SILENT_SECONDS == 0 && hooks->on_silence)
            hooks->on_silence(hooks->context, self->index);
    return sc_call_reply(call, type, err);
}

static bool has_file(const Sc__Status *status, const Sc__File *file) {
    for (size_t i = 0; status && i < status->n_files; i++)
        if (status->files[i]->checksum == file->checksum && strcmp(status->files[i]->name, file->name) == 0)
            return true;
    return false;
}

static bool fetch_files(const watcher *self, const Sc__Status *status, const Sc__Status *known,
                        sc_error *err) {
    const sc_place *place = &self->owner->all.placement->places[self->index];
    bool ok = true;
    for (size_t i = 0; ok && !place->replica && i < status->n_files; i++) {
        if (has_file(known, status->files[i]))
            continue;
        Sc__Name request = SC__NAME__INIT;
        request.name = status->files[i]->name;
        sc_call *call = sc_call_start(&place->endpoint, "file", &request);
        SC_MESSAGE void *reply = await_reply(self, call, &sc__empty__descriptor, err);
        sc_bytes content = sc_call_body(call);
        /* A stage that restarted may have an earlier one, or none yet, and will list it again. */
        bool listed = sc_checksum(content.data, content.size, 0) == status->files[i]->checksum;
        if (!listed)
            status->files[i]->checksum = 0;
        ok = reply && (!listed || sc_run_folder_write(self->owner->folder, place->node->name, request.name,
                                                      content.data, content.size, err));
        sc_call_free(call);
    }
    return ok;
}

static bool read_progress(sc_view *view, const sc_node *node, const Sc__Status *status, sc_error *err) {
    if (status->phase > SC__PHASE__FAILED || status->n_progress != node->route_count ||
        status->settings != sc_node_identity(node) || status->n_input_fingerprints > node->input_count)
        return sc_fail(err, "stage '%s' runs another pipeline or release", node->name);
    for (size_t i = 0; status->phase != SC__PHASE__STARTING && i < node->route_count; i++) {
        const Sc__Progress *progress = status->progress[i];
        sc_ledger_clear(&view->ledgers[i]);
        view->totals[i] = SC_MAX(view->totals[i], progress->total);
        if (!sc_ledger_add_packed(&view->ledgers[i], progress->ledger.data, progress->ledger.len, err))
            return false;
    }
    return true;
}

static bool check_phase(const Sc__Status *status, sc_error *err) {
    if (status->phase != SC__PHASE__FAILED)
        return true;
    sc_error_set(err, status->error_kind == SC_ERROR_INPUT ? SC_ERROR_INPUT : SC_ERROR_RUN, "%s",
                 status->error);
    return false;
}

/* A stage that restarts takes its files as they are then, and those that it feeds would go on from what the
 * old ones gave. With the lock held. */
static bool check_fingerprints(const collector *self, sc_error *err) {
    const sc_placement *placement = self->all.placement;
    for (size_t i = 0; i < placement->count; i++) {
        const Sc__Status *fed = self->all.views[i].status;
        for (size_t k = 0; fed && k < fed->n_input_fingerprints; k++) {
            const sc_node *input = placement->places[i].node->inputs[k];
            const Sc__Status *now = sc_view_of(self->all, input, 0)->status;
            if (now && now->fingerprint && now->fingerprint != fed->input_fingerprints[k])
                return sc_refuse(err, "stage '%s': its input changed during the run; run again", input->name);
        }
    }
    return true;
}

/* With the lock held. Takes over the status. */
static bool update_view(collector *self, size_t index, Sc__Status *status, sc_error *err) {
    sc_view *view = &self->all.views[index];
    const sc_node *node = self->all.placement->places[index].node;
    bool reborn = view->status && view->status->incarnation != status->incarnation;
    view->restarts = SC_MAX(view->restarts + reborn, status->restarts);
    if (status->commits && self->hooks.on_commit &&
        (!view->status || status->commits != view->status->commits))
        self->hooks.on_commit(self->hooks.context);
    sc_message_free(view->status);
    view->status = status;

    if (*status->report && (status->phase != SC__PHASE__STARTING || !view->report)) {
        json_decref(view->report);
        view->report = json_loads(status->report, 0, NULL);
    } else if (*status->report) {
        status->version = 0; /* to be sent again once it has restored its state */
    }
    if (*status->resumption && !view->resumption && !view->restarts) {
        view->resumption = sc_format("%s", status->resumption);
        sc_progress_say(&self->progress, "stage '%s': %s", node->name, status->resumption);
    }
    return check_phase(status, err) && read_progress(view, node, status, err);
}

static bool files_fetched(const Sc__Status *status) {
    for (size_t i = 0; i < status->n_files; i++)
        if (!status->files[i]->checksum)
            return false;
    return true;
}

/* Only a place's own watcher changes its view, so it may read it without the lock. */
static void *watch(void *argument) {
    const watcher *self = argument;
    collector *owner = self->owner;
    const sc_view *view = &owner->all.views[self->index];
    sc_error err;
    for (bool ok = true; ok;) {
        sc_call *call = ask_status(&owner->all.placement->places[self->index], view->status,
                                   view->status ? tick_seconds : 0, false);
        Sc__Status *status = await_reply(self, call, &sc__status__descriptor, &err);
        sc_call_free(call);
        ok = status && fetch_files(self, status, view->status, &err);
        if (ok && status->phase == SC__PHASE__FINISHED && !files_fetched(status))
            status->phase = SC__PHASE__RUNNING;
        pthread_mutex_lock(&owner->lock);
        ok = ok && update_view(owner, self->index, status, &err);
        if (!ok && !owner->error.kind)
            owner->error = err;
        pthread_mutex_unlock(&owner->lock);
        pthread_cond_signal(&owner->changed);
    }
    return NULL;
}

static bool all_finished(const collector *self) {
    for (size_t i = 0; i < self->all.placement->count; i++) {
        const Sc__Status *status = self->all.views[i].status;
        if (!status || status->phase != SC__PHASE__FINISHED)
            return false;
    }
    return true;
}

/* Sources and filters count as finished from the start, and may have said more since they were last
 * asked, or have a file that changed since. With the lock held. */
static void refresh_reports(collector *self) {
    const sc_placement *placement = self->all.placement;
    SC_SCOPED sc_call **calls = SC_NEW(sc_call *, placement->count);
    for (size_t i = 0; i < placement->count; i++)
        if (placement->places[i].node->def->describe && !placement->places[i].replica)
            calls[i] = ask_status(&placement->places[i], self->all.views[i].status, 0, true);
    for (size_t i = 0; i < placement->count; i++) {
        sc_view *view = &self->all.views[i];
        sc_error ignored; /* one that is gone by now has said all that matters */
        SC_MESSAGE Sc__Status *status = calls[i] && sc_call_wait(calls[i], SILENT_SECONDS)
                                            ? sc_call_reply(calls[i], &sc__status__descriptor, &ignored)
                                            : NULL;
        if (status && check_phase(status, &self->error) && status->phase == SC__PHASE__FINISHED) {
            json_object_update_new(view->report, json_loads(status->report, 0, NULL));
            read_progress(view, placement->places[i].node, status, &ignored);
        }
        sc_call_free(calls[i]);
    }
}

/* With the lock held. */
static bool write_result(collector *self, sc_error *err) {
    json_t *result = sc_result_build(self->all);
    bool same = json_equal(result, self->result);
    json_decref(self->result);
    self->result = result;
    return same || sc_json_store(self->folder->path, "result.json", result, err);
}

static bool write_status(collector *self, sc_error *err) {
    json_t *status = sc_status_build(self->all, self->result, self->status);
    json_decref(self->status);
    self->status = status;
    sc_progress_show(&self->progress, status);
    return sc_json_store(self->folder->state, "status.json", status, err);
}

static void start_watchers(collector *self) {
    const sc_placement *placement = self->all.placement;
    watcher *watchers = SC_NEW(watcher, placement->count);
    self->all.views = SC_NEW(sc_view, placement->count);
    for (size_t i = 0; i < placement->count; i++) {
        self->all.views[i].ledgers = SC_NEW(sc_ledger, placement->places[i].node->route_count);
        self->all.views[i].totals = SC_NEW(size_t, placement->places[i].node->route_count);
        watchers[i] = (watcher){self, i};
        sc_thread_start(watch, &watchers[i]);
    }
}

static void *end_live_sources(void *argument) {
    collector *self = argument;
    const sc_placement *placement = self->all.placement;
    bool any = false;
    for (const sc_place *place = placement->places; place < placement->places + placement->count; place++) {
        if (!sc_live_options_of(place->node))
            continue;
        any = true;
        sc_error ignored; /* a source that cannot end fails, and its watcher hears of that */
        sc_message_free(sc_call_once(&place->endpoint, "stop", NULL, &sc__empty__descriptor, &ignored));
    }
    if (!any && self->hooks.on_stop)
        self->hooks.on_stop(self->hooks.context);
    return NULL;
}

static void heed_stop(collector *self) {
    if (!self->stopping && (self->stopping = sc_run_folder_told_to_stop(self->folder)))
        sc_thread_start(end_live_sources, self);
}

bool sc_collect(const sc_placement *placement, const sc_run_folder *folder, bool quiet,
                sc_collect_hooks hooks, sc_error *err) {
    static collector self = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    self.all.placement = placement;
    self.folder = folder;
    self.hooks = hooks;
    sc_progress_start(&self.progress, quiet);

    pthread_mutex_lock(&self.lock); /* and kept at the end, which stills the watchers */
    start_watchers(&self);
    for (double next = sc_now() + tick_seconds; !self.error.kind && !all_finished(&self);) {
        if (hooks.leave && *hooks.leave) {
            sc_progress_clear(&self.progress);
            err->kind = SC_ERROR_NONE;
            return false;
        }
        heed_stop(&self);
        if (sc_wait_until(&self.changed, &self.lock, next))
            continue;
        next = sc_now() + TICKS_BETWEEN_WRITES * tick_seconds;
        if (!check_fingerprints(&self, err) || !write_result(&self, err) || !write_status(&self, err))
            self.error = *err;
    }
    sc_progress_clear(&self.progress);
    if (!self.error.kind && check_fingerprints(&self, &self.error))
        refresh_reports(&self);
    bool written = write_result(&self, err);
    if (self.error.kind)
        *err = self.error;
    return written && !self.error.kind;
}
