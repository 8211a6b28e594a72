#include "runtime/spool.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION = 1, MARK_ROOM = 16384, ROWS_START = 2 * MARK_ROOM, CHUNK_BYTES = 1 << 18 };
enum { CACHED_BYTES = 128 << 20, UNCACHE_STEP = 8 << 20 };
static const char magic[8] = "sc-spool";

typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t checksum; /* of the rest, up to the last writer */
    uint64_t serial;
    sc_spool_state state;
    uint64_t writer_count;
    sc_spool_origin writers[SC_SPOOL_WRITERS]; /* each one's next number; the most recent last */
} mark;
_Static_assert(sizeof(mark) <= MARK_ROOM, "a mark fits its room");

/* Then the samples, the fields, and zeros up to a multiple of 8 bytes. */
typedef struct {
    uint64_t checksum; /* of the rest of the row, seeded by the spool's identity and the position */
    sc_spool_origin origin;
} row_head;

struct sc_spool {
    char *path;
    int fd;
    pthread_mutex_t writing; /* guards `mark`, and is held through a sync */
    mark mark;
    pthread_mutex_t looking; /* guards `visible`, so that readers never wait for the disk */
    sc_spool_state visible;
};

static size_t sample_bytes(const sc_spool_shape *shape) {
    return shape->samples * sc_dtype_size((sc_dtype)shape->type);
}

static size_t row_bytes(const sc_spool_shape *shape) {
    size_t bytes = sizeof(row_head) + sample_bytes(shape);
    for (size_t field = 0; field < SC_FIELD_COUNT; field++)
        bytes += shape->field_widths[field];
    return (bytes + 7) & ~(size_t)7;
}

static off_t row_offset(const sc_spool_shape *shape, size_t position) {
    return (off_t)(ROWS_START + position * row_bytes(shape));
}

static size_t chunk_rows(const sc_spool_shape *shape) {
    return SC_MAX(CHUNK_BYTES / row_bytes(shape), 1);
}

static bool within_limits(const sc_spool_shape *shape) {
    for (size_t field = 0; field < SC_FIELD_COUNT; field++)
        if (shape->field_widths[field] > SC_SPOOL_MAX_FIELD)
            return false;
    return shape->type < SC_DTYPE_COUNT && shape->samples <= SC_MAX_SAMPLES;
}

static uint64_t row_checksum(const sc_spool_state *state, size_t position, const uint8_t *row) {
    const size_t skip = offsetof(row_head, origin);
    return sc_checksum(row + skip, row_bytes(&state->shape) - skip, state->identity + position);
}

static bool write_at(int fd, const void *data, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)SC_MAX(written, 0);
    }
    return true;
}

static bool cannot(const sc_spool *spool, const char *verb, sc_error *err) {
    return sc_fail(err, "cannot %s the spool %s: %s", verb, spool->path, strerror(errno));
}

/* Marks. */

static size_t mark_bytes(const mark *m) {
    return offsetof(mark, writers) + m->writer_count * sizeof *m->writers;
}

static uint64_t mark_checksum(const mark *m) {
    return sc_checksum((const char *)m + offsetof(mark, serial), mark_bytes(m) - offsetof(mark, serial), 0);
}

/* There must be a sync between two calls, so that a power cut can tear only one copy. */
static bool write_mark(sc_spool *spool) {
    mark *m = &spool->mark;
    m->serial++;
    m->checksum = mark_checksum(m);
    bool written = write_at(spool->fd, m, mark_bytes(m), (off_t)(m->serial % 2 * MARK_ROOM));
    m->serial -= !written;
    return written;
}

static bool write_mark_durably(sc_spool *spool, sc_error *err) {
    return (fdatasync(spool->fd) == 0 && write_mark(spool) && fdatasync(spool->fd) == 0) ||
           cannot(spool, "write", err);
}

static bool read_mark(sc_spool *spool, sc_error *err) {
    SC_SCOPED mark *copy = SC_NEW(mark, 1);
    for (off_t offset = 0; offset < ROWS_START; offset += MARK_ROOM) {
        if (pread(spool->fd, copy, sizeof *copy, offset) != sizeof *copy ||
            memcmp(copy->magic, magic, sizeof magic) != 0)
            continue;
        if (copy->version != VERSION)
            return sc_fail(err, "the spool %s has format %" PRIu64 ", and this sidestream reads format %d",
                           spool->path, copy->version, VERSION);
        if (copy->writer_count <= SC_SPOOL_WRITERS && copy->checksum == mark_checksum(copy) &&
            within_limits(&copy->state.shape) && copy->serial > spool->mark.serial)
            spool->mark = *copy;
    }
    return spool->mark.serial ||
           sc_fail(err, "the spool %s is damaged: its header is unreadable", spool->path);
}

static void show(sc_spool *spool) {
    pthread_mutex_lock(&spool->looking);
    spool->visible = spool->mark.state;
    pthread_mutex_unlock(&spool->looking);
}

static size_t writer_index(const mark *m, uint64_t writer) {
    for (size_t i = m->writer_count; i-- > 0;)
        if (m->writers[i].writer == writer)
            return i;
    return m->writer_count;
}

static uint64_t next_number(const mark *m, uint64_t writer) {
    size_t at = writer_index(m, writer);
    return at < m->writer_count ? m->writers[at].number : 0;
}

static void count_row(mark *m, sc_spool_origin origin) {
    size_t at = writer_index(m, origin.writer);
    if (at == SC_SPOOL_WRITERS)
        at = 0;
    else if (at == m->writer_count)
        m->writer_count++;
    memmove(&m->writers[at], &m->writers[at + 1], (m->writer_count - at - 1) * sizeof *m->writers);
    m->writers[m->writer_count - 1] = (sc_spool_origin){origin.writer, origin.number + 1};
    m->state.traces++;
}

/* Reading. */

static sc_spool_traces row_as_trace(const sc_spool_shape *shape, const uint8_t *row) {
    sc_spool_traces trace = {
        .origin = ((const row_head *)row)->origin,
        .samples = {row + sizeof(row_head), (sc_dtype)shape->type, 1, shape->samples, row_bytes(shape)},
    };
    const uint8_t *data = row + sizeof(row_head) + sample_bytes(shape);
    for (size_t field = 0; field < SC_FIELD_COUNT; data += shape->field_widths[field++])
        trace.fields[field] = (sc_field){data, shape->field_widths[field]};
    return trace;
}

/* Visits rows up to the first that is bad, and moves positions->first there. Fails only if reading does. */
static bool visit_rows(const sc_spool *spool, sc_spool_state state, sc_range *positions,
                       sc_spool_visitor *visit, void *context, sc_error *err) {
    const size_t width = row_bytes(&state.shape), most = chunk_rows(&state.shape);
    SC_SCOPED uint8_t *chunk = sc_alloc_aligned(SC_MIN(most, sc_range_length(*positions)), width);
    while (positions->first < positions->end) {
        size_t wanted = SC_MIN(most, sc_range_length(*positions)) * width;
        ssize_t got = pread(spool->fd, chunk, wanted, row_offset(&state.shape, positions->first));
        if (got < 0)
            return cannot(spool, "read", err);
        for (size_t at = 0; at < wanted; at += width, positions->first++) {
            const uint8_t *row = chunk + at;
            if (at + width > (size_t)got ||
                ((const row_head *)row)->checksum != row_checksum(&state, positions->first, row))
                return true;
            sc_spool_traces trace = row_as_trace(&state.shape, row);
            visit(context, positions->first, &trace);
        }
    }
    return true;
}

bool sc_spool_read(sc_spool *spool, sc_range positions, sc_spool_visitor *visit, void *context,
                   sc_error *err) {
    sc_spool_state state = sc_spool_look(spool);
    if (positions.end > state.traces)
        return sc_fail(err, "the spool %s has %zu traces, not %zu", spool->path, state.traces, positions.end);
    return visit_rows(spool, state, &positions, visit, context, err) &&
           (positions.first >= positions.end ||
            sc_fail(err, "the spool %s is damaged: trace %zu fails its checksum", spool->path,
                    positions.first));
}

/* Opening. */

static void recount(void *context, size_t position, const sc_spool_traces *trace) {
    (void)position;
    count_row(context, trace->origin);
}

static bool recover(sc_spool *spool, sc_error *err) {
    struct stat status;
    if (!read_mark(spool, err) || (fstat(spool->fd, &status) != 0 && !cannot(spool, "read", err)))
        return false;
    const sc_spool_state state = spool->mark.state;
    size_t present = (size_t)SC_MAX(status.st_size - ROWS_START, 0) / row_bytes(&state.shape);
    if (present < state.traces)
        return sc_fail(err, "the spool %s is damaged: it held %zu traces and is cut short at %zu",
                       spool->path, state.traces, present);
    sc_range tail = {state.traces, present};
    return visit_rows(spool, state, &tail, recount, &spool->mark, err) &&
           (ftruncate(spool->fd, row_offset(&state.shape, tail.first)) == 0 || cannot(spool, "write", err)) &&
           write_mark_durably(spool, err);
}

static bool sync_folder_of(const char *path) {
    SC_SCOPED char *copy = sc_format("%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    return fd >= 0 && close(fd) == 0 && synced;
}

/* Under another name, so that a spool which exists always has a mark. */
static bool create(sc_spool *spool, sc_error *err) {
    SC_SCOPED char *partial = sc_format("%s.partial", spool->path);
    mark *m = &spool->mark;
    memcpy(m->magic, magic, sizeof magic);
    m->version = VERSION;
    spool->fd = open(partial, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (spool->fd >= 0 && getentropy(&m->state.identity, sizeof m->state.identity) == 0 &&
            ftruncate(spool->fd, ROWS_START) == 0 && write_mark(spool) && fdatasync(spool->fd) == 0 &&
            rename(partial, spool->path) == 0 && sync_folder_of(spool->path)) ||
           cannot(spool, "make", err);
}

sc_spool *sc_spool_open(const char *path, sc_error *err) {
    sc_spool *spool = SC_NEW(sc_spool, 1);
    spool->path = sc_format("%s", path);
    pthread_mutex_init(&spool->writing, NULL);
    pthread_mutex_init(&spool->looking, NULL);
    spool->fd = open(path, O_RDWR | O_CLOEXEC);
    if (spool->fd >= 0    ? recover(spool, err)
        : errno == ENOENT ? create(spool, err)
                          : cannot(spool, "open", err)) {
        show(spool);
        return spool;
    }
    sc_spool_close(spool);
    return NULL;
}

void sc_spool_close(sc_spool *spool) {
    if (!spool)
        return;
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->path);
    free(spool);
}

sc_spool_state sc_spool_look(sc_spool *spool) {
    pthread_mutex_lock(&spool->looking);
    sc_spool_state state = spool->visible;
    pthread_mutex_unlock(&spool->looking);
    return state;
}

/* Writing. */

static bool same_shape(const sc_spool_shape *have, const sc_spool_shape *given, sc_error *err) {
    if (given->type != have->type || given->samples != have->samples)
        return sc_refuse(err, "these traces have %" PRIu64 " %s samples, and the earlier ones %" PRIu64 " %s",
                         given->samples, sc_dtype_names[given->type], have->samples,
                         sc_dtype_names[have->type]);
    for (size_t field = 0; field < SC_FIELD_COUNT; field++)
        if (given->field_widths[field] != have->field_widths[field])
            return sc_refuse(err,
                             "these traces have %s of %" PRIu64 " bytes, and the earlier ones of %" PRIu64,
                             sc_field_names[field], given->field_widths[field], have->field_widths[field]);
    return true;
}

static bool settle_shape(sc_spool *spool, const sc_spool_traces *traces, sc_error *err) {
    sc_spool_shape given = {traces->samples.type, traces->samples.cols}, *have = &spool->mark.state.shape;
    for (size_t field = 0; field < SC_FIELD_COUNT; field++)
        given.field_widths[field] = traces->fields[field].width;
    if (!given.samples || !within_limits(&given))
        return sc_refuse(err, "a trace has 1 to %zu samples, and fields of at most %d bytes", SC_MAX_SAMPLES,
                         SC_SPOOL_MAX_FIELD);
    if (spool->mark.state.traces)
        return same_shape(have, &given, err);
    *have = given;
    spool->mark.state.first_batch = traces->samples.rows;
    return write_mark_durably(spool, err);
}

static sc_spool_origin origin_of(const sc_spool_traces *traces, size_t index) {
    return traces->origins ? traces->origins[index]
                           : (sc_spool_origin){traces->origin.writer, traces->origin.number + index};
}

static void fill_row(const sc_spool_state *state, size_t position, const sc_spool_traces *traces,
                     size_t index, uint8_t *row) {
    row_head *head = (row_head *)row;
    head->origin = origin_of(traces, index);
    uint8_t *end = mempcpy(head + 1, sc_samples_at(traces->samples, index, 0), sample_bytes(&state->shape));
    for (const sc_field *field = traces->fields; field < traces->fields + SC_FIELD_COUNT; field++)
        if (field->width)
            end = mempcpy(end, field->data + index * field->width, field->width);
    memset(end, 0, (size_t)(row + row_bytes(&state->shape) - end));
    head->checksum = row_checksum(state, position, row);
}

static bool write_rows(const sc_spool *spool, const sc_spool_traces *traces, sc_range rows) {
    const sc_spool_state *state = &spool->mark.state;
    const size_t width = row_bytes(&state->shape), most = chunk_rows(&state->shape);
    SC_SCOPED uint8_t *chunk = sc_alloc_aligned(most, width);
    for (size_t done = 0, count; done < sc_range_length(rows); done += count) {
        count = SC_MIN(most, sc_range_length(rows) - done);
        for (size_t i = 0; i < count; i++)
            fill_row(state, state->traces + done + i, traces, rows.first + done + i, chunk + i * width);
        off_t offset = row_offset(&state->shape, state->traces + done);
        if (!write_at(spool->fd, chunk, count * width, offset))
            return false;
        sync_file_range(spool->fd, offset, (off_t)(count * width), SYNC_FILE_RANGE_WRITE); /* a head start */
    }
    return fdatasync(spool->fd) == 0;
}

/* Readers keep up with the end. Reusing the memory of older rows is faster than filling all there is. */
static void uncache_old_rows(const sc_spool *spool, size_t added) {
    const sc_spool_state *state = &spool->mark.state;
    off_t before = row_offset(&state->shape, state->traces) / UNCACHE_STEP * UNCACHE_STEP;
    off_t after = row_offset(&state->shape, state->traces + added) / UNCACHE_STEP * UNCACHE_STEP;
    if (before >= CACHED_BYTES && after > before)
        posix_fadvise(spool->fd, before - CACHED_BYTES, after - before, POSIX_FADV_DONTNEED);
}

static bool append(sc_spool *spool, const sc_spool_traces *traces, size_t limit, sc_error *err) {
    mark *m = &spool->mark;
    uint64_t next = traces->origins ? traces->origin.number : next_number(m, traces->origin.writer);
    if (traces->origin.number > next)
        return sc_refuse(err,
                         "this client's next trace is number %" PRIu64 ", but the run knows of only %" PRIu64
                         "; was the run started afresh?",
                         traces->origin.number, next);
    size_t repeats = next - traces->origin.number;
    if (repeats >= traces->samples.rows || m->state.seal || m->state.traces >= limit)
        return true;
    size_t rows = SC_MIN(traces->samples.rows - repeats, limit - m->state.traces);
    if (!settle_shape(spool, traces, err))
        return false;
    if (!write_rows(spool, traces, (sc_range){repeats, repeats + rows})) {
        cannot(spool, "write", err);
        /* Rows that were not acknowledged must not turn up at the next opening. */
        return ftruncate(spool->fd, row_offset(&m->state.shape, m->state.traces)) != 0 &&
               cannot(spool, "cut", err);
    }
    uncache_old_rows(spool, rows);
    for (size_t row = repeats; row < repeats + rows; row++)
        count_row(m, origin_of(traces, row));
    write_mark(spool); /* if this is lost, opening finds the rows past the older mark */
    show(spool);
    return true;
}

bool sc_spool_append(sc_spool *spool, const sc_spool_traces *traces, size_t limit, sc_error *err) {
    pthread_mutex_lock(&spool->writing);
    bool appended = append(spool, traces, limit, err);
    pthread_mutex_unlock(&spool->writing);
    return appended;
}

uint64_t sc_spool_stored(sc_spool *spool, uint64_t writer) {
    pthread_mutex_lock(&spool->writing);
    uint64_t stored = next_number(&spool->mark, writer);
    pthread_mutex_unlock(&spool->writing);
    return stored;
}

bool sc_spool_seal(sc_spool *spool, uint64_t seal, sc_error *err) {
    pthread_mutex_lock(&spool->writing);
    uint64_t before = spool->mark.state.seal;
    spool->mark.state.seal = seal;
    bool sealed = write_mark_durably(spool, err);
    if (!sealed)
        spool->mark.state.seal = before;
    show(spool);
    pthread_mutex_unlock(&spool->writing);
    return sealed;
}
