#include "model/pooled_sums.h"

#include "base/memory.h"
#include "model/classes.h"

#include <string.h>

sc_pooled_sums sc_pooled_sums_new(size_t windows, size_t classes, size_t samples, unsigned moments) {
    return (sc_pooled_sums){sc_class_sums_new(classes, samples, moments),
                            sc_class_sums_new(1, windows * samples, 0),
                            sc_class_sums_new(1, windows * SC_VALUE_BITS, 0)};
}

/* A word counts a window's eight bits, one in each of its bytes. */
static void count_bits(sc_class_sums *bits, const uint8_t *values, size_t rows, size_t windows) {
    uint64_t spread[SC_VALUES] = {0};
    for (size_t value = 1; value < SC_VALUES; value++)
        spread[value] = spread[value / 2] << 8 | (value & 1);
    SC_SCOPED uint64_t *words = SC_NEW(uint64_t, windows);
    for (size_t row = 1; row <= rows; row++, values += windows) {
        for (size_t w = 0; w < windows; w++)
            words[w] += spread[values[w]];
        if (row % UINT8_MAX && row < rows)
            continue;
        for (size_t w = 0; w < windows; w++)
            for (size_t bit = 0; bit < SC_VALUE_BITS; bit++, words[w] >>= 8)
                bits->sums[w * SC_VALUE_BITS + bit] += (double)(words[w] & UINT8_MAX);
    }
    bits->counts[0] += (double)rows;
}

void sc_pooled_sums_add(sc_pooled_sums sums, sc_samples rows, const uint8_t *values) {
    size_t windows = sc_pooled_windows(sums), count = rows.rows * windows;
    SC_SCOPED uint8_t *weights = sums.classes->classes == SC_VALUES ? NULL : sc_weights_of(values, count);
    sc_class_sums_add(sums.classes,
                      (sc_samples){rows.data, rows.type, count, sums.classes->samples, rows.stride / windows},
                      (sc_row_classes){weights ? weights : values, 1});
    sc_class_sums_add(sums.totals, rows, (sc_row_classes){&(uint8_t){0}, 0});
    count_bits(sums.bits, values, rows.rows, windows);
}

bool sc_pooled_window_varies(sc_pooled_sums sums, size_t window) {
    double rows = sums.bits->counts[0], variance = 0;
    for (size_t bit = 0; bit < SC_VALUE_BITS; bit++) {
        double ones = sums.bits->sums[window * SC_VALUE_BITS + bit];
        variance += ones * (rows - ones);
    }
    return variance >= SC_LEAST_VALUE_VARIANCE * rows * rows;
}
