/* The profiler's Gaussian models: one pass that keeps class sums, and a fit at each rung of a ladder. */
#ifndef SC_STAGES_PROFILER_GAUSSIAN_H
#define SC_STAGES_PROFILER_GAUSSIAN_H

#include "model/pool.h"
#include "model/presence.h"
#include "stages/profiler/profiler.h"

enum { SC_POIS_ALL, SC_POIS_AUTO };

typedef struct {
    int pois; /* -1 if a count or a list was given */
    size_t poi_count;
    SC_LIST(size_t) poi_list;
    int select; /* an sc_ranking */
    size_t spacing, lda, pilot;
    bool shrinkage, known_masks, refits;
} sc_gaussian_options;

/* What is summed. With known masks each window is summed twice, as two shares: under its masked value,
 * then under its mask. A `view` is one share of a window, and a `part` one share of a pool. */
typedef struct {
    const sc_profiling *profiling;
    const sc_gaussian_options *options;
    sc_family family;
    size_t shares;
    bool pilot;        /* these sums only serve to choose the columns */
    size_t kept;       /* samples of a window */
    uint32_t *columns; /* parts x kept, or NULL for whole windows */
    size_t classes;
    unsigned moments;
    bool by_view; /* a cell of sums for each view, else for each part */
    size_t cell_count;
    /* Where views share a cell, rough baselines (windows x length, or NULL) are taken from them first. */
    double *baselines;
    bool shared;         /* so it is, in the main pass: the sums then have all that sc_sums_of_part() gives */
    const sc_node *host; /* the profiler that does the summing for all that keep these sums */
    size_t sharers;      /* how many those are */
} sc_layout;

/* The layout of the pilot, or of the main pass but for its columns. Refuses what is beyond the limits. */
bool sc_layout_plan(sc_layout *layout, bool pilot, sc_error *err);
double sc_layout_bytes(const sc_layout *layout);
sc_ranking sc_layout_ranking(const sc_layout *layout);

static inline size_t sc_layout_views(const sc_layout *layout) {
    return layout->shares * layout->profiling->windows.count;
}

static inline size_t sc_layout_parts(const sc_layout *layout) {
    return layout->shares * layout->profiling->pool_count;
}

static inline size_t sc_layout_part(const sc_layout *layout, size_t view) {
    const sc_windows *windows = &layout->profiling->windows;
    return view / windows->count * layout->profiling->pool_count + windows->pools[view % windows->count];
}

/* Where in its window a part's kept sample is. */
static inline size_t sc_layout_column(const sc_layout *layout, size_t part, size_t kept) {
    return layout->columns ? layout->columns[part * layout->kept + kept] : kept;
}

/* Writes a view's part of `baselines` (windows x length) at its kept samples. NULL if they are. */
const double *sc_layout_baseline(const sc_layout *layout, const double *baselines, size_t view, double *kept);

/* The byte of each view of a batch's traces: shares x rows x windows. The caller frees them. */
uint8_t *sc_layout_values(const sc_layout *layout, const sc_batch *batch);
/* The kept samples of one view, which are gathered in `room` (rows x kept samples) if they must be. */
sc_samples sc_layout_samples(const sc_layout *layout, const sc_batch *batch, size_t view, void *room);

/* The first usable traces, kept to be held out. Starts as {0}. */
typedef struct {
    sc_examples *views;
    double *samples;
    uint8_t *values;
    size_t traces, capacity;
    size_t route, position; /* where to read on */
    sc_window_survey survey;
} sc_first_traces;

/* Takes a batch if it is the next that is needed, which saves reading it again. */
void sc_first_traces_observe(sc_first_traces *first, const sc_layout *layout, const sc_batch *batch);
/* Reads on until there is no room, or all `usable` traces that were consumed are there. */
bool sc_first_traces_catch_up(sc_first_traces *first, const sc_layout *layout, size_t usable, sc_error *err);
void sc_first_traces_clear(sc_first_traces *first);

/* All that is kept of some traces. */
typedef struct {
    sc_class_sums **cells;
    size_t cell_count;
    sc_census census;
    sc_ledger ledger;
    bool last;    /* their source ends with them */
    bool urgent;  /* nothing else is being summed, so reading may take all threads */
    size_t route; /* in the committed state: how many sources are done */
} sc_sums;

sc_sums *sc_sums_new(const sc_layout *layout);
void sc_sums_free(sc_sums *sums); /* accepts NULL */
sc_pooled_sums sc_sums_of_part(const sc_sums *sums, size_t part);
/* Frees the census and the ledger. */
void sc_sums_clear_accounts(sc_sums *sums);
void sc_sums_clear(sc_sums *sums);
/* Adds the cells and the census. */
void sc_sums_add(sc_sums *sums, const sc_sums *later);
/* An Sc__Sums. The caller frees the bytes. */
sc_bytes sc_sums_pack(const sc_sums *sums);
bool sc_sums_unpack(sc_sums *sums, const Sc__Sums *message, sc_error *err);
/* Adds some positions of one source, and shows them to `first` unless that is NULL. */
bool sc_sums_read(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions,
                  sc_first_traces *first, sc_error *err);

/* Replaces the sums by those of some positions. */
bool sc_sums_make(sc_sums *sums, const sc_layout *layout, size_t route, sc_range positions, sc_error *err);

/* Whether the ladder has a rung after that many positions of all sources together. */
bool sc_is_rung(size_t positions);

/* Where a pass puts what it reads. */
typedef struct {
    sc_sums *total;
    sc_first_traces *first; /* or NULL */
    /* Called on the caller's thread once a chunk is in the total. Only the chunk's accounts are valid. */
    bool (*take)(void *context, const sc_sums *chunk, sc_error *err);
    void *context;
} sc_pass_sink;

/* Sums a source in chunks, on all threads and replicas, and adds them to the total in order. Chunks end at
 * fixed positions and at each rung; `before` is the length of the sources before this one. */
bool sc_pass(const sc_layout *layout, size_t route, sc_range positions, size_t before, sc_pass_sink sink,
             sc_error *err);

/* Fits and publishes the models of all that the stage has consumed. */
bool sc_refit(const sc_layout *layout, const sc_sums *sums, sc_first_traces *first, bool last, sc_error *err);

/* Fills in the quiet windows of a fit that is otherwise ready. The caller frees them and their baselines,
 * even after a failure. */
bool sc_hear_quiet_windows(const sc_layout *layout, const sc_classes *const *cells,
                           const sc_presence *presence, sc_fitted *fitted, sc_error *err);

/* One part's fit, and what went into it. */
typedef struct {
    sc_pool_fit fit;
    json_t *sboxes;
    const sc_classes **cells;
    sc_examples *examples;
    double *baselines; /* those of the examples */
} sc_part_fit;

/* Gives the notes on the last fits, and returns members for the stage's entry in result.json. */
json_t *sc_fits_report(const sc_layout *layout, const sc_part_fit *parts, double *information);

/* A Gaussian profiler's whole run from a planned layout, and a replica's answer to an Sc__SumsRequest. */
bool sc_profile_gaussian(sc_layout layout, sc_error *err);
bool sc_serve_sums(sc_layout layout, const Sc__SumsRequest *request, sc_reply *reply, sc_error *err);

#endif
