#include "format/fit.h"

#include "base/memory.h"

enum { RUNS = 16, RUN_ROWS = 64 };

bool sc_key_encrypts(sc_key_tester *tester, const uint8_t *key, size_t key_bytes, const uint8_t *plaintext,
                     const uint8_t *ciphertext) {
    if (tester->key_bytes != key_bytes || memcmp(tester->key, key, key_bytes) != 0) {
        memcpy(tester->key, key, tester->key_bytes = key_bytes);
        sc_aes_expand(key, key_bytes, &tester->expanded);
    }
    uint8_t result[SC_AES_BLOCK];
    sc_aes_encrypt(&tester->expanded, plaintext, result);
    return memcmp(result, ciphertext, sizeof result) == 0;
}

bool sc_traceset_test_keys(sc_traceset *set, sc_range rows, sc_bytes key, sc_key_fit *fit, sc_error *err) {
    const sc_field_info *fields = sc_traceset_describe(set)->fields;
    size_t key_bytes = key.size ? key.size : fields[SC_FIELD_KEY].width;
    *fit = (sc_key_fit){0};
    if ((key_bytes != 16 && key_bytes != 32) || fields[SC_FIELD_PLAINTEXT].width != SC_AES_BLOCK ||
        fields[SC_FIELD_CIPHERTEXT].width != SC_AES_BLOCK)
        return true;
    sc_key_tester tester = {0};
    size_t step = SC_MAX(RUN_ROWS, sc_range_length(rows) / RUNS + 1);
    for (size_t first = rows.first; first < rows.end; first += step) {
        sc_range run = {first, SC_MIN(first + RUN_ROWS, rows.end)};
        uint8_t inputs[RUN_ROWS][SC_AES_BLOCK], outputs[RUN_ROWS][SC_AES_BLOCK], keys[RUN_ROWS * 32];
        if (!sc_traceset_read_field(set, SC_FIELD_PLAINTEXT, run, *inputs, err) ||
            !sc_traceset_read_field(set, SC_FIELD_CIPHERTEXT, run, *outputs, err) ||
            (!key.size && !sc_traceset_read_field(set, SC_FIELD_KEY, run, keys, err)))
            return false;
        for (size_t i = 0; i < sc_range_length(run); i++) {
            const uint8_t *own = key.size ? key.data : keys + i * key_bytes;
            bool encrypted = sc_key_encrypts(&tester, own, key_bytes, inputs[i], outputs[i]);
            fit->encrypted += encrypted;
            fit->decrypted += !encrypted && sc_key_encrypts(&tester, own, key_bytes, outputs[i], inputs[i]);
            fit->tested += !sc_texts_unrecorded(inputs[i], outputs[i]);
        }
    }
    return true;
}
