/* AES as FIPS 197 defines it, to label and check traces. It is not hardened against timing. */
#ifndef SC_CIPHER_AES_H
#define SC_CIPHER_AES_H

#include <stddef.h>
#include <stdint.h>

enum { SC_AES_BLOCK = 16 };

extern const uint8_t sc_aes_sbox[256], sc_aes_inverse_sbox[256];
/* After ShiftRows, byte b is the former byte sc_aes_shift_rows[b]. */
extern const uint8_t sc_aes_shift_rows[SC_AES_BLOCK];

typedef struct {
    size_t rounds; /* 10 or 14 */
    uint8_t round_key[15][SC_AES_BLOCK];
} sc_aes_key;

/* key_bytes is 16 or 32. */
void sc_aes_expand(const uint8_t *key, size_t key_bytes, sc_aes_key *expanded);
/* The AES-128 key whose round key 10 is `last`. */
void sc_aes128_key_from_last(const uint8_t last[SC_AES_BLOCK], uint8_t key[SC_AES_BLOCK]);

/* SubBytes, ShiftRows and MixColumns in place; adding the round key is left to the caller. */
void sc_aes_round(uint8_t state[SC_AES_BLOCK]);
void sc_aes_encrypt(const sc_aes_key *key, const uint8_t plaintext[SC_AES_BLOCK],
                    uint8_t ciphertext[SC_AES_BLOCK]);

#endif
