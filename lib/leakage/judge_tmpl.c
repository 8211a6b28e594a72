/* Kernels that turn a tile's sums into statistics. */
#include "leakage/kernels.h"
#include "leakage/lanes.h"

static void weigh(const sc_line *centred, const float *weights, size_t classes, sc_line *sum) {
    EACH_VECTOR (lane) {
        sc_vf32 parts[8] = {0};
        for (size_t c = 0; c < classes; c += 8)
            UNROLLED for (size_t i = 0; i < 8; i++) parts[i] += VECTOR(centred[c + i], lane) * weights[c + i];
        VECTOR(*sum, lane) =
            ((parts[0] + parts[1]) + (parts[2] + parts[3])) + ((parts[4] + parts[5]) + (parts[6] + parts[7]));
    }
}

/* Half of a transform of 256 lines, in registers. The differences are products, which gives the same bits
 * and keeps the multipliers as busy as the adders. */
SC_INLINE void transform_16(sc_vf32 x[16]) {
    sc_vf32 minus = sc_vsplat(-1);
    IN_REGISTER(minus);
    UNROLLED for (size_t half = 1; half < 16; half *= 2) {
        UNROLLED for (size_t i = 0; i < 16; i++) {
            if (i & half)
                continue;
            sc_vf32 sum = x[i] + x[i + half];
#ifdef SC_INTRINSIC
            x[i + half] = sc_vfma(x[i + half], minus, x[i]);
#else
            x[i + half] = x[i] - x[i + half];
#endif
            x[i] = sum;
        }
    }
}

SC_INLINE void load_transformed(const sc_line *lines, size_t step, size_t lane, sc_vf32 x[16]) {
    UNROLLED for (size_t i = 0; i < 16; i++) x[i] = VECTOR(lines[i * step], lane);
    transform_16(x);
}

SC_INLINE void filter_as(bool first, bool last, sc_line *lines, const float *spectrum, sc_line *product) {
    sc_vf32 x[16];
    for (size_t high = 0; high < 256; high += 16)
        EACH_VECTOR (lane) {
            load_transformed(lines + high, 1, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) VECTOR(lines[high + i], lane) = x[i];
        }
    for (size_t low = 0; low < 16; low++)
        EACH_VECTOR (lane) {
            load_transformed(lines + low, 16, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) {
                x[i] *= spectrum[low + 16 * i];
                if (!first)
                    x[i] += VECTOR(product[low + 16 * i], lane);
            }
            if (last)
                transform_16(x);
            UNROLLED for (size_t i = 0; i < 16; i++) VECTOR(product[low + 16 * i], lane) = x[i];
        }
}

static void filter(sc_line *lines, const float *spectrum, bool first, bool last, sc_line *product) {
    if (first && last)
        filter_as(true, true, lines, spectrum, product);
    else
        filter_as(first, last, lines, spectrum, product);
}

#define FOUR_FROM(i) (i), (i) + 2, (i) + 4, (i) + 6
#if SC_VEC_BYTES == 64
#define EVERY_OTHER(i) FOUR_FROM(i), FOUR_FROM((i) + 8), FOUR_FROM((i) + 16), FOUR_FROM((i) + 24)
#elif SC_VEC_BYTES == 32
#define EVERY_OTHER(i) FOUR_FROM(i), FOUR_FROM((i) + 8)
#else
#define EVERY_OTHER(i) FOUR_FROM(i)
#endif

/* Leaves in lane i of x[0] the largest lane of x[i]. */
SC_INLINE void fold_to_largest(sc_vf32 *x) {
    UNROLLED for (size_t count = SC_LANES(float) / 2; count; count /= 2) {
        UNROLLED for (size_t i = 0; i < count; i++) x[i] =
            sc_vmax(__builtin_shufflevector(x[2 * i], x[2 * i + 1], EVERY_OTHER(0)),
                    __builtin_shufflevector(x[2 * i], x[2 * i + 1], EVERY_OTHER(1)));
    }
}

static void correlations(const sc_line *lines, const float *by_guess, const sc_line *by_lane, float *best,
                         sc_line *largest) {
    sc_vf32 x[16];
    EACH_VECTOR (lane) {
        sc_vf32 scale = VECTOR(*by_lane, lane), most = {0};
        for (size_t high = 0; high < 256; high += 16) {
            load_transformed(lines + high, 1, lane, x);
            UNROLLED for (size_t i = 0; i < 16; i++) x[i] = (sc_vf32)((sc_vu32)x[i] & 0x7fffffffu) * scale;
            if (largest)
                UNROLLED for (size_t i = 0; i < 16; i++) most = sc_vmax(most, x[i] * by_guess[high + i]);
            EACH_VECTOR (guess) {
                sc_vf32 *held = (sc_vf32 *)(best + high + guess);
                fold_to_largest(x + guess);
                *held = sc_vmax(*held, x[guess] * *(const sc_vf32 *)(by_guess + high + guess));
            }
        }
        if (largest)
            VECTOR(*largest, lane) = most;
    }
}

SC_DEFINE_KERNELS(sc_judge) = {.weigh = weigh, .filter = filter, .correlations = correlations};
