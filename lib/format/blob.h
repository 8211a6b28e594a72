/* Bytes that readers address freely, however many there are: a mapped file, a part of one, or something
 * unpacked on first use. Once a process has unpacked 64 MB, the rest goes to nameless files in $TMPDIR
 * (else /var/tmp), which keeps its private memory bounded. Every blob here belongs to the pool. */
#ifndef SC_FORMAT_BLOB_H
#define SC_FORMAT_BLOB_H

#include "format/pool.h"

typedef struct {
    const uint8_t *data; /* NULL if deferred: use sc_blob_data() */
    size_t size;
    const char *path; /* if the bytes lie as they are in a file, */
    size_t offset;    /* and where */
    struct sc_deferred *deferred;
} sc_blob;

sc_blob *sc_blob_open(sc_pool *pool, const char *path, sc_error *err);

/* Room that many small files share, so that each costs no page faults. Safe from any thread. */
typedef struct sc_shelf sc_shelf;
sc_shelf *sc_shelf_new(sc_pool *pool, size_t size);
/* False for no shelf. */
bool sc_shelf_holds(const sc_shelf *shelf, const sc_blob *blob);
/* Opens a file; a small one goes on the shelf while that has room. The shelf, if any, outlives the blob. */
sc_blob *sc_blob_shelve(sc_pool *pool, sc_shelf *shelf, const char *path, sc_error *err);

/* `whole` is not deferred, and holds the part. */
sc_blob *sc_blob_part(sc_pool *pool, const sc_blob *whole, size_t offset, size_t size);
/* Zeroed room for the caller to fill through *room. */
sc_blob *sc_blob_scratch(sc_pool *pool, size_t size, uint8_t **room, sc_error *err);

typedef bool sc_unpack(void *context, uint8_t *room, size_t size, sc_error *err);
sc_blob *sc_blob_deferred(sc_pool *pool, size_t size, sc_unpack *unpack, void *context);

/* NULL if unpacking fails. Safe from any thread. */
const uint8_t *sc_blob_data(const sc_blob *blob, sc_error *err);

typedef struct {
    const uint8_t *data;
    size_t size;
    bool zlib;    /* wrapped, with its own checksum; else bare, */
    uint32_t crc; /* with this CRC-32 of the result */
} sc_deflated;

/* Fails unless the result has exactly `size` bytes and the right checksum. */
bool sc_inflate(const sc_deflated *packed, uint8_t *room, size_t size, sc_error *err);
/* Unpacks only the first bytes, and returns how many it got. */
size_t sc_inflate_start(const sc_deflated *packed, uint8_t *room, size_t size);
sc_blob *sc_blob_inflated(sc_pool *pool, sc_deflated packed, size_t size, sc_error *err);
/* Copies the first bytes of a plain or inflated blob without unpacking the rest. Returns how many. */
size_t sc_blob_start(const sc_blob *blob, uint8_t *room, size_t size);

/* An unsigned integer of up to 8 bytes, at any address. */
static inline uint64_t sc_load_integer(const uint8_t *at, size_t size, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[big_endian ? i : size - 1 - i];
    return value;
}

/* Saturating, so that a size from a damaged header fails the comparison with the file's length. */
static inline size_t sc_times(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t sc_plus(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

#endif
