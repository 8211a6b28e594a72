/* A linear model's scores of all 256 guesses, from the sums of windows by text byte. They are a convolution
 * over XOR, which the Walsh-Hadamard transform makes some twenty times quicker than scoring each text. */
#ifndef SC_ATTACK_SPECTRUM_H
#define SC_ATTACK_SPECTRUM_H

#include "model/model.h"
#include "stats/class_sums.h"

enum { SC_MOST_SPECTRUM_SAMPLES = 1024 };

/* Writes length x 256: what one unit of each sample adds to each value's log-likelihood. */
void sc_sample_weights(const sc_model *model, double *weights);

/* The transform of those weights by input u, whose value is table[u]. The caller frees it. */
double *sc_spectrum_new(const sc_model *model, const uint8_t *table);

/* Writes 256 scores. Guesses that tie may differ by rounding. */
void sc_spectrum_scores(const double *spectrum, const sc_model *model, const uint8_t *table,
                        const sc_class_sums *by_text, double *scores);

#endif
