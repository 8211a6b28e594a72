/* What the fuzz targets of the file formats share: list a file's arrays, choose among them, and read them. */
#ifndef SC_TESTS_FUZZ_FILES_H
#define SC_TESTS_FUZZ_FILES_H

#include "format/traceset_parts.h"

enum { MOST_ELEMENTS = 1 << 14, MOST_ARRAYS = 8 };

typedef bool file_reader(sc_contents *contents, const sc_blob *blob, sc_error *err);

/* The last rows and columns, where a wrong size would reach past the end. */
static inline void read_corner(const sc_array *array) {
    if (array->unusable || !array->rows || !array->cols)
        return;
    static double out[MOST_ELEMENTS];
    sc_error err;
    sc_range cols = {array->cols - SC_MIN(array->cols, MOST_ELEMENTS / 2), array->cols};
    sc_range rows = {array->rows - SC_MIN(array->rows, 2), array->rows};
    size_t width;
    if (sc_array_read(array, rows, &cols, 1, out, &err) && !cols.first &&
        sc_array_byte_width(array, &width, &err))
        sc_array_read_bytes(array, rows, width, (uint8_t *)out, &err);
}

static inline void fuzz_file(file_reader *read, sc_reading reading, const uint8_t *data, size_t size) {
    SC_CLEANUP(sc_contents_clear) sc_contents contents = {reading};
    sc_error err;
    sc_blob file = {data, size};
    if (!read(&contents, &file, &err) || !contents.array_count)
        return;
    for (size_t i = 0; i < SC_MIN(contents.array_count, MOST_ARRAYS); i++)
        read_corner(&contents.arrays[i]);
    sc_segment segment;
    if (!sc_segment_choose(&(sc_traceset){.options.uneven = reading.uneven}, &contents, 0, 0, &segment, &err))
        return;
    for (int series = 0; series < SC_SERIES_COUNT; series++)
        read_corner(&segment.strands[series].array);
}

#endif
