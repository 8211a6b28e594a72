/* TRS headers of both versions. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (sc_trs_test(&(sc_blob){data, size}))
        fuzz_file(sc_trs_read, (sc_reading){.uneven = true}, data, size);
    return 0;
}
