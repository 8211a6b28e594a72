#include "format/traceset_parts.h"

#include "base/parallel.h"
#include "format/paths.h"

#include <string.h>
#include <sys/stat.h>

/* A process has few descriptors and mappings, so of very many files only the first and the large ones stay
 * open. */
enum {
    ALWAYS_KEPT = 400,
    MOST_KEPT = 8192,
    LARGE = 1 << 20,
    SMALL_ONES_KEPT = 24 << 20,
    FILES_AT_ONCE = 200,
    MOST_NOTES = 16
};

typedef struct {
    sc_pool pool;
    const sc_contents *contents;
    sc_segment *segments;
    size_t segment_count;
    sc_error err;
} trace_file;

typedef struct {
    sc_traceset *set;
    sc_paths paths, near;
    sc_outside outside[SC_FIELD_COUNT];
    trace_file *files; /* the next few */
    size_t first_file, kept, bytes_so_far;
    sc_segment model; /* the first, which the others must be like */
} opening;

typedef struct {
    sc_strand strand;
    sc_blob blob;
} detached;

void sc_series_add(sc_series *series, sc_piece piece) {
    piece.first = series->rows;
    *SC_APPEND(series->pieces, series->count) = piece;
    series->rows += piece.rows;
}

void sc_traceset_note(sc_traceset *set, char *text) {
    sc_traceset_info *info = &set->info;
    bool wanted = info->note_count < MOST_NOTES;
    for (size_t i = 0; wanted && i < info->note_count; i++)
        wanted = strcmp(info->notes[i], text) != 0;
    if (wanted)
        *SC_APPEND(info->notes, info->note_count) = sc_pool_own(&set->pool, text, free);
    else
        free(text);
}

void sc_traceset_adopt(sc_traceset *set, const sc_contents *contents) {
    sc_traceset_info *info = &set->info;
    for (size_t i = 0; i < contents->note_count; i++)
        sc_traceset_note(set, sc_format("%s", contents->notes[i]));
    for (size_t i = 0; i < contents->path_count; i++)
        *SC_APPEND(info->paths, info->path_count) = sc_pool_text(&set->pool, contents->paths[i]);
}

bool sc_traceset_describe_field(sc_traceset *set, sc_field_id field, const sc_strand *strand,
                                const char *where, sc_error *err) {
    const sc_field_place *place = &set->options.fields[field];
    sc_range bytes = place->bytes.end ? place->bytes : (sc_range){0, strand->width};
    if (bytes.end > strand->width)
        return sc_refuse(err, "the %s are to end at byte %zu, but the rows of %s have %zu",
                         sc_field_names[field], bytes.end, where, strand->width);
    set->series[field].bytes = bytes;
    where = place->bytes.end ? sc_pool_format(&set->pool, "%s[%zu, %zu)", where, bytes.first, bytes.end)
                             : sc_pool_text(&set->pool, where);
    set->info.fields[field] =
        (sc_field_info){sc_range_length(bytes), where, !place->path && !place->name && !place->bytes.end};
    if (strand->array.note)
        sc_traceset_note(set, sc_format("%s", strand->array.note));
    return true;
}

static bool choose_segments(const sc_traceset *set, const char *path, size_t expected, trace_file *file) {
    file->segment_count = SC_MAX(file->contents->segment_count, 1);
    file->segments = SC_POOL_NEW(&file->pool, sc_segment, file->segment_count);
    for (size_t i = 0; i < file->segment_count; i++)
        if (!sc_segment_choose(set, file->contents, i, file->segment_count > 1 ? 0 : expected,
                               &file->segments[i], &file->err))
            return sc_wrap(&file->err, "%s", path);
    return true;
}

static void open_job(void *context, size_t index, size_t worker) {
    (void)worker;
    opening *state = context;
    trace_file *file = &state->files[index];
    const char *path = state->paths.items[state->first_file + index];
    file->contents = sc_traceset_file(state->set, &file->pool, path, SC_SERIES_SAMPLES, &file->err);
    if (file->contents && !choose_segments(state->set, path, 0, file))
        file->contents = NULL;
}

static bool is_like_first(opening *state, const sc_segment *segment, sc_error *err) {
    sc_traceset_info *info = &state->set->info;
    const sc_array *samples = &segment->strands[SC_SERIES_SAMPLES].array;
    sc_dtype type = sc_element_dtype(samples->element);
    if (type != info->type)
        return sc_refuse(err, "its samples are %s, and those before it %s", sc_dtype_names[type],
                         sc_dtype_names[info->type]);
    if (samples->cols != info->samples && !state->set->options.uneven)
        return sc_refuse(
            err,
            "its traces have %zu samples, and those before it %zu; 'uneven: true' cuts all to the "
            "shortest",
            samples->cols, info->samples);
    info->samples = SC_MIN(info->samples, samples->cols);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (segment->strands[field].width != state->model.strands[field].width)
            return sc_refuse(err, "its %s have %zu bytes, and those before it %zu", sc_field_names[field],
                             segment->strands[field].width, state->model.strands[field].width);
    return true;
}

static void release_pool(void *pool) {
    sc_pool_clear(pool);
    free(pool);
}

/* Bare samples on the shelf need nothing else of their file, so its pool can go at once. Else NULL. */
static const sc_strand *detach_samples(sc_traceset *set, const trace_file *file, const char *path) {
    const sc_strand *samples = &file->segments->strands[SC_SERIES_SAMPLES];
    const sc_blob *blob = samples->array.blob;
    if (file->contents->array_count > 1 || *samples->array.name || samples->array.note || !blob ||
        !sc_shelf_holds(set->shelf, blob) || !blob->path || strcmp(blob->path, path) != 0)
        return NULL;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (file->segments->strands[field].array.name)
            return NULL;
    detached *copy = SC_POOL_NEW(&set->pool, detached, 1);
    *copy = (detached){*samples, *blob};
    copy->blob.path = path;
    copy->strand.array.name = "";
    copy->strand.array.blob = &copy->blob;
    return &copy->strand;
}

static bool add_file(opening *state, trace_file *file, size_t index, sc_error *err) {
    sc_traceset *set = state->set;
    sc_traceset_info *info = &set->info;
    if (!file->contents) {
        *err = file->err;
        return false;
    }
    const char *path = sc_pool_text(&set->pool, state->paths.items[index]);
    const sc_array *first = &file->segments->strands[SC_SERIES_SAMPLES].array;
    size_t size = sc_times(sc_times(first->rows, first->cols), first->element.size);
    state->bytes_so_far = sc_plus(state->bytes_so_far, size);
    bool worthwhile = (first->rows > 1 && size >= LARGE) || state->bytes_so_far <= SMALL_ONES_KEPT;
    const sc_strand *apart = detach_samples(set, file, path);
    bool keep = !apart && (index < ALWAYS_KEPT || file->segment_count > 1 ||
                           (worthwhile && state->kept < MOST_KEPT && !file->contents->holds_descriptor));
    for (const sc_segment *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        if (!is_like_first(state, segment, err))
            return sc_wrap(err, "%s", path);
        const sc_strand *samples = &segment->strands[SC_SERIES_SAMPLES];
        sc_leave_out(&info->left_out, &info->left_out_count, "incomplete rows",
                     samples->width - samples->array.rows);
        for (int series = 0; series < SC_SERIES_COUNT; series++)
            if (segment->strands[series].array.name)
                sc_series_add(
                    &set->series[series],
                    (sc_piece){.rows = samples->array.rows, path, keep ? &segment->strands[series] : apart});
    }
    for (size_t i = 0; i < file->contents->left_out_count; i++)
        sc_leave_out(&info->left_out, &info->left_out_count, file->contents->left_out[i].reason,
                     file->contents->left_out[i].traces);
    sc_traceset_adopt(set, file->contents);
    if (keep) {
        sc_pool_own(&set->pool, sc_copy(&file->pool, sizeof file->pool), release_pool);
        file->pool = (sc_pool){0};
        state->kept++;
    }
    return true;
}

static bool add_other_files(opening *state, sc_error *err) {
    bool ok = true;
    if (state->paths.count > FILES_AT_ONCE)
        state->set->shelf = sc_shelf_new(&state->set->pool, SMALL_ONES_KEPT);
    for (state->first_file = 1; ok && state->first_file < state->paths.count;
         state->first_file += FILES_AT_ONCE) {
        size_t count = SC_MIN(FILES_AT_ONCE, state->paths.count - state->first_file);
        SC_SCOPED trace_file *files = state->files = SC_NEW(trace_file, count);
        sc_parallel_for(count, open_job, state);
        for (size_t i = 0; i < count; i++) {
            ok = ok && add_file(state, &files[i], state->first_file + i, err);
            sc_pool_clear(&files[i].pool);
        }
    }
    state->set->shelf = NULL;
    return ok;
}

/* A plain path that names no file may be the name of an array inside the trace file. */
static void look_inside(sc_field_place *place, const sc_contents *contents) {
    struct stat status;
    sc_array found;
    sc_error ignored;
    if (!place->path || place->name || stat(place->path, &status) == 0)
        return;
    for (const char *name = place->path; name; name = strchr(name + 1, '/')) {
        bool present = sc_choose_named(contents->arrays, contents->array_count, name, &found, &ignored);
        if (present || strstr(ignored.message, "more than one")) {
            *place = (sc_field_place){NULL, name, place->bytes};
            return;
        }
    }
}

static bool is_empty_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == 0;
}

/* Opens the files that the user gave and, for what is not in the first segment, those named for it. */
static bool open_outside_fields(opening *state, const sc_segment *inside, sc_error *err) {
    sc_traceset *set = state->set;
    unsigned sought = ~(set->options.unsought | 1 << SC_FIELD_LABEL | 1 << SC_FIELD_MASK |
                        (unsigned)set->options.key_known << SC_FIELD_KEY);
    sc_paths beside[SC_FIELD_COUNT] = {0};
    sc_paths_beside(set->options.listed ?: &state->paths, &state->near, beside);
    bool ok = true;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        sc_outside *outside = &state->outside[field];
        const char *given = set->options.fields[field].path;
        if (!given && sought >> field & 1 && !inside->strands[field].array.name && beside[field].count &&
            !is_empty_file(beside[field].items[0]))
            outside->paths = beside[field];
        else
            sc_paths_free(&beside[field]);
        if (ok && given)
            ok = sc_paths_expand(given, &outside->paths, err) &&
                 (outside->paths.count || sc_refuse(err, "no file matches %s", given));
        while (set->options.listed && outside->paths.count > state->paths.count)
            free(outside->paths.items[--outside->paths.count]);
        if (ok && state->paths.count + !!set->options.listed > 1 &&
            outside->paths.count == state->paths.count && !sc_paths_pair_up(&outside->paths, &state->paths))
            ok =
                sc_refuse(err, "the files of traces and of %s are not numbered alike", sc_field_names[field]);
        if (ok && outside->paths.count && !sc_outside_open(set, field, outside, err))
            ok = sc_wrap(err, given ? "%s" : "%s, found by their file's name ('ignore' leaves them out)",
                         sc_field_names[field]);
        /* A model's "outputs" are likelihoods, not ciphertexts. */
        if (ok && !given && outside->paths.count && outside->arrays[0].axes > 2 &&
            outside->arrays[0].element.kind == 'f')
            sc_paths_free(&outside->paths);
    }
    return ok;
}

/* How many traces the first file has, by the files of its fields. */
static size_t expected_traces(const opening *state) {
    size_t count = 0;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT && !count; field++)
        if (state->outside[field].paths.count == state->paths.count)
            count = sc_choose_trace_count(state->outside[field].arrays, field);
    return count;
}

static bool describe_first(opening *state, const trace_file *file, sc_error *err) {
    sc_traceset *set = state->set;
    sc_traceset_info *info = &set->info;
    const sc_contents *contents = file->contents;
    const sc_segment *model = memcpy(&state->model, file->segments, sizeof state->model);
    const sc_array *samples = &model->strands[SC_SERIES_SAMPLES].array;
    info->format = contents->format;
    info->dataset = samples->name;
    info->files = state->paths.count;
    info->samples = samples->cols;
    info->type = sc_element_dtype(samples->element);
    info->axes[0] = samples->inner ? samples->cols / samples->inner : 0;
    info->axes[1] = samples->inner;
    info->has_roles = !set->options.dataset && sc_choose_has_roles(contents->arrays, contents->array_count);
    for (size_t i = 0; i < (contents->segment_count ? contents->segment_ends[0] : contents->array_count); i++)
        *SC_APPEND(info->arrays, info->array_count) =
            sc_pool_own(&set->pool, sc_array_summary(&contents->arrays[i]), free);
    if (set->options.orientation == SC_TRACES_GUESSED && samples->rows > 1 &&
        (model->turned || contents->either_way))
        sc_traceset_note(set, sc_format("Each %s is taken as a trace ('traces_in' overrules that).",
                                        model->turned ? "column" : "row"));
    if (samples->rows > 1)
        set->options.orientation = model->turned ? SC_TRACES_IN_COLUMNS : SC_TRACES_IN_ROWS;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        const sc_strand *strand = &model->strands[field];
        if (strand->array.name && !sc_traceset_describe_field(set, field, strand, strand->array.name, err))
            return false;
    }
    return true;
}

/* Its segments are chosen twice: to see which fields it lacks, and then with what their files tell. */
static bool add_first_file(opening *state, trace_file *file, sc_error *err) {
    sc_traceset *set = state->set;
    const char *path = state->paths.items[0];
    if (!(file->contents = sc_traceset_file(set, &file->pool, path, SC_SERIES_SAMPLES, err)))
        return false;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        look_inside(&set->options.fields[field], file->contents);
    sc_segment inside;
    sc_segment_choose(set, file->contents, 0, 0, &inside, err);
    if (!open_outside_fields(state, &inside, err))
        return false;
    if (choose_segments(set, path, expected_traces(state), file))
        return describe_first(state, file, err) && add_file(state, file, 0, err);
    *err = file->err;
    return false;
}

static bool open_all(opening *state, sc_error *err) {
    sc_traceset *set = state->set;
    for (size_t i = 0; i < set->options.listed_count; i++)
        *SC_APPEND(state->paths.items, state->paths.count) = sc_format("%s", set->options.listed->items[i]);
    if (!set->options.listed && !sc_paths_find_among(set->options.path, &state->paths, &state->near, err))
        return false;
    if (!state->paths.count)
        return sc_refuse(err, "%s: no trace files are there", set->options.path);
    trace_file first = {0};
    bool ok = add_first_file(state, &first, err) && add_other_files(state, err);
    sc_pool_clear(&first.pool);
    size_t present = set->info.traces = set->series[SC_SERIES_SAMPLES].rows;
    for (sc_field_id field = 0; ok && field < SC_FIELD_COUNT; field++)
        ok = !state->outside[field].paths.count ||
             sc_outside_lay(set, field, &state->outside[field], &state->paths, err);
    sc_leave_out(&set->info.left_out, &set->info.left_out_count, "incomplete rows",
                 present - set->info.traces);
    return ok;
}

sc_traceset *sc_traceset_open(const sc_traceset_options *options, sc_error *err) {
    opening state = {SC_NEW(sc_traceset, 1)};
    state.set->options = *options;
    bool ok = open_all(&state, err);
    sc_paths_free(&state.paths);
    sc_paths_free(&state.near);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        sc_paths_free(&state.outside[field].paths);
    if (ok)
        return state.set;
    sc_traceset_close(state.set);
    return NULL;
}
