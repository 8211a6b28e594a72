#include "stages/profiler/head_start.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <inttypes.h>
#include <unistd.h>

static sc_head_starts *starts;
static double pass_began;

void sc_head_starts_use(sc_head_starts *given) {
    starts = given;
}

/* The last place at or below a position. There are four to each doubling, so a fifth at most is read again.
 */
static size_t place_below(size_t position) {
    size_t step = 1;
    while (position / step >= 8)
        step *= 2;
    return position - position % step;
}

static bool saves_time(const sc_layout *layout, size_t position) {
    const sc_windows *windows = &layout->profiling->windows;
    return (double)position * windows->count * windows->length >= 4 * sc_layout_bytes(layout);
}

/* Pooled and unpooled runs have the same name where they keep the same sums. The caller frees it. */
static char *path_of(const sc_layout *layout, size_t position) {
    uint64_t shape[] = {layout->by_view, layout->cell_count, layout->classes, layout->kept, layout->moments};
    uint64_t mark = sc_checksum(shape, sizeof shape, 0);
    if (layout->columns)
        mark = sc_checksum(layout->columns, sc_layout_parts(layout) * layout->kept * sizeof(uint32_t), mark);
    const sc_windows *windows = &layout->profiling->windows;
    if (layout->baselines)
        mark = sc_checksum(layout->baselines, windows->count * windows->length * sizeof(double), mark);
    return sc_format("%s/%016" PRIx64 "-%zu", starts->folder, mark, position);
}

static bool load(const sc_layout *layout, const char *path, sc_sums *sums, sc_error *err) {
    size_t size;
    SC_SCOPED char *data = sc_file_read(path, SIZE_MAX, &size, err);
    SC_MESSAGE Sc__Sums *message = data ? sc_message_unpack(&sc__sums__descriptor, data, size, err) : NULL;
    if (!message || !sc_sums_unpack(sums, message, err))
        return sc_wrap(err, "%s", path);
    starts->skipped = sums->ledger.traces;
    sc_stage_consume(layout->profiling->stage, layout->profiling->streams[0]->source, &sums->ledger);
    sc_ledger_clear(&sums->ledger);
    return true;
}

bool sc_head_start_take(const sc_layout *layout, sc_sums *sums, sc_error *err) {
    if (!starts)
        return true;
    pass_began = sc_processor_seconds();
    for (size_t position = layout->profiling->streams[0]->traces;
         !starts->leads && saves_time(layout, position); position = place_below(position - 1)) {
        SC_SCOPED char *path = path_of(layout, position);
        if (access(path, F_OK) == 0)
            return load(layout, path, sums, err);
    }
    return true;
}

bool sc_head_start_leave(const sc_layout *layout, const sc_sums *sums, sc_error *err) {
    if (!starts || !starts->leads)
        return true;
    const sc_stream *stream = layout->profiling->streams[0];
    sc_sums so_far = *sums;
    so_far.ledger = *sc_stage_ledger(layout->profiling->stage, stream->source);
    size_t position = so_far.ledger.traces;
    starts->pace = (sc_processor_seconds() - pass_began) / (double)position;
    if (!saves_time(layout, position) || (position != place_below(position) && position != stream->traces))
        return true;
    sc_bytes packed = sc_sums_pack(&so_far);
    SC_SCOPED uint8_t *data = packed.data;
    SC_SCOPED char *path = path_of(layout, position);
    return sc_file_replace(path, data, packed.size, err);
}
