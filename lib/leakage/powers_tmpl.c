/* The t-test's kernel. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

enum { STRIP = 8 /* rows at a time, so that the sums stay in registers */, ROWS_AHEAD = 3 * STRIP };

/* The first two powers are summed apart first: single squares of whole numbers would be rounded one way more
 * often than the other, which many traces would turn into a t. */
SC_INLINE void add_tile(sc_dtype type, size_t height, const char *const *rows, size_t at,
                        const sc_origin *origin, float scale, sc_line *sums) {
    EACH_VECTOR (lane) {
        /* Adding to minus zero compiles to nothing. */
        sc_vf32 first = sc_vsplat(-0.0f), second = first, third = VECTOR(sums[2], lane),
                fourth = VECTOR(sums[3], lane);
        UNROLLED for (size_t i = 0; i < height; i++) {
            sc_vf32 x = deviations(type, rows[i] + at, origin, lane);
            if (sc_dtype_size(type) > 2)
                x *= scale;
            sc_vf32 square = x * x;
            first += x;
            second += square;
            third = sc_vfma(square, x, third);
            fourth = sc_vfma(square, square, fourth);
        }
        VECTOR(sums[0], lane) += first;
        VECTOR(sums[1], lane) += second;
        VECTOR(sums[2], lane) = third;
        VECTOR(sums[3], lane) = fourth;
    }
}

/* Each row fetches one at a fixed distance, whichever group that is in. */
SC_INLINE void add_strip(sc_dtype type, size_t height, const sc_panel *panel, size_t first, float scale,
                         sc_line *sums) {
    const char *rows[STRIP];
    UNROLLED for (size_t i = 0; i < height; i++) rows[i] =
        (const char *)panel->samples.data + panel->rows[first + i] * panel->samples.stride;
    const size_t size = sc_dtype_size(type), step = SC_TILE * size,
                 ahead = ROWS_AHEAD * panel->samples.stride;
    const size_t last = sc_tile_start(panel->samples.cols, panel->tiles.end - 1) * size;
    const sc_origin *origin = panel->origins + panel->tiles.first;
    for (size_t at = panel->tiles.first * step; at < last; at += step, origin++, sums += SC_POWERS) {
        if (at % sizeof(sc_line) == 0)
            UNROLLED for (size_t i = 0; i < height; i++) __builtin_prefetch(rows[i] + (at + ahead), 0, 2);
        add_tile(type, height, rows, at, origin, scale, sums);
    }
    add_tile(type, height, rows, last, origin, scale, sums);
}

/* The groups take turns, so that the rows are read nearly in order. */
SC_INLINE void add_strips(sc_dtype type, const sc_panel groups[2], float scale, sc_line *sums, size_t lines) {
    size_t done[2] = {0, 0};
    for (;;) {
        uint32_t ends[2];
        for (size_t group = 0; group < 2; group++)
            ends[group] = done[group] + STRIP <= groups[group].count
                              ? groups[group].rows[done[group] + STRIP - 1]
                              : UINT32_MAX;
        if (ends[0] == ends[1])
            break;
        size_t group = ends[1] < ends[0];
        add_strip(type, STRIP, &groups[group], done[group], scale, sums + group * lines);
        done[group] += STRIP;
    }
    for (size_t group = 0; group < 2; group++)
        for (size_t first = done[group]; first < groups[group].count; first++)
            add_strip(type, 1, &groups[group], first, scale, sums + group * lines);
}

static void add_powers(const sc_panel groups[2], float scale, sc_line *restrict scratch,
                       sc_power_sums *const sums[2]) {
    size_t lines = sc_range_length(groups->tiles) * SC_POWERS;
    memset(scratch, 0, 2 * lines * sizeof *scratch);
    FOR_TYPE(groups->samples.type, add_strips, groups, scale, scratch, lines);
    for (size_t group = 0; group < 2; group++) {
        sc_power_sums *restrict to = sums[group];
        for (size_t line = 0; line < lines; line++, scratch++)
            for (size_t lane = 0; lane < SC_TILE; lane++)
                to[line / SC_POWERS].of[line % SC_POWERS][lane] += scratch->at[lane];
    }
}

SC_DEFINE_KERNELS(sc_powers) = {.add = add_powers};
