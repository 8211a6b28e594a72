/* Attack traces of a device that leaks Hamming weights, as likelihoods, and the textbook attack on them. */
#ifndef SC_TESTS_ATTACK_FIXTURE_H
#define SC_TESTS_ATTACK_FIXTURE_H

#include "attack/traces.h"

typedef struct {
    uint32_t sboxes[32];
    uint8_t key[32];
    sc_attack_layout layout;
    sc_attack_rows rows;
    sc_window_model models[32]; /* none */
} fixture;

/* Both rounds of AES-256, with Gaussian noise of that deviation. The caller releases it with free(). */
fixture *fixture_new(size_t traces, double noise, uint64_t seed);

const float *fixture_likelihoods(const fixture *self, size_t trace, size_t sbox);

/* 16 x 256 sums over the traces: of round 1 if `left` is NULL, else of round 2 under that left half. */
void fixture_attack(const fixture *self, const uint8_t *left, double *scores);

#endif
