/* Raw binary: traces in a layout that the user gives, or else a bare run of bytes. */
#include "format/contents.h"

bool sc_raw_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    contents->format = "raw";
    const sc_raw_layout *raw = &contents->reading.raw;
    sc_array array = {"", .element = SC_BYTE_ELEMENT, .blob = blob};
    if (!raw->samples) {
        sc_array_shape(&array, &blob->size, 1, false);
        sc_contents_add(contents, array);
        return true;
    }
    sc_element element = sc_element_of(raw->type);
    element.big_endian = raw->big_endian;
    size_t record = sc_plus(sc_plus(raw->before, raw->after), sc_times(raw->samples, element.size));
    size_t size = blob->size - SC_MIN(raw->header, blob->size);
    size_t traces = record ? size / record : 0, over = size - traces * record;
    if (!traces || (over && !contents->reading.uneven))
        return sc_refuse(err, "its %zu bytes make %zu traces of %zu bytes and leave %zu over; check 'raw'",
                         size, traces, record, over);
    sc_array_shape(&array, (size_t[]){traces, record}, 2, false);
    array.offset = raw->header;
    sc_array samples =
        sc_array_columns(array, "samples", (sc_range){raw->before, raw->before + raw->samples});
    samples.element = element;
    samples.col_step = element.size;
    sc_contents_add(contents, samples);
    if (raw->before)
        sc_contents_add(contents, sc_array_columns(array, "data", (sc_range){0, raw->before}));
    if (raw->after)
        sc_contents_add(contents,
                        sc_array_columns(array, "trailer", (sc_range){record - raw->after, record}));
    return true;
}
