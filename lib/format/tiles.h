/* Arrays that are stored in rectangular chunks of equal size, as in HDF5 and Zarr. */
#ifndef SC_FORMAT_TILES_H
#define SC_FORMAT_TILES_H

#include "format/array.h"

/* Gives the elements of the tile in band `band` and column `column`, row by row: in `room`, in
 * something that it puts in `pool`, or in the mapped file. Called from several threads. */
typedef const uint8_t *sc_tile_loader(void *context, size_t band, size_t column, uint8_t *room, sc_pool *pool,
                                      sc_error *err);

typedef struct {
    size_t rows, cols; /* of a tile */
    size_t element_size;
    size_t columns; /* of tiles, across the array */
    bool costly;    /* a load fills `room`, so a tile that is read in part is kept for the next read */
    sc_tile_loader *load;
    void *context;
} sc_tiling;

sc_tiles *sc_tiles_new(sc_pool *pool, sc_tiling tiling, sc_error *err);

/* Copies the elements where these rows and columns cross, side by side. Safe from any thread. */
bool sc_tiles_copy(sc_tiles *tiles, const sc_range *rows, size_t row_count, const sc_range *cols,
                   size_t col_count, sc_grid to, sc_error *err);

#endif
