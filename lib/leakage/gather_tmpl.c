/* Kernels that add traces to sums. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

enum { RUN = 16 /* rows summed in floats */, ROWS_AHEAD = 2 * RUN, CELLS_AHEAD = 16, ORDER_AHEAD = 256 };

static const char *row_of(const sc_panel *panel, size_t i) {
    return (const char *)panel->samples.data +
           panel->rows[SC_MIN(i, panel->count - 1)] * panel->samples.stride;
}

/* Packs `count` rows of the unit that starts at `tile`, and fetches as many later ones. */
SC_INLINE void pack_run(sc_dtype type, size_t ways, const sc_panel *panel, const char *const *rows,
                        size_t count, size_t tile, sc_line *to, sc_tile_totals *totals) {
    const size_t size = sc_dtype_size(type), cols = panel->samples.cols, bits = 32 / ways;
    const uint32_t biases = (uint32_t)sc_part_bias(type) * (ways == 4 ? 0x01010101u : 0x00010001u);
    size_t at[SC_MOST_WAYS];
    const sc_origin *origins[SC_MOST_WAYS];
    sc_line sums[SC_MOST_WAYS], squares[SC_MOST_WAYS];
    UNROLLED for (size_t way = 0; way < ways; way++) {
        at[way] = sc_tile_start(cols, tile + way) * size;
        origins[way] = &panel->origins[SC_MIN(tile + way, panel->tiles.end - 1)];
    }
    EACH_VECTOR (lane) {
        sc_vf32 sum[SC_MOST_WAYS] = {0}, square[SC_MOST_WAYS] = {0};
        for (size_t i = 0; i < count; i++) {
            for (size_t line = 0; !lane && line < ways * size * SC_TILE; line += sizeof(sc_line))
                __builtin_prefetch(rows[i + ROWS_AHEAD] + at[0] + line);
            sc_vu32 line = (sc_vu32){0} + biases;
            UNROLLED for (size_t way = 0; way < ways; way++) {
                const char *from = rows[i] + at[way];
                sc_vf32 x = deviations(type, from, origins[way], lane);
                sum[way] += x;
                square[way] += x * x;
                if (ways == 1)
                    line = (sc_vu32)x;
                else
                    line += (sc_vu32)widened(type, from + lane * size) << bits * way;
            }
            VECTOR(to[i], lane) = (sc_vf32)line;
        }
        UNROLLED for (size_t way = 0; way < ways; way++) {
            VECTOR(sums[way], lane) = sum[way];
            VECTOR(squares[way], lane) = square[way];
        }
    }
    UNROLLED for (size_t way = 0; way < ways; way++) for (size_t lane = 0; lane < SC_TILE; lane++) {
        totals[way].sum[lane] += sums[way].at[lane];
        totals[way].squares[lane] += squares[way].at[lane];
    }
}

SC_INLINE void pack_type(sc_dtype type, sc_panel panel, size_t ways, sc_line *packed, size_t stride,
                         sc_tile_totals *totals) {
    const size_t size = sc_dtype_size(type);
    const size_t last = (sc_tile_start(panel.samples.cols, panel.tiles.end - 1) + SC_TILE) * size - 1;
    const char *rows[ROWS_AHEAD + RUN];
    for (size_t i = 0; i < ROWS_AHEAD; i++)
        rows[RUN + i] = row_of(&panel, i);
    for (size_t first = 0; first < panel.count; first += RUN) {
        memmove(rows, rows + RUN, ROWS_AHEAD * sizeof *rows);
        for (size_t i = ROWS_AHEAD; i < ROWS_AHEAD + RUN; i++) {
            rows[i] = row_of(&panel, first + i);
            __builtin_prefetch(rows[i] + last);
        }
        size_t count = SC_MIN(panel.count - first, (size_t)RUN);
        sc_line *to = packed + first;
        for (size_t tile = panel.tiles.first; tile < panel.tiles.end; tile += ways, to += stride) {
            sc_tile_totals *own = totals + (tile - panel.tiles.first);
            if (size == 1 && ways == 4)
                pack_run(type, 4, &panel, rows, count, tile, to, own);
            else if (size <= 2 && ways == 2)
                pack_run(type, 2, &panel, rows, count, tile, to, own);
            else
                pack_run(type, 1, &panel, rows, count, tile, to, own);
        }
    }
}

static void pack(const sc_panel *panel, size_t ways, sc_line *packed, size_t stride, sc_tile_totals *totals) {
    if (panel->count)
        FOR_TYPE(panel->samples.type, pack_type, *panel, ways, packed, stride, totals);
}

enum { VECTORS = SC_TILE / SC_LANES(float) };
#define OF_LANE(vectors, lane) (vectors)[(lane) / SC_LANES(float)]

/* Several at a time, so that the processor sees the end of a class long before its last line arrives. */
#define EACH_LINE(line, order, size)                                                                         \
    for (const uint16_t *end = (order) + (size); (order) < end; (order) += SC_ORDER_STEP)                    \
    UNROLLED for (size_t line = 0; line < SC_ORDER_STEP; line++)

SC_INLINE void add_floats(bool squared, sc_unit unit, const uint16_t *order, const sc_class_size *classes,
                          size_t first) {
    for (; classes->size; classes++) {
        size_t cell = first + classes->index;
        sc_vf32 sum[VECTORS] = {0}, squares[VECTORS] = {0};
        __builtin_prefetch(&unit.tables[0][cell + CELLS_AHEAD], 1);
        __builtin_prefetch(order + ORDER_AHEAD);
        EACH_LINE (i, order, classes->size)
            EACH_VECTOR (lane) {
                sc_vf32 x = VECTOR(unit.lines[order[i]], lane);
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

typedef uint16_t halves SC_VECTOR_OF(SC_VEC_BYTES);

/* Sums each way of so many lines, in lanes that hold two ways each. The lower carries into the higher, which
 * that one's own sum undoes. */
SC_INLINE const uint16_t *sum_ways(size_t ways, const sc_line *lines, const uint16_t *order, size_t size,
                                   sc_vu32 sums[SC_MOST_WAYS][VECTORS]) {
    sc_vu32 words[2][VECTORS] = {0}; /* for two ways */
    halves shorts[2][VECTORS] = {0}; /* for four */
    EACH_LINE (i, order, size)
        EACH_VECTOR (lane) {
            sc_vu32 x = (sc_vu32)VECTOR(lines[order[i]], lane);
            IN_REGISTER(x);
            OF_LANE(words[0], lane) += x;
            OF_LANE(words[1], lane) += x >> 16;
            OF_LANE(shorts[0], lane) += (halves)x;
            OF_LANE(shorts[1], lane) += (halves)x >> 8;
        }
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        if (ways == 2) {
            sums[0][v] = words[0][v] - (words[1][v] << 16);
            sums[1][v] = words[1][v];
        } else {
            sc_vu32 even = (sc_vu32)(shorts[0][v] - (shorts[1][v] << 8)), odd = (sc_vu32)shorts[1][v];
            sums[0][v] = even & 0xffff;
            sums[1][v] = odd & 0xffff;
            sums[2][v] = even >> 16;
            sums[3][v] = odd >> 16;
        }
    }
    return order;
}

SC_INLINE void add_integers(size_t ways, sc_unit unit, const uint16_t *order, const sc_class_size *classes,
                            size_t first) {
    const uint32_t most = ways == 4 ? 256 : UINT16_MAX; /* lines that a lane can sum */
    sc_vu32 zeros[SC_MOST_WAYS][VECTORS], sums[SC_MOST_WAYS][VECTORS];
    UNROLLED for (size_t way = 0; way < ways; way++) {
        EACH_VECTOR (lane)
            OF_LANE(zeros[way], lane) =
                (sc_vu32) __builtin_convertvector(VECTOR(unit.zeros[way], lane), sc_vi32);
    }
    for (; classes->size; classes++) {
        size_t cell = first + classes->index;
        __builtin_prefetch(order + ORDER_AHEAD);
        uint32_t left = classes->size;
        do {
            uint32_t size = SC_MIN(left, most);
            left -= size;
            order = sum_ways(ways, unit.lines, order, size, sums);
            UNROLLED for (size_t way = 0; way < ways; way++) {
                if (way >= unit.tiles)
                    break;
                __builtin_prefetch(&unit.tables[way][cell + CELLS_AHEAD], 1);
                EACH_VECTOR (lane) {
                    sc_vi32 sum = (sc_vi32)(OF_LANE(sums[way], lane) - size * OF_LANE(zeros[way], lane));
                    VECTOR(unit.tables[way][cell], lane) += __builtin_convertvector(sum, sc_vf32);
                }
            }
        } while (left);
    }
}

static void add_classes(const sc_unit *unit, const uint16_t *order, const sc_class_size *classes,
                        size_t first) {
    if (unit->ways == 4)
        add_integers(4, *unit, order, classes, first);
    else if (unit->ways == 2)
        add_integers(2, *unit, order, classes, first);
    else if (unit->squares)
        add_floats(true, *unit, order, classes, first);
    else
        add_floats(false, *unit, order, classes, first);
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

static void widen(const sc_tile *tile, size_t first, double *restrict sums) {
    const sc_line *narrow = tile->narrow + first;
    const size_t classes = tile->shape.classes;
    for (size_t c = 0; c < classes; c++)
        for (size_t lane = 0; lane < SC_TILE; lane++)
            sums[c * SC_TILE + lane] = narrow[c].at[lane];
    const double *wide = tile->wide ? tile->wide + first * SC_TILE : NULL;
    for (size_t i = 0; wide && i < classes * SC_TILE; i++)
        sums[i] += wide[i];
}

SC_DEFINE_KERNELS(sc_gather) = {.pack = pack, .add_classes = add_classes, .centred = centred, .widen = widen};
