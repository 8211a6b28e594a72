/* Kernels that add traces to sums. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

enum { ROWS_AHEAD = 32, CELLS_AHEAD = 16, ORDER_AHEAD = 256 };

static const char *row_of(const sc_panel *panel, size_t i) {
    return (const char *)panel->samples.data +
           panel->rows[SC_MIN(i, panel->count - 1)] * panel->samples.stride;
}

SC_INLINE void pack_type(sc_dtype type, sc_panel panel, bool paired, sc_line *packed, size_t stride) {
    const size_t size = sc_dtype_size(type), cols = panel.samples.cols;
    const size_t first = sc_tile_start(cols, panel.tiles.first) * size;
    const size_t end = (sc_tile_start(cols, panel.tiles.end - 1) + SC_TILE) * size;
    for (size_t i = 0; i < panel.count; i++) {
        const char *row = row_of(&panel, i), *later = row_of(&panel, i + ROWS_AHEAD);
        for (size_t at = first; at < end + sizeof(sc_line) - 1; at += sizeof(sc_line))
            __builtin_prefetch(later + SC_MIN(at, end - 1));
        sc_line *to = packed + i;
        for (size_t tile = panel.tiles.first; tile < panel.tiles.end; tile += 1 + paired, to += stride) {
            const char *low = row + sc_tile_start(cols, tile) * size,
                       *high = row + sc_tile_start(cols, tile + 1) * size;
            EACH_VECTOR (lane) {
                if (size <= 2 && paired)
                    VECTOR(*to, lane) =
                        (sc_vf32)((sc_vu32)(widened(type, low + lane * size) + sc_half_bias(type)) |
                                  (sc_vu32)(widened(type, high + lane * size) + sc_half_bias(type)) << 16);
                else
                    VECTOR(*to, lane) = deviations(type, low, &panel.origins[tile], lane);
            }
        }
    }
}

static void pack(const sc_panel *panel, bool paired, sc_line *packed, size_t stride) {
    FOR_TYPE(panel->samples.type, pack_type, *panel, paired, packed, stride);
}

SC_INLINE void add_totals_as(bool paired, const sc_unit *unit, size_t half, sc_range rows) {
    enum { RUN = 16 }; /* summed in floats */
    sc_tile_totals totals = *unit->totals[half];
    for (size_t first = rows.first; first < rows.end; first += RUN) {
        sc_line sum = {0}, squares = {0};
        for (size_t i = first; i < SC_MIN(first + RUN, rows.end); i++)
            EACH_VECTOR (lane) {
                sc_vf32 x = VECTOR(unit->lines[i], lane);
                if (paired)
                    x = __builtin_convertvector((sc_vi32)((sc_vu32)x >> 16 * half & 0xffff), sc_vf32) -
                        VECTOR(unit->zeros[half], lane);
                VECTOR(sum, lane) += x;
                VECTOR(squares, lane) += x * x;
            }
        for (size_t lane = 0; lane < SC_TILE; lane++) {
            totals.sum[lane] += sum.at[lane];
            totals.squares[lane] += squares.at[lane];
        }
    }
    *unit->totals[half] = totals;
}

static void add_totals(const sc_unit *unit, sc_range rows) {
    if (!unit->paired)
        add_totals_as(false, unit, 0, rows);
    for (size_t half = 0; unit->paired && half < unit->tiles; half++)
        add_totals_as(true, unit, half, rows);
}

enum { VECTORS = SC_TILE / SC_LANES(float) };
#define OF_LANE(vectors, lane) (vectors)[(lane) / SC_LANES(float)]

SC_INLINE void add_floats(bool squared, sc_unit unit, const uint16_t *order, const uint16_t *sizes,
                          sc_range cells) {
    for (size_t cell = cells.first; cell < cells.end; cell++) {
        sc_vf32 sum[VECTORS] = {0}, squares[VECTORS] = {0};
        __builtin_prefetch(&unit.tables[0][cell + CELLS_AHEAD], 1);
        __builtin_prefetch(order + ORDER_AHEAD);
        for (const uint16_t *end = order + *sizes++; order < end; order++)
            EACH_VECTOR (lane) {
                sc_vf32 x = VECTOR(unit.lines[*order], lane);
                OF_LANE(sum, lane) += x;
                OF_LANE(squares, lane) += x * x;
            }
        EACH_VECTOR (lane) {
            VECTOR(unit.tables[0][cell], lane) += OF_LANE(sum, lane);
            if (squared)
                VECTOR(unit.tables[0][cell + unit.squares], lane) += OF_LANE(squares, lane);
        }
    }
}

/* The low halves carry into the high ones, which their own sum undoes. */
SC_INLINE void add_pairs(size_t tiles, sc_unit unit, const uint16_t *order, const uint16_t *sizes,
                         sc_range cells) {
    sc_vu32 zeros[2][VECTORS];
    UNROLLED for (size_t half = 0; half < tiles; half++) {
        EACH_VECTOR (lane)
            OF_LANE(zeros[half], lane) =
                (sc_vu32) __builtin_convertvector(VECTOR(unit.zeros[half], lane), sc_vi32);
    }
    for (size_t cell = cells.first; cell < cells.end; cell++) {
        sc_vu32 sums[2][VECTORS] = {0};
        uint32_t size = *sizes++;
        __builtin_prefetch(order + ORDER_AHEAD);
        UNROLLED for (size_t half = 0; half < tiles; half++)
            __builtin_prefetch(&unit.tables[half][cell + CELLS_AHEAD], 1);
        for (const uint16_t *end = order + size; order < end; order++)
            EACH_VECTOR (lane) {
                sc_vu32 both = (sc_vu32)VECTOR(unit.lines[*order], lane);
                OF_LANE(sums[0], lane) += both;
                OF_LANE(sums[1], lane) += both >> 16;
            }
        EACH_VECTOR (lane) {
            OF_LANE(sums[0], lane) -= OF_LANE(sums[1], lane) << 16;
            UNROLLED for (size_t half = 0; half < tiles; half++) {
                sc_vi32 sum = (sc_vi32)(OF_LANE(sums[half], lane) - size * OF_LANE(zeros[half], lane));
                VECTOR(unit.tables[half][cell], lane) += __builtin_convertvector(sum, sc_vf32);
            }
        }
    }
}

static void add_classes(const sc_unit *unit, const uint16_t *order, const uint16_t *sizes, size_t first,
                        size_t classes) {
    sc_range cells = {first, first + classes};
    if (unit->tiles == 2)
        add_pairs(2, *unit, order, sizes, cells);
    else if (unit->paired)
        add_pairs(1, *unit, order, sizes, cells);
    else if (unit->squares)
        add_floats(true, *unit, order, sizes, cells);
    else
        add_floats(false, *unit, order, sizes, cells);
}

static void centred(const sc_tile *tile, size_t first, sc_line *restrict to) {
    const sc_line *narrow = tile->narrow + first;
    const double *counts = tile->counts + first;
    const size_t classes = SC_MIN(tile->shape.classes, (size_t)256);
    sc_line mean;
    for (size_t lane = 0; lane < SC_TILE; lane++)
        mean.at[lane] = (float)tile->mean[lane];
    if (!tile->wide) {
        for (size_t c = 0; c < classes; c++)
            EACH_VECTOR (lane)
                VECTOR(to[c], lane) = VECTOR(narrow[c], lane) - (float)counts[c] * VECTOR(mean, lane);
        return;
    }
    const double *wide = tile->wide + first * SC_TILE;
    for (size_t c = 0; c < classes; c++)
        for (size_t lane = 0; lane < SC_TILE; lane++)
            to[c].at[lane] =
                (float)(wide[c * SC_TILE + lane] + narrow[c].at[lane] - counts[c] * tile->mean[lane]);
}

SC_DEFINE_KERNELS(sc_gather) = {
    .pack = pack, .add_totals = add_totals, .add_classes = add_classes, .centred = centred};
