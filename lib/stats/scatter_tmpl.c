#include "stats/scatter.h"

#include "base/memory.h"
#include "base/vector.h"

#include <string.h>

/* Rows are centred into a panel that stays in the cache, and multiplied in tiles that stay in registers. */
enum {
    LANES = SC_LANES(double),
    PAIR_LANES = SC_LANES(int32_t),
    TILE_ROWS = 4,
    TILE_VECTORS = SC_VEC_BYTES == 64 ? 4 : 2,
    PANEL_ROWS = 128,
    ROWS_AHEAD = 8,
};

static size_t round_up(size_t n, size_t unit) {
    return (n + unit - 1) / unit * unit;
}

/* Windows lie a whole trace apart, too far for the processor to see the next one coming. */
SC_INLINE void prefetch(sc_samples rows, size_t row) {
    const char *first = sc_samples_at(rows, row, 0), *last = sc_samples_at(rows, row, rows.cols - 1);
    for (const char *line = first; line < last && line < first + 512; line += 64)
        __builtin_prefetch(line);
    __builtin_prefetch(last);
}

#define CENTRE(id, ctype, name)                                                                              \
    case id:                                                                                                 \
        for (size_t i = 0; i < n; i++)                                                                       \
            x[i] = ((const ctype *)row)[i] - offset[i];                                                      \
        break;

SC_INLINE void centre(const void *restrict row, sc_dtype type, const double *restrict offset, size_t n,
                      double *restrict x) {
    switch ((int)type) { SC_DTYPES(CENTRE) }
}

SC_INLINE void add_to_class(sc_class_sums *sums, size_t class, const double *restrict x) {
    size_t n = sums->samples;
    double *restrict sum = sums->sums + class * n;
    sums->counts[class]++;
    for (size_t i = 0; i < n; i++)
        sum[i] += x[i];
    if (sums->squares) {
        double *restrict square = sums->squares + class * n;
        for (size_t i = 0; i < n; i++)
            square[i] += x[i] * x[i];
    }
}

/* Rows [i, i + TILE_ROWS) of the products, `vectors` vectors from column j. */
SC_INLINE void multiply_tile(const double *panel, size_t width, size_t count, size_t i, size_t j,
                             size_t vectors, double *products, size_t n) {
    sc_vf64 tile[TILE_ROWS][TILE_VECTORS] = {0};
    for (const double *x = panel; x < panel + count * width; x += width)
        for (size_t a = 0; a < TILE_ROWS; a++)
            for (size_t v = 0; v < vectors; v++)
                tile[a][v] = sc_vfma64(sc_vsplat64(x[i + a]), ((const sc_vf64 *)(x + j))[v], tile[a][v]);
    for (size_t a = 0; a < TILE_ROWS; a++)
        for (size_t v = 0; v < vectors; v++) {
            size_t col = j + v * LANES;
            sc_vf64 part = tile[a][v];
            if (i + a < n && col + LANES <= n)
                *(sc_vf64 *)(products + (i + a) * n + col) += part;
            else
                for (size_t lane = 0; i + a < n && col + lane < n; lane++)
                    products[(i + a) * n + col + lane] += part[lane];
        }
}

static void multiply(const double *panel, size_t width, size_t count, double *products, size_t n) {
    for (size_t j = 0; j < n; j += TILE_VECTORS * LANES)
        for (size_t i = j; i < n; i += TILE_ROWS) {
            size_t vectors = (i + TILE_ROWS - j + LANES - 1) / LANES;
            if (vectors >= TILE_VECTORS)
                multiply_tile(panel, width, count, i, j, TILE_VECTORS, products, n);
            else if (vectors == 3)
                multiply_tile(panel, width, count, i, j, SC_MIN(3, TILE_VECTORS), products, n);
            else if (vectors == 2)
                multiply_tile(panel, width, count, i, j, 2, products, n);
            else
                multiply_tile(panel, width, count, i, j, 1, products, n);
        }
}

static void add(sc_class_sums *sums, sc_samples rows, sc_row_classes classes, const uint32_t *picked,
                size_t count, double *products) {
    size_t n = sums->samples, width = round_up(n, 8), height = products ? SC_MIN(count, PANEL_ROWS) : 1;
    SC_SCOPED double *panel = SC_NEW_ALIGNED(double, (height * width));
    for (size_t r = 0; r < height; r++)
        memset(panel + r * width + n, 0, (width - n) * sizeof *panel);
    for (size_t first = 0; first < count; first += height) {
        size_t end = SC_MIN(count, first + height);
        for (size_t r = first; r < end; r++) {
            double *x = panel + (r - first) * width;
            prefetch(rows, picked[SC_MIN(r + ROWS_AHEAD, count - 1)]);
            centre(sc_samples_at(rows, picked[r], 0), rows.type, sums->offset, n, x);
            add_to_class(sums, classes.classes[picked[r] * classes.stride], x);
        }
        if (products)
            multiply(panel, width, end - first, products, n);
    }
}

static void add_shifted(double *restrict to, const double *restrict from, double scale,
                        const double *restrict shift, double weight, size_t n) {
    for (size_t i = 0; i < n; i++)
        to[i] += weight * (from[i] + scale * shift[i]);
}

static void sost(const double *restrict means, const double *restrict mean_variances, size_t classes,
                 size_t n, double *restrict total) {
    for (size_t a = 0; a < classes; a++)
        for (size_t b = 0; b < a; b++)
            for (size_t s = 0; s < n; s++) {
                double gap = means[a * n + s] - means[b * n + s];
                total[s] += gap * gap / (mean_variances[a * n + s] + mean_variances[b * n + s]);
            }
}

SC_DEFINE_KERNELS(sc_scatter) = {.add = add, .add_shifted = add_shifted, .sost = sost};
