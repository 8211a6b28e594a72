#include "base/checksum.h"

uint64_t sc_checksum(const void *data, size_t size, uint64_t seed) {
    return SC_KERNELS(sc_checksum)->checksum(data, size, seed);
}
