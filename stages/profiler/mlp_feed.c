#include "stages/profiler/mlp_feed.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

enum { SLICES_IN_PART = 16 };

typedef enum { TRAINING, HELD_OUT, SETS } set_id;

typedef struct {
    char *samples;
    uint8_t *labels;
    uint32_t *windows;
    size_t count, room;
} row_store;

struct sc_feed {
    const sc_profiling *profiling;
    const double *baselines;
    double held_out;
    sc_dtype type;
    size_t row_bytes;
    size_t capacity, traces; /* of the part in hand */
    row_store *stores[SETS]; /* by pool */
    bool whole;              /* the part in hand is all there is */
};

typedef struct {
    sc_feed *feed;
    set_id set;
    sc_feed_job *job;
    void *context;
    bool keeps_both; /* sets */
    sc_census *census;
    size_t parts; /* served so far */
} pass;

sc_feed *sc_feed_new(const sc_profiling *profiling, const double *baselines, double held_out, size_t bytes,
                     sc_error *err) {
    sc_dtype type = profiling->streams[0]->type;
    double traces = 0;
    for (size_t i = 0; i < profiling->stream_count; i++) {
        type = profiling->streams[i]->type == type ? type : SC_F64;
        traces += (double)profiling->streams[i]->traces;
    }
    type = baselines ? SC_F32 : type;
    size_t row_bytes = profiling->windows.length * sc_dtype_size(type);
    /* A row also has a label, a window and a place in the random order. */
    size_t trace_bytes = profiling->windows.count * (row_bytes + 9);
    size_t capacity = SC_MAX(bytes / trace_bytes / SLICES_IN_PART, 1) * SLICES_IN_PART;
    if (!sc_memory_fits(fmin(traces, (double)capacity) * (double)trace_bytes, "what 'mlp.memory' allows",
                        err))
        return NULL;
    sc_feed *feed = SC_NEW(sc_feed, 1);
    *feed = (sc_feed){profiling, baselines, held_out, type, row_bytes, capacity};
    for (set_id set = 0; set < SETS; set++)
        feed->stores[set] = SC_NEW(row_store, profiling->pool_count);
    return feed;
}

static void drop_rows(sc_feed *feed, set_id set) {
    for (size_t pool = 0; pool < feed->profiling->pool_count; pool++) {
        row_store *store = &feed->stores[set][pool];
        free(store->samples);
        free(store->labels);
        free(store->windows);
        *store = (row_store){0};
    }
}

void sc_feed_free(sc_feed *feed) {
    for (set_id set = 0; feed && set < SETS; set++) {
        drop_rows(feed, set);
        free(feed->stores[set]);
    }
    free(feed);
}

static void serve_pool(void *context, size_t pool, size_t worker) {
    (void)worker;
    const pass *now = context;
    const sc_feed *feed = now->feed;
    const row_store *store = &feed->stores[now->set][pool];
    sc_samples rows = {store->samples, feed->type, store->count, feed->profiling->windows.length,
                       feed->row_bytes};
    now->job(now->context, pool, (sc_mlp_examples){rows, store->labels}, store->windows);
}

static void serve(pass *now) {
    sc_feed *feed = now->feed;
    sc_parallel_for(feed->profiling->pool_count, serve_pool, now);
    now->parts++;
    feed->traces = 0;
    for (set_id set = 0; !feed->whole && set < SETS; set++)
        drop_rows(feed, set);
}

static void *add_row(row_store *store, size_t row_bytes, uint8_t label, uint32_t window) {
    if (store->count == store->room) {
        store->room += store->room / 4 + 64;
        store->samples = sc_resize(store->samples, store->room, row_bytes);
        store->labels = sc_resize(store->labels, store->room, sizeof *store->labels);
        store->windows = sc_resize(store->windows, store->room, sizeof *store->windows);
    }
    store->labels[store->count] = label;
    store->windows[store->count] = window;
    return store->samples + store->count++ * row_bytes;
}

/* Held-out traces are evenly spread, and the same however many traces follow. */
static set_id set_of(const sc_feed *feed, size_t position) {
    return floor((double)(position + 1) * feed->held_out) > floor((double)position * feed->held_out)
               ? HELD_OUT
               : TRAINING;
}

static void subtract(const void *from, sc_dtype type, const double *baseline, size_t length, float *to) {
    SC_SCOPED double *wide = SC_NEW(double, length);
    sc_to_f64(from, type, length, wide);
    for (size_t i = 0; i < length; i++)
        to[i] = (float)(wide[i] - baseline[i]);
}

static void add_trace(sc_feed *feed, set_id set, const sc_batch *batch, size_t row, const uint8_t *values) {
    const sc_windows *windows = &feed->profiling->windows;
    for (uint32_t w = 0; w < windows->count; w++) {
        const void *from = sc_samples_at(batch->samples, row, batch->offsets[w]);
        void *to = add_row(&feed->stores[set][windows->pools[w]], feed->row_bytes,
                           sc_labels_class(feed->profiling->labels, values[w]), w);
        if (feed->baselines)
            subtract(from, batch->samples.type, feed->baselines + w * windows->length, windows->length, to);
        else if (batch->samples.type == feed->type)
            memcpy(to, from, feed->row_bytes);
        else
            sc_to_f64(from, batch->samples.type, windows->length, to);
    }
}

static void add_batch(pass *now, const sc_tame_reader *reader) {
    const sc_batch *batch = &reader->batch;
    sc_feed *feed = now->feed;
    size_t windows = feed->profiling->windows.count;
    SC_SCOPED uint8_t *values = SC_NEW(uint8_t, batch->samples.rows * windows);
    sc_profiling_values(feed->profiling, batch, values);
    if (now->census) {
        sc_census_observe(now->census, reader);
        sc_stage_consume(feed->profiling->stage, batch->stream->source, &batch->ledger);
    }
    for (size_t row = 0; row < batch->samples.rows; row++, feed->traces++) {
        if (feed->traces == feed->capacity)
            serve(now);
        set_id set = set_of(feed, batch->first + row);
        if (!batch->rejected[row] && (set == now->set || now->keeps_both))
            add_trace(feed, set, batch, row, values + row * windows);
    }
}

static bool read_slice(pass *now, const sc_stream *stream, sc_range positions, sc_error *err) {
    sc_tame_reader reader = sc_tame_open(now->feed->profiling, stream, positions);
    bool ok = true;
    while (ok && !sc_reader_done(reader.source)) {
        ok = sc_tame_next(&reader, err);
        if (ok)
            add_batch(now, &reader);
    }
    sc_tame_close(&reader);
    return ok;
}

static bool read_in_order(pass *now, sc_error *err) {
    const sc_profiling *profiling = now->feed->profiling;
    for (size_t i = 0; i < profiling->stream_count; i++)
        if (!read_slice(now, profiling->streams[i], (sc_range){0, SIZE_MAX}, err))
            return false;
    now->feed->whole = now->keeps_both && !now->parts;
    serve(now);
    return true;
}

typedef struct {
    const sc_stream *stream;
    sc_range positions;
} slice;

static size_t traces_of(const sc_profiling *profiling, size_t i) {
    return sc_stage_ledger(profiling->stage, profiling->streams[i]->source)->traces;
}

static bool read_shuffled(pass *now, uint64_t seed, sc_error *err) {
    const sc_profiling *profiling = now->feed->profiling;
    size_t length = now->feed->capacity / SLICES_IN_PART, count = 0;
    SC_SCOPED slice *slices = NULL;
    for (size_t i = 0; i < profiling->stream_count; i++)
        for (size_t first = 0; first < traces_of(profiling, i); first += length)
            *SC_APPEND(slices, count) = (slice){profiling->streams[i], {first, first + length}};
    SC_SCOPED uint32_t *order = SC_NEW(uint32_t, count);
    sc_random_order(&(sc_random){.seed = seed}, order, count);
    for (size_t i = 0; i < count; i++)
        if (!read_slice(now, slices[order[i]].stream, slices[order[i]].positions, err))
            return false;
    serve(now);
    return true;
}

bool sc_feed_first(sc_feed *feed, sc_census *census, sc_feed_job *job, void *context, sc_error *err) {
    return read_in_order(&(pass){feed, TRAINING, job, context, .keeps_both = true, .census = census}, err);
}

static bool later_pass(pass now, uint64_t seed, sc_error *err) {
    sc_feed *feed = now.feed;
    if (feed->whole) {
        serve(&now);
        return true;
    }
    size_t traces = 0;
    for (size_t i = 0; i < feed->profiling->stream_count; i++)
        traces += traces_of(feed->profiling, i);
    now.keeps_both = traces <= feed->capacity; /* they were in hand before a restart */
    return now.keeps_both || now.set == HELD_OUT ? read_in_order(&now, err) : read_shuffled(&now, seed, err);
}

bool sc_feed_training(sc_feed *feed, uint64_t seed, sc_feed_job *job, void *context, sc_error *err) {
    return later_pass((pass){feed, TRAINING, job, context}, seed, err);
}

bool sc_feed_held_out(sc_feed *feed, sc_feed_job *job, void *context, sc_error *err) {
    return later_pass((pass){feed, HELD_OUT, job, context}, 0, err);
}
