#include "format/writer.h"

#include "base/file.h"
#include "format/blob.h"
#include "format/names.h"
#include "format/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLES = SC_FIELD_COUNT, BUFFER_SIZE = 1 << 18, MARKED_BYTES = 4096, BYTES_A_WRITEBACK = 8 << 20 };

const char *const sc_write_format_names[] = {"npy", "trs", "ets", NULL};

/* The file of one field, or of the samples. In TRS, the samples' file takes the fields too. */
typedef struct {
    const char *path, *partial;
    size_t header_size, row_size; /* a row size of 0: not written */
    FILE *file;
} output;

struct sc_writer {
    sc_write_plan plan;
    size_t rows;
    output outputs[SC_FIELD_COUNT + 1];
    void *converted; /* one trace, in the stored type */
    sc_pool pool;
};

sc_dtype sc_write_stored_type(const sc_write_plan *plan) {
    if (plan->format != SC_WRITE_TRS)
        return plan->type;
    return plan->type == SC_U8    ? SC_I16
           : plan->type == SC_U16 ? SC_I32
           : plan->type == SC_F64 ? SC_F32
                                  : plan->type;
}

static bool cannot_write(const char *path, sc_error *err) {
    return sc_fail(err, "cannot write %s: %s", path, strerror(errno));
}

static const char *hidden_path(sc_pool *pool, const char *path, const char *part) {
    return sc_pool_format(pool, "%s/.%s.%s", sc_parent(pool, path), sc_leaf(path), part);
}

static void plan_outputs(sc_writer *writer) {
    const sc_write_plan *plan = &writer->plan;
    output *samples = &writer->outputs[SAMPLES];
    size_t header_size = plan->format == SC_WRITE_NPY ? SC_NPY_HEADER_SIZE : 0;
    if (plan->format == SC_WRITE_TRS)
        free(sc_trs_header(plan, 0, &header_size));
    bool ets = plan->format == SC_WRITE_ETS;
    *samples = (output){plan->path, hidden_path(&writer->pool, plan->path, ets ? "hdf5" : "traces"),
                        ets ? SC_ETS_HEADER_SIZE : header_size,
                        plan->samples * sc_dtype_size(sc_write_stored_type(plan))};
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        output *own = &writer->outputs[field];
        (plan->format == SC_WRITE_TRS ? samples : own)->row_size += plan->field_widths[field];
        own->header_size = header_size;
        own->partial = hidden_path(&writer->pool, plan->path, sc_field_names[field]);
        if (plan->format == SC_WRITE_NPY)
            own->path =
                sc_pool_format(&writer->pool, "%.*s.%s.npy", (int)(sc_extension(plan->path) - plan->path),
                               plan->path, sc_field_names[field]);
    }
}

/* No .npy file but those written here has a header of this size that ends its shape so. */
static bool may_replace(const char *path, sc_error *err) {
    char start[MARKED_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return true;
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);
    if (fd >= 0)
        close(fd);
    bool own_npy = size >= SC_NPY_HEADER_SIZE && memcmp(start, "\x93NUMPY", 6) == 0 &&
                   (uint8_t)start[8] == SC_NPY_HEADER_SIZE - 10 &&
                   memmem(start, SC_NPY_HEADER_SIZE, ", ), }", 6);
    return own_npy || (size > 0 && memmem(start, (size_t)size, SC_WRITER_MARK, strlen(SC_WRITER_MARK))) ||
           sc_refuse(err,
                     "%s is there already, and is not an earlier export; remove it, or choose another path",
                     path);
}

static bool open_output(sc_writer *writer, output *out, sc_error *err) {
    int fd = open(out->partial, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return cannot_write(out->partial, err);
    if (ftruncate(fd, (off_t)(out->header_size + writer->rows * out->row_size)) != 0 ||
        lseek(fd, 0, SEEK_END) < 0 || !(out->file = fdopen(fd, "w"))) {
        cannot_write(out->partial, err);
        close(fd);
        return false;
    }
    setvbuf(out->file, SC_POOL_NEW(&writer->pool, char, BUFFER_SIZE), _IOFBF, BUFFER_SIZE);
    return true;
}

static bool open_outputs(sc_writer *writer, sc_error *err) {
    for (const output *out = writer->outputs; out <= writer->outputs + SAMPLES; out++) {
        struct stat status;
        if (out->path && !may_replace(out->path, err))
            return false;
        if (out->row_size && (stat(out->partial, &status) != 0 ||
                              (size_t)status.st_size < out->header_size + writer->rows * out->row_size))
            writer->rows = 0;
    }
    if (!sc_folder_make(sc_parent(&writer->pool, writer->plan.path), err))
        return false;
    for (output *out = writer->outputs; out <= writer->outputs + SAMPLES; out++)
        if (out->row_size && !open_output(writer, out, err))
            return false;
    return true;
}

sc_writer *sc_writer_open(const sc_write_plan *plan, size_t *rows, sc_error *err) {
    sc_writer *writer = SC_NEW(sc_writer, 1);
    *writer = (sc_writer){*plan, *rows};
    if (sc_write_stored_type(plan) != plan->type)
        writer->converted = SC_POOL_NEW(&writer->pool, int32_t, plan->samples);
    plan_outputs(writer);
    if (!open_outputs(writer, err)) {
        sc_writer_free(writer);
        return NULL;
    }
    *rows = writer->rows;
    return writer;
}

void sc_writer_free(sc_writer *writer) {
    if (!writer)
        return;
    for (const output *out = writer->outputs; out <= writer->outputs + SAMPLES; out++)
        if (out->file)
            fclose(out->file);
    sc_pool_clear(&writer->pool);
    free(writer);
}

static const void *as_stored(sc_writer *writer, const void *samples) {
    size_t count = writer->plan.samples;
    if (!writer->converted)
        return samples;
    if (writer->plan.type == SC_F64)
        sc_to_f32(samples, SC_F64, count, writer->converted);
    for (size_t i = 0; writer->plan.type == SC_U8 && i < count; i++)
        ((int16_t *)writer->converted)[i] = ((const uint8_t *)samples)[i];
    for (size_t i = 0; writer->plan.type == SC_U16 && i < count; i++)
        ((int32_t *)writer->converted)[i] = ((const uint16_t *)samples)[i];
    return writer->converted;
}

static bool append(const output *out, const void *data, size_t size, sc_error *err) {
    return !size || fwrite(data, size, 1, out->file) == 1 || cannot_write(out->partial, err);
}

bool sc_writer_add(sc_writer *writer, const void *samples, const uint8_t *const fields[SC_FIELD_COUNT],
                   sc_error *err) {
    const sc_write_plan *plan = &writer->plan;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (!append(&writer->outputs[plan->format == SC_WRITE_TRS ? SAMPLES : field], fields[field],
                    plan->field_widths[field], err))
            return false;
    const output *out = &writer->outputs[SAMPLES];
    /* The disk then works meanwhile, and the last sync has little left to wait for. */
    if (++writer->rows % (BYTES_A_WRITEBACK / out->row_size + 1) == 0)
        sync_file_range(fileno(out->file), 0, (off_t)(writer->rows * out->row_size - BYTES_A_WRITEBACK / 2),
                        SYNC_FILE_RANGE_WRITE);
    return append(out, as_stored(writer, samples), plan->samples * sc_dtype_size(sc_write_stored_type(plan)),
                  err);
}

bool sc_writer_sync(sc_writer *writer, sc_error *err) {
    for (const output *out = writer->outputs; out <= writer->outputs + SAMPLES; out++)
        if (out->file && (fflush(out->file) != 0 || fdatasync(fileno(out->file)) != 0))
            return cannot_write(out->partial, err);
    return true;
}

static bool write_header(const sc_writer *writer, int index, sc_error *err) {
    const sc_write_plan *plan = &writer->plan;
    const output *out = &writer->outputs[index];
    size_t size = SC_NPY_HEADER_SIZE;
    SC_SCOPED char *header =
        plan->format == SC_WRITE_TRS ? sc_trs_header(plan, writer->rows, &size) : SC_NEW(char, size);
    if (plan->format == SC_WRITE_NPY)
        sc_npy_header(index == SAMPLES ? plan->type : SC_U8,
                      SC_SHAPE(writer->rows, index == SAMPLES ? plan->samples : out->row_size),
                      (uint8_t *)header);
    return pwrite(fileno(out->file), header, size, 0) == (ssize_t)size || cannot_write(out->partial, err);
}

static bool finish_ets(sc_writer *writer, sc_error *err) {
    const uint8_t *columns[SC_FIELD_COUNT] = {0};
    const output *samples = &writer->outputs[SAMPLES];
    for (const output *out = writer->outputs; out <= samples; out++)
        if (out->file && fflush(out->file) != 0)
            return cannot_write(out->partial, err);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        const output *out = &writer->outputs[field];
        const sc_blob *blob = out->file ? sc_blob_open(&writer->pool, out->partial, err) : NULL;
        if (out->file && !blob)
            return false;
        columns[field] = blob ? blob->data : NULL;
    }
    const char *draft = hidden_path(&writer->pool, samples->path, "draft");
    if (!sc_ets_complete(fileno(samples->file), draft, &writer->plan, writer->rows, columns, err))
        return false;
    if (fdatasync(fileno(samples->file)) != 0 || rename(samples->partial, samples->path) != 0)
        return cannot_write(samples->path, err);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        unlink(writer->outputs[field].partial);
    /* An export that release 0.1.0 began is written anew, and these hold its samples. */
    unlink(hidden_path(&writer->pool, samples->path, "traces"));
    unlink(hidden_path(&writer->pool, samples->path, "whole"));
    return true;
}

bool sc_writer_finish(sc_writer *writer, sc_error *err) {
    if (writer->plan.format == SC_WRITE_ETS)
        return finish_ets(writer, err);
    if (writer->plan.format == SC_WRITE_TRS && writer->rows > INT32_MAX)
        return sc_refuse(err, "a TRS file holds at most %d traces", INT32_MAX);
    for (int i = 0; i <= SAMPLES; i++)
        if (writer->outputs[i].file && !write_header(writer, i, err))
            return false;
    if (!sc_writer_sync(writer, err))
        return false;
    unlink(writer->plan.path); /* earlier traces must never lie beside the new fields */
    for (const output *out = writer->outputs; out <= writer->outputs + SAMPLES; out++)
        if (out->file ? rename(out->partial, out->path) != 0
                      : out->path && unlink(out->path) != 0 && errno != ENOENT)
            return cannot_write(out->path, err);
    return true;
}
