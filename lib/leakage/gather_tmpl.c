/* Kernels that add traces to sums. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

enum { ROWS_AHEAD = 8, STRIP = 8 };

static const char *row_of(const sc_panel *panel, size_t i) {
    return (const char *)panel->samples.data +
           panel->rows[SC_MIN(i, panel->count - 1)] * panel->samples.stride;
}

SC_INLINE void pack_type(sc_dtype type, sc_panel panel, sc_line *packed, size_t stride) {
    for (size_t i = 0; i < panel.count; i++) {
        const char *row = row_of(&panel, i), *later = row_of(&panel, i + ROWS_AHEAD);
        sc_line *to = packed + i;
        for (size_t tile = panel.tiles.first; tile < panel.tiles.end; tile++, to += stride) {
            size_t at = sc_tile_start(panel.samples.cols, tile) * sc_dtype_size(type);
            __builtin_prefetch(later + at + SC_TILE * sc_dtype_size(type) - 1);
            if (tile == panel.tiles.first || type == SC_F64)
                __builtin_prefetch(later + at);
            EACH_VECTOR (lane)
                VECTOR(*to, lane) = deviations(type, row + at, &panel.origins[tile], lane);
        }
    }
}

static void pack(const sc_panel *panel, sc_line *packed, size_t stride) {
    FOR_TYPE(panel->samples.type, pack_type, *panel, packed, stride);
}

static void add_totals(const sc_line *restrict lines, size_t count, sc_tile_totals *restrict totals) {
    for (size_t first = 0; first < count; first += STRIP) {
        sc_line sum = {0}, squares = {0};
        for (size_t i = first; i < SC_MIN(first + STRIP, count); i++)
            EACH_VECTOR (lane) {
                VECTOR(sum, lane) += VECTOR(lines[i], lane);
                VECTOR(squares, lane) += VECTOR(lines[i], lane) * VECTOR(lines[i], lane);
            }
        for (size_t lane = 0; lane < SC_TILE; lane++) {
            totals->sum[lane] += sum.at[lane];
            totals->squares[lane] += squares.at[lane];
        }
    }
}

SC_INLINE void add_line(sc_line *to, const sc_line *line, bool squared) {
    EACH_VECTOR (lane) {
        sc_vf32 x = VECTOR(*line, lane);
        if (squared)
            x *= x;
        VECTOR(*to, lane) += x;
    }
}

SC_INLINE void scatter_as(bool squared, const sc_line *lines, const uint16_t *classes, size_t count,
                          sc_line *table, const sc_line *next, size_t ahead) {
    size_t i = 0;
    for (; i + STRIP <= count; i += STRIP) {
        if (i / STRIP < ahead)
            __builtin_prefetch(next + i / STRIP, 1, 2);
        UNROLLED for (size_t j = 0; j < STRIP; j++) add_line(&table[classes[i + j]], &lines[i + j], squared);
    }
    for (; i < count; i++)
        add_line(&table[classes[i]], &lines[i], squared);
}

static void scatter(const sc_line *lines, const uint16_t *classes, size_t count, bool squared, sc_line *table,
                    const sc_line *next, size_t ahead) {
    if (squared)
        scatter_as(true, lines, classes, count, table, next, ahead);
    else
        scatter_as(false, lines, classes, count, table, next, ahead);
}

static void centred(const sc_tile *tile, size_t first, sc_line *restrict to) {
    const sc_line *narrow = tile->narrow + first;
    const double *counts = tile->counts + first;
    sc_line mean;
    for (size_t lane = 0; lane < SC_TILE; lane++)
        mean.at[lane] = (float)tile->mean[lane];
    if (!tile->wide) {
        for (size_t c = 0; c < 256; c++)
            EACH_VECTOR (lane)
                VECTOR(to[c], lane) = VECTOR(narrow[c], lane) - (float)counts[c] * VECTOR(mean, lane);
        return;
    }
    const double *wide = tile->wide + first * SC_TILE;
    for (size_t c = 0; c < 256; c++)
        for (size_t lane = 0; lane < SC_TILE; lane++)
            to[c].at[lane] =
                (float)(wide[c * SC_TILE + lane] + narrow[c].at[lane] - counts[c] * tile->mean[lane]);
}

/* Several rows at a time, so that the sums stay in registers. */
SC_INLINE void add_strip(sc_dtype type, size_t height, const sc_panel *panel, size_t first, float scale,
                         sc_line *sums) {
    const char *rows[STRIP], *later[STRIP];
    UNROLLED for (size_t i = 0; i < height; i++) {
        rows[i] = row_of(panel, first + i);
        later[i] = row_of(panel, first + STRIP + i);
    }
    const size_t size = sc_dtype_size(type), cols = panel->samples.cols, end = panel->tiles.end;
    for (size_t tile = panel->tiles.first; tile < end; tile++, sums += SC_POWERS) {
        size_t at = sc_tile_start(cols, tile) * size;
        if (tile * size % 4 == 0)
            UNROLLED for (size_t i = 0; i < height; i++) __builtin_prefetch(later[i] + at, 0, 2);
        EACH_VECTOR (lane) {
            sc_vf32 sum[SC_POWERS] = {0};
            UNROLLED for (size_t i = 0; i < height; i++) {
                sc_vf32 x = deviations(type, rows[i] + at, &panel->origins[tile], lane);
                if (size > 2)
                    x *= scale;
                sc_vf32 square = x * x;
                sum[0] += x;
                sum[1] += square;
                sum[2] = sc_vfma(square, x, sum[2]);
                sum[3] = sc_vfma(square, square, sum[3]);
            }
            UNROLLED for (size_t power = 0; power < SC_POWERS; power++) VECTOR(sums[power], lane) +=
                sum[power];
        }
    }
}

SC_INLINE void add_strips(sc_dtype type, const sc_panel *panel, float scale, sc_line *sums) {
    size_t first = 0;
    for (; first + STRIP <= panel->count; first += STRIP)
        add_strip(type, STRIP, panel, first, scale, sums);
    for (; first < panel->count; first++)
        add_strip(type, 1, panel, first, scale, sums);
}

static void add_powers(const sc_panel *panel, float scale, sc_line *restrict scratch,
                       sc_power_sums *restrict sums) {
    size_t tiles = sc_range_length(panel->tiles);
    memset(scratch, 0, tiles * SC_POWERS * sizeof *scratch);
    FOR_TYPE(panel->samples.type, add_strips, panel, scale, scratch);
    for (size_t tile = 0; tile < tiles; tile++)
        for (size_t power = 0; power < SC_POWERS; power++)
            for (size_t lane = 0; lane < SC_TILE; lane++)
                sums[panel->tiles.first + tile].of[power][lane] += scratch[tile * SC_POWERS + power].at[lane];
}

SC_DEFINE_KERNELS(sc_gather) = {
    .pack = pack, .add_totals = add_totals, .scatter = scatter, .centred = centred, .add_powers = add_powers};
