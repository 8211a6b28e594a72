/* NumPy's header. */
#include "tests/fuzz/files.h"

static bool read_npy(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    return sc_npy_read(contents, blob, "", err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_file(read_npy, (sc_reading){0}, data, size);
    return 0;
}
