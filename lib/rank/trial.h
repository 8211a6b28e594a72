/* Trying AES-128 keys against one known plaintext and ciphertext. */
#ifndef SC_RANK_TRIAL_H
#define SC_RANK_TRIAL_H

#include "base/isa.h"
#include "cipher/aes.h"
#include "cipher/target.h"

typedef struct {
    sc_target target; /* keys are given as its subkeys: round key 10, for the last round */
    uint8_t plaintext[SC_AES_BLOCK], ciphertext[SC_AES_BLOCK];
} sc_known_pair;

typedef uint8_t sc_key_block __attribute__((vector_size(SC_AES_BLOCK), aligned(1), may_alias));

enum { SC_TRIAL_GROUP = 32, SC_TRIAL_SPILL = 7 };

typedef struct {
    /* keys[i] = prefix ^ parts[i]. It may read and write SC_TRIAL_SPILL more. */
    void (*join)(sc_key_block *keys, sc_key_block prefix, const sc_key_block *parts, size_t n);
    /* The index of the first key that fits, or n. It may read on to a multiple of SC_TRIAL_GROUP. */
    size_t (*search)(const sc_known_pair *pair, const sc_key_block *keys, size_t n);
} sc_trial_kernels;

SC_DECLARE_KERNELS(sc_trial);

/* One key, of 16 or 32 bytes, without special instructions. */
static inline bool sc_subkeys_fit(const sc_known_pair *pair, const uint8_t *subkeys, size_t key_bytes) {
    uint8_t key[2 * SC_AES_BLOCK], ciphertext[SC_AES_BLOCK];
    sc_aes_key expanded;
    sc_target_master_key(pair->target, subkeys, key_bytes, key);
    sc_aes_expand(key, key_bytes, &expanded);
    sc_aes_encrypt(&expanded, pair->plaintext, ciphertext);
    return __builtin_memcmp(ciphertext, pair->ciphertext, SC_AES_BLOCK) == 0;
}

#endif
