/* Lets HDF5 read from a mapping, and so tell where a chunk lies. The library would copy each chunk under the
 * one lock, and before release 1.14 its own query for an address walks through all the chunks. */
#include "format/hdf5.h"

#include <string.h>

typedef struct {
    H5FD_t common; /* first, as the library requires */
    sc_pool pool;
    const sc_blob *blob;
    haddr_t end;
} mapped_file;

/* A read into `room` only notes where the bytes are. Guarded by the lock. */
static struct {
    const void *room;
    const uint8_t *found;
} probe;

static herr_t close_file(H5FD_t *file) {
    sc_pool_clear(&((mapped_file *)file)->pool);
    free(file);
    return 0;
}

static H5FD_t *open_file(const char *path, unsigned flags, hid_t access, haddr_t highest) {
    (void)flags, (void)access, (void)highest;
    mapped_file *file = SC_NEW(mapped_file, 1);
    sc_error ignored;
    if ((file->blob = sc_blob_open(&file->pool, path, &ignored)))
        return &file->common;
    close_file(&file->common);
    return NULL;
}

static haddr_t get_end(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const mapped_file *)file)->end;
}

static herr_t set_end(H5FD_t *file, H5FD_mem_t type, haddr_t end) {
    (void)type;
    ((mapped_file *)file)->end = end;
    return 0;
}

static haddr_t get_size(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const mapped_file *)file)->blob->size;
}

/* Past the end there are zeros, as with the library's own drivers. */
static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t at, size_t size, void *room) {
    (void)type, (void)transfer;
    const sc_blob *blob = ((const mapped_file *)file)->blob;
    size_t first = SC_MIN(at, blob->size), present = SC_MIN(size, blob->size - first);
    if (room == probe.room && present == size)
        probe.found = blob->data + first;
    else
        memset(mempcpy(room, blob->data + first, present), 0, size - present);
    return 0;
}

static herr_t refuse_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t at, size_t size,
                           const void *bytes) {
    (void)file, (void)type, (void)transfer, (void)at, (void)size, (void)bytes;
    return -1;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED,
#endif
    .name = "mapped",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .open = open_file,
    .close = close_file,
    .get_eoa = get_end,
    .set_eoa = set_end,
    .get_eof = get_size,
    .read = read_bytes,
    .write = refuse_write,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

hid_t sc_hdf5_open_mapped(const char *path) {
    static hid_t id;
    if (H5Iget_type(id) != H5I_VFL)
        id = H5FDregister(&driver);
    SC_HDF5_ID access = H5Pcreate(H5P_FILE_ACCESS);
    return H5Pset_driver(access, id, NULL) < 0 ? H5I_INVALID_HID : H5Fopen(path, H5F_ACC_RDONLY, access);
}

const uint8_t *sc_hdf5_chunk(hid_t dataset, const hsize_t *corner, uint8_t *room) {
    uint32_t skipped_filters;
    probe.room = probe.found = room;
    bool ok = H5Dread_chunk(dataset, H5P_DEFAULT, corner, &skipped_filters, room) >= 0 && !skipped_filters;
    probe.room = NULL;
    return ok ? probe.found : NULL;
}
