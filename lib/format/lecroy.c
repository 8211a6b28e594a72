/* LeCroy's .trc: a WAVEDESC block, optional blocks, then the samples of one segment or several. They are
 * given as the converter's integers, not as volts. */
#include "format/contents.h"

#include <string.h>

/* Offsets from the word WAVEDESC, in template LECROY_2_3. */
enum {
    WIDE_SAMPLES = 32,
    LITTLE_ENDIAN_FLAG = 34,
    FIRST_BLOCK_LENGTH = 36, /* the lengths of six blocks before the samples, the descriptor first */
    SAMPLE_BYTES = 60,
    SAMPLE_COUNT = 116,
    SEGMENT_COUNT = 144,
    DESCRIPTOR_NEEDED = 148,
};

static const uint8_t *find_descriptor(const sc_blob *blob) {
    return memmem(blob->data, SC_MIN(blob->size, 58), "WAVEDESC", 8);
}

bool sc_lecroy_test(const sc_blob *blob) {
    return find_descriptor(blob);
}

bool sc_lecroy_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    contents->format = "lecroy";
    const uint8_t *descriptor = find_descriptor(blob);
    sc_array array = {"", .blob = blob, .offset = (size_t)(descriptor - blob->data)};
    if (blob->size - array.offset < DESCRIPTOR_NEEDED)
        return sc_refuse(err, "truncated inside the LeCroy descriptor");
    bool big_endian = !sc_load_integer(descriptor + LITTLE_ENDIAN_FLAG, 2, false);
    array.element =
        (sc_element){'i', sc_load_integer(descriptor + WIDE_SAMPLES, 2, false) ? 2 : 1, big_endian};
    for (size_t at = FIRST_BLOCK_LENGTH; at < SAMPLE_BYTES; at += 4)
        array.offset += sc_load_integer(descriptor + at, 4, big_endian);
    size_t count = sc_load_integer(descriptor + SAMPLE_COUNT, 4, big_endian);
    size_t segments = SC_MAX(sc_load_integer(descriptor + SEGMENT_COUNT, 4, big_endian), 1);
    size_t size = sc_array_shape(&array, (size_t[]){segments, count / segments}, 2, false);
    if (count % segments || size > sc_load_integer(descriptor + SAMPLE_BYTES, 4, big_endian))
        return sc_refuse(err, "the LeCroy descriptor is damaged: %zu samples in %zu segments", count,
                         segments);
    if (array.offset + size > blob->size)
        return sc_refuse(err, "truncated: the descriptor promises %zu bytes, and the file has %zu",
                         array.offset + size, blob->size);
    sc_contents_add(contents, array);
    return true;
}
