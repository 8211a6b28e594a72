/* The attack windows are scored again under each model, so they are kept: appended to a file, of which the
 * stage's state holds the length and a checksum. Likelihoods in a file, and
 * windows that make up most of a plain file, are read from their source again instead. */
#include "base/checksum.h"
#include "base/file.h"
#include "base/memory.h"
#include "stages/attacker/attacker.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT = 1, BLOCK_BYTES = 2 << 20, BLOCKS_IN_A_BATCH = 4 };

typedef struct {
    uint64_t format;
    uint64_t position; /* in the source, up to which it was read */
    uint64_t traces;
    uint64_t checksum; /* chained over the first `checked` rows */
    uint64_t checked;
} contents;

struct sc_window_store {
    sc_victim *victim;
    char *path, *name; /* of the file, and of the contents in the state */
    int fd;            /* -1 if nothing is kept */
    size_t stride, block;
    pthread_mutex_t lock; /* guards `held` and the end of the file */
    contents held;
};

static contents look(sc_window_store *store) {
    pthread_mutex_lock(&store->lock);
    contents held = store->held;
    pthread_mutex_unlock(&store->lock);
    return held;
}

size_t sc_windows_traces(sc_window_store *store) {
    return look(store).traces;
}

static bool disk_failure(const sc_window_store *store, const char *verb, sc_error *err) {
    return sc_fail(err, "cannot %s %s: %s", verb, store->path, errno ? strerror(errno) : "it is cut short");
}

static bool scan_file(sc_window_store *store, sc_range traces, sc_rows_visitor *visit, void *context,
                      sc_error *err) {
    SC_SCOPED uint8_t *data = sc_alloc_aligned(SC_MIN(store->block, sc_range_length(traces)), store->stride);
    for (size_t first = traces.first; first < traces.end; first += store->block) {
        sc_attack_rows rows = sc_attack_packed(&store->victim->layout, data,
                                               SC_MIN(store->block, traces.end - first), store->stride);
        ssize_t bytes = (ssize_t)(rows.count * store->stride);
        errno = 0;
        if (pread(store->fd, data, bytes, (off_t)(first * store->stride)) != bytes)
            return disk_failure(store, "read", err);
        if (!visit(context, rows, err))
            return false;
    }
    return true;
}

static bool chain_checksum(void *context, sc_attack_rows rows, sc_error *err) {
    (void)err;
    contents *held = context;
    for (size_t r = 0; r < rows.count; r++)
        held->checksum =
            sc_checksum(rows.windows + r * rows.window_stride, rows.window_stride, held->checksum);
    held->checked += rows.count;
    return true;
}

static bool intact(sc_window_store *store, const contents *saved) {
    contents found = {0};
    sc_error ignored;
    return saved->format == FORMAT && (store->fd < 0 || (scan_file(store, (sc_range){0, saved->traces},
                                                                   chain_checksum, &found, &ignored) &&
                                                         found.checksum == saved->checksum));
}

static bool restore(sc_window_store *store, sc_error *err) {
    sc_stage *stage = store->victim->stage;
    sc_bytes saved = {0};
    if (sc_stage_replica(stage) == 0 && !sc_stage_load(stage, store->name, &saved, err))
        return false;
    if (saved.size == sizeof(contents) && intact(store, (contents *)saved.data))
        store->held = *(contents *)saved.data;
    else if (saved.data)
        sc_stage_note(stage, "The stored windows of '%s' were damaged, and were read again from the source.",
                      store->victim->source->name);
    free(saved.data);
    return store->fd < 0 || ftruncate(store->fd, (off_t)(store->held.traces * store->stride)) == 0 ||
           disk_failure(store, "write", err);
}

sc_window_store *sc_windows_open(sc_victim *victim, sc_error *err) {
    sc_window_store *store = SC_NEW(sc_window_store, 1);
    const char *source = victim->source->name;
    size_t stride = sc_pack_stride(&victim->layout);
    *store = (sc_window_store){
        .victim = victim,
        .path = sc_format("%s/%s.%zu.windows", sc_stage_folder(victim->stage), source,
                          sc_stage_replica(victim->stage)),
        .name = sc_format("windows/%s", source),
        .fd = -1,
        .stride = stride,
        .block = SC_MAX(BLOCK_BYTES / stride, SC_MIN(SC_SCORED_ROWS, 8 * (size_t)BLOCK_BYTES / stride + 1)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .held = {.format = FORMAT}};
    const sc_stream *stream = victim->stream;
    bool dense = stream->mappable && 2 * victim->layout.count * victim->layout.length >= stream->samples;
    bool kept = stream->live || !(victim->likelihoods || dense);
    if (kept)
        store->fd = open(store->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if ((!kept || store->fd >= 0 || disk_failure(store, "open", err)) && restore(store, err))
        return store;
    if (store->fd >= 0)
        close(store->fd);
    free(store->path);
    free(store->name);
    free(store);
    return NULL;
}

static bool write_rows(sc_window_store *store, const sc_batch *batch, size_t first, sc_error *err) {
    if (store->fd >= 0) {
        SC_SCOPED void *data = NULL;
        size_t count = sc_pack_batch(store->victim, batch, first, &data).count;
        if (!sc_write_all(store->fd, data, count * store->stride))
            return disk_failure(store, "write", err);
    }
    for (size_t row = first; row < batch->samples.rows; row++)
        store->held.traces += !batch->rejected[row];
    store->held.position = batch->first + batch->samples.rows;
    return true;
}

/* Several threads may be reading the source, so the store can already hold part of the batch. */
static bool append(sc_window_store *store, const sc_batch *batch, sc_error *err) {
    pthread_mutex_lock(&store->lock);
    size_t held = store->held.position - batch->first;
    bool ok = held >= batch->samples.rows || write_rows(store, batch, held, err);
    pthread_mutex_unlock(&store->lock);
    return ok;
}

static sc_reader *read_from(const sc_window_store *store, size_t position) {
    const sc_stream *stream = store->victim->stream;
    return sc_reader_new(store->victim->stage,
                         &(sc_read){.stream = stream,
                                    .windows = true,
                                    .positions = {position, SIZE_MAX},
                                    .block = store->fd < 0 ? BLOCKS_IN_A_BATCH * store->block : 0,
                                    .eager = stream->live});
}

static const sc_batch *read_again(const sc_window_store *store, sc_reader *reader, sc_error *err) {
    if (!sc_reader_done(reader))
        return sc_reader_next(reader, err);
    sc_error_set(err, SC_ERROR_RUN, "source '%s' has fewer traces than before", store->victim->source->name);
    return NULL;
}

static bool catch_up(sc_window_store *store, size_t position, size_t traces, sc_error *err) {
    sc_reader *reader = NULL;
    bool ok = true;
    for (contents held = look(store); ok && (held.position < position || held.traces < traces);
         held = look(store)) {
        reader = reader ? reader : read_from(store, held.position);
        const sc_batch *batch = read_again(store, reader, err);
        ok = batch && append(store, batch, err);
    }
    if (reader)
        sc_reader_free(reader);
    return ok;
}

static bool scan_source(sc_window_store *store, sc_range traces, sc_rows_visitor *visit, void *context,
                        sc_error *err) {
    SC_CLEANUP(sc_blocks_end) sc_blocks scan = {store->victim, store->block, traces, visit, context};
    sc_reader *reader = read_from(store, 0);
    bool ok = true;
    while (ok && scan.seen < traces.end) {
        const sc_batch *batch = read_again(store, reader, err);
        ok = batch && sc_blocks_add(&scan, batch, err);
    }
    sc_reader_free(reader);
    return ok;
}

bool sc_windows_scan(sc_window_store *store, sc_range traces, sc_rows_visitor *visit, void *context,
                     sc_error *err) {
    if (store->fd < 0)
        return scan_source(store, traces, visit, context, err);
    return catch_up(store, 0, traces.end, err) && scan_file(store, traces, visit, context, err);
}

/* Makes the rows durable and names them in the state. A short run never gets here, and waits for no disk. */
static bool save(sc_window_store *store, sc_error *err) {
    contents held = look(store);
    if (store->fd >= 0 && held.checked < held.traces) {
        if (!scan_file(store, (sc_range){held.checked, held.traces}, chain_checksum, &held, err))
            return false;
        if (fdatasync(store->fd) != 0)
            return disk_failure(store, "write", err);
        pthread_mutex_lock(&store->lock);
        store->held.checksum = held.checksum;
        store->held.checked = held.checked;
        pthread_mutex_unlock(&store->lock);
    }
    sc_stage_save(store->victim->stage, store->name, &held, sizeof held);
    return true;
}

static bool account(sc_window_store *store, const sc_batch *batch, sc_error *err) {
    sc_stage *stage = store->victim->stage;
    sc_attacker *attacker = sc_stage_data(stage);
    pthread_mutex_lock(&attacker->state);
    sc_stage_consume(stage, store->victim->source, &batch->ledger);
    bool ok = !batch->samples.rows || !sc_stage_commit_due(stage) ||
              (save(store, err) && sc_stage_commit(stage, err));
    pthread_mutex_unlock(&attacker->state);
    return ok;
}

static bool gather(sc_window_store *store, bool (*arrived)(void *context, sc_error *err), void *context,
                   sc_blocks *scan, sc_error *err) {
    const sc_victim *victim = store->victim;
    size_t position = sc_stage_ledger(victim->stage, victim->source)->traces;
    if (!catch_up(store, position, 0, err))
        return false;
    sc_reader *reader = read_from(store, position);
    bool ok = true;
    while (ok && !sc_reader_done(reader)) {
        const sc_batch *batch = sc_reader_next(reader, err);
        ok = batch && append(store, batch, err) && account(store, batch, err) &&
             (!scan || sc_blocks_add(scan, batch, err)) &&
             (!arrived || !victim->stream->live || batch->last || arrived(context, err));
    }
    sc_reader_free(reader);
    return ok && sc_stage_enough_left(victim->stage, victim->source, err);
}

bool sc_windows_gather(sc_window_store *store, bool (*arrived)(void *context, sc_error *err), void *context,
                       sc_error *err) {
    return gather(store, arrived, context, NULL, err);
}

bool sc_windows_pass(sc_window_store *store, sc_rows_visitor *visit, void *context, sc_error *err) {
    if (sc_stage_ledger(store->victim->stage, store->victim->source)->traces)
        return gather(store, NULL, NULL, NULL, err) &&
               sc_windows_scan(store, (sc_range){0, sc_windows_traces(store)}, visit, context, err);
    SC_CLEANUP(sc_blocks_end) sc_blocks scan = {store->victim, store->block, {0, SIZE_MAX}, visit, context};
    return gather(store, NULL, NULL, &scan, err);
}
