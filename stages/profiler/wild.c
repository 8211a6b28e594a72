/* A few glitches would pass for most of the noise. A sample is suspect if it lies beyond rough bounds from
 * its source's first traces. It is then judged among a fixed stretch of its neighbours, so a drift is no
 * glitch. */
#include "base/memory.h"
#include "stages/profiler/profiler.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_STRETCH_TRACES = 1024, BLOCKS_IN_STRETCH = 4 };

struct sc_rough_bounds {
    pthread_mutex_t lock;
    sc_bounds *bounds;
    atomic_bool crossed; /* as a trusting reader found */
};

sc_rough_bounds *sc_rough_bounds_new(size_t sources) {
    sc_rough_bounds *rough = SC_NEW(sc_rough_bounds, sources);
    for (size_t i = 0; i < sources; i++)
        pthread_mutex_init(&rough[i].lock, NULL);
    return rough;
}

sc_tame_reader sc_tame_open(const sc_profiling *profiling, const sc_stream *stream, sc_range positions) {
    sc_read read = {.stream = stream, .windows = true, .positions = positions};
    size_t stretch = SC_MAX(BLOCKS_IN_STRETCH * sc_read_block(&read), (size_t)SC_ROUGH_ROWS);
    size_t route = 0;
    while (profiling->streams[route] != stream)
        route++;
    return (sc_tame_reader){profiling,
                            &profiling->rough[route],
                            sc_reader_new(profiling->stage, &read),
                            {0, profiling->windows.length},
                            SC_MIN(stretch, (size_t)MOST_STRETCH_TRACES)};
}

void sc_tame_close(sc_tame_reader *reader) {
    sc_reader_free(reader->source);
    sc_reader_free(reader->again);
    free(reader->copy);
}

/* Those positions as one batch, of a reader that the caller frees. */
static const sc_batch *read_at_once(const sc_tame_reader *self, sc_range positions, sc_reader **reader,
                                    sc_error *err) {
    *reader = sc_reader_new(self->profiling->stage, &(sc_read){.stream = self->batch.stream,
                                                               .windows = true,
                                                               .positions = positions,
                                                               .block = positions.end});
    return sc_reader_next(*reader, err);
}

static const sc_bounds *rough_bounds(const sc_tame_reader *self, sc_error *err) {
    const sc_batch *first = &self->batch;
    sc_rough_bounds *rough = self->rough;
    pthread_mutex_lock(&rough->lock);
    sc_reader *reader = NULL;
    if (!rough->bounds && (first->first || (first->samples.rows < SC_ROUGH_ROWS && !first->last)))
        first = read_at_once(self, (sc_range){0, SC_ROUGH_ROWS}, &reader, err);
    if (!rough->bounds && first)
        rough->bounds = sc_bounds_rough(sc_batch_windows(first));
    const sc_bounds *bounds = rough->bounds;
    pthread_mutex_unlock(&rough->lock);
    sc_reader_free(reader);
    return bounds;
}

typedef struct {
    sc_window_rows rows;
    const uint8_t *values;  /* rows x windows */
    const sc_bounds *rough; /* from the first of these rows */
} neighbourhood;

static double departure(const neighbourhood *among, size_t row, size_t column) {
    double sample;
    sc_to_f64(sc_samples_at(among->rows.samples, row, sc_column_place(among->rows, column)),
              among->rows.samples.type, 1, &sample);
    return sample - (among->rough->low[column] + among->rough->high[column]) / 2;
}

/* A rare value, such as zero, may leak far more than the others. Then most windows with that value, of this
 * S-box or of all, go the same way at this sample. */
static bool is_leakage(const neighbourhood *among, size_t row, size_t column) {
    size_t windows = among->rows.count, length = among->rows.length, own = row * windows + column / length;
    double far = departure(among, row, column);
    long votes = 0, own_votes = 0;
    const uint8_t *values = among->values, *end = values + among->rows.samples.rows * windows;
    for (const uint8_t *next = values; (next = memchr(next, values[own], (size_t)(end - next))); next++) {
        size_t at = (size_t)(next - values);
        if (at == own || among->rows.rejected[at / windows])
            continue;
        int vote =
            departure(among, at / windows, at % windows * length + column % length) / far > 0.5 ? 1 : -1;
        votes += vote;
        own_votes += at % windows == own % windows ? vote : 0;
    }
    return SC_MAX(votes, own_votes) > 1; /* two glitches can share a value by chance */
}

static void replace(sc_tame_reader *self, size_t row, size_t column, double value) {
    sc_samples *samples = &self->batch.samples;
    if (!self->replaced++) {
        size_t bytes = samples->cols * sc_dtype_size(samples->type);
        self->copy = sc_resize(self->copy, samples->rows, bytes);
        for (size_t r = 0; r < samples->rows; r++)
            memcpy((char *)self->copy + r * bytes, sc_samples_at(*samples, r, 0), bytes);
        *samples = (sc_samples){self->copy, samples->type, samples->rows, samples->cols, bytes};
    }
    sc_column_write(sc_batch_windows(&self->batch), column, row, value);
}

/* Interference that strikes trace after trace is part of the noise. A model learns to cancel it, and does
 * worse if its peaks are cut out, so then only far greater ones are wild. */
static double tolerance(const neighbourhood *among, double *samples) {
    enum { COMMON_ONE_IN = 16 };
    size_t count = among->rows.samples.rows, struck_count = 0;
    SC_SCOPED sc_bounds *extremes = sc_bounds_of(among->rows, (sc_range){0, among->rows.length});
    SC_SCOPED bool *struck = SC_NEW(bool, count);
    for (size_t c = 0; c < extremes->columns; c++) {
        if (!sc_bounds_cross(extremes, among->rough, c))
            continue;
        sc_column_read(among->rows, c, samples);
        for (size_t row = 0; row < count; row++)
            if (!struck[row] && sc_is_beyond(among->rough, c, samples[row])) {
                struck[row] = true;
                if (++struck_count > count / COMMON_ONE_IN + 2)
                    return SC_INTERFERENCE_TOLERANCE;
            }
    }
    return 1;
}

/* The suspects at some positions, which lie both in the batch and among the neighbours. */
static void judge(sc_tame_reader *self, sc_range positions, const sc_bounds *extremes, const sc_bounds *rough,
                  const sc_batch *neighbours) {
    size_t count = neighbours->samples.rows;
    SC_SCOPED uint8_t *values = SC_NEW(uint8_t, (count * self->profiling->windows.count));
    sc_profiling_values(self->profiling, neighbours, values);
    SC_SCOPED sc_bounds *local = sc_bounds_rough(sc_batch_windows(neighbours));
    neighbourhood among = {sc_batch_windows(neighbours), values, local};
    SC_SCOPED double *samples = SC_NEW(double, count);
    double tolerated = tolerance(&among, samples);
    for (size_t c = 0; c < rough->columns; c++) {
        if (!sc_bounds_cross(extremes, rough, c) || !sc_bounds_cross(extremes, local, c))
            continue;
        sc_column_read(among.rows, c, samples);
        sc_usual usual = sc_usual_among(samples, count, 0);
        for (size_t position = positions.first; position < positions.end; position++) {
            size_t row = position - neighbours->first;
            double x = samples[row];
            if (!(fabs(x - usual.centre) > usual.reach) || !sc_is_beyond(rough, c, x) ||
                !sc_is_beyond(local, c, x) || is_leakage(&among, row, c))
                continue;
            if (fabs(x - usual.centre) > tolerated * usual.reach)
                replace(self, position - self->batch.first, c,
                        sc_nearest_among(samples, count, usual.centre));
            else
                self->interference = true;
        }
    }
}

static sc_bounds *extremes_at(const sc_tame_reader *self, sc_range positions) {
    sc_window_rows rows = sc_batch_windows(&self->batch);
    sc_range part = {positions.first - self->batch.first, positions.end - self->batch.first};
    rows.samples = sc_samples_part(rows.samples, part, (sc_range){0, rows.samples.cols});
    rows.rejected += part.first;
    return sc_bounds_of(rows, self->wanted);
}

static sc_batch rows_of(sc_batch batch, sc_range rows) {
    batch.first += rows.first;
    batch.samples = sc_samples_part(batch.samples, rows, (sc_range){0, batch.samples.cols});
    batch.rejected += rows.first;
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        if (batch.fields[id].width)
            batch.fields[id].data = sc_field_row(batch.fields[id], rows.first);
    return batch;
}

static bool fetch_stretch(sc_tame_reader *self, sc_range positions, sc_error *err) {
    sc_reader_free(self->again);
    self->fetched = read_at_once(self, positions, &self->again, err);
    self->fetched_end = positions.end;
    return self->fetched;
}

/* The stretch from `start`, and some traces before it if it is a short last one. It is read only if the batch
 * lacks part of it, since a filter on the way may be slow. */
static bool find_neighbours(sc_tame_reader *self, const sc_batch *given, size_t start, sc_batch *neighbours,
                            sc_error *err) {
    size_t size = self->stretch, end = start + size;
    if (given->first <= start && end <= given->first + given->samples.rows) {
        *neighbours = rows_of(*given, (sc_range){start - given->first, end - given->first});
        return true;
    }
    if (self->fetched_end != end && (!fetch_stretch(self, (sc_range){start, end}, err) ||
                                     (start && self->fetched->samples.rows < size &&
                                      !fetch_stretch(self, (sc_range){start - size / 4, end}, err))))
        return false;
    *neighbours = *self->fetched;
    return true;
}

const sc_batch *sc_tame_next(sc_tame_reader *reader, sc_error *err) {
    const sc_batch *given = sc_reader_next(reader->source, err);
    if (!given)
        return NULL;
    reader->batch = *given;
    reader->replaced = 0;
    reader->interference = false;
    const sc_bounds *rough = rough_bounds(reader, err);
    size_t size = reader->stretch, end = given->first + given->samples.rows;
    bool ok = rough;
    for (sc_range part = {given->first}; ok && !reader->trusting && part.first < end; part.first = part.end) {
        size_t start = part.first - part.first % size;
        part.end = SC_MIN(start + size, end);
        SC_SCOPED sc_bounds *extremes = extremes_at(reader, part);
        if (!sc_bounds_crossings(extremes, rough))
            continue;
        sc_batch neighbours;
        if ((ok = find_neighbours(reader, given, start, &neighbours, err)))
            judge(reader, part, extremes, rough, &neighbours);
    }
    return ok ? &reader->batch : NULL;
}

void sc_tame_check(const sc_tame_reader *reader, size_t window) {
    sc_samples samples = sc_batch_window(&reader->batch, window);
    SC_SCOPED sc_bounds *extremes = sc_bounds_of(
        (sc_window_rows){samples, NULL, 1, samples.cols, reader->batch.rejected}, reader->wanted);
    const sc_bounds *all = reader->rough->bounds;
    size_t first = window * samples.cols;
    if (sc_bounds_crossings(extremes, &(sc_bounds){samples.cols, all->low + first, all->high + first}))
        reader->rough->crossed = true;
}

bool sc_source_has_suspects(const sc_profiling *profiling, size_t route) {
    return profiling->rough[route].crossed;
}
