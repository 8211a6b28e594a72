/* The profiling traces: their labels, and what is noted about them on the way. */
#include "stages/profiler/profiler.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "stages/common/values.h"

#include <string.h>

bool sc_profiling_uses_labels(const sc_profiling *profiling, const sc_stream *stream) {
    return profiling->own_labels != SC_OWN_UNSAID ||
           (!stream->field_widths[SC_FIELD_KEY] && stream->field_widths[SC_FIELD_LABEL]);
}

static bool same_windows(const sc_windows *a, const sc_windows *b) {
    return a->count == b->count && a->length == b->length &&
           !memcmp(a->sboxes, b->sboxes, a->count * sizeof *a->sboxes) &&
           !memcmp(a->pools, b->pools, a->count * sizeof *a->pools);
}

bool sc_profiling_open(sc_profiling *profiling, sc_error *err) {
    const sc_node *node = sc_stage_node(profiling->stage);
    const sc_windows *windows = &profiling->windows;
    profiling->streams = SC_NEW(const sc_stream *, node->route_count);
    profiling->stream_count = node->route_count;
    profiling->rough = sc_rough_bounds_new(node->route_count);
    for (size_t i = 0; i < node->route_count; i++) {
        const sc_stream *stream = sc_stage_input(profiling->stage, node->routes[i].source, err);
        if (!stream)
            return false;
        profiling->streams[i] = stream;
        if (i == 0)
            profiling->windows = stream->windows;
        if (!same_windows(windows, &stream->windows))
            return sc_refuse(err, "the windows of '%s' and '%s' differ in length, S-boxes or pooling",
                             node->routes[0].source->name, stream->source->name);
        if (sc_profiling_uses_labels(profiling, stream)
                ? !sc_bytes_check(stream, SC_FIELD_LABEL, windows->sboxes, windows->count, err)
                : !sc_values_check(stream, windows->sboxes, windows->count, err))
            return false;
    }
    for (size_t w = 0; w < windows->count; w++)
        profiling->pool_count = SC_MAX(profiling->pool_count, windows->pools[w] + 1);
    return true;
}

void sc_profiling_values(const sc_profiling *profiling, const sc_batch *batch, uint8_t *values) {
    const sc_windows *windows = &profiling->windows;
    if (!sc_profiling_uses_labels(profiling, batch->stream)) {
        sc_batch_values(batch, windows->sboxes, windows->count, values);
        return;
    }
    sc_batch_bytes(batch, SC_FIELD_LABEL, windows->sboxes, windows->count, values);
    for (size_t i = 0; profiling->own_labels == SC_OWN_WEIGHTS && i < batch->samples.rows * windows->count;
         i++)
        values[i] = (uint8_t)((1u << SC_MIN(values[i], 8)) - 1); /* some value of that weight */
}

bool sc_profiling_check_labels(const sc_profiling *profiling, sc_error *err) {
    enum { TRACES = 1024, TELLING_LABELS = 16 };
    const sc_stream *stream = profiling->streams[0];
    if (profiling->own_labels == SC_OWN_WEIGHTS || !sc_profiling_uses_labels(profiling, stream))
        return true;
    sc_reader *reader = sc_reader_new(
        profiling->stage, &(sc_read){.stream = stream, .windows = true, .positions = {0, TRACES}});
    const sc_batch *batch = NULL;
    size_t windows = profiling->windows.count, labels = 0, above_eight = 0;
    while (!above_eight && !sc_reader_done(reader) && (batch = sc_reader_next(reader, err))) {
        SC_SCOPED uint8_t *values = SC_NEW(uint8_t, (batch->samples.rows * windows));
        sc_profiling_values(profiling, batch, values);
        for (size_t at = 0; at < batch->samples.rows * windows; at++) {
            labels += !batch->rejected[at / windows];
            above_eight += !batch->rejected[at / windows] && values[at] > 8;
        }
    }
    sc_reader_free(reader);
    if (batch && !above_eight && labels >= TELLING_LABELS)
        return sc_refuse(err, "no label is above 8; if they are Hamming weights, set 'own_labels: weights' "
                              "and 'labels: hamming-weight'");
    return batch;
}

static void note_key(sc_census *census, uint64_t checksum) {
    census->keys_vary |= census->key_checksum && checksum && checksum != census->key_checksum;
    if (!census->key_checksum)
        census->key_checksum = checksum;
}

void sc_census_observe(sc_census *census, const sc_tame_reader *reader) {
    const sc_batch *batch = &reader->batch;
    census->wild_samples += reader->replaced;
    census->interference |= reader->interference;
    sc_field keys = batch->fields[SC_FIELD_KEY];
    const uint8_t *first_key = NULL;
    census->marks = sc_resize(census->marks, census->mark_count + batch->samples.rows + 1, sizeof(uint64_t));
    for (size_t row = 0; row < batch->samples.rows; row++) {
        if (batch->rejected[row])
            continue;
        census->traces++;
        if (sc_profile_marks_position(batch->first + row))
            census->marks[census->mark_count++] = sc_profile_mark(batch, row);
        if (!keys.width || census->keys_vary)
            continue;
        if (!first_key)
            note_key(census, sc_checksum(first_key = sc_field_row(keys, row), keys.width, 0) | 1);
        census->keys_vary |= memcmp(first_key, sc_field_row(keys, row), keys.width) != 0;
    }
}

void sc_census_add(sc_census *census, const sc_census *later) {
    census->marks = sc_resize(census->marks, census->mark_count + later->mark_count + 1, sizeof(uint64_t));
    for (size_t i = 0; i < later->mark_count; i++)
        census->marks[census->mark_count++] = later->marks[i];
    census->traces += later->traces;
    census->wild_samples += later->wild_samples;
    census->interference |= later->interference;
    census->keys_vary |= later->keys_vary;
    note_key(census, later->key_checksum);
}

void sc_census_clear(sc_census *census) {
    free(census->marks);
    *census = (sc_census){0};
}

sc_bytes sc_census_pack(const sc_census *census) {
    Sc__Census message = SC__CENSUS__INIT;
    message.marks = census->marks;
    message.n_marks = census->mark_count;
    message.key_checksum = census->key_checksum;
    message.keys_vary = census->keys_vary;
    message.traces = census->traces;
    message.wild_samples = census->wild_samples;
    message.interference = census->interference;
    return sc_message_pack(&message);
}

bool sc_census_add_packed(sc_census *census, sc_bytes packed, sc_error *err) {
    SC_MESSAGE Sc__Census *message =
        sc_message_unpack(&sc__census__descriptor, packed.data, packed.size, err);
    if (message)
        sc_census_add(census,
                      &(sc_census){message->traces, message->marks, message->n_marks, message->key_checksum,
                                   message->keys_vary, message->wild_samples, message->interference});
    return message;
}
