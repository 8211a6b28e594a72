#include "leakage/tiled_sums.h"

#include "base/parallel.h"
#include "leakage/kernels.h"

#include <string.h>
#include <sys/mman.h>

enum {
    SPILL_COUNT = 1024, /* traces that a class gathers in floats */
    PANEL_TILES = 8,    /* fetched from each row at once */
    /* Lines between packed tiles, so that they do not fight for the same cache sets. */
    PACKED_GAP = 5,
    PACKED_STRIDE = SC_TILED_MAX_ROWS + PACKED_GAP,
    HUGE_PAGE = 2 << 20,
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
    sc_line *scratch; /* for each worker: a packed panel, then one tile's lines */
    size_t workers;
};

/* Pages that are never touched cost nothing, and huge ones spare most page faults. */
static void *reserve(size_t bytes) {
    char *block = sc_alloc_aligned(bytes, 1);
    size_t skip = -(uintptr_t)block % HUGE_PAGE;
    if (bytes > skip + HUGE_PAGE)
        madvise(block + skip, (bytes - skip) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

static size_t scratch_lines(const sc_tiled_sums *sums) {
    return PANEL_TILES * PACKED_STRIDE + sums->lines;
}

double sc_tiled_sums_bytes(sc_tiled_shape shape, bool kept) {
    double lines = (double)shape.planes * shape.classes * (1 + shape.squares);
    return sizeof(sc_line) * (3 * kept * lines * sc_tile_count(shape.samples) +
                              sc_threads() * (lines + PANEL_TILES * PACKED_STRIDE));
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
    sums->narrow = kept ? reserve(sums->capacity * sums->lines * sizeof(sc_line)) : NULL;
    sums->scratch = reserve(sums->workers * scratch_lines(sums) * sizeof(sc_line));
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

/* One call of sc_tiled_sums_add(). */
typedef struct {
    sc_tiled_sums *sums;
    const sc_tiled_batch *batch;
    sc_samples samples;
    double *stop_counts; /* stops x cells */
    size_t *spills, spill_count;
    size_t tiles, panels;
} addition;

static void count_classes(addition *add) {
    sc_tiled_sums *sums = add->sums;
    const sc_tiled_batch *batch = add->batch;
    SC_SCOPED uint32_t *seen = SC_NEW(uint32_t, sums->cells);
    for (size_t stop = 0, first = 0; stop <= batch->stop_count; stop++) {
        size_t end = stop < batch->stop_count ? batch->stops[stop] : batch->count;
        for (size_t plane = 0; plane < sums->shape.planes; plane++) {
            uint32_t *of_plane = seen + plane * sums->shape.classes;
            const uint16_t *classes = batch->classes + plane * batch->count;
            for (size_t i = first; i < end; i++)
                of_plane[classes[i]]++;
        }
        double *counts = stop < batch->stop_count ? add->stop_counts + stop * sums->cells : sums->counts;
        for (size_t cell = 0; cell < sums->cells; cell++)
            counts[cell] = sums->counts[cell] + seen[cell];
        first = end;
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

static void add_rows(const addition *add, size_t tile, const sc_line *packed, sc_range rows, sc_line *table) {
    const sc_gather_kernels *kernels = SC_KERNELS(sc_gather);
    const sc_tiled_sums *sums = add->sums;
    size_t count = sc_range_length(rows), classes = sums->shape.classes;
    kernels->add_totals(packed + rows.first, count, &sums->totals[tile]);
    for (size_t line = 0; line < sums->lines; line += classes) {
        const uint16_t *of_rows = add->batch->classes + line % sums->cells / classes * add->batch->count;
        kernels->scatter(packed + rows.first, of_rows + rows.first, count, line >= sums->cells, table + line,
                         table + line + classes, classes);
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

static void add_panel(void *context, size_t index, size_t worker) {
    const addition *add = context;
    const sc_tiled_sums *sums = add->sums;
    const sc_tiled_batch *batch = add->batch;
    sc_range tiles = {index * add->tiles / add->panels, (index + 1) * add->tiles / add->panels};
    sc_line *packed = sums->scratch + worker * scratch_lines(sums),
            *spare = packed + PANEL_TILES * PACKED_STRIDE;
    sc_panel panel = {add->samples, batch->rows, batch->count, tiles, sums->origins};
    size_t stride = batch->count + PACKED_GAP;
    SC_KERNELS(sc_gather)->pack(&panel, packed, stride);
    for (size_t tile = tiles.first; tile < tiles.end; tile++, packed += stride) {
        sc_line *table = sums->narrow ? sums->narrow + tile * sums->lines : spare;
        if (!sums->so_far.traces)
            memset(table, 0, sums->lines * sizeof *table);
        size_t first = 0;
        for (size_t stop = 0; stop < batch->stop_count; first = batch->stops[stop++]) {
            add_rows(add, tile, packed, (sc_range){first, batch->stops[stop]}, table);
            visit_tile(add, tile, stop, table, worker);
        }
        add_rows(add, tile, packed, (sc_range){first, batch->count}, table);
        spill(add, tile);
    }
}

void sc_tiled_sums_add(sc_tiled_sums *sums, const sc_tiled_batch *batch) {
    SC_SCOPED void *copy = NULL;
    SC_SCOPED double *stop_counts = SC_NEW(double, batch->stop_count * sums->cells);
    SC_SCOPED size_t *spills = SC_NEW(size_t, sums->cells);
    addition add = {sums, batch, sc_tile_padded(batch->samples, &copy), stop_counts, spills};
    if (!sums->so_far.traces && !batch->count)
        return;
    if (!sums->so_far.traces)
        sc_tile_origins(add.samples, batch->rows, batch->count, sums->origins);
    count_classes(&add);
    if (sums->narrow)
        plan_spills(&add);
    add.tiles = sc_tile_count(sums->shape.samples);
    size_t rounds = (add.tiles + PANEL_TILES * sums->workers - 1) / (PANEL_TILES * sums->workers);
    add.panels = SC_MIN(add.tiles, rounds * sums->workers);
    sc_parallel_for(add.panels, add_panel, &add);
    sums->so_far.traces += batch->count;
}
