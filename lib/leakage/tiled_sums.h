/* Class sums of whole traces under many labellings ("planes") at once. The rows are sorted by class once, and
 * then each tile of them is summed in registers, out of the second-level cache. Sums are floats of deviations
 * from an origin, moved into doubles whenever a class has gathered some thousand traces: exact for 8-bit
 * samples, and good to about 1e-7 otherwise. No bit depends on the processor or the number of threads. */
#ifndef SC_LEAKAGE_TILED_SUMS_H
#define SC_LEAKAGE_TILED_SUMS_H

#include "leakage/tile.h"

enum { SC_TILED_MAX_ROWS = 1 << 15 };

typedef struct {
    size_t samples, planes, classes;
    bool squares; /* also keep each class's sum of squares */
} sc_tiled_shape;

typedef struct sc_tiled_sums sc_tiled_sums;

/* The most memory that such sums take. Unless they are `kept`, each start is followed by one batch only. */
double sc_tiled_sums_bytes(sc_tiled_shape shape, bool kept);
/* The caller releases the result with sc_tiled_sums_free(), which accepts NULL. */
sc_tiled_sums *sc_tiled_sums_new(sc_tiled_shape shape, bool kept);
void sc_tiled_sums_free(sc_tiled_sums *sums);
/* Makes them kept, before any batch of this start. */
void sc_tiled_sums_keep(sc_tiled_sums *sums);
/* Starts again, for traces of at most the first shape's length, keeping the memory. */
void sc_tiled_sums_restart(sc_tiled_sums *sums, size_t samples);
void sc_tiled_sums_state(sc_tiled_sums *sums, sc_state_visitor *visit, void *context);

/* Of all classes together. */
typedef struct {
    double sum[SC_TILE], squares[SC_TILE];
} sc_tile_totals;

/* The sums of one tile, as a visitor is shown them. */
typedef struct {
    sc_tiled_shape shape;
    sc_range own;  /* the samples that it answers for */
    size_t start;  /* the sample in lane 0 */
    size_t worker; /* below sc_threads(), and unique among the visits in progress */
    double traces;
    const double *counts; /* planes x classes */
    const sc_origin *origin;
    double mean[SC_TILE];    /* less the origin */
    double scatter[SC_TILE]; /* the sum of squared deviations from the mean */
    const sc_line *narrow;   /* planes x classes, then as many for the squares */
    const double *wide;      /* the rest of each of those sums, or NULL */
} sc_tile;

/* Writes, for the classes of one plane from `first` (counted through all planes), 256 at most, the sum of
 * deviations from the mean. */
void sc_tile_centred(const sc_tile *tile, size_t first, sc_line *centred);

typedef struct {
    sc_samples samples;
    const uint32_t *rows; /* those to add: at most SC_TILED_MAX_ROWS */
    size_t count;
    /* Writes the class of each of those rows. Like `counted`, it is called for several planes at once. */
    void (*classify)(void *context, size_t plane, uint16_t *classes);
    /* Unless NULL, is shown the size of each class at each stop, before any tile is visited. */
    void (*counted)(void *context, size_t stop, size_t plane, const double *counts);

    /* Each tile is visited, while it is in the cache, after this many of the rows. Ascending. */
    const size_t *stops;
    size_t stop_count;
    void (*visit)(void *context, size_t stop, const sc_tile *tile);
    void *context;
} sc_tiled_batch;

/* Helps `classify`: takes the first of each `width` bytes, for the batch's rows. */
void sc_tiled_column(const sc_tiled_batch *batch, const uint8_t *bytes, size_t width, uint16_t *classes);

/* Uses all threads. Tiles that hold no trace yet are not visited. */
void sc_tiled_sums_add(sc_tiled_sums *sums, const sc_tiled_batch *batch);

#endif
