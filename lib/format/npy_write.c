#include "format/npy.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void sc_npy_header(sc_dtype type, sc_shape shape, uint8_t header[SC_NPY_HEADER_SIZE]) {
    static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, SC_NPY_HEADER_SIZE - 10, 0};
    memcpy(header, start, sizeof start);
    char *text = (char *)header + sizeof start, *last = (char *)header + SC_NPY_HEADER_SIZE - 1;
    text += sprintf(text, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", sc_dtype_names[type][0],
                    sc_dtype_size(type));
    for (size_t axis = 0; axis < shape.axes; axis++)
        text += sprintf(text, "%zu, ", shape.lengths[axis]);
    text += sprintf(text, "), }");
    memset(text, ' ', (size_t)(last - text));
    *last = '\n';
}

sc_bytes sc_npy_encode(const void *data, sc_dtype type, sc_shape shape) {
    size_t size = sc_dtype_size(type);
    for (size_t axis = 0; axis < shape.axes; axis++)
        size *= shape.lengths[axis];
    sc_bytes file = {sc_resize(NULL, SC_NPY_HEADER_SIZE + size, 1), SC_NPY_HEADER_SIZE + size};
    sc_npy_header(type, shape, file.data);
    if (size)
        memcpy(file.data + SC_NPY_HEADER_SIZE, data, size);
    return file;
}
