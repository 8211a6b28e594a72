#include "cipher/target.h"

#include "base/memory.h"
#include "cipher/aes.h"

#include <string.h>

const char *const sc_cipher_names[] = {"aes128", "aes256", "key-load", NULL};
const char *const sc_intermediate_names[] = {"sbox-output",         "key-addition", "last-round",
                                             "last-round-distance", "decryption",   NULL};

#define FROM4(n) n, n + 1, n + 2, n + 3
#define FROM16(n) FROM4(n), FROM4(n + 4), FROM4(n + 8), FROM4(n + 12)
#define FROM64(n) FROM16(n), FROM16(n + 16), FROM16(n + 32), FROM16(n + 48)
static const uint8_t identity[256] = {FROM64(0), FROM64(64), FROM64(128), FROM64(192)};

static bool uses_last_key(sc_target target) {
    return sc_target_text_field(target) == SC_FIELD_CIPHERTEXT;
}

size_t sc_target_key_bytes(sc_target target) {
    return target.cipher == SC_AES128 ? 16 : target.cipher == SC_AES256 ? 32 : 0;
}

sc_field_id sc_target_text_field(sc_target target) {
    if (target.cipher == SC_KEY_LOAD)
        return SC_FIELD_COUNT;
    return target.intermediate >= SC_LAST_ROUND ? SC_FIELD_CIPHERTEXT : SC_FIELD_PLAINTEXT;
}

const uint8_t *sc_target_table(sc_target target) {
    if (target.cipher == SC_KEY_LOAD || target.intermediate == SC_KEY_ADDITION)
        return identity;
    return uses_last_key(target) ? sc_aes_inverse_sbox : sc_aes_sbox;
}

uint8_t sc_target_extra(sc_target target, const uint8_t *block, size_t sbox) {
    return block && target.intermediate == SC_LAST_ROUND_DISTANCE ? block[sc_aes_shift_rows[sbox]] : 0;
}

void sc_target_subkeys(sc_target target, const uint8_t *key, size_t key_bytes, uint8_t *subkeys) {
    sc_aes_key expanded;
    if (uses_last_key(target)) {
        sc_aes_expand(key, key_bytes, &expanded);
        key = expanded.round_key[expanded.rounds];
        key_bytes = SC_AES_BLOCK;
    }
    memcpy(subkeys, key, key_bytes);
}

void sc_target_master_key(sc_target target, const uint8_t *subkeys, size_t key_bytes, uint8_t *key) {
    if (uses_last_key(target))
        sc_aes128_key_from_last(subkeys, key);
    else
        memcpy(key, subkeys, key_bytes);
}

size_t sc_target_sboxes(sc_target target, size_t key_bytes) {
    if (target.cipher == SC_KEY_LOAD)
        return key_bytes;
    return SC_AES_BLOCK * (uses_last_key(target) ? 1 : target.cipher == SC_AES256 ? 14 : 10);
}

/* The input of every S-box of the first `rounds` rounds. */
static void sbox_inputs(const uint8_t *plaintext, const uint8_t *round_keys, size_t rounds, uint8_t *inputs) {
    uint8_t state[SC_AES_BLOCK];
    memcpy(state, plaintext, sizeof state);
    for (size_t at = 0; at < rounds * SC_AES_BLOCK; at += SC_AES_BLOCK) {
        if (at)
            sc_aes_round(state);
        for (size_t b = 0; b < SC_AES_BLOCK; b++)
            state[b] ^= round_keys[at + b];
        memcpy(inputs + at, state, sizeof state);
    }
}

void sc_target_values(sc_target target, sc_field texts, sc_field keys, size_t rows, const uint32_t *sboxes,
                      size_t count, uint8_t *values) {
    const uint8_t *table = sc_target_table(target), *expanded_from = NULL;
    size_t rounds = 1;
    for (size_t i = 0; i < count; i++)
        rounds = SC_MAX(rounds, sboxes[i] / SC_AES_BLOCK + 1);
    bool last = uses_last_key(target), distance = last && target.intermediate == SC_LAST_ROUND_DISTANCE;
    sc_aes_key expanded;
    uint8_t round_inputs[sizeof expanded.round_key];
    for (size_t row = 0; row < rows; row++, values += count) {
        const uint8_t *key = sc_field_row(keys, row), *inputs = key, *text = sc_field_row(texts, row);
        if (target.cipher != SC_KEY_LOAD) {
            if (last || rounds * SC_AES_BLOCK > keys.width) {
                if (!expanded_from || memcmp(key, expanded_from, keys.width) != 0)
                    sc_aes_expand(key, keys.width, &expanded);
                expanded_from = key;
                key = last ? expanded.round_key[expanded.rounds] : (const uint8_t *)expanded.round_key;
            }
            sbox_inputs(text, key, rounds, round_inputs);
            inputs = round_inputs;
        }
        for (size_t i = 0; i < count; i++)
            values[i] = table[inputs[sboxes[i]]] ^ (distance ? sc_target_extra(target, text, sboxes[i]) : 0);
    }
}
