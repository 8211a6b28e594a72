/* Getting at a dataset's bytes. Contiguous data are mapped. Chunks are found, then copied or inflated outside
 * the library's lock. Whatever else there is, the library decodes. */
#include "format/hdf5.h"

#include "format/tiles.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    hid_t dataset;
    hsize_t shape[2], chunk[2];
    size_t element_size;
    bool known_filters; /* no others than these, in this order: */
    bool shuffled, deflated;
} chunked;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Finding a chunk holds it for a microsecond or two, and going to sleep for it costs many. */
int sc_hdf5_lock(void) {
    enum { TRIES = 1000 };
    for (size_t i = 0; i < TRIES; i++)
        if (pthread_mutex_trylock(&lock) == 0)
            return 0;
    return pthread_mutex_lock(&lock);
}

void sc_hdf5_unlock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

void sc_hdf5_close(const hid_t *id) {
    if (*id >= 0)
        H5Idec_ref(*id);
}

static void close_kept(void *id) {
    SC_HDF5_LOCKED();
    sc_hdf5_close(id);
    free(id);
}

hid_t *sc_hdf5_keep(sc_pool *pool, hid_t id) {
    H5Iinc_ref(id);
    return sc_pool_own(pool, sc_copy(&id, sizeof id), close_kept);
}

static char problem[256];

static herr_t keep_problem(unsigned depth, const H5E_error2_t *error, void *context) {
    (void)depth, (void)context;
    if (!error->desc || strstr(error->desc, "plugin") || strstr(error->desc, "directory"))
        return 0; /* the search for a missing filter fails in ways that only hide its name */
    snprintf(problem, sizeof problem, "%s", error->desc);
    return 1;
}

const char *sc_hdf5_problem(void) {
    snprintf(problem, sizeof problem, "the file is damaged");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_problem, NULL);
    return problem;
}

static bool read_selection(hid_t dataset, hid_t memory, hid_t stored, void *room, sc_error *err) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* each thread has its own setting */
    SC_HDF5_ID type = H5Dget_type(dataset);
    return H5Dread(dataset, type, memory, stored, H5P_DEFAULT, room) >= 0 ||
           sc_refuse(err, "HDF5 cannot read the data: %s", sc_hdf5_problem());
}

static bool read_whole(void *dataset, uint8_t *room, size_t size, sc_error *err) {
    (void)size;
    SC_HDF5_LOCKED();
    return read_selection(*(hid_t *)dataset, H5S_ALL, H5S_ALL, room, err);
}

static bool decode_by_library(const chunked *data, const hsize_t corner[2], uint8_t *room, sc_error *err) {
    SC_HDF5_LOCKED();
    hsize_t count[2] = {SC_MIN(data->chunk[0], data->shape[0] - corner[0]),
                        SC_MIN(data->chunk[1], data->shape[1] - corner[1])};
    SC_HDF5_ID memory = H5Screate_simple(2, data->chunk, NULL);
    SC_HDF5_ID stored = H5Dget_space(data->dataset);
    H5Sselect_hyperslab(memory, H5S_SELECT_SET, (hsize_t[2]){0}, NULL, count, NULL);
    H5Sselect_hyperslab(stored, H5S_SELECT_SET, corner, NULL, count, NULL);
    return read_selection(data->dataset, memory, stored, room, err);
}

/* The chunk as it is stored; NULL if it is absent or an odd one. It uses `room` only if not deflated. */
static const uint8_t *fetch_raw(const chunked *data, const hsize_t corner[2], uint8_t *room, size_t *size,
                                sc_pool *pool) {
    SC_HDF5_LOCKED();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hsize_t stored;
    if (H5Dget_chunk_storage_size(data->dataset, corner, &stored) < 0 || !stored ||
        (data->deflated ? stored > 2 * *size + 1024 : stored != *size))
        return NULL;
    *size = stored;
    uint8_t *raw = data->deflated ? sc_pool_own(pool, sc_resize(NULL, stored, 1), free) : room;
    return sc_hdf5_chunk(data->dataset, corner, raw);
}

static void unshuffle(const uint8_t *restrict planes, size_t count, size_t element_size,
                      uint8_t *restrict out) {
    for (size_t byte = 0; byte < element_size; byte++)
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            out[i * element_size + byte] = planes[byte * count + i];
}

static const uint8_t *load_chunk(void *context, size_t band, size_t column, uint8_t *room, sc_pool *pool,
                                 sc_error *err) {
    const chunked *data = context;
    hsize_t corner[2] = {band * data->chunk[0], column * data->chunk[1]};
    size_t count = data->chunk[0] * data->chunk[1], size = count * data->element_size, raw_size = size;
    uint8_t *planes = data->shuffled ? sc_pool_own(pool, sc_resize(NULL, size, 1), free) : room;
    const uint8_t *raw = data->known_filters ? fetch_raw(data, corner, planes, &raw_size, pool) : NULL;
    if (!raw ||
        (data->deflated && !sc_inflate(&(sc_deflated){raw, raw_size, .zlib = true}, planes, size, err)))
        return decode_by_library(data, corner, room, err) ? room : NULL;
    const uint8_t *plain = data->deflated ? planes : raw;
    if (!data->shuffled)
        return plain;
    unshuffle(plain, count, data->element_size, room);
    return room;
}

static void list_filters(hid_t creation, chunked *data) {
    data->known_filters = true;
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){0}, NULL, 0, NULL, NULL);
        if (filter == H5Z_FILTER_SHUFFLE && i == 0)
            data->shuffled = true;
        else if (filter == H5Z_FILTER_DEFLATE && !data->deflated)
            data->deflated = true;
        else
            data->known_filters = false;
    }
}

bool sc_hdf5_storage(sc_contents *contents, const sc_blob *file, hid_t dataset, size_t size, bool numbers,
                     sc_array *array, sc_error *err) {
    sc_pool *pool = &contents->pool;
    SC_HDF5_ID creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    bool written = layout == H5D_CONTIGUOUS && H5Dget_storage_size(dataset);
    haddr_t offset = written ? H5Dget_offset(dataset) : HADDR_UNDEF;
    if (offset != HADDR_UNDEF) {
        if (sc_plus(offset, size) > file->size)
            return sc_refuse(err, "truncated: '%s' ends at byte %zu, and the file has %zu", array->name,
                             sc_plus(offset, size), file->size);
        array->blob = sc_blob_part(pool, file, offset, size);
        return true;
    }
    if (layout != H5D_CHUNKED || !numbers || array->axes != 2 || !size) {
        array->blob = sc_blob_deferred(pool, size, read_whole, sc_hdf5_keep(pool, dataset));
        return true;
    }
    chunked *data = SC_POOL_NEW(pool, chunked, 1);
    *data = (chunked){
        *sc_hdf5_keep(pool, dataset), {array->rows, array->cols}, .element_size = array->element.size};
    if (H5Pget_chunk(creation, 2, data->chunk) != 2 || !data->chunk[1])
        return sc_refuse(err, "the chunks of '%s' are damaged", array->name);
    list_filters(creation, data);
    size_t columns = (array->cols - 1) / data->chunk[1] + 1;
    bool costly = !data->known_filters || data->shuffled || data->deflated;
    sc_tiling tiling = {
        data->chunk[0], data->chunk[1], data->element_size, columns, costly, load_chunk, data};
    return (array->tiles = sc_tiles_new(pool, tiling, err));
}
