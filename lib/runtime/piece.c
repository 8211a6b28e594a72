#include "runtime/piece.h"

#include "base/convert.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "runtime/message.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fewer samples than this can all be zero in a real measurement. */
enum { LEAST_BLANK_SAMPLES = 8 };

enum { BYTES_A_JOB = 2 << 20, ROWS_AHEAD = 8 }; /* of screening */

enum { BYTES_A_FAULT = 64 << 10 }; /* the least that Linux maps of a cached file */

static bool map_open_file(sc_piece *piece, int fd, size_t row_bytes, sc_error *err) {
    const Sc__Batch *reply = piece->message;
    struct stat file;
    size_t size, end;
    if (fstat(fd, &file) != 0 || __builtin_mul_overflow(piece->samples.rows - 1, reply->stride, &size) ||
        __builtin_add_overflow(size, row_bytes, &size) || __builtin_add_overflow(size, reply->offset, &end) ||
        end > (size_t)file.st_size)
        return sc_refuse(err, "%s became shorter while it was being read", reply->path);
    size_t lead = reply->offset % (size_t)sysconf(_SC_PAGESIZE);
    /* Not populated: that takes one thread longer than the faults take all of them. */
    void *mapping = mmap(NULL, lead + size, PROT_READ, MAP_SHARED, fd, (off_t)(reply->offset - lead));
    if (mapping == MAP_FAILED)
        return sc_fail(err, "cannot map %s: %s", reply->path, strerror(errno));
    piece->mapping = (sc_bytes){mapping, lead + size};
    piece->samples.data = (char *)mapping + lead;
    piece->samples.stride = reply->stride;
    piece->whole_rows = true;
    return true;
}

static bool map_file(sc_piece *piece, const sc_stream *stream, sc_error *err) {
    int fd = open(piece->message->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sc_refuse(err, "%s: %s", piece->message->path, strerror(errno));
    piece->samples.cols = stream->samples;
    bool ok = map_open_file(piece, fd, stream->samples * sc_dtype_size(stream->type), err);
    close(fd);
    return ok;
}

void sc_piece_gather(const sc_piece *piece, const sc_request *request, void *to) {
    size_t size = sc_dtype_size(piece->samples.type);
    if (!piece->whole_rows) {
        if (request->cols)
            memcpy(to, piece->samples.data, piece->samples.rows * piece->samples.stride);
        return;
    }
    for (size_t row = 0; row < piece->samples.rows; row++)
        for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++)
            to = mempcpy(to, sc_samples_at(piece->samples, row, span->first), sc_range_length(*span) * size);
}

static void make_own_copy(sc_piece *piece, const sc_request *request) {
    if (piece->copy)
        return;
    size_t row_bytes = request->cols * sc_dtype_size(piece->samples.type);
    piece->copy = sc_resize(NULL, piece->samples.rows, row_bytes);
    sc_piece_gather(piece, request, piece->copy);
    piece->samples =
        (sc_samples){piece->copy, piece->samples.type, piece->samples.rows, request->cols, row_bytes};
    piece->whole_rows = false;
}

bool sc_piece_open(sc_piece *piece, const sc_request *request, Sc__Batch *reply, sc_bytes body, bool may_map,
                   sc_error *err) {
    const sc_stream *stream = request->stream;
    size_t rows = sc_range_length(request->positions), size = sc_dtype_size(stream->type);
    *piece = (sc_piece){reply, {body.data, stream->type, rows, request->cols, request->cols * size}};
    bool sound = reply->n_fields == SC_FIELD_COUNT && reply->rejected.len == rows &&
                 (*reply->path ? may_map : body.size == rows * piece->samples.stride);
    for (sc_field_id id = 0; sound && id < SC_FIELD_COUNT; id++)
        sound = reply->fields[id].len == rows * stream->field_widths[id];
    if (!sound)
        return sc_fail(err, "a batch of '%s' does not fit its description", stream->source->name);
    if (!sc_ledger_add_packed(&piece->ledger, reply->ledger.data, reply->ledger.len, err) ||
        (*reply->path && !map_file(piece, stream, err)))
        return false;
    if (((uintptr_t)piece->samples.data | piece->samples.stride) % size)
        make_own_copy(piece, request);
    return true;
}

void sc_mapping_release(sc_bytes *mapping) {
    if (mapping->data)
        munmap(mapping->data, mapping->size);
    *mapping = (sc_bytes){0};
}

void sc_piece_close(sc_piece *piece) {
    sc_mapping_release(&piece->mapping);
    free(piece->copy);
    sc_message_free(piece->message);
    sc_ledger_clear(&piece->ledger);
    *piece = (sc_piece){0};
}

static bool all_zero(const void *samples, sc_dtype type, size_t n) {
    const uint8_t *bytes = samples;
    return !bytes[0] && memcmp(bytes, bytes + 1, n * sc_dtype_size(type) - 1) == 0;
}

static bool holds_for_row(bool (*test)(const void *, sc_dtype, size_t), const sc_piece *piece,
                          const sc_request *request, size_t row) {
    sc_samples samples = piece->samples;
    if (!piece->whole_rows)
        return test(sc_samples_at(samples, row, 0), samples.type, samples.cols);
    for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++)
        if (!test(sc_samples_at(samples, row, span->first), samples.type, sc_range_length(*span)))
            return false;
    return true;
}

/* Returns how many samples it clipped, or 0 if the row is beyond repair. */
static size_t clip_row(sc_piece *piece, size_t row, double *values) {
    sc_samples samples = piece->samples;
    void *stored = (void *)sc_samples_at(samples, row, 0);
    sc_to_f64(stored, samples.type, samples.cols, values);
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < samples.cols; i++) {
        if (isnan(values[i]))
            return 0;
        if (isfinite(values[i])) {
            low = SC_MIN(low, values[i]);
            high = SC_MAX(high, values[i]);
        }
    }
    size_t clipped = 0;
    for (size_t i = 0; low <= high && i < samples.cols; i++) {
        if (isfinite(values[i]))
            continue;
        if (samples.type == SC_F32)
            ((float *)stored)[i] = (float)(values[i] > 0 ? high : low);
        else
            ((double *)stored)[i] = values[i] > 0 ? high : low;
        clipped++;
    }
    return clipped;
}

static void reject(sc_piece *piece, const char *source, size_t row, const char *reason) {
    piece->message->rejected.data[row] = true;
    piece->ledger.rejected++;
    sc_ledger_count(&piece->ledger, source, reason, true, 0, 1);
}

typedef struct {
    const sc_piece *piece;
    const sc_request *request;
    unsigned faults; /* sc_row_fault bits */
    size_t jobs;
    uint8_t *found; /* for each row, its fault or 0 */
    sc_bytes spent;
} screening;

/* The processor follows a long span by itself, but not the jumps between spans. */
static void prefetch_spans(const sc_piece *piece, const sc_request *request, size_t row) {
    enum { LINE = 64, MOST_BYTES = 8 * LINE };
    for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++) {
        const char *first = sc_samples_at(piece->samples, row, span->first);
        size_t bytes = sc_range_length(*span) * sc_dtype_size(piece->samples.type);
        for (size_t at = 0; at < SC_MIN(bytes, MOST_BYTES) + LINE; at += LINE)
            __builtin_prefetch(first + at, 0, 2);
    }
}

/* A prefetch does nothing until its page is mapped. */
static void fault_in(const char *first, size_t stride, size_t rows) {
    for (size_t row = 0, step = SC_MAX(BYTES_A_FAULT / stride, 1u); row < rows; row += step)
        (void)*(const volatile char *)(first + row * stride);
}

static void find_not_finite(const screening *screen, sc_range rows) {
    const sc_piece *piece = screen->piece;
    sc_samples samples = piece->samples;
    const sc_convert_kernels *kernels = SC_KERNELS(sc_convert);
    bool gapless = samples.stride == screen->request->cols * sc_dtype_size(samples.type);
    if (gapless && kernels->all_finite(sc_samples_at(samples, rows.first, 0), samples.type,
                                       sc_range_length(rows) * samples.cols))
        return;
    for (size_t row = rows.first; row < rows.end; row++) {
        if (piece->whole_rows)
            prefetch_spans(piece, screen->request, SC_MIN(row + ROWS_AHEAD, rows.end - 1));
        if (!holds_for_row(kernels->all_finite, piece, screen->request, row))
            screen->found[row] = SC_ROW_NOT_FINITE;
    }
}

static void examine_rows(const screening *screen, size_t job) {
    const sc_piece *piece = screen->piece;
    const sc_request *request = screen->request;
    size_t all = piece->samples.rows, stride = piece->samples.stride;
    sc_range rows = {job * all / screen->jobs, (job + 1) * all / screen->jobs};
    const char *start = sc_samples_at(piece->samples, 0, piece->whole_rows ? request->spans[0].first : 0);
    if (piece->whole_rows)
        fault_in(start + rows.first * stride, stride, sc_range_length(rows));
    if (screen->faults & SC_ROW_NOT_FINITE)
        find_not_finite(screen, rows);
    if (!(screen->faults & SC_ROW_BLANK))
        return;
    /* Nearly every row shows by its first bytes that it is not blank. */
    bool wide = sc_range_length(request->spans[0]) * sc_dtype_size(piece->samples.type) >= sizeof(uint64_t);
    for (size_t row = rows.first; row < rows.end; row++) {
        uint64_t head = 0;
        if (wide)
            memcpy(&head, start + row * stride, sizeof head);
        if (!head && holds_for_row(all_zero, piece, request, row))
            screen->found[row] = SC_ROW_BLANK;
    }
}

static void screen_job(void *context, size_t job, size_t worker) {
    (void)worker;
    const screening *screen = context;
    if (screen->spent.data && job == 0)
        madvise(screen->spent.data, screen->spent.size, MADV_DONTNEED);
    examine_rows(screen, job);
}

void sc_piece_screen(sc_piece *piece, const sc_request *request, unsigned faults, sc_bytes spent) {
    const char *source = request->stream->source->name;
    size_t rows = request->cols ? piece->samples.rows : 0;
    if (request->cols < LEAST_BLANK_SAMPLES)
        faults &= ~(unsigned)SC_ROW_BLANK;
    if (!sc_dtype_is_float(piece->samples.type))
        faults &= ~(unsigned)SC_ROW_NOT_FINITE;
    SC_SCOPED double *values = NULL;
    SC_SCOPED uint8_t *found = SC_NEW(uint8_t, rows);
    size_t bytes = rows * request->cols * sc_dtype_size(piece->samples.type);
    screening screen = {piece, request, faults, SC_MIN(rows, (bytes + BYTES_A_JOB - 1) / BYTES_A_JOB),
                        found, spent};
    sc_parallel_for(screen.jobs, screen_job, &screen);
    for (size_t row = 0; row < rows; row++) {
        if (!found[row] || piece->message->rejected.data[row])
            continue;
        if (found[row] == SC_ROW_BLANK) {
            reject(piece, source, row, "all samples are zero");
        } else {
            make_own_copy(piece, request);
            values = values ? values : SC_NEW(double, request->cols);
            size_t clipped = clip_row(piece, row, values);
            if (clipped)
                sc_ledger_count(&piece->ledger, source, "clipped samples", false, 0, clipped);
            else
                reject(piece, source, row, "a sample is not a number");
        }
    }
}
