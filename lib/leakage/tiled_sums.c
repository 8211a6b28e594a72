#include "leakage/tiled_sums.h"

#include "base/parallel.h"
#include "leakage/kernels.h"

#include <string.h>

enum {
    SLAB_ROWS = 8192,   /* packed at once */
    SPILL_COUNT = 4096, /* traces that a class gathers in floats */
    PANEL_UNITS = 4,    /* fetched from each row at once */
    /* Lines between packed units: one of zeros, and more so that they do not fight for the same cache sets.
     */
    PACKED_GAP = 5,
    PACKED_STRIDE = SLAB_ROWS + PACKED_GAP,
    PANEL_TILES = PANEL_UNITS * SC_MOST_WAYS,
};

struct sc_tiled_sums {
    sc_tiled_shape shape;
    size_t cells;    /* planes x classes */
    size_t lines;    /* of one tile: the cells, twice with squares */
    size_t capacity; /* in tiles */
    struct {
        size_t traces;
        bool spilled;
    } so_far;
    double *counts;  /* of each cell */
    double *spilled; /* how many of those traces are in `wide` */
    sc_origin *origins;
    sc_tile_totals *totals;
    sc_line *narrow;
    double *wide;
    sc_line *scratch; /* for each worker: a packed panel, then the lines of the tiles that are not kept */
    size_t workers;
};

static size_t scratch_lines(const sc_tiled_sums *sums) {
    return PANEL_UNITS * PACKED_STRIDE + (sums->narrow ? 0 : PANEL_TILES * sums->lines);
}

double sc_tiled_sums_bytes(sc_tiled_shape shape, bool kept) {
    double lines = (double)shape.planes * shape.classes * (1 + shape.squares);
    return sizeof(sc_line) * (3 * kept * lines * sc_tile_count(shape.samples) +
                              sc_threads() * (PANEL_TILES * !kept * lines + PANEL_UNITS * PACKED_STRIDE));
}

void sc_tiled_sums_keep(sc_tiled_sums *sums) {
    if (!sums->narrow)
        sums->narrow = sc_alloc_huge(sums->capacity * sums->lines * sizeof(sc_line));
}

sc_tiled_sums *sc_tiled_sums_new(sc_tiled_shape shape, bool kept) {
    sc_tiled_sums *sums = SC_NEW(sc_tiled_sums, 1);
    sums->shape = shape;
    sums->cells = shape.planes * shape.classes;
    sums->lines = sums->cells * (1 + shape.squares);
    sums->capacity = sc_tile_count(shape.samples);
    sums->workers = sc_threads();
    sums->counts = SC_NEW(double, 2 * sums->cells);
    sums->spilled = sums->counts + sums->cells;
    sums->origins = SC_NEW(sc_origin, sums->capacity);
    sums->totals = SC_NEW(sc_tile_totals, sums->capacity);
    if (kept)
        sc_tiled_sums_keep(sums);
    sums->scratch = sc_alloc_huge(sums->workers * scratch_lines(sums) * sizeof(sc_line));
    return sums;
}

void sc_tiled_sums_free(sc_tiled_sums *sums) {
    if (!sums)
        return;
    free(sums->counts);
    free(sums->origins);
    free(sums->totals);
    free(sums->narrow);
    free(sums->wide);
    free(sums->scratch);
    free(sums);
}

void sc_tiled_sums_restart(sc_tiled_sums *sums, size_t samples) {
    sums->shape.samples = samples;
    memset(&sums->so_far, 0, sizeof sums->so_far);
    memset(sums->counts, 0, 2 * sums->cells * sizeof *sums->counts);
    memset(sums->totals, 0, sums->capacity * sizeof *sums->totals);
    free(sums->wide);
    sums->wide = NULL;
}

static size_t wide_count(const sc_tiled_sums *sums) {
    return sc_tile_count(sums->shape.samples) * sums->lines * SC_TILE;
}

static void need_wide(sc_tiled_sums *sums) {
    sums->so_far.spilled = true;
    if (!sums->wide)
        sums->wide = SC_NEW(double, wide_count(sums));
}

void sc_tiled_sums_state(sc_tiled_sums *sums, sc_state_visitor *visit, void *context) {
    size_t tiles = sc_tile_count(sums->shape.samples);
    visit(context, &sums->so_far, sizeof sums->so_far);
    if (!sums->so_far.traces)
        return;
    visit(context, sums->counts, 2 * sums->cells * sizeof *sums->counts);
    visit(context, sums->origins, tiles * sizeof *sums->origins);
    visit(context, sums->totals, tiles * sizeof *sums->totals);
    visit(context, sums->narrow, tiles * sums->lines * sizeof(sc_line));
    if (sums->so_far.spilled) {
        need_wide(sums);
        visit(context, sums->wide, wide_count(sums) * sizeof *sums->wide);
    }
}

void sc_tile_centred(const sc_tile *tile, size_t first, sc_line *centred) {
    SC_KERNELS(sc_gather)->centred(tile, first, centred);
}

void sc_tiled_column(const sc_tiled_batch *batch, const uint8_t *bytes, size_t width, uint16_t *classes) {
#pragma GCC unroll 8
    for (size_t i = 0; i < batch->count; i++)
        classes[i] = bytes[batch->rows[i] * width];
}

/* Rows between two cuts, which are at each stop and each slab's end. */
typedef struct {
    sc_range rows;
    size_t slab;    /* its first row */
    size_t stop;    /* that follows, or SIZE_MAX */
    sc_range order; /* its room in a plane's */
} segment;

/* One call of sc_tiled_sums_add(). */
typedef struct {
    sc_tiled_sums *sums;
    const sc_tiled_batch *batch;
    sc_samples samples;
    segment *segments;
    size_t segment_count;
    uint16_t *order;      /* for each plane, each segment's rows by class, as lines of their slab */
    size_t order_length;  /* of a plane's */
    sc_class_size *sizes; /* segments x planes lists, of the classes that have rows */
    double *stop_counts;  /* stops x cells */
    size_t *spills, spill_count;
    size_t ways, units, panels;
} addition;

static void cut_segments(addition *add) {
    const sc_tiled_batch *batch = add->batch;
    for (size_t first = 0, stop = 0; first < batch->count || stop < batch->stop_count;) {
        size_t slab = first - first % SLAB_ROWS, end = SC_MIN(slab + SLAB_ROWS, batch->count);
        bool stops = stop < batch->stop_count && batch->stops[stop] <= end;
        end = stops ? batch->stops[stop] : end;
        size_t room = end - first + (SC_ORDER_STEP - 1) * SC_MIN(end - first, add->sums->shape.classes);
        *SC_APPEND(add->segments, add->segment_count) = (segment){
            {first, end}, slab, stops ? stop++ : SIZE_MAX, {add->order_length, add->order_length + room}};
        add->order_length += room;
        first = end;
    }
}

static sc_class_size *sizes_of(const addition *add, size_t part, size_t plane) {
    return add->sizes + (part * add->sums->shape.planes + plane) * (add->sums->shape.classes + 1);
}

/* A counting sort. `next` is room for a number for each class. */
static void sort_segment(segment part, const uint16_t *classes, size_t class_count,
                         sc_class_size *restrict sizes, uint32_t *restrict next, uint16_t *restrict order) {
    memset(next, 0, class_count * sizeof *next);
#pragma GCC unroll 8
    for (size_t row = part.rows.first; row < part.rows.end; row++)
        next[classes[row]]++;
    for (size_t c = 0, at = part.order.first; c < class_count; c++) {
        uint32_t size = next[c];
        *sizes = (sc_class_size){(uint16_t)c, (uint16_t)size};
        sizes += size > 0;
        next[c] = (uint32_t)at;
        at += (size + SC_ORDER_STEP - 1) & ~(SC_ORDER_STEP - 1u);
    }
    sizes->size = 0;
    memset(order + part.order.first, 0, sc_range_length(part.order) * sizeof *order);
#pragma GCC unroll 8
    for (size_t row = part.rows.first; row < part.rows.end; row++)
        order[next[classes[row]]++] = (uint16_t)(row - part.slab + 1);
}

static void sort_plane(void *context, size_t plane, size_t worker) {
    (void)worker;
    const addition *add = context;
    const sc_tiled_batch *batch = add->batch;
    size_t count = add->sums->shape.classes, cells = add->sums->cells, cell = plane * count;
    double *counts = add->sums->counts + cell;
    SC_SCOPED uint16_t *classes = SC_NEW_ALIGNED(uint16_t, batch->count);
    SC_SCOPED uint32_t *next = SC_NEW_ALIGNED(uint32_t, count);
    batch->classify(batch->context, plane, classes);
    for (size_t i = 0; i < add->segment_count; i++) {
        segment part = add->segments[i];
        sc_class_size *sizes = sizes_of(add, i, plane);
        sort_segment(part, classes, count, sizes, next, add->order + plane * add->order_length);
        for (; sizes->size; sizes++)
            counts[sizes->index] += sizes->size;
        if (part.stop == SIZE_MAX)
            continue;
        memcpy(add->stop_counts + part.stop * cells + cell, counts, count * sizeof *counts);
        if (batch->counted)
            batch->counted(batch->context, part.stop, plane, counts);
    }
}

static void plan_spills(addition *add) {
    sc_tiled_sums *sums = add->sums;
    for (size_t cell = 0; cell < sums->cells; cell++)
        if (sums->counts[cell] - sums->spilled[cell] >= SPILL_COUNT) {
            sums->spilled[cell] = sums->counts[cell];
            add->spills[add->spill_count++] = cell;
            need_wide(sums);
        }
}

static void spill(const addition *add, size_t tile) {
    const sc_tiled_sums *sums = add->sums;
    for (size_t i = 0; i < add->spill_count; i++)
        for (size_t line = add->spills[i]; line < sums->lines; line += sums->cells) {
            size_t at = tile * sums->lines + line;
            for (size_t lane = 0; lane < SC_TILE; lane++)
                sums->wide[at * SC_TILE + lane] += sums->narrow[at].at[lane];
            sums->narrow[at] = (sc_line){0};
        }
}

static void visit_tile(const addition *add, size_t index, size_t stop, const sc_line *table, size_t worker) {
    const sc_tiled_sums *sums = add->sums;
    sc_tile tile = {.shape = sums->shape,
                    .own = sc_tile_own(sums->shape.samples, index),
                    .start = sc_tile_start(sums->shape.samples, index),
                    .worker = worker,
                    .traces = (double)(sums->so_far.traces + add->batch->stops[stop]),
                    .counts = add->stop_counts + stop * sums->cells,
                    .origin = &sums->origins[index],
                    .narrow = table,
                    .wide = sums->wide ? sums->wide + index * sums->lines * SC_TILE : NULL};
    if (!tile.traces)
        return;
    const sc_tile_totals *totals = &sums->totals[index];
    for (size_t lane = 0; lane < SC_TILE; lane++) {
        tile.mean[lane] = totals->sum[lane] / tile.traces;
        tile.scatter[lane] = totals->squares[lane] - totals->sum[lane] * tile.mean[lane];
    }
    add->batch->visit(add->batch->context, stop, &tile);
}

/* One slab of one panel, packed. */
typedef struct {
    sc_range segments, tiles;
    const sc_line *lines;
    size_t stride;          /* between its units */
    sc_tile_totals *totals; /* segments x PANEL_TILES */
    size_t worker;
} packed_slab;

static void add_totals(sc_tile_totals *restrict to, const sc_tile_totals *restrict more) {
    for (size_t lane = 0; lane < SC_TILE; lane++) {
        to->sum[lane] += more->sum[lane];
        to->squares[lane] += more->squares[lane];
    }
}

/* The unit starts `at` tiles into the panel. */
static void add_unit(const addition *add, const packed_slab *slab, size_t at, sc_line *table) {
    const sc_gather_kernels *kernels = SC_KERNELS(sc_gather);
    const sc_tiled_sums *sums = add->sums;
    size_t tile = slab->tiles.first + at;
    sc_unit unit = {slab->lines + at / add->ways * slab->stride, add->ways,
                    SC_MIN(add->ways, slab->tiles.end - tile), sums->lines - sums->cells};
    for (size_t way = 0; way < unit.tiles; way++) {
        unit.tables[way] = table + way * sums->lines;
        for (size_t lane = 0; lane < SC_TILE; lane++)
            unit.zeros[way].at[lane] =
                sums->origins[tile + way].rounded.at[lane] + (float)sc_part_bias(add->samples.type);
    }
    if (!sums->so_far.traces && !slab->segments.first)
        memset(table, 0, unit.tiles * sums->lines * sizeof *table);
    for (size_t i = slab->segments.first; i < slab->segments.end; i++) {
        segment part = add->segments[i];
        for (size_t plane = 0, classes = sums->shape.classes; plane < sums->shape.planes; plane++)
            kernels->add_classes(&unit, add->order + plane * add->order_length + part.order.first,
                                 sizes_of(add, i, plane), plane * classes);
        for (size_t way = 0; way < unit.tiles; way++) {
            add_totals(&sums->totals[tile + way], &slab->totals[i * PANEL_TILES + at + way]);
            if (part.stop != SIZE_MAX)
                visit_tile(add, tile + way, part.stop, unit.tables[way], slab->worker);
        }
    }
}

/* Moves on to the next slab. */
static void pack_slab(const addition *add, packed_slab *slab, sc_line *room) {
    sc_range *segments = &slab->segments;
    size_t first = add->segments[segments->first = segments->end].slab;
    while (segments->end < add->segment_count && add->segments[segments->end].slab == first)
        segments->end++;
    slab->stride = add->segments[segments->end - 1].rows.end - first + PACKED_GAP;
    for (size_t unit = 0; unit < PANEL_UNITS; unit++)
        room[unit * slab->stride] = (sc_line){0};
    for (size_t i = segments->first; i < segments->end; i++) {
        sc_range rows = add->segments[i].rows;
        sc_panel panel = {add->samples, add->batch->rows + rows.first, sc_range_length(rows), slab->tiles,
                          add->sums->origins};
        SC_KERNELS(sc_gather)->pack(&panel, add->ways, room + 1 + (rows.first - first), slab->stride,
                                    slab->totals + i * PANEL_TILES);
    }
}

static void add_panel(void *context, size_t index, size_t worker) {
    const addition *add = context;
    const sc_tiled_sums *sums = add->sums;
    sc_range tiles = {
        index * add->units / add->panels * add->ways,
        SC_MIN((index + 1) * add->units / add->panels * add->ways, sc_tile_count(sums->shape.samples))};
    sc_line *room = sums->scratch + worker * scratch_lines(sums), *spare = room + PANEL_UNITS * PACKED_STRIDE;
    SC_SCOPED sc_tile_totals *totals = SC_NEW(sc_tile_totals, add->segment_count * PANEL_TILES);
    packed_slab slab = {.tiles = tiles, .lines = room, .totals = totals, .worker = worker};
    /* With one slab and nothing to keep, every unit takes the same table, which stays in the cache. */
    size_t spare_stride = add->batch->count < SLAB_ROWS ? 0 : sums->lines;
    while (slab.segments.end < add->segment_count) {
        pack_slab(add, &slab, room);
        for (size_t at = 0; tiles.first + at < tiles.end; at += add->ways)
            add_unit(add, &slab, at,
                     sums->narrow ? sums->narrow + (tiles.first + at) * sums->lines
                                  : spare + at * spare_stride);
    }
    for (size_t tile = tiles.first; tile < tiles.end; tile++)
        spill(add, tile);
}

/* Sums of bytes are exact, so it changes no bit that few tiles are spread over more threads. */
static size_t choose_ways(const sc_tiled_sums *sums, sc_dtype type) {
    if (sc_dtype_size(type) > 2 || sums->shape.squares)
        return 1;
    return sc_dtype_size(type) == 1 && sc_tile_count(sums->shape.samples) > 2 * sums->workers ? 4 : 2;
}

void sc_tiled_sums_add(sc_tiled_sums *sums, const sc_tiled_batch *batch) {
    if (!sums->so_far.traces && !batch->count)
        return;
    SC_SCOPED void *copy = NULL;
    addition add = {sums, batch, sc_tile_padded(batch->samples, &copy)};
    if (!sums->so_far.traces)
        sc_tile_origins(add.samples, batch->rows, batch->count, sums->origins);
    cut_segments(&add);
    add.order = SC_NEW_ALIGNED(uint16_t, sums->shape.planes * add.order_length);
    add.sizes = SC_NEW(sc_class_size, add.segment_count * (sums->cells + sums->shape.planes));
    add.stop_counts = SC_NEW(double, batch->stop_count * sums->cells);
    add.spills = SC_NEW(size_t, sums->cells);
    sc_parallel_for(sums->shape.planes, sort_plane, &add);
    if (sums->narrow)
        plan_spills(&add);

    add.ways = choose_ways(sums, add.samples.type);
    add.units = (sc_tile_count(sums->shape.samples) + add.ways - 1) / add.ways;
    size_t at_once = PANEL_UNITS * sums->workers;
    add.panels = SC_MIN(add.units, (add.units + at_once - 1) / at_once * sums->workers);
    sc_parallel_for(add.panels, add_panel, &add);
    sums->so_far.traces += batch->count;
    free(add.segments);
    free(add.order);
    free(add.sizes);
    free(add.stop_counts);
    free(add.spills);
}
