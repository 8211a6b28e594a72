/* The inner loops of an attack. Each gives the same bits on every instruction set. */
#ifndef SC_ATTACK_KERNELS_H
#define SC_ATTACK_KERNELS_H

#include "attack/evidence.h"
#include "base/isa.h"

enum { SC_FEATURES = 8 }; /* in one group: enough for most models, and over twice as quick to add as 16 */

typedef struct {
    /* The least and the greatest of 256 floats. False if one of them is NaN. */
    bool (*extremes)(const float *row, float *least, float *greatest);

    /* scores[k] += by_value[table[text ^ k] ^ extra], for 256 guesses k. */
    void (*add_guessed)(double *scores, const float *by_value, const uint8_t *table, uint8_t text,
                        uint8_t extra);

    /* Adds to h, hh and hy `count` traces with one text, whose projections add up to `sum`. */
    void (*correlate)(sc_correlation_sums *sums, const double *by_input, size_t text, double count,
                      double sum);

    /* inputs[t] = columns[0][a] ^ columns[1][b] ^ ..., where a, b, ... are the bytes of texts[t] ^ key. */
    void (*mix)(const uint32_t (*columns)[SC_VALUES], const uint32_t *texts, size_t count, uint32_t key,
                uint32_t *inputs);

    /* table[k] += rows[t][x ^ k] for each trace t, where x is the byte of inputs[t] at `shift`. The rows are
     * aligned to their size. */
    void (*add_permuted)(float *table, const float *rows, const uint32_t *inputs, unsigned shift,
                         size_t count);

    /* bins[x] += features[t], for rows of SC_FEATURES floats and x as above. */
    void (*add_binned)(float *bins, const float *features, const uint32_t *inputs, unsigned shift,
                       size_t count);
    /* The Walsh-Hadamard transform of 256 such rows, in place and not scaled. */
    void (*transform)(float *rows);
    /* table[k] += sum over x of bins[x] . basis[x ^ k], given the basis transformed and divided by 256.
     * The bins are overwritten. */
    void (*convolve)(float *table, float *bins, const float *transformed_basis);
} sc_attack_kernels;

SC_DECLARE_KERNELS(sc_attack);

#endif
