/* Debian builds xxHash for the baseline alone, which is a third as fast as its code for wider vectors. */
#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t checksum(const void *data, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size, seed);
}

SC_DEFINE_KERNELS(sc_checksum) = {.checksum = checksum};
