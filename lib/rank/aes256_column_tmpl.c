#include "base/vector.h"
#include "rank/aes256_column.h"

#include <math.h>

enum { LANES = SC_LANES(float), DEPTH = SC_BYTE_VALUES / SC_STRANDS };

static float greatest(const float *row) {
    sc_vf32 high = *(const sc_vf32 *)row;
#pragma GCC unroll 16
    for (size_t i = LANES; i < SC_BYTE_VALUES; i += LANES)
        high = sc_vmax(high, *(const sc_vf32 *)(row + i));
#pragma GCC unroll 4
    for (unsigned flip = 1; flip < LANES; flip *= 2)
        high = sc_vmax(high, sc_vflip(high, flip));
    return high[0];
}

/* 2^(x + SC_WEIGHT_BITS) for x <= 0, to 3 parts in a million. */
SC_INLINE sc_vi32 weight(sc_vf32 x) {
    const float round_to_integer = 0x1.8p23f + SC_WEIGHT_BITS;
    x = sc_vmax(x, sc_vsplat(-2 * SC_WEIGHT_BITS));
    sc_vf32 shifted = x + round_to_integer, r = x - (shifted - round_to_integer);
    sc_vf32 p = (((r * 0.00958285f + 0.05590642f) * r + 0.24024099f) * r + 0.69312419f) * r + 1;
    return __builtin_convertvector((sc_vf32)((sc_vu32)p + ((sc_vu32)shifted << 23)) + 0.5f, sc_vi32);
}

static void accumulate(const float *row, float best, float delta, sc_byte_weights *weights) {
    for (size_t strand = 0; strand < SC_STRANDS; strand += LANES) {
        sc_vi32 total = {0};
#pragma GCC unroll 16
        for (size_t depth = 0; depth < DEPTH; depth++) {
            sc_vf32 scores = *(const sc_vf32 *)(row + depth * SC_STRANDS + strand);
            total += weight((scores - best) * (delta * (float)M_LOG2E));
            *(sc_vi32 *)&weights->within[depth][strand] = total;
        }
    }
    int32_t total = 0;
#pragma GCC unroll 16
    for (size_t strand = 0; strand < SC_STRANDS; strand++) {
        weights->before[strand] = total;
        total += weights->within[DEPTH - 1][strand];
    }
    weights->total = total;
}

/* In a table of 16. */
SC_INLINE sc_vi32 look_up(const int32_t *table, sc_vi32 at) {
#if SC_VEC_BYTES == 64
    return (sc_vi32)_mm512_permutexvar_epi32((__m512i)at, _mm512_loadu_si512(table));
#elif SC_VEC_BYTES == 32
    const sc_vf32 *halves = (const sc_vf32 *)table;
    return (sc_vi32)_mm256_blendv_ps(_mm256_permutevar8x32_ps(halves[0], (__m256i)at),
                                     _mm256_permutevar8x32_ps(halves[1], (__m256i)at), (__m256)(at << 28));
#else
    return (sc_vi32){table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
#endif
}

/* The guesses at which the running total passes these shares, of 2^32, of the whole. */
SC_INLINE sc_vu32 guesses_at(const sc_byte_weights *weights, sc_vu32 shares) {
    sc_vf32 unit = __builtin_convertvector((sc_vi32)(shares >> 9), sc_vf32) * 0x1p-23f;
    sc_vi32 left = __builtin_convertvector(unit * (float)weights->total, sc_vi32), strand = {0}, depth = {0};
#pragma GCC unroll 4
    for (int half = SC_STRANDS / 2; half; half /= 2)
        strand += half & (look_up(weights->before, strand + half) <= left);
    left -= look_up(weights->before, strand);
#pragma GCC unroll 16
    for (size_t d = 0; d + 1 < DEPTH; d++)
        depth -= look_up(weights->within[d], strand) <= left;
    return (sc_vu32)(depth * SC_STRANDS + strand);
}

static void draw(const sc_byte_weights *bytes, sc_random *random, size_t count, uint32_t *rights) {
    /* Steps of a lattice, found by a search for the least discrepancy of its first 4, 8 and 16 points. */
    static const uint32_t steps[SC_COLUMN_BYTES] = {0x306946a5, 0x780936fb, 0x20f9b789, 0x4fc114d7};
    const uint64_t starts[] = {sc_random_bits(random), sc_random_bits(random)};
    for (uint32_t first = 0; first < count; first += LANES) {
        sc_vu32 packed = {0};
#pragma GCC unroll 4
        for (unsigned i = 0; i < SC_COLUMN_BYTES; i++) {
            uint32_t start = (uint32_t)(starts[i / 2] >> 32 * (i % 2));
            packed |= guesses_at(&bytes[i], start + (sc_viota() + first) * steps[i]) << 8 * i;
        }
        *(sc_vu32 *)(rights + first) = packed;
    }
}

SC_DEFINE_KERNELS(sc_right) = {.greatest = greatest, .accumulate = accumulate, .draw = draw};
