/* What the users of libhdf5 and matio share. Neither library may be called from two threads at once. */
#ifndef SC_FORMAT_HDF5_H
#define SC_FORMAT_HDF5_H

#include "format/contents.h"

#include <hdf5.h>

/* Holds the one lock until the scope ends. It may be nested. */
#define SC_HDF5_LOCKED() SC_CLEANUP(sc_hdf5_unlock) int hdf5_lock __attribute__((unused)) = sc_hdf5_lock()
int sc_hdf5_lock(void);
void sc_hdf5_unlock(const int *unused);

/* `SC_HDF5_ID space = H5Dget_space(dataset);` is closed when it goes out of scope. */
#define SC_HDF5_ID SC_CLEANUP(sc_hdf5_close) hid_t
void sc_hdf5_close(const hid_t *id);

/* The deepest cause of the library's last failure. Valid until the lock is let go. */
const char *sc_hdf5_problem(void);

/* Sets where the array's elements are, for a dataset whose items take `item_size` bytes. `array` has its
 * shape and, if the items are single numbers, its element; `size` is of all the data. */
bool sc_hdf5_storage(sc_contents *contents, const sc_blob *file, hid_t dataset, size_t size, bool numbers,
                     sc_array *array, sc_error *err);

/* Opens a file for reading through a mapping. Negative if that fails. Hold the lock. */
hid_t sc_hdf5_open_mapped(const char *path);
/* A chunk as it is stored: in the mapping, while the dataset is open, or else copied to `room`, which must be
 * large enough. NULL if it cannot be read, or has skipped a filter. Hold the lock. */
const uint8_t *sc_hdf5_chunk(hid_t dataset, const hsize_t *corner, uint8_t *room);

/* Has the pool close the object. */
hid_t *sc_hdf5_keep(sc_pool *pool, hid_t id);

#endif
