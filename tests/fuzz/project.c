/* Zip archives, and the ChipWhisperer settings and Zarr metadata inside them. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_file(sc_zip_read, (sc_reading){0}, data, size);
    return 0;
}
