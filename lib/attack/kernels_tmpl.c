#include "attack/kernels.h"

#include "base/vector.h"

#include <string.h>

enum { LANES = SC_LANES(float), HELD = LANES == 16 ? 16 : 8 }; /* vectors of a table kept in registers */

typedef float feature_group SC_VECTOR_OF(SC_FEATURES * sizeof(float));

static bool extremes(const float *row, float *least, float *greatest) {
    sc_vf32 high = *(const sc_vf32 *)row, low = -high;
    sc_vi32 numbers = ~(sc_vi32){0};
    for (size_t i = 0; i < SC_VALUES; i += LANES) {
        sc_vf32 x = *(const sc_vf32 *)(row + i);
        numbers &= x >= -__builtin_inff();
        high = sc_vmax(high, x);
        low = sc_vmax(low, -x);
    }
    for (unsigned flip = 1; flip < LANES; flip *= 2) {
        numbers &= (sc_vi32)sc_vflip((sc_vf32)numbers, flip);
        high = sc_vmax(high, sc_vflip(high, flip));
        low = sc_vmax(low, sc_vflip(low, flip));
    }
    *least = -low[0];
    *greatest = high[0];
    return numbers[0];
}

/* Lane i of the result is row[index[i] ^ extra], of a row of 256. Where the row fits the registers, picking
 * from each pair of them is four times as quick as a gather. */
SC_INLINE sc_vf32 look_up(const float *row, const uint8_t *index, uint8_t extra) {
#if SC_VEC_BYTES == 64
    __m512i at = _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)index)) ^ _mm512_set1_epi32(extra);
    sc_vf32 picks[8];
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        picks[i] =
            _mm512_permutex2var_ps(((const sc_vf32 *)row)[2 * i], at, ((const sc_vf32 *)row)[2 * i + 1]);
#pragma GCC unroll 3
    for (int half = 4; half; half /= 2)
#pragma GCC unroll 4
        for (int i = 0; i < half; i++)
            picks[i] = sc_vselect(((sc_vi32)at & 32 * half) != 0, picks[i + half], picks[i]);
    return picks[0];
#else
    sc_vf32 picks;
    for (size_t i = 0; i < LANES; i++)
        picks[i] = row[index[i] ^ extra];
    return picks;
#endif
}

static void add_guessed(double *restrict scores, const float *by_value, const uint8_t *table, uint8_t text,
                        uint8_t extra) {
    float by_guess[SC_VALUES] __attribute__((aligned(SC_VEC_BYTES)));
    for (size_t k = 0; k < SC_VALUES; k += LANES)
        *(sc_vf32 *)(by_guess + k) =
            sc_vflip(look_up(by_value, table + (k ^ (text & ~(LANES - 1))), extra), text % LANES);
    for (size_t k = 0; k < SC_VALUES; k++)
        scores[k] += by_guess[k];
}

static void correlate(sc_correlation_sums *sums, const double *by_input, size_t text, double count,
                      double sum) {
    const size_t lanes = SC_LANES(double);
    for (size_t k = 0; k < SC_VALUES; k += lanes) {
        sc_vf32 halves = *(const sc_vf32 *)(by_input + (k ^ (text & ~(lanes - 1))));
        sc_vf64 h = (sc_vf64)sc_vflip(halves, 2 * (text % lanes));
        *(sc_vf64 *)(sums->h + k) += count * h;
        *(sc_vf64 *)(sums->hh + k) += count * h * h;
        *(sc_vf64 *)(sums->hy + k) += sum * h;
    }
}

/* Table look-ups are quicker one by one than gathered. */
static void mix(const uint32_t (*columns)[SC_VALUES], const uint32_t *texts, size_t count, uint32_t key,
                uint32_t *inputs) {
    for (size_t t = 0; t < count; t++) {
        uint32_t x = texts[t] ^ key;
        __asm__("" : "+r"(x));
        inputs[t] =
            columns[0][x & 255] ^ columns[1][x >> 8 & 255] ^ columns[2][x >> 16 & 255] ^ columns[3][x >> 24];
    }
}

static void add_permuted(float *table, const float *rows, const uint32_t *inputs, unsigned shift,
                         size_t count) {
    for (size_t part = 0; part < SC_VALUES; part += HELD * LANES) {
        sc_vf32 sums[HELD] = {0};
        for (size_t t = 0; t < count; t++) {
            size_t x = (inputs[t] >> shift & 255) ^ part;
            uintptr_t start = (uintptr_t)(rows + t * SC_VALUES + (x & ~(size_t)(LANES - 1)));
#pragma GCC unroll 16
            for (size_t v = 0; v < HELD; v++)
                sums[v] += sc_vflip(*(const sc_vf32 *)(start ^ v * SC_VEC_BYTES), x % LANES);
        }
        sc_vf32 *to = (sc_vf32 *)(table + part);
#pragma GCC unroll 16
        for (size_t v = 0; v < HELD; v++)
            to[v] += sums[v];
    }
}

static void add_binned(float *bins, const float *features, const uint32_t *inputs, unsigned shift,
                       size_t count) {
#pragma GCC unroll 4
    for (size_t t = 0; t < count; t++)
        ((feature_group *)bins)[inputs[t] >> shift & 255] += ((const feature_group *)features)[t];
}

/* The butterflies between lanes that lie `bit` apart. */
SC_INLINE sc_vf32 transform_lanes(sc_vf32 x, unsigned bit) {
    return sc_vflip(x, bit) + sc_vselect((sc_viota() & bit) != 0, -x, x);
}

/* Four levels of butterflies on 16 rows that lie `step` floats apart, a vector of each. Where a vector spans
 * two rows, the first level is within it. */
SC_INLINE void transform_sixteen(float *first, size_t step) {
    const size_t together = step < LANES ? 2 : 1, count = 16 / together;
    sc_vf32 x[16];
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) {
        x[i] = *(sc_vf32 *)(first + i * together * step);
        x[i] = together == 2 ? transform_lanes(x[i], (unsigned)step) : x[i];
    }
#pragma GCC unroll 4
    for (size_t bit = 1; bit < count; bit *= 2)
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++)
            if (i & bit) {
                sc_vf32 difference = x[i ^ bit] - x[i];
                x[i ^ bit] += x[i];
                x[i] = difference;
            }
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        *(sc_vf32 *)(first + i * together * step) = x[i];
}

static void transform(float *rows) {
    for (size_t i = 0; i < 16; i++)
        for (size_t lane = 0; lane < SC_FEATURES; lane += LANES)
            transform_sixteen(rows + lane + i * 16 * SC_FEATURES, SC_FEATURES);
    for (size_t lane = 0; lane < 16 * SC_FEATURES; lane += LANES)
        transform_sixteen(rows + lane, 16 * SC_FEATURES);
}

/* dots[i] = a[i] . b[i] for LANES rows. Each level halves both the vectors and the terms left of a row. */
SC_INLINE void dot_rows(const float *a, const float *b, float *dots) {
    enum { WIDTH = (int)LANES < (int)SC_FEATURES ? LANES : SC_FEATURES, PARTS = SC_FEATURES / WIDTH };
    sc_vf32 x[WIDTH];
#pragma GCC unroll 8
    for (size_t i = 0; i < WIDTH; i++) {
        x[i] = ((const sc_vf32 *)a)[PARTS * i] * ((const sc_vf32 *)b)[PARTS * i];
        if (PARTS == 2)
            x[i] += ((const sc_vf32 *)a)[2 * i + 1] * ((const sc_vf32 *)b)[2 * i + 1];
    }
#pragma GCC unroll 4
    for (unsigned half = WIDTH / 2; half; half /= 2) {
        sc_vi32 upper = (sc_viota() & half) != 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < half; i++)
            x[i] =
                sc_vselect(upper, x[i + half], x[i]) + sc_vflip(sc_vselect(upper, x[i], x[i + half]), half);
    }
#if SC_VEC_BYTES == 64
    /* The even rows are in the lower half. */
    x[0] = _mm512_permutexvar_ps((__m512i)(sc_viota() / 2 + sc_viota() % 2 * WIDTH), x[0]);
#endif
    *(sc_vf32 *)dots = x[0];
}

static void convolve(float *table, float *bins, const float *transformed_basis) {
    float spectrum[SC_VALUES];
    transform(bins);
    for (size_t x = 0; x < SC_VALUES; x += LANES)
        dot_rows(bins + x * SC_FEATURES, transformed_basis + x * SC_FEATURES, spectrum + x);
    for (size_t x = 0; x < SC_VALUES; x += LANES) {
        sc_vf32 v = *(sc_vf32 *)(spectrum + x);
#pragma GCC unroll 4
        for (unsigned bit = 1; bit < LANES; bit *= 2)
            v = transform_lanes(v, bit);
        *(sc_vf32 *)(spectrum + x) = v;
    }
    for (size_t bit = LANES; bit < 16; bit *= 2)
        for (size_t x = 0; x < SC_VALUES; x += LANES)
            if (x & bit) {
                sc_vf32 *low = (sc_vf32 *)(spectrum + (x ^ bit)), *high = (sc_vf32 *)(spectrum + x);
                sc_vf32 difference = *low - *high;
                *low += *high;
                *high = difference;
            }
    for (size_t lane = 0; lane < 16; lane += LANES)
        transform_sixteen(spectrum + lane, 16);
    for (size_t k = 0; k < SC_VALUES; k += LANES)
        *(sc_vf32 *)(table + k) += *(sc_vf32 *)(spectrum + k);
}

SC_DEFINE_KERNELS(sc_attack) = {.extremes = extremes,
                                .add_guessed = add_guessed,
                                .correlate = correlate,
                                .mix = mix,
                                .add_permuted = add_permuted,
                                .add_binned = add_binned,
                                .transform = transform,
                                .convolve = convolve};
