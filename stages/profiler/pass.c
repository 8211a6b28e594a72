/* One pass over a source. Chunks are summed wherever there is a free thread, each from zero, and merged in
 * order, so that no bit depends on the number of threads or replicas. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "base/parallel.h"

#include <pthread.h>

enum {
    FIRST_RUNG = 32,
    DIRECT_TRACES = 1 << 11,
    MOST_CHUNK_TRACES = 1 << 15,
    LEAST_CHUNK_TRACES = 1 << 10,
    CHUNK_SAMPLES = 1 << 27,     /* of whole traces, which a filter on the way may have to read */
    BYTES_IN_FLIGHT = 128 << 20, /* for each replica */
};

bool sc_is_rung(size_t positions) {
    return positions >= FIRST_RUNG && !(positions & (positions - 1));
}

typedef struct {
    sc_sums *sums;
    bool ready, ok;
    sc_error error;
} slot;

typedef struct {
    const sc_layout *layout;
    size_t route, before, end;
    size_t least_chunk, most_chunk; /* traces, between rungs */
    sc_pass_sink sink;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t position, claimed, taken; /* the start of the next chunk; chunks begun; chunks handed on */
    size_t lanes_started, lanes_running;
    slot *slots; /* a ring */
    size_t slot_count;
} pass;

/* Four chunks to each doubling keep all threads busy to the end. */
static sc_range claim_chunk(pass *p) {
    size_t first = p->position, rung = FIRST_RUNG, size = p->least_chunk;
    while (rung <= p->before + first)
        rung *= 2;
    while (size < p->most_chunk && 8 * size <= first)
        size *= 2;
    size_t end = SC_MIN(first - first % size + size, rung - p->before);
    p->position = SC_MIN(end, p->end);
    return (sc_range){first, p->position};
}

static bool sum_chunk(const pass *p, size_t replica, sc_range positions, sc_sums *sums, sc_error *err) {
    const sc_layout *layout = p->layout;
    bool shared = layout->sharers > 1 && !layout->pilot && !layout->profiling->streams[p->route]->live;
    if (replica == 0 && !shared)
        return sc_sums_make(sums, layout, p->route, positions, err);
    Sc__SumsRequest request = SC__SUMS_REQUEST__INIT;
    request.route = (uint32_t)p->route;
    request.first = positions.first;
    request.end = positions.end;
    request.columns = layout->columns;
    request.n_columns = layout->columns ? sc_layout_parts(layout) * layout->kept : 0;
    request.baselines = layout->baselines;
    request.n_baselines =
        layout->baselines ? layout->profiling->windows.count * layout->profiling->windows.length : 0;
    request.pilot = layout->pilot;
    request.sharers = shared ? (uint32_t)layout->sharers : 1;
    sc_stage *stage = layout->profiling->stage;
    SC_MESSAGE Sc__Sums *reply = sc_stage_call(stage, shared ? layout->host : sc_stage_node(stage), replica,
                                               "sums", &request, &sc__sums__descriptor, err);
    return reply && sc_sums_unpack(sums, reply, err);
}

static void *run_lane(void *argument) {
    pass *p = argument;
    pthread_mutex_lock(&p->lock);
    size_t replica = p->lanes_started++ % sc_stage_node(p->layout->profiling->stage)->replicas;
    while (p->position < p->end) {
        if (p->claimed == p->taken + p->slot_count) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        slot *mine = &p->slots[p->claimed++ % p->slot_count];
        sc_range positions = claim_chunk(p);
        pthread_mutex_unlock(&p->lock);
        if (!mine->sums)
            mine->sums = sc_sums_new(p->layout);
        mine->ok = sum_chunk(p, replica, positions, mine->sums, &mine->error);
        pthread_mutex_lock(&p->lock);
        mine->ready = true;
        pthread_cond_broadcast(&p->changed);
    }
    p->lanes_running--;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static bool take_chunk(const pass *p, const sc_sums *chunk, sc_error *err) {
    sc_sums_add(p->sink.total, chunk);
    return p->sink.take(p->sink.context, chunk, err);
}

static bool take_in_order(pass *p, sc_error *err) {
    bool ok = true;
    pthread_mutex_lock(&p->lock);
    while (p->lanes_running || (ok && p->taken < p->claimed)) {
        slot *next = &p->slots[p->taken % p->slot_count];
        if (!ok || !next->ready) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        pthread_mutex_unlock(&p->lock);
        if (!next->ok)
            *err = next->error;
        ok = next->ok && take_chunk(p, next->sums, err);
        pthread_mutex_lock(&p->lock);
        next->ready = false;
        p->taken++;
        if (!ok)
            p->end = p->position;
        pthread_cond_broadcast(&p->changed);
    }
    pthread_mutex_unlock(&p->lock);
    return ok;
}

static bool pass_in_parallel(pass *p, sc_error *err) {
    size_t affordable = (size_t)(BYTES_IN_FLIGHT / sc_layout_bytes(p->layout));
    size_t replicas = sc_stage_node(p->layout->profiling->stage)->replicas;
    size_t lanes = p->lanes_running = replicas * SC_MAX(1, SC_MIN(sc_threads(), affordable));
    p->slot_count = SC_MAX(lanes, SC_MIN(2 * lanes, affordable / 2));
    SC_SCOPED slot *slots = p->slots = SC_NEW(slot, p->slot_count);
    for (size_t lane = 0; lane < lanes; lane++)
        sc_thread_start(run_lane, p);
    bool ok = take_in_order(p, err);
    for (size_t i = 0; i < p->slot_count; i++)
        sc_sums_free(slots[i].sums);
    return ok;
}

/* A live source's end is not known ahead, and its pace is the oscilloscope's. */
static bool pass_live(pass *p, sc_error *err) {
    sc_sums *sums = sc_sums_new(p->layout);
    bool ok = true;
    while (ok && !sums->last && p->position < p->end)
        ok = sum_chunk(p, 0, claim_chunk(p), sums, err) && take_chunk(p, sums, err);
    sc_sums_free(sums);
    return ok;
}

/* The first chunks are so short that clearing and merging them would take longer than summing them, unless
 * many windows share their sums. */
static bool pass_directly(pass *p, sc_error *err) {
    bool ok = true;
    size_t direct = p->layout->shared ? FIRST_RUNG : DIRECT_TRACES;
    while (ok && p->position < p->end && p->before + p->position < direct) {
        sc_sums chunk = {p->sink.total->cells, p->sink.total->cell_count, .urgent = true};
        ok = sc_sums_read(&chunk, p->layout, p->route, claim_chunk(p), p->sink.first, err);
        sc_census_add(&p->sink.total->census, &chunk.census);
        ok = ok && p->sink.take(p->sink.context, &chunk, err);
        if (chunk.last)
            p->end = p->position;
        sc_sums_clear_accounts(&chunk);
    }
    return ok;
}

bool sc_pass(const sc_layout *layout, size_t route, sc_range positions, size_t before, sc_pass_sink sink,
             sc_error *err) {
    const sc_stream *stream = layout->profiling->streams[route];
    pass p = {.layout = layout,
              .route = route,
              .before = before,
              .position = positions.first,
              .end = stream->live ? positions.end : SC_MIN(positions.end, stream->traces),
              .least_chunk = LEAST_CHUNK_TRACES,
              .most_chunk = MOST_CHUNK_TRACES,
              .sink = sink,
              .lock = PTHREAD_MUTEX_INITIALIZER,
              .changed = PTHREAD_COND_INITIALIZER};
    while (p.most_chunk > LEAST_CHUNK_TRACES && p.most_chunk * stream->samples > CHUNK_SAMPLES)
        p.most_chunk /= 2;
    /* A chunk has many more samples than sums to merge. */
    double samples = (double)sc_layout_views(layout) * layout->kept;
    while (p.least_chunk < p.most_chunk && p.least_chunk * samples < 2 * sc_layout_bytes(layout))
        p.least_chunk *= 2;
    if (!pass_directly(&p, err))
        return false;
    return p.position >= p.end || (stream->live ? pass_live(&p, err) : pass_in_parallel(&p, err));
}
