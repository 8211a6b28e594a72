/* Wild samples: the few that lie so far from the others of their column that they can only be glitches.
 * One pass for the extremes finds the columns that may have any, and only those are looked at closely. */
#ifndef SC_STATS_WILD_H
#define SC_STATS_WILD_H

#include "base/samples.h"

enum {
    SC_WILD_DEVIATIONS = 10,
    SC_INTERFERENCE_TOLERANCE = 5, /* times that, where peaks are common */
    SC_ROUGH_ROWS = 32,            /* from which rough bounds are taken */
    SC_TELLING_ROWS = 16,          /* fewer cannot show what is usual among them */
};

/* The windows of some traces. Column c is sample c % length of window c / length. All is borrowed. */
typedef struct {
    sc_samples samples;
    const size_t *offsets; /* where each window starts in a row; NULL if they lie side by side */
    size_t count, length;
    const uint8_t *rejected; /* one flag a row, or NULL */
} sc_window_rows;

static inline size_t sc_column_place(sc_window_rows rows, size_t column) {
    return rows.offsets ? rows.offsets[column / rows.length] + column % rows.length : column;
}

/* Writes one value a row: NaN for a rejected one. */
void sc_column_read(sc_window_rows rows, size_t column, double *values);
/* The samples must be the caller's own, and their type must have the value. */
void sc_column_write(sc_window_rows rows, size_t column, size_t row, double value);

/* An interval for each column. The caller releases them with free(). */
typedef struct {
    size_t columns;
    double *low, *high;
} sc_bounds;

/* They hold nothing. */
sc_bounds *sc_bounds_new(size_t columns);
void sc_bounds_widen(sc_bounds *bounds, const sc_bounds *more);
/* In how many columns `inner` reaches beyond `outer`. */
size_t sc_bounds_crossings(const sc_bounds *inner, const sc_bounds *outer);

static inline bool sc_bounds_cross(const sc_bounds *inner, const sc_bounds *outer, size_t column) {
    return (inner->low[column] < outer->low[column]) | (inner->high[column] > outer->high[column]);
}

static inline bool sc_is_beyond(const sc_bounds *bounds, size_t column, double value) {
    return value < bounds->low[column] || value > bounds->high[column];
}

/* Columns outside the samples `wanted` of each window hold nothing. */
sc_bounds *sc_bounds_of(sc_window_rows rows, sc_range wanted);
/* Some eight deviations to each side, from the first rows, whatever two of those hold in a column. */
sc_bounds *sc_bounds_rough(sc_window_rows rows);

/* A value is wild if it is further than `reach` from `centre`. */
typedef struct {
    double centre, reach;
} sc_usual;

/* From the values without their outliers, of which each side may have an eighth. NaNs do not
 * count. Nothing is wild among too few values, or where the usual ones are equal and `least_reach` is 0. */
sc_usual sc_usual_among(const double *values, size_t count, double least_reach);

/* The value that is nearest to a centre. Since it occurs, it is the same in every sample type. */
double sc_nearest_among(const double *values, size_t count, double centre);

#endif
