/* From one file's arrays to its samples and fields. */
#include "format/traceset_parts.h"

#include <string.h>

static void release_contents(void *contents) {
    sc_contents_clear(contents);
    free(contents);
}

sc_contents *sc_traceset_file(const sc_traceset *set, sc_pool *pool, const char *path, int series,
                              sc_error *err) {
    sc_contents *contents = sc_pool_own(pool, SC_NEW(sc_contents, 1), release_contents);
    contents->reading =
        series == SC_SERIES_SAMPLES
            ? (sc_reading){SC_WANT_TRACES, set->options.uneven, set->options.raw, set->shelf}
            : (sc_reading){series <= SC_FIELD_KEY ? SC_WANT_BLOCKS : SC_WANT_LABELS, set->options.uneven};
    return sc_contents_open(contents, path, err) ? contents : NULL;
}

bool sc_strand_make(sc_array array, sc_field_id field, size_t traces, bool turned, bool raw,
                    sc_strand *strand, sc_error *err) {
    array = sc_choose_field_shape(array, field, traces, turned, raw);
    *strand = (sc_strand){array, .constant = field == SC_FIELD_KEY && array.rows == 1};
    return sc_array_byte_width(&array, &strand->width, err) &&
           (strand->width || sc_refuse(err, "its rows are empty"));
}

typedef struct {
    const sc_array *items;
    size_t count;
} arrays;

static arrays segment_arrays(const sc_contents *contents, size_t index) {
    size_t first = index ? contents->segment_ends[index - 1] : 0;
    size_t end = contents->segment_count ? contents->segment_ends[index] : contents->array_count;
    return (arrays){contents->arrays + first, end - first};
}

/* A name that the user gives is looked for in the samples' own group first. */
static bool find_named(arrays all, const char *name, const char *samples, sc_array *found, sc_error *err) {
    size_t group = (size_t)(sc_leaf(samples) - samples), first = 0, end;
    while (first < all.count && strncmp(all.items[first].name, samples, group) != 0)
        first++;
    for (end = first; end < all.count && strncmp(all.items[end].name, samples, group) == 0;)
        end++;
    return sc_choose_named(all.items + first, end - first, name, found, err) ||
           sc_choose_named(all.items, all.count, name, found, err);
}

static bool find_field(const sc_traceset *set, arrays all, sc_field_id field, const char *samples,
                       sc_array *found, sc_error *err) {
    const sc_field_place *place = &set->options.fields[field];
    if (place->path || set->series[field].outside)
        return true;
    if (place->name)
        return find_named(all, place->name, samples, found, err);
    if (place->bytes.end) /* of a TRS or raw file's data, or a text file's hex */
        return sc_choose_named(all.items, all.count, "bytes", found, err) ||
               sc_choose_named(all.items, all.count, "data", found, err);
    bool sought = all.count > 1 && !(set->options.unsought >> field & 1);
    const sc_array *usual = sought ? sc_choose_field(all.items, all.count, field, samples) : NULL;
    if (usual && usual->name != samples)
        *found = *usual;
    return true;
}

static bool orient(const sc_traceset *set, const sc_contents *contents, size_t expected, sc_segment *segment,
                   sc_error *err) {
    sc_array *samples = &segment->strands[SC_SERIES_SAMPLES].array;
    sc_orientation orientation = set->options.orientation;
    if (orientation == SC_TRACES_GUESSED && contents->either_way && samples->rows == samples->cols &&
        samples->rows > 1)
        return sc_refuse(err,
                         "the array of samples is square; say 'traces_in: rows' or 'traces_in: columns'");
    if (orientation != SC_TRACES_GUESSED)
        segment->turned = orientation == SC_TRACES_IN_COLUMNS;
    else /* elsewhere, as many plaintexts as samples is as likely to be a list that is too long */
        segment->turned = samples->rows != expected &&
                          (samples->cols == 1 || (samples->cols == expected && contents->either_way));
    if (segment->turned)
        *samples = sc_array_transposed(*samples);
    if (!samples->rows || !samples->cols)
        return sc_refuse(err, "it holds no samples");
    return samples->cols <= SC_MAX_SAMPLES ||
           sc_refuse(err, "its traces have %zu samples, and the limit is %zu", samples->cols, SC_MAX_SAMPLES);
}

const char *sc_uneven_advice(size_t field_rows, size_t samples) {
    return field_rows == samples ? "if each column is a trace, say 'traces_in: columns'"
                                 : "if the first of each belong together, say 'uneven: true'";
}

static bool lay_field(const sc_traceset *set, sc_field_id field, sc_segment *segment, sc_error *err) {
    sc_strand *strand = &segment->strands[field];
    size_t *traces = &segment->strands[SC_SERIES_SAMPLES].array.rows;
    const char *name = strand->array.name;
    if (!sc_strand_make(strand->array, field, *traces, segment->turned, false, strand, err))
        return sc_wrap(err, "'%s'", name);
    if (strand->constant || strand->array.rows == *traces)
        return true;
    if (!set->options.uneven || !strand->array.rows)
        return sc_refuse(
            err, "it has %zu traces but %zu %s in '%s'; %s", *traces, strand->array.rows,
            sc_field_names[field], name,
            sc_uneven_advice(strand->array.rows, segment->strands[SC_SERIES_SAMPLES].array.cols));
    *traces = SC_MIN(*traces, strand->array.rows);
    return true;
}

bool sc_segment_choose(const sc_traceset *set, const sc_contents *contents, size_t index, size_t expected,
                       sc_segment *segment, sc_error *err) {
    *segment = (sc_segment){0};
    arrays all = segment_arrays(contents, index);
    sc_strand *samples = &segment->strands[SC_SERIES_SAMPLES];
    if (!sc_choose_samples(all.items, all.count, set->options.dataset, set->options.attack, &samples->array,
                           err))
        return false;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        sc_array *array = &segment->strands[field].array;
        if (!find_field(set, all, field, samples->array.name, array, err))
            return sc_wrap(err, "%s", sc_field_names[field]);
        if (!expected && array->name)
            expected = sc_choose_trace_count(array, field);
    }
    if (!orient(set, contents, expected, segment, err))
        return false;
    samples->width = samples->array.rows;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        const sc_field_place *place = &set->options.fields[field];
        if (!segment->strands[field].array.name || lay_field(set, field, segment, err))
            continue;
        if (field <= SC_FIELD_KEY || place->name || place->bytes.end)
            return false;
        segment->strands[field] = (sc_strand){0}; /* it only has the name of labels, masks or groups */
    }
    return true;
}
