/* HDF5 files do not survive a crash, so the library writes only a draft without the samples, at the end. */
#include "format/hdf5.h"
#include "format/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { METADATA_ROOM = 1 << 16 };

static const char *const dataset_names[SC_FIELD_COUNT] = {"plaintext", "ciphertext", "key",
                                                          "label",     "mask",       "group"};

static bool put_field(hid_t parent, const char *name, size_t rows, size_t cols, const void *data) {
    SC_HDF5_ID space = H5Screate_simple(2, (hsize_t[]){rows, cols}, NULL);
    SC_HDF5_ID dataset =
        H5Dcreate2(parent, name, H5T_NATIVE_UINT8, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    return dataset >= 0 && H5Dwrite(dataset, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
}

/* Only their place is kept, as a hole in the file. */
static bool reserve_samples(hid_t file, const sc_write_plan *plan, size_t rows) {
    const hid_t types[SC_DTYPE_COUNT] = {H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,
                                         H5T_NATIVE_UINT16, H5T_NATIVE_INT32, H5T_NATIVE_FLOAT,
                                         H5T_NATIVE_DOUBLE};
    SC_HDF5_ID creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    SC_HDF5_ID space = H5Screate_simple(2, (hsize_t[]){rows, plan->samples}, NULL);
    SC_HDF5_ID dataset =
        H5Dcreate2(file, "traces", types[plan->type], space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return dataset >= 0 && H5Dget_offset(dataset) == SC_ETS_HEADER_SIZE;
}

static bool write_draft(const char *path, const sc_write_plan *plan, size_t rows,
                        const uint8_t *const *columns) {
    SC_HDF5_LOCKED();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    SC_HDF5_ID access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    H5Pset_alignment(access, 0, sizeof(double));
    H5Pset_meta_block_size(access, SC_ETS_HEADER_SIZE);
    SC_HDF5_ID file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Oset_comment(file, SC_WRITER_MARK);
    SC_HDF5_ID metadata = H5Gcreate2(file, "metadata", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = metadata >= 0 && reserve_samples(file, plan, rows);
    for (sc_field_id field = 0; ok && field < SC_FIELD_COUNT; field++)
        ok = !plan->field_widths[field] ||
             put_field(metadata, dataset_names[field], rows, plan->field_widths[field], columns[field]);
    return ok && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0;
}

/* To the same place in the other file. */
static bool copy_part(int from, int to, off_t first, off_t end) {
    if (lseek(to, first, SEEK_SET) < 0)
        return false;
    while (first < end)
        if (sendfile(to, from, &first, (size_t)(end - first)) <= 0)
            return false;
    return true;
}

bool sc_ets_complete(int fd, const char *draft, const sc_write_plan *plan, size_t rows,
                     const uint8_t *const columns[SC_FIELD_COUNT], sc_error *err) {
    size_t room = METADATA_ROOM;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        room += rows * plan->field_widths[field];
    off_t samples_end = (off_t)(SC_ETS_HEADER_SIZE + rows * plan->samples * sc_dtype_size(plan->type));
    /* Made here so that it is private, and given its room once since the library takes a full disk badly. */
    int rest = open(draft, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool ok = rest >= 0 && (errno = posix_fallocate(rest, samples_end, (off_t)room)) == 0 &&
              write_draft(draft, plan, rows, columns) && copy_part(rest, fd, 0, SC_ETS_HEADER_SIZE) &&
              copy_part(rest, fd, samples_end, lseek(rest, 0, SEEK_END));
    if (!ok)
        sc_fail(err, "cannot write %s: %s", plan->path, strerror(errno));
    if (rest >= 0)
        close(rest);
    unlink(draft);
    return ok;
}
