/* Whole traces are worked on in tiles of 16 samples, one cache line of floats. The last tile of a trace
 * overlaps the one before it, so that no kernel needs a tail. */
#ifndef SC_LEAKAGE_TILE_H
#define SC_LEAKAGE_TILE_H

#include "base/memory.h"
#include "base/samples.h"

enum { SC_TILE = 16 };

typedef struct {
    float at[SC_TILE];
} sc_line;

static inline size_t sc_tile_count(size_t samples) {
    return (samples + SC_TILE - 1) / SC_TILE;
}

/* The sample in a tile's first lane. */
static inline size_t sc_tile_start(size_t samples, size_t tile) {
    return SC_MIN(tile * SC_TILE, SC_MAX(samples, (size_t)SC_TILE) - SC_TILE);
}

/* The samples that this tile answers for: each sample belongs to one tile. */
static inline sc_range sc_tile_own(size_t samples, size_t tile) {
    return (sc_range){tile * SC_TILE, SC_MIN((tile + 1) * SC_TILE, samples)};
}

/* The same samples or, if they are narrower than a tile, a copy padded with zeros. The caller frees *copy. */
sc_samples sc_tile_padded(sc_samples samples, void **copy);

/* What is taken from a tile's samples before they become floats, so that a large mean costs no precision. */
typedef struct {
    double exact[SC_TILE];
    sc_line rounded; /* the same, except for int32 and float64 */
} sc_origin;

/* Sets each tile's origin near the mean of the first few of `count` rows: on a whole number for integers. */
void sc_tile_origins(sc_samples samples, const uint32_t *rows, size_t count, sc_origin *origins);

/* Is shown each piece of memory that makes up an object's state, to save it or to overwrite it. */
typedef void sc_state_visitor(void *context, void *data, size_t size);

#endif
