/* What the parts of the profiler share. */
#ifndef SC_STAGES_PROFILER_H
#define SC_STAGES_PROFILER_H

#include "model/faint.h"
#include "model/pooled_sums.h"
#include "runtime/stage.h"
#include "stages/common/profile.h"
#include "stats/class_sums.h"

/* What a source's own labels are. Without a word, they stand in for keys that it lacks. */
typedef enum { SC_OWN_UNSAID = -1, SC_OWN_VALUES, SC_OWN_WEIGHTS } sc_own_labels;

typedef struct sc_rough_bounds sc_rough_bounds;

/* The profiling traces of a stage. Its sources count as one stream, in the order of their names. */
typedef struct {
    sc_stage *stage;
    const sc_stream **streams; /* by route */
    size_t stream_count;
    sc_windows windows; /* the same in every stream, but for their starts */
    size_t pool_count;
    sc_labels labels;
    sc_own_labels own_labels;
    const char *model;      /* its name */
    sc_rough_bounds *rough; /* of each source, found when they are first needed */
} sc_profiling;

/* Fills in the streams, windows and pools, and refuses sources that cannot be labelled. */
bool sc_profiling_open(sc_profiling *profiling, sc_error *err);

/* Whether a source is profiled on its own labels, not on its keys. */
bool sc_profiling_uses_labels(const sc_profiling *profiling, const sc_stream *stream);

sc_rough_bounds *sc_rough_bounds_new(size_t sources);

/* Reads a source's windows, with each wild sample replaced by a usual one. Which those are does not depend on
 * the positions that are asked for. */
typedef struct {
    const sc_profiling *profiling;
    sc_rough_bounds *rough;
    sc_reader *source;
    sc_range wanted;   /* the samples of a window that are screened: all, unless the caller narrows them */
    size_t stretch;    /* the traces among which a sample is judged */
    bool trusting;     /* it replaces nothing, and the caller checks each window once it is in the cache */
    size_t replaced;   /* in the last batch */
    bool interference; /* it has peaks that are too common to be replaced */
    sc_batch batch;
    void *copy;       /* of its samples, if any were replaced */
    sc_reader *again; /* of the last stretch that had to be read apart */
    const sc_batch *fetched;
    size_t fetched_end;
} sc_tame_reader;

sc_tame_reader sc_tame_open(const sc_profiling *profiling, const sc_stream *stream, sc_range positions);
void sc_tame_close(sc_tame_reader *reader);
/* As sc_reader_next(), until sc_reader_done(reader->source). */
const sc_batch *sc_tame_next(sc_tame_reader *reader, sc_error *err);

/* For a trusting reader's batch. What it read holds only while the source has no suspects. */
void sc_tame_check(const sc_tame_reader *reader, size_t window);
bool sc_source_has_suspects(const sc_profiling *profiling, size_t route);

static inline sc_window_rows sc_batch_windows(const sc_batch *batch) {
    const sc_windows *windows = &batch->stream->windows;
    return (sc_window_rows){batch->samples, batch->offsets, windows->count, windows->length, batch->rejected};
}

/* One window of every trace in a batch that was read with `.windows = true`. */
static inline sc_samples sc_batch_window(const sc_batch *batch, size_t window) {
    size_t first = batch->offsets[window];
    return sc_samples_part(batch->samples, (sc_range){0, batch->samples.rows},
                           (sc_range){first, first + batch->stream->windows.length});
}

/* Writes values[row * windows.count + w], the byte that window w handles, for a batch read with
 * `.windows = true`. */
void sc_profiling_values(const sc_profiling *profiling, const sc_batch *batch, uint8_t *values);

/* How the windows are compared: on `least` traces, then on more until their values vary. */
typedef struct {
    size_t least, most;
} sc_baseline_search;

/* From the first traces: each window's baseline (windows x length), or NULL where no pool's windows differ
 * in theirs. The caller frees them. */
bool sc_profiling_baselines(const sc_profiling *profiling, sc_baseline_search search, double **baselines,
                            sc_error *err);

static inline size_t sc_pool_size(const sc_windows *windows, size_t pool) {
    size_t count = 0;
    for (size_t w = 0; w < windows->count; w++)
        count += windows->pools[w] == pool;
    return count;
}

typedef struct {
    const sc_windows *windows;
    size_t pool;
    const uint32_t *columns; /* of a window, or NULL for all */
    const double *baselines; /* windows x length, to be subtracted; or NULL */
} sc_pool_view;

/* Adds the usable traces. `values` is rows x all windows. */
void sc_pool_batch(sc_pooled_sums sums, sc_pool_view view, const sc_batch *batch, const uint8_t *values);

/* Refuses own labels that look like Hamming weights but are read as values: they would give a model of
 * nonsense, and a rank that looks secure. Call it once the sources have ended. */
bool sc_profiling_check_labels(const sc_profiling *profiling, sc_error *err);

/* What a record says about its traces, gathered in the pass over them. Starts as {0}; owns its marks. */
typedef struct {
    size_t traces; /* usable ones */
    uint64_t *marks;
    size_t mark_count;
    uint64_t key_checksum;
    bool keys_vary;
    size_t wild_samples;
    bool interference;
} sc_census;

void sc_census_observe(sc_census *census, const sc_tame_reader *reader);
void sc_census_add(sc_census *census, const sc_census *later);
void sc_census_clear(sc_census *census);
/* To commit with the positions. The caller frees the bytes. */
sc_bytes sc_census_pack(const sc_census *census);
bool sc_census_add_packed(sc_census *census, sc_bytes packed, sc_error *err);

/* Sums of each whole window over the first traces of the first source. Starts as {0}. */
typedef struct {
    sc_class_sums **sums;
    size_t count, position;
    sc_bounds *extremes;
} sc_window_survey;

/* Takes a batch if it is the next that is needed. */
void sc_window_survey_observe(sc_window_survey *survey, const sc_profiling *profiling, const sc_batch *batch);
/* Reads whatever it still needs of the traces that the stage has consumed. */
bool sc_window_survey_catch_up(sc_window_survey *survey, const sc_profiling *profiling, sc_error *err);
/* Writes nothing without two traces. */
void sc_window_survey_describe(const sc_window_survey *survey, size_t window, double *means,
                               double *deviations);
void sc_window_survey_clear(sc_window_survey *survey);

/* A window without clear leakage, and how it answers to the model that is to attack it. */
typedef struct {
    size_t window, pool;
    double *baseline; /* in place of its own, or NULL */
    sc_response response;
} sc_quiet_window;

/* The outcome of one fit. All is borrowed. */
typedef struct {
    const sc_census *census;
    const sc_window_survey *survey;
    sc_model *const *models; /* by pool */
    sc_quiet_window *quiet;
    size_t quiet_count;
    bool last;
    /* Of the last: makes members for the entry in result.json, and writes the perceived information on
     * held-out traces (bits a window, or NaN). It is called once the record is out, so that no attack waits
     * for it. */
    json_t *(*report)(void *context, double *information);
    void *context;
    const double *baselines; /* windows x length: what the models expect to be subtracted; or NULL */
} sc_fitted;

/* Publishes the record. With the last, also reports and saves the model in the run folder. */
bool sc_profiling_publish(const sc_profiling *profiling, const sc_fitted *fitted, sc_error *err);

/* For traces of one key: whether their windows depend on the text while CPA does not find that key. */
bool sc_profiling_doubts_key(const sc_profiling *profiling, size_t traces, bool *doubtful, sc_error *err);

/* Reports what the last record says, with the notes that it calls for. */
void sc_profile_report(sc_stage *stage, const Sc__Profile *record);

#endif
