/* The sums of some traces: making, merging and sending them. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "base/parallel.h"

#include <string.h>

sc_sums *sc_sums_new(const sc_layout *layout) {
    sc_sums *sums = SC_NEW(sc_sums, 1);
    size_t count = layout->cell_count + layout->light_count;
    *sums = (sc_sums){SC_NEW(sc_class_sums *, count), count};
    for (size_t i = 0; i < count; i++)
        sums->cells[i] =
            i < layout->cell_count
                ? sc_class_sums_new(layout->classes, layout->kept, layout->moments)
                : sc_class_sums_new(sc_labels_classes(SC_LABELS_WEIGHT), layout->kept, SC_KEEP_SQUARES);
    return sums;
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

/* The caller frees them. */
static uint8_t *weights_of(const uint8_t *values, size_t count) {
    uint8_t *weights = SC_NEW(uint8_t, count), table[SC_VALUES];
    for (size_t value = 0; value < SC_VALUES; value++)
        table[value] = sc_labels_class(SC_LABELS_WEIGHT, (uint8_t)value);
    for (size_t i = 0; i < count; i++)
        weights[i] = table[values[i]];
    return weights;
}

typedef struct {
    sc_sums *sums;
    const sc_layout *layout;
    const sc_batch *batch;
    const uint8_t *values, *weights;
} addition;

static void add_view(void *context, size_t view, size_t worker) {
    const addition *job = context;
    const sc_layout *layout = job->layout;
    size_t rows = job->batch->samples.rows, windows = layout->profiling->windows.count;
    (void)worker;
    SC_SCOPED double *room =
        layout->columns ? sc_resize(NULL, rows * layout->kept, sc_dtype_size(job->batch->samples.type))
                        : NULL;
    SC_SCOPED double *baseline = layout->baselines ? SC_NEW(double, layout->kept) : NULL;
    sc_samples samples = sc_layout_samples(layout, job->batch, view, room);
    size_t first = view / windows * rows * windows + view % windows;
    const uint8_t *classes = layout->classes == SC_VALUES ? job->values : job->weights;
    sc_class_sums_add_less(job->sums->cells[layout->by_view ? view : sc_layout_part(layout, view)], samples,
                           sc_layout_baseline(layout, layout->baselines, view, baseline),
                           (sc_row_classes){classes + first, windows, job->batch->rejected});
    if (layout->light_count)
        sc_class_sums_add(job->sums->cells[layout->cell_count + view], samples,
                          (sc_row_classes){job->weights + first, windows, job->batch->rejected});
}

static void add_batch(sc_sums *sums, const sc_layout *layout, const sc_batch *batch) {
    enum { WORTH_THREADS = 1 << 12 /* windows */ };
    size_t views = sc_layout_views(layout), count = batch->samples.rows * views;
    SC_SCOPED uint8_t *values = sc_layout_values(layout, batch);
    SC_SCOPED uint8_t *weights =
        layout->classes != SC_VALUES || layout->light_count ? weights_of(values, count) : NULL;
    addition job = {sums, layout, batch, values, weights};
    if (sums->urgent && layout->cell_count == views && count >= WORTH_THREADS)
        sc_parallel_for(views, add_view, &job);
    else
        for (size_t view = 0; view < views; view++)
            add_view(&job, view, 0);
    sc_census_observe(&sums->census, batch);
    sc_ledger_add(&sums->ledger, &batch->ledger);
    sums->last = batch->last;
}

bool sc_sums_read(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions,
                  sc_first_traces *first, sc_error *err) {
    const sc_profiling *profiling = layout->profiling;
    sc_reader *reader = sc_reader_new(
        profiling->stage,
        &(sc_read){.stream = profiling->streams[route], .windows = true, .positions = positions});
    const sc_batch *batch = NULL;
    while (!sc_reader_done(reader) && (batch = sc_reader_next(reader, err))) {
        add_batch(sums, layout, batch);
        if (first)
            sc_first_traces_observe(first, layout, batch);
    }
    sc_reader_free(reader);
    return batch;
}
