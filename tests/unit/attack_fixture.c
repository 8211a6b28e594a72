#include "attack_fixture.h"

#include "base/memory.h"
#include "unit.h"

#include <string.h>

fixture *fixture_new(size_t traces, double noise, uint64_t seed) {
    sc_attack_layout layout = {{SC_AES256}, 32, SC_VALUES, NULL, SC_F32};
    size_t stride = sc_attack_window_bytes(&layout) + SC_AES_BLOCK + layout.count;
    fixture *self = sc_alloc(1, sizeof *self + traces * stride);
    sc_random random = {.seed = seed};
    sc_random_bytes(&random, self->key, sizeof self->key);
    for (uint32_t s = 0; s < 32; s++)
        self->sboxes[s] = s;
    layout.sboxes = self->sboxes;
    self->layout = layout;
    self->rows = sc_attack_packed(&layout, (uint8_t *)(self + 1), traces, stride);
    for (size_t t = 0; t < traces; t++) {
        uint8_t *text = (uint8_t *)sc_attack_text(self->rows, t), values[32];
        sc_random_bytes(&random, text, SC_AES_BLOCK);
        sc_target_values(layout.target, (sc_field){text, 16}, (sc_field){self->key, 32}, 1, self->sboxes, 32,
                         values);
        for (size_t s = 0; s < 32; s++) {
            float *row = (float *)fixture_likelihoods(self, t, s);
            double leak = __builtin_popcount(values[s]) + noise * sc_random_normal(&random);
            for (unsigned v = 0; v < SC_VALUES; v++) {
                double distance = (leak - __builtin_popcount(v)) / noise;
                row[v] = (float)(-distance * distance / 2);
            }
        }
    }
    return self;
}

const float *fixture_likelihoods(const fixture *self, size_t trace, size_t sbox) {
    return sc_samples_at(sc_attack_window(&self->layout, self->rows, sbox), trace, 0);
}

void fixture_attack(const fixture *self, const uint8_t *left, double *scores) {
    memset(scores, 0, sizeof(double[SC_AES_BLOCK][SC_VALUES]));
    for (size_t t = 0; t < self->rows.count; t++) {
        uint8_t state[SC_AES_BLOCK];
        for (size_t b = 0; b < SC_AES_BLOCK; b++)
            state[b] = sc_attack_text(self->rows, t)[b] ^ (left ? left[b] : 0);
        if (left)
            sc_aes_round(state);
        for (size_t b = 0; b < SC_AES_BLOCK; b++) {
            const float *row = fixture_likelihoods(self, t, left ? SC_AES_BLOCK + b : b);
            for (size_t k = 0; k < SC_VALUES; k++)
                scores[b * SC_VALUES + k] += row[sc_aes_sbox[state[b] ^ k]];
        }
    }
}
