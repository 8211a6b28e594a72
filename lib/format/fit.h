/* Whether a key, an input and an output belong together. */
#ifndef SC_FORMAT_FIT_H
#define SC_FORMAT_FIT_H

#include "base/bytes.h"
#include "cipher/aes.h"
#include "format/traceset.h"

#include <string.h>

/* Starts as {0}. It keeps the last key's schedule, so that a fixed key is expanded once. */
typedef struct {
    uint8_t key[32];
    size_t key_bytes;
    sc_aes_key expanded;
} sc_key_tester;

/* key_bytes is 16 or 32. */
bool sc_key_encrypts(sc_key_tester *tester, const uint8_t *key, size_t key_bytes, const uint8_t *plaintext,
                     const uint8_t *ciphertext);

static inline bool sc_all_zero(const uint8_t *bytes, size_t size) {
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Either may be zero, but both only in a row that was never filled. */
static inline bool sc_texts_unrecorded(const uint8_t *plaintext, const uint8_t *ciphertext) {
    return sc_all_zero(plaintext, SC_AES_BLOCK) && sc_all_zero(ciphertext, SC_AES_BLOCK);
}

typedef struct {
    size_t tested; /* 0 if a key, or 16-byte plaintexts or ciphertexts, are lacking */
    size_t encrypted, decrypted;
} sc_key_fit;

/* Tests up to 1024 of the rows, spread over them all, under `key` or, if that is none, under the set's. */
bool sc_traceset_test_keys(sc_traceset *set, sc_range rows, sc_bytes key, sc_key_fit *fit, sc_error *err);

#endif
