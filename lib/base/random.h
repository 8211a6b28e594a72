/* Counter-based random numbers: every draw is a function of a seed, so any of them can be replayed.
 * Not for secrets. For vectors, see sc_vrandom(). */
#ifndef SC_BASE_RANDOM_H
#define SC_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* An independent seed for part `n` of a job (SplitMix64: Steele, Lea and Flood, OOPSLA 2014). */
static inline uint64_t sc_seed(uint64_t seed, uint64_t n) {
    uint64_t x = seed + (n + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* The same, for a part that has a name. */
uint64_t sc_seed_named(uint64_t seed, const char *name);

/* Start one as `sc_random random = {.seed = seed};`. */
typedef struct {
    uint64_t seed, drawn;
} sc_random;

static inline uint64_t sc_random_bits(sc_random *random) {
    return sc_seed(random->seed, random->drawn++);
}

/* In [0, n). */
static inline uint64_t sc_random_below(sc_random *random, uint64_t n) {
    return (uint64_t)(((unsigned __int128)sc_random_bits(random) * n) >> 64);
}

/* In [0, 1). */
static inline double sc_random_unit(sc_random *random) {
    return (double)(sc_random_bits(random) >> 11) * 0x1p-53;
}

void sc_random_bytes(sc_random *random, uint8_t *bytes, size_t n);
/* Writes 0 .. n-1 in a random order. */
void sc_random_order(sc_random *random, uint32_t *order, size_t n);

#endif
