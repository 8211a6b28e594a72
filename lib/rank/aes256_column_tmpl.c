#include "base/vector.h"
#include "rank/aes256_column.h"

enum { LANES = SC_LANES(float), STRANDS = 16 };

static float greatest(const float *row) {
    sc_vf32 high = *(const sc_vf32 *)row;
#pragma GCC unroll 16
    for (size_t i = LANES; i < SC_BYTE_VALUES; i += LANES)
        high = sc_vmax(high, *(const sc_vf32 *)(row + i));
    float lanes[LANES];
    *(sc_vf32 *)lanes = high;
#pragma GCC unroll 4
    for (size_t half = LANES / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            lanes[i] = lanes[i] > lanes[i + half] ? lanes[i] : lanes[i + half];
    return lanes[0];
}

static float accumulate(const float *row, float best, float delta, float *within, float *across) {
    for (size_t strand = 0; strand < STRANDS; strand += LANES) {
        sc_vf32 total = {0};
#pragma GCC unroll 4
        for (size_t i = strand; i < SC_BYTE_VALUES; i += STRANDS) {
            total += sc_vexp((*(const sc_vf32 *)(row + i) - best) * delta);
            *(sc_vf32 *)(within + i) = total;
        }
    }
    float sum = 0;
#pragma GCC unroll 16
    for (size_t strand = 0; strand < STRANDS; strand++)
        across[strand] = sum += within[SC_BYTE_VALUES - STRANDS + strand];
    return sum;
}

SC_DEFINE_KERNELS(sc_right) = {.greatest = greatest, .accumulate = accumulate};
