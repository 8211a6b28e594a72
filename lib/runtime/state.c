/* A stage's values and positions, and the commit that stores them together. */
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/process.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char checkpoint_name[] = ".checkpoint";
enum { MOST_UNCOMMITTED_BYTES = 32 << 20 };

/* SIDESTREAM_COMMIT_SECONDS lets tests commit all the time, and the benchmark never. */
static double commit_interval(double last_duration) {
    const char *fixed = getenv("SIDESTREAM_COMMIT_SECONDS");
    return fixed ? strtod(fixed, NULL) : fmax(1, 25 * last_duration);
}

void sc_stage_consume(sc_stage *stage, const sc_node *source, const sc_ledger *ledger) {
    pthread_mutex_lock(&stage->lock);
    sc_ledger_add(&sc_stage_lane(stage, source)->consumed, ledger);
    pthread_mutex_unlock(&stage->lock);
}

const sc_ledger *sc_stage_ledger(const sc_stage *stage, const sc_node *source) {
    return &sc_stage_lane(stage, source)->consumed;
}

bool sc_stage_enough_left(const sc_stage *stage, const sc_node *source, sc_error *err) {
    const sc_ledger *ledger = sc_stage_ledger(stage, source);
    if (!ledger->traces)
        return sc_refuse(err, "'%s' has no traces", source->name);
    if (ledger->traces - ledger->rejected > ledger->traces / 20)
        return true;
    sc_refuse(err, "%zu of the %zu traces of '%s' were rejected", ledger->rejected, ledger->traces,
              source->name);
    for (const sc_tally *tally = ledger->tallies; tally < ledger->tallies + ledger->tally_count; tally++)
        if (tally->rejection)
            sc_refuse(err, "%s; %zu by '%s': %s", err->message, tally->count, tally->stage, tally->name);
    return false;
}

void sc_stage_save(sc_stage *stage, const char *name, const void *data, size_t size) {
    sc_store_put(stage->store, name, (sc_bytes){sc_copy(data, size), size});
}

void sc_stage_forget(sc_stage *stage, const char *name) {
    sc_store_put(stage->store, name, (sc_bytes){0});
}

bool sc_stage_load(sc_stage *stage, const char *name, sc_bytes *value, sc_error *err) {
    return sc_store_get(stage->store, name, value, err);
}

Sc__Progress **sc_stage_progress(const sc_stage *stage) {
    Sc__Progress **all = SC_NEW(Sc__Progress *, stage->node->route_count);
    for (size_t i = 0; i < stage->node->route_count; i++) {
        const sc_node *source = stage->node->routes[i].source;
        const sc_lane *lane = sc_stage_lane(stage, source);
        sc_bytes ledger = sc_ledger_pack(&lane->consumed);
        sc__progress__init(all[i] = SC_NEW(Sc__Progress, 1));
        all[i]->source = (char *)source->name;
        all[i]->ledger = (ProtobufCBinaryData){ledger.size, ledger.data};
        all[i]->total = lane->total;
    }
    return all;
}

void sc_progress_free(Sc__Progress **progress, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(progress[i]->ledger.data);
        free(progress[i]);
    }
    free(progress);
}

static sc_bytes pack_checkpoint(const sc_stage *stage, bool finished) {
    Sc__Checkpoint checkpoint = SC__CHECKPOINT__INIT;
    SC_SCOPED Sc__RecordStream *streams = SC_NEW(Sc__RecordStream, stage->streams.count);
    SC_SCOPED Sc__RecordStream **stored = SC_NEW(Sc__RecordStream *, stage->streams.count);
    SC_SCOPED char *report = json_dumps(stage->report, JSON_COMPACT);
    for (size_t i = 0; i < stage->streams.count; i++) {
        const sc_record_stream *stream = &stage->streams.items[i];
        sc__record_stream__init(&streams[i]);
        streams[i].name = stream->name;
        streams[i].count = stream->count;
        streams[i].ended = stream->ended;
        if (!stream->shown.data)
            stored[checkpoint.n_streams++] = &streams[i];
    }
    checkpoint.streams = stored;
    checkpoint.fingerprint = stage->fingerprint;
    checkpoint.finished = finished;
    checkpoint.n_progress = stage->node->route_count;
    checkpoint.progress = sc_stage_progress(stage);
    checkpoint.n_files = stage->files.count;
    checkpoint.files = stage->files.items;
    checkpoint.report = report;
    checkpoint.release = SC_VERSION;
    sc_bytes packed = sc_message_pack(&checkpoint);
    sc_progress_free(checkpoint.progress, checkpoint.n_progress);
    return packed;
}

static bool commit(sc_stage *stage, bool finished, sc_error *err) {
    double start = sc_now();
    pthread_mutex_lock(&stage->lock);
    sc_store_put(stage->store, checkpoint_name, pack_checkpoint(stage, finished));
    stage->commits++;
    pthread_mutex_unlock(&stage->lock);
    bool ok = sc_store_commit(stage->store, err);
    stage->next_commit = sc_now() + commit_interval(sc_now() - start);
    return ok;
}

bool sc_stage_commit(sc_stage *stage, sc_error *err) {
    return commit(stage, false, err);
}

bool sc_stage_commit_finished(sc_stage *stage, sc_error *err) {
    return commit(stage, true, err);
}

void sc_stage_run_again(sc_stage *stage) {
    pthread_mutex_lock(&stage->lock);
    if (stage->finished) {
        free(stage->resumption);
        stage->resumption = sc_format("recomputed, since what it wrote is gone or changed");
    }
    stage->finished = false;
    pthread_mutex_unlock(&stage->lock);
}

bool sc_stage_commit_due(const sc_stage *stage) {
    return sc_now() >= stage->next_commit ||
           sc_store_uncommitted_bytes(stage->store) >= MOST_UNCOMMITTED_BYTES;
}

static bool apply_checkpoint(sc_stage *stage, const Sc__Checkpoint *checkpoint, sc_error *err) {
    for (size_t i = 0; i < checkpoint->n_progress; i++) {
        const Sc__Progress *progress = checkpoint->progress[i];
        const sc_route *route = sc_stage_named_route(stage, progress->source, err);
        if (!route || !sc_ledger_add_packed(&sc_stage_lane(stage, route->source)->consumed,
                                            progress->ledger.data, progress->ledger.len, err))
            return false;
    }
    for (size_t i = 0; i < checkpoint->n_streams; i++) {
        sc_record_stream *stream = sc_stage_record_stream(stage, checkpoint->streams[i]->name);
        stream->count = checkpoint->streams[i]->count;
        stream->ended = checkpoint->streams[i]->ended;
    }
    for (size_t i = 0; i < checkpoint->n_files; i++)
        sc_stage_list_file(stage, checkpoint->files[i]->name, checkpoint->files[i]->checksum);
    json_object_update_new(stage->report, json_loads(checkpoint->report, 0, NULL));
    stage->report_version++;
    return true;
}

static bool resume(sc_stage *stage, const Sc__Checkpoint *checkpoint, sc_error *err) {
    if (checkpoint->fingerprint != stage->fingerprint) {
        stage->resumption =
            sc_format("recomputed, since its options, its inputs, their files or the release changed");
        return sc_store_discard(stage->store, err);
    }
    stage->finished = checkpoint->finished;
    stage->resumption = sc_format(stage->finished ? "kept" : "resumed from its last checkpoint");
    return apply_checkpoint(stage, checkpoint, err);
}

bool sc_stage_restore(sc_stage *stage, const char *path, sc_error *err) {
    sc_error damage;
    sc_bytes stored;
    stage->next_commit = sc_now() + commit_interval(0);
    stage->store = sc_store_open(path, &damage, err);
    if (!stage->store || !sc_stage_load(stage, checkpoint_name, &stored, err))
        return false;
    SC_SCOPED uint8_t *data = stored.data;
    SC_MESSAGE Sc__Checkpoint *checkpoint =
        data ? sc_message_unpack(&sc__checkpoint__descriptor, data, stored.size, err) : NULL;

    pthread_mutex_lock(&stage->lock);
    if (damage.kind)
        stage->resumption = sc_format("recomputed, since %s was damaged: %s", path, damage.message);
    bool ok = !data || (checkpoint && resume(stage, checkpoint, err));
    if (stage->resumption)
        fprintf(stderr, "%s\n", stage->resumption);
    pthread_mutex_unlock(&stage->lock);
    if (ok && data && checkpoint->fingerprint == stage->fingerprint &&
        strcmp(checkpoint->release, SC_VERSION) != 0)
        sc_stage_note(stage, "It keeps work of another release of sidestream. If the changelog lists a fault "
                             "that applies to this evaluation, run it again with --fresh.");
    return ok;
}
