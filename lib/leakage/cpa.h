/* Correlation power analysis (Brier, Clavier and Olivier, CHES 2004): Pearson's r between each sample and
 * the Hamming weight of table[text ^ guess] ^ extra, for all 256 guesses of 16 key bytes. The traces enter
 * only through their sums by text byte, which a Walsh-Hadamard transform turns into all the guesses.
 * With an extra byte, each pair of its bits has a plane of sums by that pair and the text. */
#ifndef SC_LEAKAGE_CPA_H
#define SC_LEAKAGE_CPA_H

#include "leakage/tiled_sums.h"

enum { SC_CPA_BYTES = 16, SC_CPA_SCORES = SC_CPA_BYTES * 256 };

typedef struct sc_cpa sc_cpa;

/* The sums that it works on. Without an extra byte, the class in plane b is text byte b. */
sc_tiled_shape sc_cpa_shape(size_t samples, bool extra);

/* The caller releases the result with sc_cpa_free(), which accepts NULL. */
sc_cpa *sc_cpa_new(const uint8_t table[256], bool extra);
void sc_cpa_free(sc_cpa *cpa);
void sc_cpa_restart(sc_cpa *cpa);
void sc_cpa_state(sc_cpa *cpa, sc_state_visitor *visit, void *context);

/* Before a batch is added: takes in its rows' texts and extras (SC_CPA_BYTES a row). */
void sc_cpa_begin(sc_cpa *cpa, const sc_tiled_batch *batch, const uint8_t *texts, const uint8_t *extras);

/* For the batch's `classify` and `counted`. */
void sc_cpa_classify(const sc_cpa *cpa, const sc_tiled_batch *batch, const uint8_t *texts,
                     const uint8_t *extras, size_t plane, uint16_t *classes);
void sc_cpa_counted(sc_cpa *cpa, size_t stop, size_t plane, const double *counts);

/* For each visit. Unless `curves` is NULL, writes the largest |r| of any guess to
 * curves[byte * stride + sample]. An r that is undefined counts as 0. */
void sc_cpa_visit(sc_cpa *cpa, size_t stop, const sc_tile *tile, float *curves, size_t stride);

/* After the batch: raises scores[byte * 256 + guess] to the natural-log score of the guess's largest |r| at
 * that stop, which rests on so many traces. */
void sc_cpa_raise_scores(const sc_cpa *cpa, size_t stop, size_t traces, double *scores);

#endif
