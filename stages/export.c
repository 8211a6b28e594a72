/* Writes traces as they arrive, less the rejected ones, in a format that other tools read. */
#include "base/json.h"
#include "format/names.h"
#include "format/paths.h"
#include "format/writer.h"
#include "runtime/stage.h"

#include <string.h>

typedef struct {
    const char *path;
    sc_range samples;
    bool attack_keys;
} export_options;

/* How far one source has been written. It is apart from the ledger, since lost files are written again. */
typedef struct {
    size_t position, rows;
    bool finished;
    uint64_t fingerprint; /* then, of the file: another run may replace it */
} progress;

typedef struct {
    sc_stage *stage;
    const sc_node *source;
    sc_write_plan plan;
    sc_read read;
    sc_range samples; /* unless it reads windows */
    sc_bytes key;     /* of an attack source, if it was asked for */
    progress done;
    sc_writer *writer;
    sc_reader *reader;
    sc_pool pool;
} job;

static const sc_option export_table[] = {
    {SC_OPT_PATH(export_options, path), .required = true,
     .help = "The file to write: NAME.npy, NAME.trs or NAME.ets. With several sources, each goes in "
             "NAME.SOURCE.npy "
             "and so on."},
    {SC_OPT_RANGE(export_options, samples), .unit = "samples",
     .help = "The part of each trace to write; without it, the whole trace or, after a pooler, the windows "
             "side by side."},
    {SC_OPT_BOOL(export_options, attack_keys), .preset = "false",
     .help = "Write the key of attack traces too."},
    {0},
};

/* -1 if the extension is not known. */
static int format_of(const char *path) {
    for (int i = 0; *sc_extension(path) && sc_write_format_names[i]; i++)
        if (strcasecmp(sc_extension(path) + 1, sc_write_format_names[i]) == 0)
            return i;
    return -1;
}

static const char *path_for(sc_pool *pool, const sc_node *node, const sc_node *source) {
    const char *path = ((const export_options *)node->options)->path, *extension = sc_extension(path);
    return node->route_count == 1
               ? path
               : sc_pool_format(pool, "%.*s.%s%s", (int)(extension - path), path, source->name, extension);
}

static void export_check(sc_node *node, sc_problems *problems) {
    const export_options *options = node->options;
    if (format_of(options->path) < 0)
        sc_node_problem(node, problems, "path",
                        "the name does not tell the format; end it with .npy, .trs or .ets");
    for (const sc_node *other = node->pipeline->nodes; other < node; other++) {
        const export_options *its = other->def == node->def ? other->options : NULL;
        if (its && its->path && strcmp(its->path, options->path) == 0)
            sc_node_problem(node, problems, "path", "'%s' writes there too; choose another path",
                            other->name);
    }
}

static bool plan_job(job *work, sc_error *err) {
    const export_options *options = sc_stage_options(work->stage);
    const sc_stream *stream = sc_stage_input(work->stage, work->source, err);
    if (!stream)
        return false;
    if (options->samples.end > stream->samples)
        return sc_refuse(err, "'samples' ends at %zu, but the traces of %s have %zu", options->samples.end,
                         stream->origin, stream->samples);
    size_t windows = options->samples.end ? 0 : stream->windows.count;
    work->samples = options->samples.end ? options->samples : (sc_range){0, stream->samples};
    work->read = (sc_read){stream, &work->samples, 1, .windows = windows > 0};
    work->plan = (sc_write_plan){path_for(&work->pool, sc_stage_node(work->stage), work->source),
                                 format_of(options->path), stream->type,
                                 windows ? windows * stream->windows.length : sc_range_length(work->samples)};
    SC_SCOPED char *input = realpath(stream->origin, NULL);
    SC_SCOPED char *output = realpath(work->plan.path, NULL);
    if (input && output && strcmp(input, output) == 0)
        return sc_refuse(err, "%s is the file that is being read; choose another path", output);
    memcpy(work->plan.field_widths, stream->field_widths, sizeof stream->field_widths);
    if (!options->attack_keys || work->source->role != SC_ATTACK)
        return true;
    if (!sc_stage_source_key(work->stage, work->source, &work->key, err))
        return false;
    work->plan.field_widths[SC_FIELD_KEY] = work->key.size;
    return true;
}

static bool write_batch(job *work, const sc_batch *batch, sc_error *err) {
    size_t count = work->read.windows ? batch->stream->windows.count : 1;
    size_t size = sc_dtype_size(work->plan.type) * work->plan.samples / count;
    SC_SCOPED char *joined = count > 1 ? sc_alloc_aligned(count, size) : NULL;
    for (size_t row = 0; row < batch->samples.rows; row++) {
        if (batch->rejected[row])
            continue;
        const uint8_t *fields[SC_FIELD_COUNT];
        for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
            fields[field] = field == SC_FIELD_KEY && work->key.size ? work->key.data
                                                                    : sc_field_row(batch->fields[field], row);
        for (size_t i = 0; joined && i < count; i++)
            memcpy(joined + i * size, sc_samples_at(batch->samples, row, batch->offsets[i]), size);
        if (!sc_writer_add(work->writer,
                           joined ? joined : sc_samples_at(batch->samples, row, batch->offsets[0]), fields,
                           err))
            return false;
        work->done.rows++;
    }
    work->done.position = batch->first + batch->samples.rows;
    if (batch->first >= sc_stage_ledger(work->stage, work->source)->traces)
        sc_stage_consume(work->stage, work->source, &batch->ledger);
    return true;
}

static bool commit(job *work, sc_error *err) {
    sc_stage_save(work->stage, work->source->name, &work->done, sizeof work->done);
    return sc_stage_commit(work->stage, err);
}

static void report(const job *work) {
    json_t *exports = sc_stage_reported(work->stage, "exports");
    sc_dtype stored = sc_write_stored_type(&work->plan);
    exports = exports ? exports : json_object();
    json_object_set_new(exports, work->source->name,
                        json_pack("{s:o, s:I, s:I, s:s}", "path", sc_json_text(work->plan.path), "traces",
                                  (json_int_t)work->done.rows, "samples", (json_int_t)work->plan.samples,
                                  "dtype", sc_dtype_names[stored]));
    sc_stage_report(work->stage, "exports", exports);
    sc_stage_note(work->stage, "Wrote %zu traces to %s%s.", work->done.rows, work->plan.path,
                  work->plan.type == SC_F64 && stored != SC_F64 ? ", rounded to float32" : "");
}

static bool write_source(job *work, sc_error *err) {
    if (!plan_job(work, err) || !(work->writer = sc_writer_open(&work->plan, &work->done.rows, err)))
        return false;
    work->read.positions = (sc_range){work->done.rows ? work->done.position : 0, SIZE_MAX};
    work->reader = sc_reader_new(work->stage, &work->read);
    while (!sc_reader_done(work->reader)) {
        const sc_batch *batch = sc_reader_next(work->reader, err);
        if (!batch || !write_batch(work, batch, err))
            return false;
        if (sc_stage_commit_due(work->stage) && !(sc_writer_sync(work->writer, err) && commit(work, err)))
            return false;
    }
    if (!sc_stage_enough_left(work->stage, work->source, err) || !sc_writer_finish(work->writer, err))
        return false;
    work->done.finished = true;
    work->done.fingerprint = sc_path_fingerprint(work->plan.path, 0);
    report(work);
    return commit(work, err);
}

static bool load_progress(sc_stage *stage, const sc_node *source, progress *done, sc_error *err) {
    sc_bytes saved;
    if (!sc_stage_load(stage, source->name, &saved, err))
        return false;
    *done = (progress){0};
    if (saved.size == sizeof *done)
        memcpy(done, saved.data, sizeof *done);
    free(saved.data);
    return true;
}

static bool export_open(sc_stage *stage, sc_error *err) {
    const sc_node *node = sc_stage_node(stage);
    SC_POOL pool = {0};
    for (const sc_route *route = node->routes; route < node->routes + node->route_count; route++) {
        progress done;
        const char *path = path_for(&pool, node, route->source);
        if (!load_progress(stage, route->source, &done, err))
            return false;
        if (done.finished && sc_path_fingerprint(path, 0) != done.fingerprint) {
            sc_stage_forget(stage, route->source->name);
            sc_stage_run_again(stage);
        }
    }
    return true;
}

static bool export_run(sc_stage *stage, sc_error *err) {
    const sc_node *node = sc_stage_node(stage);
    bool ok = true;
    for (size_t i = 0; ok && i < node->route_count; i++) {
        job work = {stage, node->routes[i].source};
        ok = load_progress(stage, work.source, &work.done, err) &&
             (work.done.finished || write_source(&work, err));
        sc_reader_free(work.reader);
        sc_writer_free(work.writer);
        sc_pool_clear(&work.pool);
        free(work.key.data);
    }
    return ok;
}

const sc_stage_def sc_stage_export_def = {
    .name = "export",
    .summary = "Writes traces, as they are at this point, to a .npy, TRS or ETS file.",
    .options = export_table,
    .options_size = sizeof(export_options),
    .accepts = SC_TRACES | SC_WINDOWS,
    .ends_pipeline = true,
    .check = export_check,
    .open = export_open,
    .run = export_run,
};
