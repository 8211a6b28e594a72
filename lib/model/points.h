/* Points of interest: which samples of a window a model is fitted on. The classes are of all samples. */
#ifndef SC_MODEL_POINTS_H
#define SC_MODEL_POINTS_H

#include "model/classes.h"

/* Evidence is the SOST of class means that are shrunk in layers (Hamming weight, bits, class), with a pooled
 * variance, scaled as a likelihood-ratio statistic. Unlike the plain SOST it works with a few rows a class.
 */
typedef enum {
    SC_BY_EVIDENCE, /* at second order too, where the sums have class products */
    SC_BY_SOST,
    SC_BY_SNR,
    SC_BY_SECOND_ORDER, /* needs class products */
    SC_BY_POSITION,     /* for when all will be taken */
} sc_ranking;

typedef struct {
    sc_ranking ranking;
    size_t spacing;          /* the least distance between two points; 0 or 1 for none */
    const uint32_t *columns; /* where each sample of the sums is in its window; NULL for the same place */
} sc_point_settings;

/* The evidence of the strongest sample, in units of what it passes about once in a thousand times
 * without leakage. */
double sc_points_clarity(const sc_classes *classes);

/* Writes up to `most` samples, the best first, and returns how many. Constant samples are left out, and if
 * the sums have products, so are samples that earlier ones determine. */
size_t sc_points_choose(const sc_classes *classes, sc_point_settings settings, size_t most, uint32_t *points);

#endif
