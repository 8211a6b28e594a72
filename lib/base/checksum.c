#include "base/checksum.h"

#include <xxhash.h>

uint64_t sc_checksum(const void *data, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size, seed);
}
