/* The range of a set's samples, and signs of a converter driven past it. */
#ifndef SC_FORMAT_LEVELS_H
#define SC_FORMAT_LEVELS_H

#include "format/traceset.h"

typedef struct {
    size_t traces;      /* examined: all, or about four million samples' worth, spread over the set */
    double least, most; /* of the finite samples; infinite if there are none */
    /* Infinite samples or, if there are none, those at an extreme that holds more than 10 samples and more
     * than twice as many as the level next to it: the tail of a noisy signal thins out, unless it is cut. */
    size_t clipped;
    size_t infinite, not_numbers, blank_traces;
} sc_levels;

bool sc_traceset_levels(sc_traceset *set, sc_levels *levels, sc_error *err);

#endif
