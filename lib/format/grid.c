#include "format/grid.h"

#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

/* `size` is a constant at each call of these. */
#define BY_SIZE static inline __attribute__((always_inline))

enum { VECTOR = 16, BAND_BYTES = 256 };

typedef uint8_t vector __attribute__((vector_size(VECTOR), aligned(1), may_alias));

static uint8_t *at(sc_grid grid, size_t row, size_t col) {
    return grid.data + row * grid.row_step + col * grid.col_step;
}

static sc_grid part(sc_grid grid, size_t row, size_t col) {
    return (sc_grid){at(grid, row, col), grid.row_step, grid.col_step};
}

static sc_grid turned(sc_grid grid) {
    return (sc_grid){grid.data, grid.col_step, grid.row_step};
}

BY_SIZE void copy_each(sc_grid to, sc_grid from, size_t rows, size_t cols, size_t size) {
    for (size_t row = 0; row < rows; row++)
        for (size_t col = 0; col < cols; col++)
            memcpy(at(to, row, col), at(from, row, col), size);
}

/* The elements of one half of a and of b, in turn. */
#define LANE(i, size, half)                                                                                  \
    ((half)*8 + (i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * VECTOR)
#define LANES(i, ...)                                                                                        \
    LANE(i, __VA_ARGS__), LANE(i + 1, __VA_ARGS__), LANE(i + 2, __VA_ARGS__), LANE(i + 3, __VA_ARGS__)
#define ZIP(a, b, ...)                                                                                       \
    __builtin_shufflevector(a, b, LANES(0, __VA_ARGS__), LANES(4, __VA_ARGS__), LANES(8, __VA_ARGS__),       \
                            LANES(12, __VA_ARGS__))
#define ZIP_SIZED(a, b, size, half)                                                                          \
    ((size) == 1   ? ZIP(a, b, 1, half)                                                                      \
     : (size) == 2 ? ZIP(a, b, 2, half)                                                                      \
     : (size) == 4 ? ZIP(a, b, 4, half)                                                                      \
                   : ZIP(a, b, 8, half))

/* A square whose columns are vectors in `from`, and whose rows are in `to`. */
BY_SIZE void turn_square(sc_grid to, sc_grid from, size_t size) {
    const size_t side = VECTOR / size;
    vector x[VECTOR], y[VECTOR];
#pragma GCC unroll 16
    for (size_t i = 0; i < side; i++)
        x[i] = *(const vector *)at(from, 0, i);
#pragma GCC unroll 4
    for (size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < side / 2; i++) {
            y[2 * i] = ZIP_SIZED(x[i], x[i + side / 2], size, 0);
            y[2 * i + 1] = ZIP_SIZED(x[i], x[i + side / 2], size, 1);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < side; i++)
            x[i] = y[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < side; i++)
        *(vector *)at(to, i, 0) = x[i];
}

/* In bands of rows, so that the cache lines on both sides are used whole. */
BY_SIZE void turn(sc_grid to, sc_grid from, size_t rows, size_t cols, size_t size) {
    const size_t side = VECTOR / size, band = BAND_BYTES / size, ahead = 4 * side;
    size_t whole_rows = rows - rows % side, whole_cols = cols - cols % side;
    for (size_t top = 0; top < whole_rows; top += band)
        for (size_t col = 0; col < whole_cols; col += side) {
            size_t bottom = SC_MIN(whole_rows, top + band);
            for (size_t next = col + ahead; next < SC_MIN(col + ahead + side, cols); next++)
                for (size_t row = top; row < bottom; row += 64 / size)
                    __builtin_prefetch(at(from, row, next));
            for (size_t row = top; row < bottom; row += side)
                turn_square(part(to, row, col), part(from, row, col), size);
        }
    if (whole_cols < cols)
        copy_each(part(to, 0, whole_cols), part(from, 0, whole_cols), whole_rows, cols - whole_cols, size);
    if (whole_rows < rows)
        copy_each(part(to, whole_rows, 0), part(from, whole_rows, 0), rows - whole_rows, cols, size);
}

BY_SIZE void copy_sized(sc_grid to, sc_grid from, size_t rows, size_t cols, size_t size) {
    if (to.col_step == size && from.row_step == size)
        turn(to, from, rows, cols, size);
    else
        copy_each(to, from, rows, cols, size);
}

void sc_grid_copy(sc_grid to, sc_grid from, size_t rows, size_t cols, size_t element_size) {
    bool runs = to.col_step == element_size && from.col_step == element_size;
    if (runs && rows && to.row_step == cols * element_size && from.row_step == to.row_step)
        memcpy(to.data, from.data, rows * to.row_step);
    else if (runs)
        for (size_t row = 0; row < rows; row++)
            memcpy(at(to, row, 0), at(from, row, 0), cols * element_size);
    else if (to.col_step != element_size && to.row_step == element_size)
        sc_grid_copy(turned(to), turned(from), cols, rows, element_size);
    else if (element_size == 1)
        copy_sized(to, from, rows, cols, 1);
    else if (element_size == 2)
        copy_sized(to, from, rows, cols, 2);
    else if (element_size == 4)
        copy_sized(to, from, rows, cols, 4);
    else
        copy_sized(to, from, rows, cols, 8);
}
