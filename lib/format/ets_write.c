#include "format/hdf5.h"
#include "format/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { METADATA_ROOM = 1 << 16 };

static const char *const dataset_names[SC_FIELD_COUNT] = {"plaintext", "ciphertext", "key",
                                                          "label",     "mask",       "group"};

static bool put_dataset(hid_t parent, const char *name, hid_t type, size_t rows, size_t cols,
                        const void *data) {
    SC_HDF5_ID space = H5Screate_simple(2, (hsize_t[]){rows, cols}, NULL);
    SC_HDF5_ID dataset = H5Dcreate2(parent, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    return dataset >= 0 && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
}

static bool put_all(const char *path, const sc_write_plan *plan, size_t rows, const uint8_t *const *columns) {
    const hid_t types[SC_DTYPE_COUNT] = {H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,
                                         H5T_NATIVE_UINT16, H5T_NATIVE_INT32, H5T_NATIVE_FLOAT,
                                         H5T_NATIVE_DOUBLE};
    SC_HDF5_ID access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    H5Pset_alignment(access, 0, sizeof(double));
    SC_HDF5_ID file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Oset_comment(file, SC_WRITER_MARK);
    SC_HDF5_ID metadata = H5Gcreate2(file, "metadata", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = metadata >= 0 &&
              put_dataset(file, "traces", types[plan->type], rows, plan->samples, columns[SC_FIELD_COUNT]);
    for (sc_field_id field = 0; ok && field < SC_FIELD_COUNT; field++)
        ok = !plan->field_widths[field] || put_dataset(metadata, dataset_names[field], H5T_NATIVE_UINT8, rows,
                                                       plan->field_widths[field], columns[field]);
    return ok && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0;
}

bool sc_ets_write(const char *path, const sc_write_plan *plan, size_t rows,
                  const uint8_t *const columns[SC_FIELD_COUNT + 1], sc_error *err) {
    size_t row_size = plan->samples * sc_dtype_size(plan->type);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        row_size += plan->field_widths[field];
    /* Made here so that it is private, and given its room once since the library takes a full disk badly. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && (errno = posix_fallocate(fd, 0, (off_t)(rows * row_size + METADATA_ROOM))) == 0;
    SC_HDF5_LOCKED();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    ok = (ok && put_all(path, plan, rows, columns) && fdatasync(fd) == 0) ||
         sc_fail(err, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}
