/* A linear model's rows of likelihoods, less their means, span few dimensions: about one for each point of
 * interest, and at most 8 for Hamming weights or the stochastic model. A trace's coordinates there, its
 * features, stand for its whole row. */
#ifndef SC_ATTACK_SPAN_H
#define SC_ATTACK_SPAN_H

#include "attack/kernels.h"

enum { SC_MOST_FEATURE_GROUPS = 8 };

typedef struct {
    size_t groups; /* of SC_FEATURES dimensions; the last is padded with zeros */
    /* [group][input][feature]: orthonormal vectors, and their Walsh-Hadamard transforms over 256. */
    float vectors[SC_MOST_FEATURE_GROUPS][SC_VALUES][SC_FEATURES];
    float transformed[SC_MOST_FEATURE_GROUPS][SC_VALUES][SC_FEATURES];
} sc_span;

/* For rows by input u, whose entries are the likelihoods of table[u]. NULL if the model is not linear or
 * needs too many dimensions. The caller frees it. */
sc_span *sc_span_new(const sc_model *model, const uint8_t *table);

/* Writes count x SC_FEATURES features of one group, from count x 256 likelihoods by input. */
void sc_span_project(const sc_span *span, size_t group, const float *rows, size_t count, float *features);
/* The way back: writes the 256 likelihoods by input, from the features of all groups. */
void sc_span_expand(const sc_span *span, const double *features, float *row);

#endif
