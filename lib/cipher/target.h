/* The intermediate values that attacks and tests aim at. Every one has the form
 *     value = table[text ^ subkey] ^ extra
 * where `text` and `extra` are bytes known for each trace, so one attack serves all targets. */
#ifndef SC_CIPHER_TARGET_H
#define SC_CIPHER_TARGET_H

#include "base/samples.h"

typedef enum { SC_AES128, SC_AES256, SC_KEY_LOAD } sc_cipher;

typedef enum {
    SC_SBOX_OUTPUT,         /* Sbox[p ^ k] */
    SC_KEY_ADDITION,        /* p ^ k */
    SC_LAST_ROUND,          /* InvSbox[c ^ k10] */
    SC_LAST_ROUND_DISTANCE, /* that, XOR the ciphertext byte that overwrites it in a register */
    SC_DECRYPTION,          /* InvSbox[c ^ k10], in the first round of a device that decrypts */
} sc_intermediate;

extern const char *const sc_cipher_names[], *const sc_intermediate_names[]; /* end with NULL */

enum { SC_MAX_KEY_BYTES = 2048 };

/* With key-load the value is the key byte itself. AES-256 takes the first two intermediates only. */
typedef struct {
    sc_cipher cipher;
    sc_intermediate intermediate;
} sc_target;

/* 16 or 32; 0 for key-load, whose keys have any length. */
size_t sc_target_key_bytes(sc_target target);

/* The field that `text` comes from; SC_FIELD_COUNT for key-load, which needs none. */
sc_field_id sc_target_text_field(sc_target target);

/* The 256 entries of `table`. */
const uint8_t *sc_target_table(sc_target target);

/* `extra` for one S-box of the outer round, from one trace's row of the text field
 * (NULL for key-load). */
uint8_t sc_target_extra(sc_target target, const uint8_t *block, size_t sbox);

/* The key as the attack sees it, and back: round key 10 for the last round, else the key itself. */
void sc_target_subkeys(sc_target target, const uint8_t *key, size_t key_bytes, uint8_t *subkeys);
void sc_target_master_key(sc_target target, const uint8_t *subkeys, size_t key_bytes, uint8_t *key);

/* How many S-boxes have a value: 16 for each round when the text is the plaintext (S-box 16 r + b is
 * byte b of round r + 1), 16 for the last round, one for each byte of a loaded key. */
size_t sc_target_sboxes(sc_target target, size_t key_bytes);

/* Writes values[row * count + i], the true value of S-box sboxes[i], for `rows` traces whose texts
 * and master keys are known. */
void sc_target_values(sc_target target, sc_field texts, sc_field keys, size_t rows, const uint32_t *sboxes,
                      size_t count, uint8_t *values);

#endif
