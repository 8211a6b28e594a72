#include "format/choose.h"
#include "format/npy.h"

static bool load(sc_contents *contents, sc_table *table, sc_error *err) {
    sc_array array;
    if (!sc_choose_samples(contents->arrays, contents->array_count, NULL, false, &array, err))
        return false;
    size_t count = sc_times(array.rows, array.cols);
    if (!sc_memory_fits(16.0 * (double)count, "the table", err))
        return false;
    sc_dtype type = sc_element_dtype(array.element);
    SC_SCOPED void *stored = sc_alloc_aligned(count, sc_dtype_size(type));
    if (!sc_array_read(&array, (sc_range){0, array.rows}, &(sc_range){0, array.cols}, 1, stored, err))
        return false;
    *table = array.axes == 1 ? (sc_table){NULL, 1, count, 1}
                             : (sc_table){NULL, array.rows, array.cols, array.axes};
    table->values = SC_NEW_ALIGNED(double, count);
    sc_to_f64(stored, type, count, table->values);
    return true;
}

bool sc_table_load(const char *path, sc_table *table, sc_error *err) {
    SC_CLEANUP(sc_contents_clear) sc_contents contents = {.reading.want = SC_WANT_TABLE};
    return sc_contents_open(&contents, path, err) &&
           (load(&contents, table, err) || sc_wrap(err, "%s", path));
}
