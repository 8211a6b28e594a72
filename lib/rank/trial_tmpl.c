#include "base/vector.h"
#include "rank/trial.h"

static void join(sc_key_block *keys, sc_key_block prefix, const sc_key_block *parts, size_t n) {
    enum { KEYS = SC_VEC_BYTES / SC_AES_BLOCK };
    sc_vu64 prefixes;
    for (size_t i = 0; i < SC_LANES(uint64_t); i++)
        prefixes[i] = ((uint64_t SC_VECTOR_OF(SC_AES_BLOCK))prefix)[i % 2];
    for (size_t first = 0; first < n; first += SC_TRIAL_SPILL + 1)
        for (size_t i = 0; i <= SC_TRIAL_SPILL; i += KEYS)
            *(sc_vu64 *)(keys + first + i) = prefixes ^ *(const sc_vu64 *)(parts + first + i);
}

static size_t search_plainly(const sc_known_pair *pair, const sc_key_block *keys, size_t first, size_t end) {
    while (first < end && !sc_subkeys_fit(pair, (const uint8_t *)&keys[first], SC_AES_BLOCK))
        first++;
    return first;
}

#ifdef __AES__

#include <cpuid.h>

#if SC_VEC_BYTES == 64
/* Four keys to a register, where the processor has VAES as well. */
#define WITH_AES __attribute__((target("vaes")))
typedef __m512i keys_vector;
#define ON_KEYS(name) _mm512_##name
#define ON_WHOLE_KEYS(name) _mm512_##name##_epi128
#define SPREAD(block) _mm512_broadcast_i32x4(block)
#define ANY_HALF_EQUAL(a, b) (_mm512_cmpeq_epi64_mask(a, b) != 0)
#else
#define WITH_AES
typedef __m128i keys_vector;
#define ON_KEYS(name) _mm_##name
#define ON_WHOLE_KEYS(name) _mm_##name##_si128
#define SPREAD(block) (block)
#define ANY_HALF_EQUAL(a, b) (_mm_movemask_epi8(_mm_cmpeq_epi64(a, b)) != 0)
#endif

/* Enough independent keys to hide the latency of the AES unit, and few enough to stay in registers. */
enum { REGISTERS = SC_VEC_BYTES / 8, GROUP = REGISTERS * sizeof(keys_vector) / SC_AES_BLOCK, ROUNDS = 10 };
static const int round_constants[ROUNDS] = {1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36};

/* SubWord(RotWord(word 3)) ^ Rcon in all four words. With equal columns, ShiftRows does nothing. */
WITH_AES SC_INLINE keys_vector schedule_word(keys_vector key, int round) {
    keys_vector rotated = ON_KEYS(shuffle_epi8)(key, ON_KEYS(set1_epi32)(0x0c0f0e0d));
    return ON_WHOLE_KEYS(aesenclast)(rotated, ON_KEYS(set1_epi32)(round_constants[round]));
}

WITH_AES SC_INLINE keys_vector next_round_key(keys_vector key, int round) {
    keys_vector sums = key ^ ON_WHOLE_KEYS(bslli)(key, 4);
    return sums ^ ON_WHOLE_KEYS(bslli)(sums, 8) ^ schedule_word(key, round);
}

WITH_AES SC_INLINE keys_vector previous_round_key(keys_vector key, int round) {
    key ^= ON_WHOLE_KEYS(bslli)(key, 4);
    return key ^ ON_WHOLE_KEYS(bsrli)(schedule_word(key, round), 12);
}

/* True if a key of the group fits, and otherwise about once in 2^58 groups. */
WITH_AES SC_INLINE bool group_may_fit(const sc_key_block *keys, keys_vector plaintext, keys_vector ciphertext,
                                      bool last_round) {
    keys_vector key[REGISTERS], state[REGISTERS];
    __builtin_memcpy(key, keys, sizeof key);
    for (int round = last_round ? ROUNDS : 0; round--;)
        for (int i = 0; i < REGISTERS; i++)
            key[i] = previous_round_key(key[i], round);
    for (int i = 0; i < REGISTERS; i++)
        state[i] = plaintext ^ key[i];
    for (int round = 0; round < ROUNDS - 1; round++)
        for (int i = 0; i < REGISTERS; i++) {
            key[i] = next_round_key(key[i], round);
            state[i] = ON_WHOLE_KEYS(aesenc)(state[i], key[i]);
        }
    bool any = false;
    for (int i = 0; i < REGISTERS; i++)
        any |= ANY_HALF_EQUAL(ON_WHOLE_KEYS(aesenclast)(state[i], next_round_key(key[i], ROUNDS - 1)),
                              ciphertext);
    return any;
}

WITH_AES static size_t search_in_vectors(const sc_known_pair *pair, const sc_key_block *keys, size_t n) {
    keys_vector plaintext = SPREAD(_mm_loadu_si128((const void *)pair->plaintext));
    keys_vector ciphertext = SPREAD(_mm_loadu_si128((const void *)pair->ciphertext));
    bool last_round = sc_target_text_field(pair->target) == SC_FIELD_CIPHERTEXT;
    for (size_t first = 0; first < n; first += GROUP) {
        if (!group_may_fit(keys + first, plaintext, ciphertext, last_round))
            continue;
        size_t end = first + GROUP < n ? first + GROUP : n, found = search_plainly(pair, keys, first, end);
        if (found < end)
            return found;
    }
    return n;
}

/* Asked once, since a virtual machine answers slowly. */
static bool has_vaes(void) {
    static _Atomic int known = -1;
    unsigned a, b, c, d;
    if (known < 0)
        known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_VAES);
    return known;
}

static size_t search(const sc_known_pair *pair, const sc_key_block *keys, size_t n) {
    if (SC_VEC_BYTES == 64 && !has_vaes())
        return sc_trial_avx2.search(pair, keys, n);
    return search_in_vectors(pair, keys, n);
}

#else

static size_t search(const sc_known_pair *pair, const sc_key_block *keys, size_t n) {
    return search_plainly(pair, keys, 0, n);
}

#endif

SC_DEFINE_KERNELS(sc_trial) = {.join = join, .search = search};
