/* Lists an HDF5 file's datasets, each member of its compound datasets, and attributes that hold keys. ETS,
 * ASCAD and MATLAB 7.3 differ only in their names, and in the last one's reversed axes. */
#include "format/hdf5.h"

#include "format/names.h"

#include <string.h>

enum { FIRST_USER_BLOCK = 512, LARGEST_ATTRIBUTE = 1 << 16 };

typedef struct {
    sc_contents *contents;
    const sc_blob *file;
    bool matlab, failed;
    const char *group; /* whose attributes are being listed */
    sc_error *err;
} walk;

bool sc_hdf5_test(const sc_blob *blob) {
    for (size_t at = 0; at + 8 <= blob->size && at <= 1 << 20; at = SC_MAX(2 * at, FIRST_USER_BLOCK))
        if (memcmp(blob->data + at, "\x89HDF\r\n\x1a\n", 8) == 0)
            return true;
    return false;
}

/* An invalid element for any type that is not a number or a string of fixed length, or an array of them. */
static sc_element element_of(hid_t type) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ARRAY || class == H5T_ENUM) {
        SC_HDF5_ID base = H5Tget_super(type);
        return element_of(base);
    }
    size_t size = H5Tget_size(type);
    if (class == H5T_OPAQUE || (class == H5T_STRING && !H5Tis_variable_str(type)))
        return (sc_element){'c', 1};
    if ((class != H5T_INTEGER && class != H5T_FLOAT) || size > 8 || H5Tget_precision(type) != 8 * size)
        return (sc_element){0};
    char kind = class == H5T_FLOAT ? 'f' : H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i';
    return (sc_element){kind, (uint8_t)size, H5Tget_order(type) == H5T_ORDER_BE};
}

/* Shapes the array for items of `per_item` elements, and returns its size in bytes. */
static size_t shape_from(hid_t space, size_t per_item, bool reversed, sc_array *array) {
    hsize_t stored[H5S_MAX_RANK];
    size_t lengths[H5S_MAX_RANK + 1] = {H5Sget_simple_extent_npoints(space) > 0};
    int rank = H5Sget_simple_extent_dims(space, stored, NULL);
    size_t axes = (size_t)SC_MAX(rank, 1);
    for (int axis = 0; axis < rank; axis++)
        lengths[axis] = stored[reversed ? rank - 1 - axis : axis];
    if (per_item != 1)
        lengths[axes++] = per_item;
    return sc_array_shape(array, lengths, axes, reversed);
}

/* Strings of any length become rows of one length. `dataset` tells whether `id` is one, or an attribute. */
static bool add_strings(walk *state, hid_t id, bool dataset, hid_t type, hid_t space, const char *name) {
    size_t count = (size_t)SC_MAX(H5Sget_simple_extent_npoints(space), 0), longest = 1;
    if (!sc_memory_fits(64.0 * (double)count, name, state->err))
        return false;
    SC_SCOPED char **strings = SC_NEW(char *, count);
    if ((dataset ? H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings) : H5Aread(id, type, strings)) <
        0)
        return sc_refuse(state->err, "HDF5 cannot read '%s': %s", name, sc_hdf5_problem());
    for (size_t i = 0; i < count; i++)
        longest = strings[i] ? SC_MAX(longest, strlen(strings[i])) : longest;
    sc_array array = {name, .element = {'c', 1}};
    uint8_t *room;
    size_t size = sc_array_shape(&array, (size_t[]){count, longest}, 2, false);
    array.blob = sc_blob_scratch(&state->contents->pool, size, &room, state->err);
    for (size_t i = 0; i < count; i++) {
        if (array.blob && strings[i])
            memcpy(room + i * longest, strings[i], strlen(strings[i]));
        H5free_memory(strings[i]);
    }
    if (array.blob)
        sc_contents_add(state->contents, array);
    return array.blob;
}

static bool add_members(walk *state, hid_t dataset, hid_t type, hid_t space, const char *name) {
    size_t record = H5Tget_size(type), rows = (size_t)SC_MAX(H5Sget_simple_extent_npoints(space), 0);
    sc_array all = {name, .rows = rows, .axes = 2, .row_step = record};
    if (!sc_hdf5_storage(state->contents, state->file, dataset, sc_times(rows, record), false, &all,
                         state->err))
        return false;
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        SC_HDF5_ID member_type = H5Tget_member_type(type, (unsigned)i);
        char *member_name = H5Tget_member_name(type, (unsigned)i);
        sc_array member = all;
        member.name = sc_pool_format(&state->contents->pool, "%s/%s", name, member_name);
        H5free_memory(member_name);
        member.element = element_of(member_type);
        member.offset = H5Tget_member_offset(type, (unsigned)i);
        member.col_step = member.element.size;
        member.cols = H5Tget_size(member_type) / SC_MAX(member.col_step, 1);
        if (H5Tdetect_class(type, H5T_VLEN) > 0 || sc_plus(member.offset, H5Tget_size(member_type)) > record)
            member.unusable = "its records hold members of varying length";
        sc_contents_add(state->contents, member);
    }
    return true;
}

static bool is_matlab_text(hid_t dataset) {
    SC_HDF5_ID attribute = H5Aopen(dataset, "MATLAB_class", H5P_DEFAULT);
    SC_HDF5_ID type = H5Aget_type(attribute);
    char class[16] = "";
    return H5Aget_storage_size(attribute) < sizeof class && H5Aread(attribute, type, class) >= 0 &&
           strcmp(class, "char") == 0;
}

static bool add_dataset(walk *state, hid_t dataset, const char *name) {
    SC_HDF5_ID type = H5Dget_type(dataset);
    SC_HDF5_ID space = H5Dget_space(dataset);
    if (H5Tget_class(type) == H5T_COMPOUND)
        return add_members(state, dataset, type, space, name);
    if (H5Tis_variable_str(type) > 0 && sc_name_of_array(name).subject < SC_FIELD_COUNT)
        return add_strings(state, dataset, true, type, space, name);
    sc_array array = {name, .element = element_of(type)};
    size_t per_item = H5Tget_size(type) / SC_MAX(array.element.size, 1);
    bool matrix = H5Sget_simple_extent_ndims(space) == 2 && per_item == 1;
    size_t size = shape_from(space, per_item, state->matlab && !matrix && per_item == 1, &array);
    if (sc_element_valid(array.element) &&
        !sc_hdf5_storage(state->contents, state->file, dataset, size, per_item == 1, &array, state->err))
        return false;
    if (state->matlab && array.element.size && is_matlab_text(dataset))
        array.element.kind = 'c';
    sc_contents_add(state->contents, state->matlab && matrix ? sc_array_transposed(array) : array);
    return true;
}

static herr_t visit_attribute(hid_t owner, const char *leaf, const H5A_info_t *about, void *context) {
    walk *state = context;
    sc_pool *pool = &state->contents->pool;
    if (sc_name_of_array(leaf).subject != SC_FIELD_KEY || about->data_size > LARGEST_ATTRIBUTE)
        return 0;
    const char *name = sc_pool_format(pool, "%s%s%s", state->group, *state->group ? "/" : "", leaf);
    SC_HDF5_ID attribute = H5Aopen(owner, leaf, H5P_DEFAULT);
    SC_HDF5_ID type = H5Aget_type(attribute);
    SC_HDF5_ID space = H5Aget_space(attribute);
    if (H5Tis_variable_str(type) > 0)
        return state->failed = !add_strings(state, attribute, false, type, space, name);
    sc_array array = {name, .element = element_of(type)};
    if (!sc_element_valid(array.element))
        return 0;
    uint8_t *room;
    size_t size = shape_from(space, H5Tget_size(type) / array.element.size, false, &array);
    if (size <= LARGEST_ATTRIBUTE && (array.blob = sc_blob_scratch(pool, size, &room, state->err)) &&
        H5Aread(attribute, type, room) >= 0)
        sc_contents_add(state->contents, array);
    return 0;
}

static bool refuse_object(const char *name, sc_error *err) {
    const char *problem = sc_hdf5_problem();
    if (!strstr(problem, "bad version"))
        return sc_refuse(err, "HDF5 cannot open '%s': %s", name, problem);
    return sc_refuse(
        err,
        "'%s' is in a layout newer than this system's HDF5 %d.%d; save it uncompressed, or with h5py's "
        "default 'libver'",
        name, H5_VERS_MAJOR, H5_VERS_MINOR);
}

/* Links to other files are not followed. */
static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    walk *state = context;
    if (link->type != H5L_TYPE_HARD || name[0] == '#')
        return 0;
    SC_HDF5_ID object = H5Oopen(root, name, H5P_DEFAULT);
    if (object < 0)
        return state->failed = !refuse_object(name, state->err);
    state->group = sc_pool_format(&state->contents->pool, "%s", name);
    if (H5Iget_type(object) == H5I_DATASET)
        state->failed = !add_dataset(state, object, state->group);
    if (!state->failed)
        H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_attribute, state);
    return state->failed;
}

static bool is_group(hid_t file, const char *name) {
    SC_HDF5_ID object = H5Oopen(file, name, H5P_DEFAULT);
    return object >= 0 && H5Iget_type(object) == H5I_GROUP;
}

static const char *format_of(hid_t file, bool matlab) {
    if (matlab)
        return "matlab7.3";
    if (is_group(file, "Profiling_traces") || is_group(file, "Attack_traces"))
        return "ascad";
    if (H5Lexists(file, "traces", H5P_DEFAULT) > 0 && H5Lexists(file, "metadata", H5P_DEFAULT) > 0)
        return is_group(file, "metadata") ? "ets" : "ascad";
    return "hdf5";
}

static hid_t open_file(const char *path, sc_error *err) {
    hid_t file = sc_hdf5_open_mapped(path);
    if (file >= 0)
        return file;
    SC_HDF5_ID access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true); /* network folders often have no locks */
    file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file >= 0)
        return file;
    sc_refuse(err, "HDF5 cannot open it: %s", sc_hdf5_problem());
    /* A writer that was killed leaves the file marked as open, and only this mode then reads it. */
    bool marked = strstr(err->message, "already open");
    return marked ? H5Fopen(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access) : file;
}

bool sc_hdf5_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    SC_HDF5_LOCKED();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    SC_HDF5_ID file = open_file(blob->path, err);
    if (file < 0)
        return false;
    if (is_group(file, "model_weights"))
        return sc_refuse(err, "this is a trained Keras model, not a set of traces");
    walk state = {contents, blob, .matlab = memcmp(blob->data, "MATLAB", 6) == 0, .group = "", .err = err};
    contents->format = format_of(file, state.matlab);
    contents->holds_descriptor = true;
    contents->either_way = state.matlab;
    H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_attribute, &state);
    if (!state.failed && H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit_link, &state) < 0)
        return sc_refuse(err, "HDF5 cannot list it: %s", sc_hdf5_problem());
    return !state.failed;
}
