/* Alias tables (Walker, ACM TOMS 3, 1977): one look-up turns 32 random bits into a weighted draw. */
#ifndef SC_RANK_ALIAS_H
#define SC_RANK_ALIAS_H

#include <stddef.h>
#include <stdint.h>

/* The least power of two that holds `values`. */
static inline size_t sc_alias_slots(size_t values) {
    return values < 2 ? 1 : (size_t)2 << (63 - __builtin_clzll(values - 1));
}

/* Fills table[0 .. sc_alias_slots(values)) for up to 65,536 weights, which are at least 0 and not all 0.
 * Probabilities are kept to about 2^-32, and a weight of 0 is never drawn. */
void sc_alias_build(const float *weights, size_t values, uint32_t *table);

/* An entry holds its alias in the bits of `mask`, which is slots - 1, and its threshold above them. */
static inline uint32_t sc_alias_draw(const uint32_t *table, uint32_t mask, uint32_t random) {
    uint32_t slot = random & mask, entry = table[slot];
    return ((random | mask) < entry ? random : entry) & mask;
}

#endif
