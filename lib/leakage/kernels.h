/* The vector kernels of this folder. */
#ifndef SC_LEAKAGE_KERNELS_H
#define SC_LEAKAGE_KERNELS_H

#include "base/isa.h"
#include "leakage/tiled_sums.h"

/* Some rows of some tiles, with the origin of each tile of the trace. */
typedef struct {
    sc_samples samples;
    const uint32_t *rows;
    size_t count;
    sc_range tiles;
    const sc_origin *origins;
} sc_panel;

enum { SC_MOST_WAYS = 4, SC_ORDER_STEP = 4 };

/* Tiles whose rows are packed into one line each. One way: floats of the deviations. Two or four: unsigned
 * parts of 32-bit lanes, which spares loads. Only the last unit of a trace can have fewer tiles than ways. */
typedef struct {
    const sc_line *lines; /* a line of zeros, then the rows */
    size_t ways, tiles;
    size_t squares; /* how many lines after a class's sum its squares are, or 0; only with one way */
    sc_line *tables[SC_MOST_WAYS];
    sc_line zeros[SC_MOST_WAYS]; /* with several ways, the part that stands for no deviation */
} sc_unit;

/* A list of them ends with a size of 0. */
typedef struct {
    uint16_t index, size;
} sc_class_size;

/* What makes a sample of 8 or 16 bits unsigned. */
static inline int sc_part_bias(sc_dtype type) {
    return type == SC_I8 ? 128 : type == SC_I16 ? 32768 : 0;
}

typedef struct {
    /* Writes each unit's rows one after the other, the units `stride` lines apart, and adds to the totals of
     * each way of each unit. */
    void (*pack)(const sc_panel *panel, size_t ways, sc_line *packed, size_t stride, sc_tile_totals *totals);
    /* Adds to the cell of each class, counted from `first`, its next lines of those listed in `order`, where
     * each class is filled up with zeros to a multiple of SC_ORDER_STEP. */
    void (*add_classes)(const sc_unit *unit, const uint16_t *order, const sc_class_size *classes,
                        size_t first);
    void (*centred)(const sc_tile *tile, size_t first, sc_line *centred);
    /* Writes one plane's sums, from line `first` on, as they are. */
    void (*widen)(const sc_tile *tile, size_t first, double *sums);
} sc_gather_kernels;

SC_DECLARE_KERNELS(sc_gather);

/* Sums of the first four powers. */
enum { SC_POWERS = 4 };
typedef struct {
    double of[SC_POWERS][SC_TILE];
} sc_power_sums;

typedef struct {
    /* Adds powers of `scale` times the deviations to each group's sums, which start at the panel's first
     * tile. The groups have the same tiles and different rows. Scratch: 2 x SC_POWERS lines a tile. */
    void (*add)(const sc_panel groups[2], float scale, sc_line *scratch, sc_power_sums *const sums[2]);
} sc_powers_kernels;

SC_DECLARE_KERNELS(sc_powers);

typedef struct {
    /* The sum over a multiple of 8 classes of each line times a weight. */
    void (*weigh)(const sc_line *centred, const float *weights, size_t classes, sc_line *sum);
    /* Adds to `product`, which the first call sets, the Walsh-Hadamard transform of 256 lines times a
     * spectrum. The lines are overwritten. The last call also takes the product half of the way back. */
    void (*filter)(sc_line *lines, const float *spectrum, bool first, bool last, sc_line *product);
    /* Takes it the rest of the way, where line g stands for |line| x by_lane x by_guess[g]. Raises best[g] to
     * the largest of line g, and unless `largest` is NULL gives each lane's largest. */
    void (*correlations)(const sc_line *lines, const float *by_guess, const sc_line *by_lane, float *best,
                         sc_line *largest);
} sc_judge_kernels;

SC_DECLARE_KERNELS(sc_judge);

#endif
