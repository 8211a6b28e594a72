/* Copies a folder's trace files into the spool as they become whole. It looks again and again, since
 * network file systems give no notice of changes. Each file is one of the spool's writers. */
#include "base/checksum.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "cipher/aes.h"
#include "format/paths.h"
#include "format/pool.h"
#include "stages/ingest/ingest.h"
#include "stages/ingest/live_intake.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A writer is a hash of the file's path, and in the low bits one of its size. */
enum { SIZE_BITS = 8, CHUNK_BYTES = 8 << 20, CHUNK_ROWS = 4096 };
static const double shortest_pause = 0.1;

typedef struct {
    uint64_t writer;
    uint64_t fingerprint;
    double unchanged_since;
    bool taken;
} known_file;

typedef struct {
    sc_intake *intake;
    void *known;         /* a search tree of known_file */
    known_file *partial; /* the last in the spool at the start, which may lack its end and so goes first */
    bool self_contained; /* no field lies in another file, so files that are taken need not be opened again */
    size_t waiting;      /* files, after the last look */
    sc_error obstacle;   /* to the first of them */
} follower;

static int by_path(const void *a, const void *b) {
    uint64_t x = ((const known_file *)a)->writer >> SIZE_BITS,
             y = ((const known_file *)b)->writer >> SIZE_BITS;
    return (x > y) - (x < y);
}

static known_file *file_of(follower *self, uint64_t writer) {
    known_file wanted = {writer}, **found = tfind(&wanted, &self->known, by_path);
    return *(found ?: (known_file **)tsearch(sc_copy(&wanted, sizeof wanted), &self->known, by_path));
}

static uint64_t writer_of(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return sc_checksum(path, strlen(path), 0) << SIZE_BITS |
           sc_checksum(&status.st_size, sizeof status.st_size, 0) >> (64 - SIZE_BITS);
}

/* Linux grants no read lease on a file that is open for writing. Where it grants none anyway, this is false.
 */
static bool is_open_for_writing(const char *path) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    fcntl(fd, F_SETSIG, SIGURG); /* a broken lease is signalled, and this signal is ignored */
    bool writing = fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    close(fd);
    return writing;
}

static bool is_at_rest(const follower *self, known_file *file, const char *path) {
    uint64_t fingerprint = sc_path_fingerprint(path, 0);
    if (fingerprint != file->fingerprint)
        *file = (known_file){writer_of(path), fingerprint, sc_now()};
    return sc_now() - file->unchanged_since >= self->intake->options->settle && !is_open_for_writing(path);
}

static bool copy_rows(sc_intake *intake, sc_traceset *set, sc_range rows, const sc_spool_origin *origins,
                      sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    size_t count = sc_range_length(rows), stride = info->samples * sc_dtype_size(info->type);
    SC_POOL pool = {0};
    void *samples = sc_pool_own(&pool, sc_alloc_aligned(count, stride), free);
    sc_spool_traces traces = {.samples = {samples, info->type, count, info->samples, stride},
                              .origins = origins};
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++) {
        size_t width = info->fields[id].width;
        if (info->fields[id].sought && id < SC_FIELD_KEY && width != SC_AES_BLOCK)
            continue; /* something else, under a usual name */
        uint8_t *bytes = SC_POOL_NEW(&pool, uint8_t, count * width);
        traces.fields[id] = (sc_field){bytes, width};
        if (!sc_traceset_read_field(set, id, rows, bytes, err))
            return false;
    }
    return sc_traceset_read(set, rows, &(sc_range){0, info->samples}, 1, samples, err) &&
           sc_intake_add(intake, &traces, err);
}

static bool has_ended(const follower *self) {
    return sc_spool_look(self->intake->spool).seal;
}

/* Rows that follow each other in the set, and go to the spool together: many small files share a sync. */
typedef struct {
    sc_range rows;
    size_t room;
    sc_spool_origin *origins;
} chunk;

static bool flush(const follower *self, sc_traceset *set, const chunk *pending, sc_error *err) {
    sc_range rows = pending->rows;
    return rows.first == rows.end || has_ended(self) ||
           copy_rows(self->intake, set, rows, pending->origins, err) ||
           sc_wrap(err, "at or after %s", sc_traceset_file_at(set, rows.first, &rows));
}

static bool copy_new_files(follower *self, sc_traceset *set, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    chunk pending = {
        .room = SC_MAX(1, SC_MIN(CHUNK_ROWS, CHUNK_BYTES / (info->samples * sc_dtype_size(info->type))))};
    SC_SCOPED sc_spool_origin *origins = pending.origins = SC_NEW(sc_spool_origin, pending.room);
    /* Only at first: a note may hold counts, which change with every look. */
    for (size_t i = 0; i < info->note_count && !sc_spool_look(self->intake->spool).traces; i++)
        sc_stage_note(self->intake->stage, "%s", info->notes[i]);
    for (sc_range rows = {0}; rows.end < info->traces;) {
        known_file *file = file_of(self, writer_of(sc_traceset_file_at(set, rows.end, &rows)));
        if (file->taken || (self->partial && file != self->partial))
            continue;
        size_t first = rows.first + (self->partial ? sc_spool_stored(self->intake->spool, file->writer) : 0);
        for (size_t row = first; row < rows.end; row++) {
            if (row != pending.rows.end || sc_range_length(pending.rows) == pending.room) {
                if (!flush(self, set, &pending, err))
                    return false;
                pending.rows = (sc_range){row, row};
            }
            origins[pending.rows.end++ - pending.rows.first] =
                (sc_spool_origin){file->writer, row - rows.first};
        }
        file->taken = true;
        self->partial = NULL;
        self->waiting--;
    }
    return flush(self, set, &pending, err);
}

/* Returns how many of the first files are taken or at rest, and sets *first_new. */
static size_t survey(follower *self, const sc_paths *paths, size_t *first_new) {
    size_t ready = paths->count;
    bool partial_present = false;
    *first_new = paths->count;
    for (size_t i = 0; i < paths->count; i++) {
        uint64_t writer = writer_of(paths->items[i]);
        known_file *file = file_of(self, writer);
        if (file == self->partial)
            partial_present = !(file->taken = file->writer != writer);
        if (file->taken && file->writer != writer)
            sc_stage_note(self->intake->stage,
                          "%s changed after it was taken, and counts as it was then; raise 'settle'.",
                          paths->items[i]);
        if (file->taken)
            continue;
        self->waiting++;
        *first_new = SC_MIN(*first_new, i);
        if (!is_at_rest(self, file, paths->items[i]) && i < ready) {
            ready = i;
            sc_refuse(&self->obstacle, "%s is still being written", paths->items[i]);
        }
    }
    self->partial = partial_present ? self->partial : NULL;
    return ready;
}

/* Opens as many of the first files as will open, which is more than `least`, or returns NULL. */
static sc_traceset *open_most(follower *self, sc_paths paths, size_t least, size_t most) {
    sc_traceset_options files = sc_ingest_files(sc_stage_node(self->intake->stage));
    sc_traceset *best = NULL;
    files.listed = &paths;
    for (files.listed_count = most; least < most; files.listed_count = (least + most + 1) / 2) {
        sc_traceset *set = sc_traceset_open(&files, &self->obstacle);
        if (set) {
            sc_traceset_close(best);
            best = set;
            least = files.listed_count;
        } else {
            most = files.listed_count - 1;
        }
    }
    return best;
}

static bool look(follower *self, sc_error *err) {
    SC_CLEANUP(sc_paths_free) sc_paths paths = {0};
    const char *path = sc_ingest_files(sc_stage_node(self->intake->stage)).path;
    size_t first_new;
    self->waiting = 0;
    if (!sc_paths_find(path, &paths, err))
        return false;
    if (paths.count == 1 && strcmp(*paths.items, path) == 0 && access(path, F_OK) != 0)
        return true; /* the folder is yet to be made */
    size_t ready = survey(self, &paths, &first_new), skipped = self->self_contained ? first_new : 0;
    if (first_new >= ready)
        return true;
    sc_traceset *set = open_most(self, (sc_paths){paths.items + skipped, paths.count - skipped},
                                 first_new - skipped, ready - skipped);
    if (!set)
        return true;
    self->self_contained = sc_traceset_describe(set)->path_count == sc_traceset_describe(set)->files;
    bool copied = copy_new_files(self, set, err);
    sc_traceset_close(set);
    return copied;
}

static void *follow(void *argument) {
    follower *self = argument;
    sc_stage *stage = self->intake->stage;
    sc_error err;
    for (double last_look = INFINITY; !has_ended(self);) {
        bool stopping = self->intake->stop_asked;
        double start = sc_now();
        if (!look(self, &err)) {
            sc_stage_abort(stage, &err);
            break;
        }
        sc_stage_activity(stage, "%s", self->waiting ? self->obstacle.message : "waiting for files");
        if (stopping && isinf(last_look))
            last_look = sc_now() + self->intake->options->settle + shortest_pause;
        if (stopping && self->waiting && start >= last_look)
            sc_stage_note(stage, "Files left out at the stop: %zu. %s", self->waiting,
                          self->obstacle.message);
        if (stopping && (!self->waiting || start >= last_look))
            sc_intake_end(self->intake, SC_ENDED_BY_USER);
        /* Looking through a large folder should not take most of a core. */
        usleep((useconds_t)(1e6 * fmin(fmax(shortest_pause, 2 * (sc_now() - start)), 2)));
    }
    return NULL;
}

static void note_origin(void *origin, size_t position, const sc_spool_traces *trace) {
    (void)position;
    *(sc_spool_origin *)origin = trace->origin;
}

bool sc_live_follow(sc_intake *intake, sc_error *err) {
    static follower self;
    self.intake = intake;
    sc_spool_origin last;
    for (size_t end = sc_spool_look(intake->spool).traces; end; end -= SC_MIN(end, last.number + 1)) {
        if (!sc_spool_read(intake->spool, (sc_range){end - 1, end}, note_origin, &last, err))
            return false;
        known_file *file = file_of(&self, last.writer);
        file->taken = true;
        self.partial = self.partial ?: file;
    }
    sc_thread_start(follow, &self);
    return true;
}
