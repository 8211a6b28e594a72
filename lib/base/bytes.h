#ifndef SC_BASE_BYTES_H
#define SC_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

/* Some bytes; NULL and 0 stand for none. Whoever hands one over says who owns it. */
typedef struct {
    uint8_t *data;
    size_t size;
} sc_bytes;

#endif
