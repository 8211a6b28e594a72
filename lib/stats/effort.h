/* One figure for how well an attack does, read off its guessing-entropy curves, so that two attacks on the
 * same traces can be compared: the number of attack traces at which the subkeys' guessing entropy, as a mean
 * of its log2, falls to a given level. */
#ifndef SC_STATS_EFFORT_H
#define SC_STATS_EFFORT_H

#include <stddef.h>

/* What a subkey of 256 values has before any trace: log2 128.5. */
#define SC_UNKNOWN_BYTE_BITS 7.0056245

typedef struct {
    size_t rungs, subkeys;
    double *traces; /* ascending, from 1 or more */
    double *bits;   /* rungs x subkeys: log2 of the mean rank */
} sc_entropy_curves;

/* For curves whose arrays are on the heap. */
void sc_entropy_curves_clear(sc_entropy_curves *curves);

double sc_mean_bits(const sc_entropy_curves *curves, size_t rung);

/* Where the mean falls to `level` for good, interpolated between rungs; infinite if it never does. */
double sc_effort(const sc_entropy_curves *curves, double level);

typedef struct {
    double value;
    double error; /* standard, by a jackknife over the subkeys (Quenouille and Tukey); may be infinite */
} sc_effort_ratio;

/* The effort of `curves` over that of `baseline`, which has the same subkeys and reaches the level. */
sc_effort_ratio sc_compare_efforts(const sc_entropy_curves *curves, const sc_entropy_curves *baseline,
                                   double level);

#endif
