#ifndef SC_BASE_CHECKSUM_H
#define SC_BASE_CHECKSUM_H

#include "base/isa.h"

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. Chain calls by passing the last result as the seed. It detects damage, not forgery. */
uint64_t sc_checksum(const void *data, size_t size, uint64_t seed);

typedef struct {
    uint64_t (*checksum)(const void *data, size_t size, uint64_t seed);
} sc_checksum_kernels;

SC_DECLARE_KERNELS(sc_checksum);

#endif
