/* LeCroy's descriptor, and raw files in a layout that their first bytes give. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (sc_lecroy_test(&(sc_blob){data, size}))
        fuzz_file(sc_lecroy_read, (sc_reading){0}, data, size);
    if (size >= 6) {
        sc_raw_layout raw = {data[0] % SC_DTYPE_COUNT, data[1], data[2] & 1, data[3], data[4], data[5]};
        fuzz_file(sc_raw_read, (sc_reading){.uneven = data[2] & 2, .raw = raw}, data, size);
    }
    return 0;
}
