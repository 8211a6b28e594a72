#include "format/blob.h"

#include "base/bytes.h"
#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    SMALL = 64 << 10, /* below this, the heap is quicker than a mapping */
    LARGE = 4 << 20,
    PRIVATE_BUDGET = 64 << 20,
    BEST_DEFLATE_RATIO = 1032,
};

struct sc_deferred {
    sc_unpack *unpack;
    void *context;
    pthread_mutex_t lock;
    sc_pool pool;
    const uint8_t *data;
};

typedef struct {
    void *address;
    size_t size, private_size;
} mapping;

static atomic_size_t private_bytes;

static void unmap(void *thing) {
    mapping *map = thing;
    munmap(map->address, map->size);
    private_bytes -= map->private_size;
}

/* An `fd` of -1 maps private memory. */
static uint8_t *map_file(sc_pool *pool, int fd, size_t size, int protection) {
    void *address = mmap(NULL, size, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (address == MAP_FAILED)
        return NULL;
    if (fd < 0)
        madvise(address, size, MADV_HUGEPAGE);
    mapping *map = SC_POOL_NEW(pool, mapping, 1);
    *map = (mapping){address, size, fd < 0 ? size : 0};
    private_bytes += map->private_size;
    sc_pool_own(pool, map, unmap);
    return address;
}

struct sc_shelf {
    uint8_t *room;
    size_t size;
    atomic_size_t used;
};

sc_shelf *sc_shelf_new(sc_pool *pool, size_t size) {
    sc_shelf *shelf = SC_POOL_NEW(pool, sc_shelf, 1);
    shelf->room = sc_pool_own(pool, sc_alloc_huge(size), free);
    shelf->size = size;
    return shelf;
}

bool sc_shelf_holds(const sc_shelf *shelf, const sc_blob *blob) {
    return shelf && (uintptr_t)blob->data - (uintptr_t)shelf->room < shelf->size;
}

static uint8_t *take_room(sc_pool *pool, sc_shelf *shelf, size_t size) {
    enum { LINE = 64 };
    size_t at = shelf ? atomic_fetch_add(&shelf->used, (size + LINE - 1) / LINE * LINE) : 0;
    return shelf && at + size <= shelf->size ? shelf->room + at
                                             : sc_pool_own(pool, sc_resize(NULL, size, 1), free);
}

static const uint8_t *load_file(sc_pool *pool, sc_shelf *shelf, int fd, size_t size) {
    if (size >= SMALL)
        return map_file(pool, fd, size, PROT_READ);
    uint8_t *data = take_room(pool, shelf, size);
    errno = EIO; /* for a short read, which sets none */
    return read(fd, data, size) == (ssize_t)size ? data : NULL;
}

sc_blob *sc_blob_open(sc_pool *pool, const char *path, sc_error *err) {
    return sc_blob_shelve(pool, NULL, path, err);
}

sc_blob *sc_blob_shelve(sc_pool *pool, sc_shelf *shelf, const char *path, sc_error *err) {
    sc_blob *blob = SC_POOL_NEW(pool, sc_blob, 1);
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0) {
        sc_refuse(err, "%s", strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        sc_refuse(err, "not a regular file");
    } else {
        *blob = (sc_blob){load_file(pool, shelf, fd, (size_t)status.st_size), (size_t)status.st_size,
                          sc_pool_text(pool, path)};
        if (!blob->data)
            sc_fail(err, "%s", strerror(errno));
    }
    if (fd >= 0)
        close(fd);
    return blob->data ? blob : NULL;
}

sc_blob *sc_blob_part(sc_pool *pool, const sc_blob *whole, size_t offset, size_t size) {
    sc_blob *part = SC_POOL_NEW(pool, sc_blob, 1);
    *part = (sc_blob){whole->data + offset, size, whole->path, whole->offset + offset};
    return part;
}

static uint8_t *room_on_disk(sc_pool *pool, size_t size, sc_error *err) {
    const char *folder = getenv("TMPDIR");
    SC_SCOPED char *path = sc_format("%s/sidestream-XXXXXX", folder && *folder ? folder : "/var/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    uint8_t *room = NULL;
    /* The space is claimed now, since a full disk would kill a process that writes through a mapping. */
    if (fd >= 0 && unlink(path) == 0 && (errno = posix_fallocate(fd, 0, (off_t)size)) == 0)
        room = map_file(pool, fd, size, PROT_READ | PROT_WRITE);
    if (!room)
        sc_fail(err, "cannot unpack %.1f MB into %s: %s; set TMPDIR to a folder with room", size / 1e6, path,
                strerror(errno));
    if (fd >= 0)
        close(fd);
    return room;
}

sc_blob *sc_blob_scratch(sc_pool *pool, size_t size, uint8_t **room, sc_error *err) {
    *room = NULL;
    if (size < SMALL)
        *room = SC_POOL_NEW(pool, uint8_t, size);
    else if (sc_plus(private_bytes, size) <= PRIVATE_BUDGET)
        *room = map_file(pool, -1, size, PROT_READ | PROT_WRITE);
    if (!*room && !(*room = room_on_disk(pool, size, err)))
        return NULL;
    sc_blob *blob = SC_POOL_NEW(pool, sc_blob, 1);
    *blob = (sc_blob){*room, size};
    return blob;
}

static void release_deferred(void *thing) {
    struct sc_deferred *deferred = thing;
    sc_pool_clear(&deferred->pool);
    free(deferred);
}

sc_blob *sc_blob_deferred(sc_pool *pool, size_t size, sc_unpack *unpack, void *context) {
    sc_blob *blob = SC_POOL_NEW(pool, sc_blob, 1);
    *blob = (sc_blob){.size = size,
                      .deferred = sc_pool_own(pool, SC_NEW(struct sc_deferred, 1), release_deferred)};
    *blob->deferred = (struct sc_deferred){unpack, context, PTHREAD_MUTEX_INITIALIZER};
    return blob;
}

/* In steps, since the kernel holds up other mappings meanwhile. An old one refuses, which does no harm. */
static void *fault_in(void *argument) {
    enum { STEP = 2 << 20 };
    const sc_bytes *room = argument;
    for (size_t at = 0; at < room->size; at += STEP)
        madvise(room->data + at, SC_MIN(STEP, room->size - at), MADV_POPULATE_WRITE);
    return NULL;
}

/* One stream keeps one core busy, so another takes the page faults. */
static bool unpack_into(const struct sc_deferred *deferred, sc_bytes room, sc_error *err) {
    pthread_t helper;
    bool helped =
        room.size >= LARGE && sc_threads() > 1 && pthread_create(&helper, NULL, fault_in, &room) == 0;
    bool ok = deferred->unpack(deferred->context, room.data, room.size, err);
    if (helped)
        pthread_join(helper, NULL);
    return ok;
}

const uint8_t *sc_blob_data(const sc_blob *blob, sc_error *err) {
    struct sc_deferred *deferred = blob->deferred;
    if (!deferred)
        return blob->data;
    pthread_mutex_lock(&deferred->lock);
    uint8_t *room;
    if (!deferred->data && sc_blob_scratch(&deferred->pool, blob->size, &room, err)) {
        if (unpack_into(deferred, (sc_bytes){room, blob->size}, err))
            deferred->data = room;
        else
            sc_pool_clear(&deferred->pool);
    }
    const uint8_t *data = deferred->data;
    pthread_mutex_unlock(&deferred->lock);
    return data;
}

bool sc_inflate(const sc_deflated *packed, uint8_t *room, size_t size, sc_error *err) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return sc_fail(err, "out of memory");
    enum libdeflate_result result =
        (packed->zlib ? libdeflate_zlib_decompress : libdeflate_deflate_decompress)(
            inflater, packed->data, packed->size, room, size, NULL);
    libdeflate_free_decompressor(inflater);
    return (result == LIBDEFLATE_SUCCESS &&
            (packed->zlib || libdeflate_crc32(0, room, size) == packed->crc)) ||
           sc_refuse(err, "the compressed data are damaged");
}

size_t sc_inflate_start(const sc_deflated *packed, uint8_t *room, size_t size) {
    z_stream stream = {.next_in = packed->data,
                       .avail_in = (uInt)SC_MIN(packed->size, UINT_MAX),
                       .next_out = room,
                       .avail_out = (uInt)size};
    if (inflateInit2(&stream, packed->zlib ? MAX_WBITS : -MAX_WBITS) != Z_OK)
        return 0;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return size - stream.avail_out;
}

static bool unpack_deflated(void *context, uint8_t *room, size_t size, sc_error *err) {
    return sc_inflate(context, room, size, err);
}

sc_blob *sc_blob_inflated(sc_pool *pool, sc_deflated packed, size_t size, sc_error *err) {
    if (size / BEST_DEFLATE_RATIO > packed.size) {
        sc_refuse(err, "damaged: %zu compressed bytes cannot hold %zu", packed.size, size);
        return NULL;
    }
    return sc_blob_deferred(pool, size, unpack_deflated,
                            sc_pool_own(pool, sc_copy(&packed, sizeof packed), free));
}

size_t sc_blob_start(const sc_blob *blob, uint8_t *room, size_t size) {
    size = SC_MIN(size, blob->size);
    if (blob->deferred)
        return sc_inflate_start(blob->deferred->context, room, size);
    memcpy(room, blob->data, size);
    return size;
}
