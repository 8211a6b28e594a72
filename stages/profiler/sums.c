/* The sums of some traces: making, merging and sending them. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "base/parallel.h"

#include <string.h>

sc_sums *sc_sums_new(const sc_layout *layout) {
    sc_sums *sums = SC_NEW(sc_sums, 1);
    size_t parts = layout->cell_count, count = layout->shared ? 3 * parts : parts;
    *sums = (sc_sums){SC_NEW(sc_class_sums *, count), count};
    for (size_t i = 0; i < parts && !layout->shared; i++)
        sums->cells[i] = sc_class_sums_new(layout->classes, layout->kept, layout->moments);
    for (size_t i = 0; i < parts && layout->shared; i++) {
        size_t windows = sc_pool_size(&layout->profiling->windows, i % layout->profiling->pool_count);
        sc_pooled_sums made = sc_pooled_sums_new(windows, layout->classes, layout->kept, layout->moments);
        sums->cells[i] = made.classes;
        sums->cells[parts + i] = made.totals;
        sums->cells[2 * parts + i] = made.bits;
    }
    return sums;
}

sc_pooled_sums sc_sums_of_part(const sc_sums *sums, size_t part) {
    size_t parts = sums->cell_count / 3;
    return (sc_pooled_sums){sums->cells[part], sums->cells[parts + part], sums->cells[2 * parts + part]};
}

void sc_sums_clear_accounts(sc_sums *sums) {
    sc_census_clear(&sums->census);
    sc_ledger_clear(&sums->ledger);
}

void sc_sums_clear(sc_sums *sums) {
    sc_sums_clear_accounts(sums);
    for (size_t i = 0; i < sums->cell_count; i++)
        sc_class_sums_clear(sums->cells[i]);
}

void sc_sums_free(sc_sums *sums) {
    if (!sums)
        return;
    for (size_t i = 0; i < sums->cell_count; i++)
        free(sums->cells[i]);
    free(sums->cells);
    sc_sums_clear_accounts(sums);
    free(sums);
}

void sc_sums_add(sc_sums *sums, const sc_sums *later) {
    for (size_t i = 0; i < sums->cell_count; i++)
        sc_class_sums_merge(sums->cells[i], later->cells[i], 1);
    sc_census_add(&sums->census, &later->census);
}

sc_bytes sc_sums_pack(const sc_sums *sums) {
    Sc__Sums message = SC__SUMS__INIT;
    SC_SCOPED ProtobufCBinaryData *cells = message.sums = SC_NEW(ProtobufCBinaryData, sums->cell_count);
    for (const sc_class_sums *cell; message.n_sums < sums->cell_count; message.n_sums++) {
        cell = sums->cells[message.n_sums];
        cells[message.n_sums] =
            (ProtobufCBinaryData){cell->value_count * sizeof(double), (uint8_t *)cell->values};
    }
    sc_bytes census = sc_census_pack(&sums->census), ledger = sc_ledger_pack(&sums->ledger);
    message.census = (ProtobufCBinaryData){census.size, census.data};
    message.ledger = (ProtobufCBinaryData){ledger.size, ledger.data};
    message.last = sums->last;
    message.route = (uint32_t)sums->route;
    sc_bytes packed = sc_message_pack(&message);
    free(census.data);
    free(ledger.data);
    return packed;
}

bool sc_sums_unpack(sc_sums *sums, const Sc__Sums *message, sc_error *err) {
    for (size_t i = 0; i < sums->cell_count; i++) {
        if (message->n_sums != sums->cell_count ||
            message->sums[i].len != sums->cells[i]->value_count * sizeof(double))
            return sc_fail(err, "the sums that were stored or sent have another shape");
        memcpy(sums->cells[i]->values, message->sums[i].data, message->sums[i].len);
    }
    sc_sums_clear_accounts(sums);
    sums->last = message->last;
    sums->route = message->route;
    return sc_census_add_packed(&sums->census, (sc_bytes){message->census.data, message->census.len}, err) &&
           sc_ledger_add_packed(&sums->ledger, message->ledger.data, message->ledger.len, err);
}

typedef struct {
    sc_sums *sums;
    const sc_layout *layout;
    const sc_tame_reader *reader;
    const uint8_t *values, *weights;
} addition;

static void add_view(void *context, size_t view, size_t worker) {
    const addition *job = context;
    const sc_layout *layout = job->layout;
    const sc_batch *batch = &job->reader->batch;
    size_t rows = batch->samples.rows, windows = layout->profiling->windows.count;
    (void)worker;
    SC_SCOPED double *room =
        layout->columns ? sc_resize(NULL, rows * layout->kept, sc_dtype_size(batch->samples.type)) : NULL;
    SC_SCOPED double *baseline = layout->baselines ? SC_NEW(double, layout->kept) : NULL;
    sc_samples samples = sc_layout_samples(layout, batch, view, room);
    size_t first = view / windows * rows * windows + view % windows;
    const uint8_t *classes = layout->classes == SC_VALUES ? job->values : job->weights;
    sc_class_sums_add_less(job->sums->cells[layout->by_view ? view : sc_layout_part(layout, view)], samples,
                           sc_layout_baseline(layout, layout->baselines, view, baseline),
                           (sc_row_classes){classes + first, windows, batch->rejected});
    if (job->reader->trusting && view < windows)
        sc_tame_check(job->reader, view);
}

static void add_parts(sc_sums *sums, const sc_layout *layout, const sc_tame_reader *reader,
                      const uint8_t *values) {
    const sc_batch *batch = &reader->batch;
    const sc_profiling *profiling = layout->profiling;
    for (size_t part = 0; part < layout->cell_count; part++) {
        sc_pool_view view = {&profiling->windows, part % profiling->pool_count,
                             layout->columns ? layout->columns + part * layout->kept : NULL,
                             layout->baselines};
        size_t share = part / profiling->pool_count;
        sc_pool_batch(sc_sums_of_part(sums, part), view, batch,
                      values + share * batch->samples.rows * profiling->windows.count);
    }
}

static void add_views(sc_sums *sums, const sc_layout *layout, const sc_tame_reader *reader,
                      const uint8_t *values) {
    const sc_batch *batch = &reader->batch;
    enum { WORTH_THREADS = 1 << 12 /* windows */ };
    size_t views = sc_layout_views(layout), count = batch->samples.rows * views;
    SC_SCOPED uint8_t *weights = layout->classes != SC_VALUES ? sc_weights_of(values, count) : NULL;
    addition job = {sums, layout, reader, values, weights};
    if (sums->urgent && layout->cell_count == views && count >= WORTH_THREADS)
        sc_parallel_for(views, add_view, &job);
    else
        for (size_t view = 0; view < views; view++)
            add_view(&job, view, 0);
}

static void add_batch(sc_sums *sums, const sc_layout *layout, const sc_tame_reader *reader) {
    const sc_batch *batch = &reader->batch;
    SC_SCOPED uint8_t *values = sc_layout_values(layout, batch);
    (layout->shared ? add_parts : add_views)(sums, layout, reader, values);
    sc_census_observe(&sums->census, reader);
    sc_ledger_add(&sums->ledger, &batch->ledger);
    sums->last = batch->last;
}

static sc_range kept_span(const sc_layout *layout) {
    sc_range span = {SIZE_MAX, 0};
    for (size_t i = 0; layout->columns && i < sc_layout_parts(layout) * layout->kept; i++)
        span = (sc_range){SC_MIN(span.first, (size_t)layout->columns[i]),
                          SC_MAX(span.end, layout->columns[i] + (size_t)1)};
    return layout->columns ? span : (sc_range){0, layout->kept};
}

static bool read_sums(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions,
                      sc_first_traces *first, bool trusting, sc_error *err) {
    const sc_profiling *profiling = layout->profiling;
    sc_tame_reader reader = sc_tame_open(profiling, profiling->streams[route], positions);
    reader.trusting = trusting;
    if (!first)
        reader.wanted = kept_span(layout);
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader.source) && (batch = sc_tame_next(&reader, err))) {
        add_batch(sums, layout, &reader);
        if (first)
            sc_first_traces_observe(first, layout, batch);
        if (trusting && sc_source_has_suspects(profiling, route))
            break;
    }
    sc_tame_close(&reader);
    return batch;
}

bool sc_sums_read(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions,
                  sc_first_traces *first, sc_error *err) {
    return read_sums(sums, layout, route, positions, first, false, err);
}

/* Most sources have no glitch, and a wide window that is summed by itself costs less to check afterwards. */
bool sc_sums_make(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions, sc_error *err) {
    enum { WIDE_SAMPLES = 16 };
    if (!layout->shared && sc_range_length(kept_span(layout)) >= WIDE_SAMPLES &&
        !sc_source_has_suspects(layout->profiling, route)) {
        sc_sums_clear(sums);
        bool ok = read_sums(sums, layout, route, positions, NULL, true, err);
        if (!ok || !sc_source_has_suspects(layout->profiling, route))
            return ok;
    }
    sc_sums_clear(sums);
    return sc_sums_read(sums, layout, route, positions, NULL, err);
}
