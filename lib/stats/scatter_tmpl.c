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
    PANEL_LINES = 96,
    ROWS_AHEAD = 16,
    NARROW = 8, /* rows of fewer samples fill no vector */
    NARROW_LINES = 32,
    STACK_VALUES = 1024,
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

/* A row is read in whole vectors, the last of which overlaps the one before. */
SC_INLINE size_t column_of(size_t vector, size_t lanes, size_t n) {
    return SC_MIN(vector * lanes, n - lanes);
}

#define CENTRE(id, ctype, name)                                                                              \
    case id:                                                                                                 \
        for (size_t i = 0; n < PAIR_LANES && i < n; i++)                                                     \
            x[i] = ((const ctype *)row)[i] - offset[i];                                                      \
        for (size_t v = 0; n >= PAIR_LANES && v * PAIR_LANES < n; v++) {                                     \
            size_t at = column_of(v, PAIR_LANES, n);                                                         \
            _Pragma("GCC unroll 1") for (size_t i = 0; i < PAIR_LANES; i++) x[at + i] =                      \
                ((const ctype *)row)[at + i] - offset[at + i];                                               \
        }                                                                                                    \
        break;

SC_INLINE void centre(const void *restrict row, sc_dtype type, const double *restrict offset, size_t n,
                      double *restrict x) {
    switch ((int)type) { SC_DTYPES(CENTRE) }
}

SC_INLINE sc_vf64 load_power(const double *x, bool square) {
    sc_vf64 power = *(const sc_vf64 *)x;
    if (square)
        power *= power;
    return power;
}

/* total += x, or x^2. */
SC_INLINE void add_row(double *total, const double *x, bool square, size_t n) {
    sc_vf64 end = *(sc_vf64 *)(total + n - LANES) + load_power(x + n - LANES, square);
    for (size_t at = 0; at + LANES < n; at += LANES)
        *(sc_vf64 *)(total + at) += load_power(x + at, square);
    *(sc_vf64 *)(total + n - LANES) = end;
}

SC_INLINE void add_to_class(sc_class_sums *sums, size_t class, const double *x) {
    size_t n = sums->samples;
    sums->counts[class]++;
    add_row(sums->sums + class * n, x, false, n);
    if (sums->squares)
        add_row(sums->squares + class * n, x, true, n);
}

SC_INLINE void add_to_products(sc_vf64 part, size_t row, size_t col, double *products, size_t n) {
    if (row < n && col + LANES <= n)
        *(sc_vf64 *)(products + row * n + col) += part;
    else
        for (size_t lane = 0; row < n && col + lane < n; lane++)
            products[row * n + col + lane] += part[lane];
}

/* `count` lines of `width` entries: doubles, or pairs of 16-bit samples from two rows. */
typedef struct {
    const void *data;
    size_t width, count;
} panel;

/* Rows [i, i + TILE_ROWS) of the products, `vectors` vectors from column j. */
typedef void tile_kernel(panel from, size_t i, size_t j, size_t vectors, double *products, size_t n);

SC_INLINE void multiply_doubles(panel from, size_t i, size_t j, size_t vectors, double *products, size_t n) {
    sc_vf64 tile[TILE_ROWS][TILE_VECTORS] = {0};
    const double *x = from.data;
    for (size_t line = 0; line < from.count; line++, x += from.width)
        for (size_t a = 0; a < TILE_ROWS; a++)
            for (size_t v = 0; v < vectors; v++)
                tile[a][v] = sc_vfma64(sc_vsplat64(x[i + a]), ((const sc_vf64 *)(x + j))[v], tile[a][v]);
    for (size_t a = 0; a < TILE_ROWS; a++)
        for (size_t v = 0; v < vectors; v++)
            add_to_products(tile[a][v], i + a, j + v * LANES, products, n);
}

/* Covers the lower triangle. Each call has a constant size, so that its tile stays in registers. */
SC_INLINE void multiply(tile_kernel *tile, size_t lanes, panel from, double *products, size_t n) {
    for (size_t j = 0; j < n; j += TILE_VECTORS * lanes)
        for (size_t i = j; i < n; i += TILE_ROWS) {
            size_t vectors = (i + TILE_ROWS - j + lanes - 1) / lanes;
            if (vectors >= TILE_VECTORS)
                tile(from, i, j, TILE_VECTORS, products, n);
            else if (vectors == 3)
                tile(from, i, j, SC_MIN(3, TILE_VECTORS), products, n);
            else if (vectors == 2)
                tile(from, i, j, 2, products, n);
            else
                tile(from, i, j, 1, products, n);
        }
}

/* The rows of a call, by their number among those picked. */
typedef struct {
    sc_samples rows;
    sc_row_classes classes;
    const uint32_t *picked;
    size_t count;
} selection;

SC_INLINE const void *fetch_row(const selection *from, size_t r) {
    prefetch(from->rows, from->picked[SC_MIN(r + ROWS_AHEAD, from->count - 1)]);
    return sc_samples_at(from->rows, from->picked[r], 0);
}

SC_INLINE size_t class_of(const selection *from, size_t r) {
    return from->classes.classes[from->picked[r] * from->classes.stride];
}

static void add_doubles(sc_class_sums *sums, const selection *from, size_t first, double *products) {
    size_t n = sums->samples, width = round_up(n, 8),
           height = products ? SC_MIN(from->count, PANEL_LINES) : 1;
    _Alignas(64) double few[STACK_VALUES]; /* the rows of one class are too few to allocate for */
    SC_SCOPED double *many = height * width > STACK_VALUES ? SC_NEW_ALIGNED(double, (height * width)) : NULL;
    double *lines = many ? many : few;
    for (size_t r = 0; r < height; r++)
        memset(lines + r * width + n, 0, (width - n) * sizeof *lines);
    for (; first < from->count; first += height) {
        size_t end = SC_MIN(from->count, first + height);
        for (size_t r = first; r < end; r++)
            centre(fetch_row(from, r), from->rows.type, sums->offset, n, lines + (r - first) * width);
        for (size_t r = first; r < end; r++)
            add_to_class(sums, class_of(from, r), lines + (r - first) * width);
        if (products)
            multiply(multiply_doubles, LANES, (panel){lines, width, end - first}, products, n);
    }
}

#define CENTRE_NARROW(id, ctype, name)                                                                       \
    case id:                                                                                                 \
        for (size_t i = 0; gapless && i < NARROW_LINES * n; i++)                                             \
            lines[i] = ((const ctype *)start)[i] - offsets[i];                                               \
        for (size_t r = 0; !gapless && r < count; r++) {                                                     \
            const ctype *row = sc_samples_at(from->rows, from->picked[first + r], 0);                        \
            for (size_t i = 0; i < n; i++)                                                                   \
                lines[r * n + i] = row[i] - offsets[i];                                                      \
        }                                                                                                    \
        break;

/* All loads come before any store, so that the compiler can join them. */
SC_INLINE void add_narrow_row(double *total, const double *x, bool square, size_t n) {
    double sum[NARROW];
    for (size_t i = 0; i < n; i++)
        sum[i] = total[i] + (square ? x[i] * x[i] : x[i]);
    memcpy(total, sum, n * sizeof *sum);
}

/* `n` is a constant wherever this is inlined, so the products stay in registers. */
SC_INLINE void add_narrow(sc_class_sums *sums, const selection *from, size_t n, double *products) {
    double lines[NARROW_LINES * NARROW] = {0}, offsets[NARROW_LINES * NARROW];
    sc_vf64 all[NARROW][NARROW / LANES] = {0}; /* lanes past n take the next row's samples, and go unread */
    double *restrict counts = sums->counts, *restrict totals = sums->sums, *restrict squares = sums->squares;
    for (size_t r = 0; r < NARROW_LINES; r++)
        memcpy(offsets + r * n, sums->offset, n * sizeof *offsets);
    for (size_t first = 0; first < from->count; first += NARROW_LINES) {
        size_t count = SC_MIN(from->count - first, NARROW_LINES);
        const char *start = sc_samples_at(from->rows, from->picked[first], 0);
        bool gapless =
            count == NARROW_LINES && sc_samples_at(from->rows, from->picked[first + count - 1], n) ==
                                         start + count * n * sc_dtype_size(from->rows.type);
        switch ((int)from->rows.type) { SC_DTYPES(CENTRE_NARROW) }
        for (size_t r = 0; r < count; r++) {
            size_t class = class_of(from, first + r);
            counts[class]++;
            add_narrow_row(totals + class * n, lines + r * n, false, n);
            if (squares)
                add_narrow_row(squares + class * n, lines + r * n, true, n);
        }
        for (size_t r = 0; products && r < count; r++)
            for (size_t i = 0; i < n; i++)
                for (size_t v = 0; v * LANES <= i; v++)
                    all[i][v] += lines[r * n + i] * ((const sc_vf64 *)(lines + r * n))[v];
    }
    for (size_t i = 0; products && i < n; i++)
        for (size_t j = 0; j <= i; j++)
            products[i * n + j] += all[i][j / LANES][j % LANES];
}

#define ADD_NARROW(n)                                                                                        \
    case n:                                                                                                  \
        add_narrow(sums, from, n, products);                                                                 \
        break;

static void add_narrow_of_any_width(sc_class_sums *sums, const selection *from, double *products) {
    switch (sums->samples) {
        ADD_NARROW(1) ADD_NARROW(2) ADD_NARROW(3) ADD_NARROW(4) ADD_NARROW(5) ADD_NARROW(6) ADD_NARROW(7)
    }
}

#ifdef SC_INTRINSIC
/* Samples of up to 16 bits take a quarter of the instructions: one multiplies 16-bit lanes and adds them
 * in pairs. Both ways are exact, so they give the same bits. */

enum { LEAST_INTEGER_ROWS = 256, MOST_INTEGER_ROWS = 1 << 17, LEAST_LINES = 16 };

#if SC_VEC_BYTES == 64
typedef __m512i integers;
#define HALF _mm512_extracti64x4_epi64
#define LOAD_BYTES(at) _mm_loadu_si128((const __m128i *)(at))
#define LOAD_WORDS(at) _mm256_loadu_si256((const __m256i *)(at))
#else
typedef __m256i integers;
#define HALF _mm256_extracti128_si256
#define LOAD_BYTES(at) _mm_loadl_epi64((const __m128i *)(at))
#define LOAD_WORDS(at) _mm_loadu_si128((const __m128i *)(at))
#endif

SC_INLINE sc_vi32 load_integers(const void *row, sc_dtype type, size_t at) {
    if (type == SC_I8)
        return (sc_vi32)SC_INTRINSIC(cvtepi8_epi32)(LOAD_BYTES((const int8_t *)row + at));
    if (type == SC_U8)
        return (sc_vi32)SC_INTRINSIC(cvtepu8_epi32)(LOAD_BYTES((const int8_t *)row + at));
    if (type == SC_I16)
        return (sc_vi32)SC_INTRINSIC(cvtepi16_epi32)(LOAD_WORDS((const int16_t *)row + at));
    return (sc_vi32)SC_INTRINSIC(cvtepu16_epi32)(LOAD_WORDS((const int16_t *)row + at));
}

SC_INLINE void multiply_pairs(panel from, size_t i, size_t j, size_t vectors, double *products, size_t n) {
    sc_vu32 tile[TILE_ROWS][TILE_VECTORS] = {0};
    const int32_t *x = from.data;
    for (size_t line = 0; line < from.count; line++, x += from.width)
        for (size_t a = 0; a < TILE_ROWS; a++)
            for (size_t v = 0; v < vectors; v++)
                tile[a][v] += (sc_vu32)SC_INTRINSIC(madd_epi16)(SC_INTRINSIC(set1_epi32)(x[i + a]),
                                                                ((const integers *)(x + j))[v]);
#pragma GCC unroll 4
    for (size_t a = 0; a < TILE_ROWS; a++)
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++)
            for (int half = 0; half < 2; half++) {
                integers both = (integers)tile[a][v];
                add_to_products(SC_INTRINSIC(cvtepi32_pd)(half ? HALF(both, 1) : HALF(both, 0)), i + a,
                                j + (2 * v + half) * LANES, products, n);
            }
}

typedef struct {
    size_t n, vectors;
    const int32_t *offset;
    int32_t *lines;
    sc_vi32 *totals; /* classes x vectors: of the centred samples */
    uint32_t *counts;
} integer_work;

/* Centres an even number of rows into lines, and returns the largest magnitude. */
SC_INLINE int32_t pair_rows(const selection *from, sc_dtype type, sc_range rows, integer_work work) {
    integers top = {0};
    int32_t *line = work.lines, largest = 0;
    for (size_t r = rows.first; r < rows.end; r += 2, line += work.vectors * PAIR_LANES) {
        const void *first = fetch_row(from, r), *second = fetch_row(from, r + 1);
        size_t first_class = class_of(from, r), second_class = class_of(from, r + 1);
        work.counts[first_class]++;
        work.counts[second_class]++;
        for (size_t v = 0; v < work.vectors; v++) {
            size_t at = column_of(v, PAIR_LANES, work.n);
            sc_vi32 offset = *(const sc_vi32 *)(work.offset + at);
            sc_vi32 a = load_integers(first, type, at) - offset, b = load_integers(second, type, at) - offset;
            work.totals[first_class * work.vectors + v] += a;
            work.totals[second_class * work.vectors + v] += b;
            *(sc_vu32 *)(line + at) = ((sc_vu32)a & 0xffff) | (sc_vu32)b << 16;
            top = SC_INTRINSIC(max_epi32)(top, SC_INTRINSIC(max_epi32)(SC_INTRINSIC(abs_epi32)((integers)a),
                                                                       SC_INTRINSIC(abs_epi32)((integers)b)));
        }
    }
    for (size_t lane = 0; lane < PAIR_LANES; lane++)
        largest = SC_MAX(largest, ((sc_vi32)top)[lane]);
    return largest;
}

static int32_t pair_rows_of_any_type(const selection *from, sc_range rows, integer_work work) {
    switch (from->rows.type) {
    case SC_I8:
        return pair_rows(from, SC_I8, rows, work);
    case SC_U8:
        return pair_rows(from, SC_U8, rows, work);
    case SC_I16:
        return pair_rows(from, SC_I16, rows, work);
    default:
        return pair_rows(from, SC_U16, rows, work);
    }
}

/* Takes rows that turned out too large out of the totals again. */
static void forget_rows(const selection *from, sc_range rows, integer_work work) {
    for (size_t r = rows.first; r < rows.end; r++) {
        work.counts[class_of(from, r)]--;
        for (size_t v = 0; v < work.vectors; v++) {
            size_t at = column_of(v, PAIR_LANES, work.n);
            work.totals[class_of(from, r) * work.vectors + v] -=
                load_integers(fetch_row(from, r), from->rows.type, at) - *(const sc_vi32 *)(work.offset + at);
        }
    }
}

static void empty_totals(sc_class_sums *sums, integer_work work) {
    size_t n = work.n, whole = (work.vectors - 1) * PAIR_LANES, overlap = whole + PAIR_LANES - n;
    for (size_t c = 0; c < sums->classes; c++) {
        const int32_t *restrict total = (const int32_t *)(work.totals + c * work.vectors);
        double *restrict sum = sums->sums + c * n;
        sums->counts[c] += work.counts[c];
        for (size_t i = 0; i < whole; i++)
            sum[i] += total[i];
        for (size_t i = whole; i < n; i++)
            sum[i] += total[i + overlap];
    }
}

static bool integer_offset(const sc_class_sums *sums, int32_t *offset) {
    for (size_t i = 0; i < sums->samples; i++) {
        if (!(sums->offset[i] >= INT16_MIN && sums->offset[i] <= UINT16_MAX))
            return false;
        offset[i] = (int32_t)sums->offset[i];
        if (offset[i] != sums->offset[i])
            return false;
    }
    return true;
}

/* Adds the first rows, for as long as their products fit 32 bits, and returns how many. */
static size_t add_integers(sc_class_sums *sums, const selection *from, double *products) {
    size_t n = sums->samples, width = round_up(n, PAIR_LANES), done = 0;
    if (!products || n < PAIR_LANES || sc_dtype_size(from->rows.type) > 2 || from->count < LEAST_INTEGER_ROWS)
        return 0;
    size_t room = (PANEL_LINES + sums->classes + 1) * width + sums->classes;
    SC_SCOPED int32_t *lines = memset(SC_NEW_ALIGNED(int32_t, room), 0, room * sizeof(int32_t));
    int32_t *totals = lines + PANEL_LINES * width, *offset = totals + sums->classes * width;
    integer_work work = {n,     width / PAIR_LANES, offset,
                         lines, (sc_vi32 *)totals,  (uint32_t *)(offset + width)};
    if (!integer_offset(sums, offset))
        return 0;
    SC_SCOPED double *x = sums->squares ? SC_NEW_ALIGNED(double, n) : NULL;
    for (size_t end = SC_MIN(from->count, MOST_INTEGER_ROWS) / 2 * 2; done < end;) {
        sc_range rows = {done, SC_MIN(end, done + 2 * PANEL_LINES)};
        int64_t largest = pair_rows_of_any_type(from, rows, work);
        size_t count = sc_range_length(rows) / 2, safe = (size_t)(INT32_MAX / (2 * largest * largest + 1));
        if (safe < LEAST_LINES) {
            forget_rows(from, rows, work);
            break;
        }
        for (size_t line = 0; line < count; line += safe)
            multiply(multiply_pairs, PAIR_LANES,
                     (panel){lines + line * width, width, SC_MIN(safe, count - line)}, products, n);
        for (size_t r = rows.first; x && r < rows.end; r++) {
            centre(sc_samples_at(from->rows, from->picked[r], 0), from->rows.type, sums->offset, n, x);
            add_row(sums->squares + class_of(from, r) * n, x, true, n);
        }
        done = rows.end;
    }
    empty_totals(sums, work);
    return done;
}
#endif

/* Short integers are added as they are, which is exact too. */
#define ADD_STRIP(id, ctype, name)                                                                           \
    case id:                                                                                                 \
        for (size_t i = 0; i < n; i++) {                                                                     \
            int32_t whole = 0;                                                                               \
            double centred = 0;                                                                              \
            _Pragma("GCC unroll 8") for (size_t r = 0; r < STRIP; r++) {                                     \
                ctype x = ((const ctype *)rows[r])[i];                                                       \
                whole += sizeof x <= 2 ? (int32_t)x : 0;                                                     \
                centred += x - offset[i];                                                                    \
            }                                                                                                \
            total[i] += sizeof(ctype) <= 2 ? whole - STRIP * offset[i] : centred;                            \
        }                                                                                                    \
        break;

/* Of one class, with no second moments: adds whole strips of rows, and returns how many rows that was. */
static size_t add_columns(sc_class_sums *sums, const selection *from) {
    enum { STRIP = 8 };
    size_t n = sums->samples, done = 0;
    double *restrict total = sums->sums;
    const double *restrict offset = sums->offset;
    for (; done + STRIP <= from->count; done += STRIP) {
        const void *rows[STRIP];
        for (size_t r = 0; r < STRIP; r++)
            rows[r] = fetch_row(from, done + r);
        switch ((int)from->rows.type) { SC_DTYPES(ADD_STRIP) }
    }
    sums->counts[0] += (double)done;
    return done;
}

static void add(sc_class_sums *sums, sc_samples rows, sc_row_classes classes, const uint32_t *picked,
                size_t count, double *products) {
    selection from = {rows, classes, picked, count};
    if (sums->samples < NARROW) {
        add_narrow_of_any_width(sums, &from, products);
        return;
    }
    size_t done = 0;
#ifdef SC_INTRINSIC
    done = add_integers(sums, &from, products);
#endif
    if (sums->classes == 1 && !sums->moments)
        done = add_columns(sums, &from);
    if (done < count)
        add_doubles(sums, &from, done, products);
}

static void add_shifted(double *restrict to, const double *restrict from, double scale,
                        const double *restrict shift, double weight, size_t n) {
    for (size_t i = 0; i < n; i++)
        to[i] += weight * (from[i] + scale * shift[i]);
}

static void between(const double *restrict totals, const double *counts, size_t classes, size_t n,
                    double *restrict out) {
    uint8_t seen[256] = {0};
    size_t count = 0;
    for (size_t c = 0; c < classes; c++) {
        seen[count] = (uint8_t)c;
        count += counts[c] > 0;
    }
    for (size_t k = 0; k < count; k++) {
        const double *total = totals + seen[k] * n, share = 1 / counts[seen[k]];
        for (size_t s = 0; s < n; s++)
            out[s] += total[s] * total[s] * share;
    }
}

SC_DEFINE_KERNELS(sc_scatter) = {.add = add, .add_shifted = add_shifted, .between = between};
