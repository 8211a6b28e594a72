/* MATLAB levels 4 and 5. matio lists the variables and loads structs and cells. A plain matrix is not
 * loaded, since it may be larger than memory: its elements are found in the file, and mapped or inflated. */
#include "format/matlab.h"
#include "format/hdf5.h"

#include <matio.h>
#include <string.h>

enum { DEEPEST_STRUCT = 4, MOST_AXES = 8 };

static void keep_quiet(int level, char *message) {
    (void)level, (void)message;
}

static void free_variable(void *variable) {
    Mat_VarFree(variable);
}

static bool is_matrix(const matvar_t *variable) {
    bool numeric = variable->class_type >= MAT_C_DOUBLE && variable->class_type <= MAT_C_UINT64;
    return (numeric || variable->class_type == MAT_C_CHAR) && !variable->isComplex && variable->rank >= 2 &&
           variable->rank <= MOST_AXES;
}

/* Returns the size of the data. */
static size_t shape_matrix(const matvar_t *variable, sc_array *array) {
    if (variable->class_type == MAT_C_CHAR && array->element.kind != 'f')
        array->element.kind = 'c';
    return sc_array_shape(array, variable->dims, (size_t)variable->rank, true);
}

static sc_array loaded_matrix(sc_pool *pool, const matvar_t *variable, const char *name) {
    if (!variable || !is_matrix(variable) || !variable->data)
        return (sc_array){name};
    sc_blob *blob = SC_POOL_NEW(pool, sc_blob, 1);
    *blob = (sc_blob){variable->data, variable->nbytes};
    sc_array array = {name, .element = sc_matlab_element(variable->data_type, false), .blob = blob};
    return shape_matrix(variable, &array) <= blob->size ? array : (sc_array){name};
}

/* A cell array of vectors of one length, or one field of a struct array: each becomes a row. */
static bool add_stacked(sc_contents *contents, matvar_t **items, size_t count, size_t step, const char *name,
                        sc_error *err) {
    sc_array first = loaded_matrix(&contents->pool, items[0], name),
             stacked = {name, .element = first.element};
    size_t size = sc_array_shape(&stacked, (size_t[]){count, first.rows * first.cols}, 2, false);
    for (size_t i = 0; i < count && !stacked.unusable; i++) {
        SC_POOL pool = {0};
        sc_array item = loaded_matrix(&pool, items[i * step], name);
        if (!item.blob || SC_MIN(item.rows, item.cols) != 1 || item.rows * item.cols != stacked.cols ||
            items[i * step]->data_type != items[0]->data_type)
            stacked.unusable = "its cells are not vectors of one length and type";
    }
    uint8_t *room;
    if (!stacked.unusable && !(stacked.blob = sc_blob_scratch(&contents->pool, size, &room, err)))
        return false;
    for (size_t i = 0; i < count && !stacked.unusable; i++)
        memcpy(room + i * stacked.row_step, items[i * step]->data, stacked.row_step);
    sc_contents_add(contents, stacked);
    return true;
}

static bool add_loaded(sc_contents *contents, matvar_t *variable, const char *name, size_t depth,
                       sc_error *err) {
    size_t count = variable && variable->data && variable->dims;
    for (int axis = 0; count && axis < variable->rank; axis++)
        count = sc_times(count, variable->dims[axis]);
    if (count && variable->class_type == MAT_C_CELL)
        return add_stacked(contents, variable->data, count, 1, name, err);
    if (!count || variable->class_type != MAT_C_STRUCT || depth == DEEPEST_STRUCT) {
        sc_contents_add(contents, loaded_matrix(&contents->pool, variable, name));
        return true;
    }
    size_t fields = Mat_VarGetNumberOfFields(variable);
    for (size_t i = 0; i < fields; i++) {
        matvar_t **items = (matvar_t **)variable->data + i;
        const char *path =
            sc_pool_format(&contents->pool, "%s/%s", name, Mat_VarGetStructFieldnames(variable)[i]);
        if (count == 1 ? !add_loaded(contents, *items, path, depth + 1, err)
                       : !add_stacked(contents, items, count, fields, path, err))
            return false;
    }
    return true;
}

static bool add_variable(sc_contents *contents, mat_t *file, matvar_t *variable, const sc_matlab_entry *entry,
                         sc_error *err) {
    const char *name = sc_pool_format(&contents->pool, "%s", variable->name ? variable->name : "");
    sc_array array = {name, .element = entry->element, .blob = entry->blob, .offset = entry->offset};
    if (variable->class_type == MAT_C_STRUCT || variable->class_type == MAT_C_CELL) {
        if (!sc_memory_fits(2.0 * (double)entry->blob->size, "a MATLAB struct or cell array", err) ||
            !sc_blob_data(entry->blob, err)) /* which verifies the checksum, as matio does not */
            return false;
        matvar_t *loaded = Mat_VarRead(file, name);
        if (!loaded)
            return sc_refuse(err, "the variable '%s' is damaged", name);
        return add_loaded(contents, sc_pool_own(&contents->pool, loaded, free_variable), name, 0, err);
    }
    if (!is_matrix(variable))
        array.element = (sc_element){0};
    else if (shape_matrix(variable, &array) != entry->size)
        array.unusable = "its size does not fit its shape";
    if (*name)
        sc_contents_add(contents, array);
    return true;
}

bool sc_matlab_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    sc_matlab_entry *entries = NULL;
    size_t count = 0;
    bool ok = sc_matlab_locate(contents, blob, &entries, &count, err);
    contents->either_way = true;
    SC_HDF5_LOCKED();
    Mat_LogInitFunc("sidestream", (void *)keep_quiet); /* its message is const in later releases */
    mat_t *file = ok ? Mat_Open(blob->path, MAT_ACC_RDONLY) : NULL;
    ok = ok && (file || sc_refuse(err, "the MATLAB header is damaged"));
    for (size_t i = 0; ok && i < count; i++) {
        matvar_t *variable = Mat_VarReadNextInfo(file);
        ok = variable ? add_variable(contents, file, variable, &entries[i], err)
                      : sc_refuse(err, "variable %zu is damaged", i + 1);
        Mat_VarFree(variable);
    }
    if (file)
        Mat_Close(file);
    free(entries);
    return ok;
}
