/* Copies tables of elements between any two layouts. */
#ifndef SC_FORMAT_GRID_H
#define SC_FORMAT_GRID_H

#include <stddef.h>
#include <stdint.h>

/* Where some elements are: the first, and the bytes to the next row and the next column. */
typedef struct {
    uint8_t *data;
    size_t row_step, col_step;
} sc_grid;

/* Elements have 1, 2, 4 or 8 bytes. */
void sc_grid_copy(sc_grid to, sc_grid from, size_t rows, size_t cols, size_t element_size);

#endif
