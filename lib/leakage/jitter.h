/* Tells misaligned traces without knowing a key: they resemble the first one better once shifted. */
#ifndef SC_LEAKAGE_JITTER_H
#define SC_LEAKAGE_JITTER_H

#include "base/samples.h"

enum { SC_JITTER_PLACES = 7 };

/* One stretch of the first trace that the others hold at other places, as an aligner's step would take it. */
typedef struct {
    sc_range reference, search;
    size_t shifted, compared; /* traces */
    long least, most;         /* of their shifts */
} sc_jitter;

/* Tries stretches all along some float64 traces, whose samples are finite. Writes those in which at least a
 * quarter of the traces are clearly shifted, in order, and gives their number. */
size_t sc_jitter_find(sc_samples traces, sc_jitter found[SC_JITTER_PLACES]);

#endif
