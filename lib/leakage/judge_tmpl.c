/* Kernels that turn a tile's sums into statistics. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

SC_INLINE void weigh_as(bool squared, const sc_line *centred, const float *weights, size_t classes,
                        sc_line *sum) {
    EACH_VECTOR (lane) {
        sc_vf32 parts[8] = {0};
        for (size_t c = 0; c < classes; c += 8)
            UNROLLED for (size_t i = 0; i < 8; i++) {
                sc_vf32 x = VECTOR(centred[c + i], lane), term = x * weights[c + i];
                if (squared)
                    term *= x;
                parts[i] += term;
            }
        VECTOR(*sum, lane) =
            ((parts[0] + parts[1]) + (parts[2] + parts[3])) + ((parts[4] + parts[5]) + (parts[6] + parts[7]));
    }
}

static void weigh(const sc_line *centred, const float *weights, size_t classes, bool squared, sc_line *sum) {
    if (squared)
        weigh_as(true, centred, weights, classes, sum);
    else
        weigh_as(false, centred, weights, classes, sum);
}

static void pairs(const sc_line *means, const sc_line *errors, size_t classes, double *sums) {
    for (size_t one = 1; one < classes; one++) {
        sc_line sum = {0};
        for (size_t other = 0; other < one; other++)
            EACH_VECTOR (lane) {
                sc_vf32 gap = VECTOR(means[one], lane) - VECTOR(means[other], lane);
                VECTOR(sum, lane) += gap * gap / (VECTOR(errors[one], lane) + VECTOR(errors[other], lane));
            }
        for (size_t lane = 0; lane < SC_TILE; lane++)
            sums[lane] += sum.at[lane];
    }
}

/* Half of a transform of 256 lines, in registers: that of the 16 lines that are `step` apart. */
SC_INLINE void transform_16(const sc_line *lines, size_t step, size_t lane, sc_vf32 x[16]) {
    UNROLLED for (size_t i = 0; i < 16; i++) x[i] = VECTOR(lines[i * step], lane);
    UNROLLED for (size_t half = 1; half < 16; half *= 2) {
        UNROLLED for (size_t i = 0; i < 16; i++) {
            if (i & half)
                continue;
            sc_vf32 sum = x[i] + x[i + half];
            x[i + half] = x[i] - x[i + half];
            x[i] = sum;
        }
    }
}

static void transform_high_nibble(sc_line *lines) {
    sc_vf32 x[16];
    for (size_t low = 0; low < 16; low++)
        EACH_VECTOR (lane) {
            transform_16(lines + low, 16, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) VECTOR(lines[low + 16 * i], lane) = x[i];
        }
}

static void filter(sc_line *lines, const float *spectrum, bool add, sc_line *product) {
    sc_vf32 x[16];
    transform_high_nibble(lines);
    for (size_t high = 0; high < 256; high += 16)
        EACH_VECTOR (lane) {
            transform_16(lines + high, 1, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) {
                sc_vf32 term = x[i] * spectrum[high + i];
                if (add)
                    term += VECTOR(product[high + i], lane);
                VECTOR(product[high + i], lane) = term;
            }
        }
}

/* Floats that are not negative are ordered as their bits are, and the compiler vectorises a maximum of
 * integers. */
SC_INLINE float largest_of(const sc_line *line) {
    int32_t bits[SC_TILE], most = 0;
    memcpy(bits, line, sizeof bits);
#pragma GCC unroll 1
    for (size_t lane = 0; lane < SC_TILE; lane++)
        most = SC_MAX(most, bits[lane]);
    float largest;
    memcpy(&largest, &most, sizeof largest);
    return largest;
}

/* New records soon become rare, so only the guesses near one are looked at. */
static void raise_best(const sc_line *lines, const sc_line *excess_by_nibble, float *best) {
    for (size_t high = 0; high < 256; high += 16) {
        if (largest_of(&excess_by_nibble[high / 16]) <= 0)
            continue;
        for (size_t guess = high; guess < high + 16; guess++)
            best[guess] = SC_MAX(best[guess], largest_of(&lines[guess]));
    }
}

static void correlations(sc_line *lines, const float *by_guess, const sc_line *by_lane, float *best,
                         sc_line *largest) {
    _Alignas(64) sc_line excess_by_nibble[16], excess;
    sc_vf32 x[16];
    transform_high_nibble(lines);
    EACH_VECTOR (lane) {
        sc_vf32 scale = VECTOR(*by_lane, lane), most = {0}, any = {0};
        for (size_t high = 0; high < 256; high += 16) {
            sc_vf32 top = {0}, over = {0};
            transform_16(lines + high, 1, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) {
                sc_vf32 r = (sc_vf32)((sc_vu32)x[i] & 0x7fffffffu) * by_guess[high + i] * scale;
                VECTOR(lines[high + i], lane) = r;
                top = sc_vmax(top, r);
                over = sc_vmax(over, r - best[high + i]);
            }
            most = sc_vmax(most, top);
            any = sc_vmax(any, over);
            VECTOR(excess_by_nibble[high / 16], lane) = over;
        }
        VECTOR(*largest, lane) = most;
        VECTOR(excess, lane) = any;
    }
    if (largest_of(&excess) > 0)
        raise_best(lines, excess_by_nibble, best);
}

SC_DEFINE_KERNELS(sc_judge) = {
    .weigh = weigh, .pairs = pairs, .filter = filter, .correlations = correlations};
