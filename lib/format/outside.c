/* Fields that lie in other files than the traces. */
#include "format/paths.h"
#include "format/traceset_parts.h"

#include <string.h>

bool sc_outside_open(sc_traceset *set, sc_field_id field, sc_outside *outside, sc_error *err) {
    const char *name = set->options.fields[field].name;
    outside->files = SC_POOL_NEW(&set->pool, const sc_contents *, outside->paths.count);
    outside->arrays = SC_POOL_NEW(&set->pool, sc_array, outside->paths.count);
    for (size_t i = 0; i < outside->paths.count; i++) {
        const char *path = outside->paths.items[i];
        const sc_contents *file = outside->files[i] = sc_traceset_file(set, &set->pool, path, field, err);
        if (!file)
            return false;
        if (name ? !sc_choose_named(file->arrays, file->array_count, name, &outside->arrays[i], err)
                 : !sc_choose_lone_field(file, field, &outside->arrays[i], err))
            return sc_wrap(err, "%s", path);
    }
    set->series[field].outside = true;
    return true;
}

/* A list may go on after the last of a run of numbered files, since the numbers tie each file to its row.
 * With files from 1 and one row over, though, file 0 may be the one that is missing. */
static bool follows_file_numbers(sc_traceset *set, sc_field_id field, const sc_paths *traces) {
    size_t first, rows = set->series[field].rows, count = set->series[SC_SERIES_SAMPLES].rows;
    if (count != traces->count || count == 1 || !sc_paths_numbered(traces, &first) || rows <= count + first)
        return false;
    sc_traceset_note(
        set, sc_format("%s has %zu %s and there are %zu traces; its first row goes with %s, and so on "
                       "by the files' numbers.",
                       set->info.fields[field].where, rows, sc_field_names[field], count,
                       sc_leaf(traces->items[0])));
    return true;
}

static bool check_count(sc_traceset *set, sc_field_id field, const sc_paths *traces, sc_error *err) {
    size_t rows = set->series[field].rows, count = set->series[SC_SERIES_SAMPLES].rows;
    if (rows == count || follows_file_numbers(set, field, traces))
        return true;
    if (!set->options.uneven || !rows)
        return sc_refuse(err, "%s has %zu traces, but %s has %zu %s; %s", set->options.path, count,
                         set->info.fields[field].where, rows, sc_field_names[field],
                         sc_uneven_advice(rows, set->info.samples));
    set->info.traces = SC_MIN(set->info.traces, rows);
    return true;
}

bool sc_outside_lay(sc_traceset *set, sc_field_id field, const sc_outside *outside, const sc_paths *traces,
                    sc_error *err) {
    const sc_series *samples = &set->series[SC_SERIES_SAMPLES];
    size_t files = outside->paths.count;
    bool paired = files > 1 && files == samples->count;
    sc_strand *strands = SC_POOL_NEW(&set->pool, sc_strand, files);
    for (size_t i = 0; i < files; i++) {
        const char *path = sc_pool_format(&set->pool, "%s", outside->paths.items[i]);
        size_t expected = files == 1 ? samples->rows : paired ? samples->pieces[i].rows : 0;
        bool turned = set->options.orientation == SC_TRACES_IN_COLUMNS && outside->arrays[i].rows != expected;
        sc_traceset_adopt(set, outside->files[i]);
        bool raw = strcmp(outside->files[i]->format, "raw") == 0;
        if (!sc_strand_make(outside->arrays[i], field, expected, turned, raw, &strands[i], err))
            return sc_wrap(err, "%s", path);
        size_t rows = strands[i].constant && expected ? expected : strands[i].array.rows;
        if (strands[i].width != strands[0].width)
            return sc_refuse(err, "%s has rows of %zu bytes, and %s of %zu", path, strands[i].width,
                             outside->paths.items[0], strands[0].width);
        if (paired && rows != expected && !(set->options.uneven && rows > expected))
            return sc_refuse(err, "%s has %zu traces, but %s has %zu %s", samples->pieces[i].path, expected,
                             path, rows, sc_field_names[field]);
        if (rows)
            sc_series_add(&set->series[field],
                          (sc_piece){.rows = paired ? expected : rows, path, &strands[i]});
    }
    const char *first = sc_leaf(outside->paths.items[0]);
    const char *where =
        files > 1 ? sc_pool_format(&set->pool, "%s and %zu more files", first, files - 1) : first;
    return sc_traceset_describe_field(set, field, strands, where, err) &&
           check_count(set, field, traces, err);
}
