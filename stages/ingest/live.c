/* A live source's options, and the reading of its spool. */
#include "base/checksum.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "proto/transport.pb-c.h"
#include "stages/ingest/ingest.h"
#include "stages/ingest/live_intake.h"

#include <math.h>
#include <string.h>

static sc_intake *intake; /* a process runs one stage */

const sc_option sc_stop_table[] = {
    {SC_OPT_SIZE(sc_stop_options, traces), .min = 1, .unit = "traces", .help = "End at exactly this many."},
    {SC_OPT_REAL(sc_stop_options, log2_rank_below), .min = 0.01, .max = 8 * SC_MAX_KEY_BYTES, .unit = "bits",
     .help = "End once the rank's upper bound is below 2 to this power."},
    {0},
};

const sc_live_options *sc_live_options_of(const sc_node *node) {
    const sc_live_options *live = node->def->options == sc_ingest_option_table
                                      ? &((const sc_ingest_options *)node->options)->live
                                      : NULL;
    return live && (live->listen || live->follow) ? live : NULL;
}

static void check_address(const sc_node *node, const sc_live_options *live, sc_problems *problems) {
    const char *path = sc_live_socket_path(live), *leaf = path ? strrchr(path, '/') : NULL;
    const char *port = leaf ? (strrchr(leaf, ':') ?: leaf) + 1 : NULL;
    if (path ? *path != '/' : strncmp(live->listen, "tcp://", 6) != 0)
        sc_node_problem(node, problems, "listen", "'listen' is a socket's path, or tcp://ADDRESS:PORT");
    else if (port && strspn(port, "0123456789") == strlen(port))
        sc_node_problem(
            node, problems, "listen",
            "that is not a socket's name; for a port, write tcp://127.0.0.1:PORT and give 'listen_keys'");
    else if (!path && !live->listen_keys)
        sc_node_problem(node, problems, "listen",
                        "TCP admits only known clients; run 'sidestream keys DIR' and add 'listen_keys: "
                        "DIR/listener.key', or listen on a socket's path");
    for (const sc_node *other = node->pipeline->nodes; other < node; other++) {
        const sc_live_options *its = other->def && other->options ? sc_live_options_of(other) : NULL;
        if (its && its->listen && strcmp(its->listen, live->listen) == 0 && !(node->host && other->host))
            sc_node_problem(node, problems, "listen",
                            "'%s' listens there too; give each source its own address", other->name);
    }
}

static void forbid(const sc_node *node, sc_problems *problems, const char *const *options, const char *why) {
    for (; *options; options++)
        if (sc_node_given(node, *options))
            sc_node_problem(node, problems, *options, "'%s' %s; remove it", *options, why);
}

void sc_live_check(sc_node *node, sc_problems *problems) {
    static const char *const of_fixed_sets[] = {"range", "likelihoods", "replicas", "uneven", NULL};
    static const char *const of_files[] = {"path", "follow", "dataset", "traces_in", "raw", NULL};
    const sc_live_options *live = &((const sc_ingest_options *)node->options)->live;
    if (!live->follow)
        forbid(node, problems, (const char *[]){"settle", NULL}, "goes with 'follow: true'");
    if (!live->listen || sc_live_socket_path(live))
        forbid(node, problems, (const char *[]){"listen_keys", NULL}, "goes with 'listen: tcp://...'");
    if (sc_live_options_of(node))
        forbid(node, problems, of_fixed_sets, "is not for a live source");
    else if (live->stop.traces || !isnan(live->stop.log2_rank_below))
        sc_node_problem(node, problems, "stop",
                        "'stop' goes with 'listen' or 'follow'; for files, use 'range'");
    if (!live->listen)
        return;
    forbid(node, problems, of_files, "does not go with 'listen'");
    forbid(node, problems, sc_field_names, "does not go with 'listen', whose clients push them");
    check_address(node, live, problems);
}

bool sc_live_identify(sc_stage *stage, uint64_t *hash, sc_error *err) {
    if (!(intake = sc_intake_open(stage, err)))
        return false;
    uint64_t identity = sc_spool_look(intake->spool).identity;
    *hash = sc_checksum(&identity, sizeof identity, *hash);
    return true;
}

/* Rows of the spool on their way into packed arrays. */
typedef struct {
    sc_stage *stage;
    const sc_request *request;
    uint8_t *samples;
    sc_field fields[SC_FIELD_COUNT]; /* owned */
    sc_error problem;
} gathering;

static void gather_row(void *context, size_t position, const sc_spool_traces *trace) {
    gathering *self = context;
    const sc_request *request = self->request;
    size_t row = position - request->positions.first, size = sc_dtype_size(trace->samples.type);
    uint8_t *to = self->samples + row * request->cols * size;
    for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++)
        to = mempcpy(to, sc_samples_at(trace->samples, 0, span->first), sc_range_length(*span) * size);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        memcpy((uint8_t *)self->fields[id].data + row * self->fields[id].width, trace->fields[id].data,
               self->fields[id].width);
    /* The options may have changed since the trace was admitted. */
    if (!self->problem.kind)
        sc_live_check_keys(self->stage, trace, position, &self->problem);
}

static bool gather(gathering *self, sc_error *err) {
    sc_spool *spool = intake->spool;
    sc_spool_shape shape = sc_spool_look(spool).shape;
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        self->fields[id] =
            (sc_field){sc_alloc(sc_range_length(self->request->positions), shape.field_widths[id]),
                       shape.field_widths[id]};
    if (!sc_spool_read(spool, self->request->positions, gather_row, self, err))
        return false;
    *err = self->problem;
    return !self->problem.kind;
}

static void release_fields(gathering *self) {
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        free((void *)self->fields[id].data);
}

/* From the same first traces as when they came, so that a restart decides the same. */
static bool settle_again(sc_stage *stage, sc_spool_state state, sc_error *err) {
    size_t rows = SC_MIN(state.first_batch, state.traces), cols = state.shape.samples;
    sc_dtype type = (sc_dtype)state.shape.type;
    SC_SCOPED uint8_t *samples = sc_alloc_aligned(rows * cols, sc_dtype_size(type));
    sc_request request = {
        .positions = {0, rows}, .spans = &(sc_range){0, cols}, .span_count = 1, .cols = cols};
    SC_CLEANUP(release_fields) gathering first = {stage, &request, samples};
    sc_spool_traces traces = {.samples = {samples, type, rows, cols, cols * sc_dtype_size(type)}};
    if (!gather(&first, err))
        return false;
    memcpy(traces.fields, first.fields, sizeof traces.fields);
    return sc_live_settle(stage, &traces, err);
}

bool sc_live_open(sc_stage *stage, sc_error *err) {
    sc_spool_state state = sc_spool_look(intake->spool);
    return (!state.traces || settle_again(stage, state, err)) && sc_intake_start(intake, err) &&
           sc_live_watch_ranks(intake, err) &&
           (intake->options->listen ? sc_live_listen : sc_live_follow)(intake, err);
}

sc_extent sc_live_await(sc_stage *stage, size_t traces, double seconds) {
    (void)stage;
    size_t limit = intake->options->stop.traces ?: SIZE_MAX; /* it may have been lowered */
    double deadline = sc_now() + seconds;
    pthread_mutex_lock(&intake->lock);
    while (!intake->released && SC_MIN(sc_spool_look(intake->spool).traces, limit) < traces &&
           sc_wait_until(&intake->changed, &intake->lock, deadline))
        continue;
    bool sealed = intake->released;
    pthread_mutex_unlock(&intake->lock);
    return (sc_extent){SC_MIN(sc_spool_look(intake->spool).traces, limit), sealed};
}

bool sc_live_describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    sc_extent extent = {0};
    while (!extent.traces && !extent.sealed)
        extent = sc_live_await(stage, 1, 3600);
    if (!extent.traces)
        return sc_fail(err, "it was ended before any trace came");
    sc_spool_shape shape = sc_spool_look(intake->spool).shape;
    stream->origin = sc_ingest_files(sc_stage_node(stage)).path;
    stream->type = (sc_dtype)shape.type;
    stream->samples = shape.samples;
    stream->live = true;
    sc_ingest_describe_fields(stage, stream);
    sc_stage_report(stage, "format", json_string("live"));
    sc_stage_report(stage, "samples", json_integer((json_int_t)stream->samples));
    sc_stage_report(stage, "dtype", json_string(sc_dtype_names[stream->type]));
    return true;
}

bool sc_live_read(sc_stage *stage, const sc_request *request, sc_output *out, sc_error *err) {
    SC_CLEANUP(release_fields) gathering rows = {stage, request, sc_output_samples(out)};
    if (!gather(&rows, err))
        return false;
    size_t count = sc_range_length(request->positions);
    sc_ingest view = *(const sc_ingest *)sc_stage_data(stage);
    view.set = sc_traceset_borrow((sc_samples){.rows = count}, rows.fields, "");
    bool read = sc_ingest_read_fields(stage, &view, request->stream, (sc_range){0, count}, out, err);
    sc_traceset_close(view.set);
    return read;
}

static bool serve_stop(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err) {
    (void)request, (void)reply;
    if (!intake)
        return sc_fail(err, "it is not a live source");
    if (intake->options->follow)
        intake->stop_asked = true; /* the follower first takes what is there */
    else
        sc_intake_end(intake, SC_ENDED_BY_USER);
    /* Unanswered until it is on the disk, so that the call is made again after a crash. */
    while (!sc_live_await(stage, SIZE_MAX, 3600).sealed)
        continue;
    return true;
}

const sc_method sc_live_methods[] = {{"stop", &sc__empty__descriptor, serve_stop}, {0}};
