/* The walk over a MATLAB file's variables. matio sees only files that pass it. */
#include "tests/fuzz/files.h"

#include "format/matlab.h"

static bool locate(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    SC_SCOPED sc_matlab_entry *entries = NULL;
    size_t count = 0;
    bool ok = sc_matlab_locate(contents, blob, &entries, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        sc_array array = {"", .element = entries[i].element, .blob = entries[i].blob,
                          .offset = entries[i].offset};
        sc_array_shape(&array, &(size_t){entries[i].size / SC_MAX(array.element.size, 1)}, 1, true);
        sc_contents_add(contents, array);
    }
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (sc_matlab_test(&(sc_blob){data, size}))
        fuzz_file(locate, (sc_reading){0}, data, size);
    return 0;
}
