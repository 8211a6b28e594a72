#include "unit.h"

#include "base/hex.h"
#include "cipher/aes.h"
#include "cipher/target.h"

static const uint8_t *bytes_of(const char *hex, uint8_t *bytes) {
    size_t size;
    sc_error err;
    assert_ok(sc_hex_parse(hex, strlen(hex), bytes, 32, &size, &err), err);
    return bytes;
}
#define HEX(text) bytes_of(text, (uint8_t[32]){0})

/* FIPS 197, appendix B. */
#define KEY "2b7e151628aed2a6abf7158809cf4f3c"
#define PLAINTEXT "3243f6a8885a308d313198a2e0370734"
#define CIPHERTEXT "3925841d02dc09fbdc118597196a0b32"

static void encrypts_the_vectors_of_fips_197(void **state) {
    (void)state;
    sc_aes_key key;
    uint8_t got[16];
    sc_aes_expand(HEX(KEY), 16, &key);
    sc_aes_encrypt(&key, HEX(PLAINTEXT), got);
    assert_memory_equal(got, HEX(CIPHERTEXT), 16);
    sc_aes_expand(HEX("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"), 32, &key);
    sc_aes_encrypt(&key, HEX("00112233445566778899aabbccddeeff"), got);
    assert_memory_equal(got, HEX("8ea2b7ca516745bfeafc49904b496089"), 16);
}

static void last_round_key_leads_back_to_the_master_key(void **state) {
    (void)state;
    sc_target target = {SC_AES128, SC_LAST_ROUND};
    uint8_t last[16], master[16];
    sc_target_subkeys(target, HEX(KEY), 16, last);
    assert_memory_equal(last, HEX("d014f9a8c9ee2589e13f0cc8b6630ca6"), 16);
    sc_target_master_key(target, last, 16, master);
    assert_memory_equal(master, HEX(KEY), 16);
}

static void assert_values(sc_intermediate intermediate, const char *text, uint32_t first, const char *want) {
    uint32_t sboxes[16];
    uint8_t got[16];
    for (uint32_t i = 0; i < 16; i++)
        sboxes[i] = first + i;
    sc_target_values((sc_target){SC_AES128, intermediate}, (sc_field){HEX(text), 16},
                     (sc_field){HEX(KEY), 16}, 1, sboxes, 16, got);
    assert_memory_equal(got, HEX(want), 16);
}

static void values_are_the_states_of_fips_197(void **state) {
    (void)state;
    assert_values(SC_KEY_ADDITION, PLAINTEXT, 0, "193de3bea0f4e22b9ac68d2ae9f84808");
    assert_values(SC_SBOX_OUTPUT, PLAINTEXT, 0, "d42711aee0bf98f1b8b45de51e415230");
    assert_values(SC_SBOX_OUTPUT, PLAINTEXT, 16, "49ded28945db96f17f39871a7702533b");
    assert_values(SC_KEY_ADDITION, PLAINTEXT, 144, "eb40f21e592e38848ba113e71bc342d2");
    assert_values(SC_LAST_ROUND, CIPHERTEXT, 0, "eb2e13d259a1421e8bc3f2841b4038e7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encrypts_the_vectors_of_fips_197),
        cmocka_unit_test(last_round_key_leads_back_to_the_master_key),
        cmocka_unit_test(values_are_the_states_of_fips_197),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
