#include "base/random.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <string.h>

uint64_t sc_seed_named(uint64_t seed, const char *name) {
    return sc_checksum(name, strlen(name), seed);
}

void sc_random_bytes(sc_random *random, uint8_t *bytes, size_t n) {
    for (size_t i = 0; i < n; i += 8) {
        uint64_t bits = sc_random_bits(random);
        memcpy(bytes + i, &bits, SC_MIN(n - i, 8));
    }
}

void sc_random_order(sc_random *random, uint32_t *order, size_t n) {
    for (size_t i = 0; i < n; i++) {
        size_t j = sc_random_below(random, i + 1);
        order[i] = j == i ? (uint32_t)i : order[j];
        order[j] = (uint32_t)i;
    }
}
