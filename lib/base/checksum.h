#ifndef SC_BASE_CHECKSUM_H
#define SC_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. Chain calls by passing the last result as the seed. It detects damage, not forgery. */
uint64_t sc_checksum(const void *data, size_t size, uint64_t seed);

#endif
