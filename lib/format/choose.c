#include "format/choose.h"

#include "format/names.h"

#include <stdio.h>
#include <string.h>

enum { BLOCK = 16, LISTED = 8, CLEAR_LEAD = 4 };

char *sc_array_summary(const sc_array *array) {
    sc_element element = array->element;
    const char *name = *array->name ? array->name : "array";
    if (array->unusable)
        return sc_format("%s (unreadable)", name);
    if (element.kind == 'c')
        return sc_format("%s (%zu x %zu characters)", name, array->rows, array->cols);
    return sc_format("%s (%zu x %zu %s%d)", name, array->rows, array->cols,
                     element.kind == 'f'   ? "float"
                     : element.kind == 'u' ? "uint"
                                           : "int",
                     8 * element.size);
}

/* Ends the message with what there is to choose from. */
static bool list_arrays(const sc_array *arrays, size_t count, sc_error *err) {
    for (size_t i = 0; i < SC_MIN(count, LISTED + 1); i++) {
        SC_SCOPED char *summary = sc_array_summary(&arrays[i]);
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, "%s%s", i ? ", " : ". It holds ",
                 i < LISTED ? summary : "and more");
    }
    return false;
}

static bool take(const sc_array *array, sc_array *chosen, sc_error *err) {
    *chosen = *array;
    if (!array->unusable)
        return true;
    return *array->name ? sc_refuse(err, "'%s' cannot be read: %s", array->name, array->unusable)
                        : sc_refuse(err, "%s", array->unusable);
}

bool sc_choose_named(const sc_array *arrays, size_t count, const char *name, sc_array *chosen,
                     sc_error *err) {
    name += *name == '/';
    const sc_array *found = NULL;
    size_t matches = 0;
    for (const sc_array *array = arrays; array < arrays + count; array++) {
        if (strcmp(array->name, name) == 0)
            return take(array, chosen, err);
        size_t extra = strlen(array->name) - SC_MIN(strlen(name), strlen(array->name));
        if ((!extra || array->name[extra - 1] == '/') && strcasecmp(array->name + extra, name) == 0) {
            found = array;
            matches++;
        }
    }
    if (matches == 1)
        return take(found, chosen, err);
    sc_refuse(err, "%s array is named '%s'", matches ? "more than one" : "no", name);
    return list_arrays(arrays, count, err);
}

/* The higher, the surer that the array holds the samples of that role; 0 if it does not. */
static int samples_merit(const sc_array *array, bool attack) {
    sc_name name = sc_name_of_array(array->name);
    if (name.subject < SC_FIELD_COUNT || array->element.kind == 'c')
        return 0;
    bool sizeable = array->unusable || sc_times(array->rows, array->cols) > 1;
    int role = (attack ? name.attack : name.profiling) - (attack ? name.profiling : name.attack);
    return !sizeable ? 1 : name.subject == SC_SUBJECT_TRACES ? 6 + role : array->unusable ? 1 : 3 + role;
}

bool sc_choose_samples(const sc_array *arrays, size_t count, const char *name, bool attack, sc_array *chosen,
                       sc_error *err) {
    if (name && !sc_choose_named(arrays, count, name, chosen, err))
        return false;
    if (name)
        return chosen->element.kind != 'c' || sc_refuse(err, "'%s' holds text, not samples", name);
    const sc_array *best = NULL;
    int best_merit = 1;
    size_t largest = 0, second = 0;
    for (const sc_array *array = arrays; array < arrays + count; array++) {
        int merit = count == 1 ? array->element.kind != 'c' : samples_merit(array, attack);
        size_t size = sc_times(array->rows, array->cols);
        if (merit > best_merit || (merit == best_merit && (!best || size > largest))) {
            second = merit > best_merit ? 0 : largest;
            best = array;
            best_merit = merit;
            largest = size;
        } else if (merit == best_merit) {
            second = SC_MAX(second, size);
        }
    }
    if (best && (!second || second < largest / CLEAR_LEAD))
        return take(best, chosen, err);
    sc_refuse(err, best ? "several arrays could be the traces; name one with 'dataset'"
                        : "it has no array of samples");
    return list_arrays(arrays, count, err);
}

bool sc_choose_has_roles(const sc_array *arrays, size_t count) {
    sc_array profiling = {0}, attack = {0};
    sc_error ignored;
    return count > 1 && sc_choose_samples(arrays, count, NULL, false, &profiling, &ignored) &&
           sc_choose_samples(arrays, count, NULL, true, &attack, &ignored) && profiling.name != attack.name;
}

const sc_array *sc_choose_field(const sc_array *arrays, size_t count, sc_field_id field,
                                const char *samples) {
    sc_name traces = sc_name_of_array(samples);
    const sc_array *best = NULL;
    size_t best_length = 0;
    for (const sc_array *array = arrays; array < arrays + count; array++) {
        sc_name name = sc_name_of_array(array->name);
        size_t length = strlen(name.owner);
        /* Beside "attack_traces", a bare "key" could as well be the profiling key. */
        if (name.subject != (int)field || array->unusable || strncmp(name.owner, traces.owner, length) != 0 ||
            (name.attack != traces.attack || name.profiling != traces.profiling))
            continue;
        if (!best || length > best_length || (length == best_length && array->rows > best->rows)) {
            best = array;
            best_length = length;
        }
    }
    return best;
}

bool sc_choose_lone_field(const sc_contents *contents, sc_field_id field, sc_array *chosen, sc_error *err) {
    const sc_array *arrays = contents->arrays, *found = NULL;
    size_t count = contents->array_count, matches = 0;
    for (size_t i = 0; i < count; i++)
        if (count == 1 || sc_name_of_array(arrays[i].name).subject == (int)field) {
            found = &arrays[i];
            matches++;
        }
    if (matches == 1 && !contents->segment_count)
        return take(found, chosen, err);
    if (!matches && count == 2 && strcmp(arrays[0].name, "bytes") == 0) /* hex beside row numbers */
        return take(arrays, chosen, err);
    sc_refuse(err, "which array holds the %s is not clear; give {path: FILE, name: ARRAY}",
              sc_field_names[field]);
    return list_arrays(arrays, count, err);
}

static bool is_block(sc_field_id field) {
    return field <= SC_FIELD_KEY;
}

size_t sc_choose_trace_count(const sc_array *array, sc_field_id field) {
    if (!is_block(field))
        return SC_MAX(array->rows, array->cols);
    if (array->element.kind == 'c' || array->cols == BLOCK)
        return field == SC_FIELD_KEY && array->rows == 1 ? 0 : array->rows;
    return array->rows == BLOCK && array->cols > 1 && field != SC_FIELD_KEY ? array->cols : 0;
}

static sc_array shape_vector(sc_array array, sc_field_id field, size_t traces, bool raw) {
    size_t length = array.rows * array.cols, width = traces && length % traces == 0 ? length / traces : 0;
    sc_array column = array.cols == 1 ? array : sc_array_transposed(array);
    bool packed = array.axes == 1 && array.blob && width >= (is_block(field) ? BLOCK : 2) &&
                  (raw || (field != SC_FIELD_KEY && width == BLOCK));
    if (packed)
        sc_array_shape(&column, (size_t[]){traces, width}, 2, false);
    return packed || !is_block(field) ? column : sc_array_transposed(column);
}

sc_array sc_choose_field_shape(sc_array array, sc_field_id field, size_t traces, bool turned, bool raw) {
    if (array.element.kind == 'c' || array.inner || (array.axes > 1 && array.rows == traces && !turned))
        return array;
    if (array.rows == 1 || array.cols == 1)
        return shape_vector(array, field, traces, raw);
    bool block_rows = array.rows == BLOCK || (field == SC_FIELD_KEY && array.rows == 2 * BLOCK);
    bool sideways = array.cols == traces
                        ? turned || !is_block(field) || (block_rows && array.cols != BLOCK)
                        : array.rows == BLOCK && array.cols > 2 * BLOCK && array.rows != traces;
    return sideways ? sc_array_transposed(array) : array;
}
