/* Hex, and CSV for each of its uses. A number must read as the C library reads it. */
#include "tests/fuzz/files.h"

#include "base/hex.h"
#include "format/text.h"

#include <math.h>

static void compare_number(sc_chars all) {
    sc_chars rest = all;
    double value;
    if (!sc_text_number(&(sc_text){.delimiter = ','}, &rest, &value))
        return;
    SC_SCOPED char *number = sc_format("%.*s", (int)(rest.at - all.at), all.at);
    if (!isnan(value) && value != strtod(number, NULL))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sc_chars all = {(const char *)data, (const char *)data + size};
    uint8_t key[16];
    size_t key_bytes;
    sc_error err;
    sc_hex_parse(all.at, size, key, sizeof key, &key_bytes, &err);
    compare_number(all);
    fuzz_file(sc_contents_read, (sc_reading){size % (SC_WANT_LABELS + 1)}, data, size);
    return 0;
}
