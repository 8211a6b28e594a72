/* The four-step method of Zhou and Standaert, "S-box Pooling" (2022), section 3.1. */
#ifndef SC_STUDY_STUDY_H
#define SC_STUDY_STUDY_H

#include "runtime/pipeline.h"
#include "stats/effort.h"

#include <jansson.h>

typedef struct {
    const char *folder; /* which holds the whole pipeline, filled in */
    double tolerance;
    bool fresh;
} sc_study_settings;

/* One profiler, and the stages that lead from its traces to a rank. */
typedef struct {
    const sc_node *source, *pooler, *profiler, *ranker;
} sc_branch;

bool sc_node_is(const sc_node *node, const char *type);

/* Refuses a profiler that cannot be studied, saying what it lacks. */
bool sc_branch_find(const sc_node *profiler, sc_branch *branch, sc_error *err);

/* For each stage of the pipeline, whether it is `last` or upstream of it. The caller frees the flags. */
bool *sc_upstream_of(const sc_node *last);

/* Opens the branch's files once for all its runs. */
bool sc_branch_hold_files(const sc_branch *branch, sc_error *err);

/* Whether a trace has the same windows in every set, so that sets can start from the baseline's sums.
 * Products have not, since they are centred on the means of the set. */
bool sc_branch_shares_sums(const sc_branch *branch);

/* The YAML of the ranker and of all upstream of it. The caller frees it. */
char *sc_branch_stages(const sc_branch *branch);

/* One run of a branch, and how it compares. */
typedef struct {
    bool pooled;
    size_t traces;  /* profiling traces; 0 for all, until it has run */
    double seconds; /* of processor time, to read those traces and fit */
    sc_entropy_curves curves;
    char *failure; /* why there is no model, or NULL */

    int step;     /* of the method: 1, 2 or 4 */
    size_t ratio; /* in step 4 */
    sc_effort_ratio relative;
    bool matches, close; /* close: noise could have decided */
} sc_study_point;

/* The study of one profiler. Starts as {settings, branch}. */
typedef struct {
    const sc_study_settings *settings;
    sc_branch branch;
    json_t *windows; /* as the pooler settled them for all the traces */
    json_t *sources; /* their entries in the baseline's result */
    char *model;
    size_t horizon;    /* the attack traces at which all its curves end */
    char *head_starts; /* the folder of the baseline's sums */
    double pace;       /* the processor seconds that each trace in them cost */
    sc_study_point *points;
    size_t point_count;

    double level; /* in bits; NaN if the baseline does not find the key well enough to be one */
    size_t least; /* the index of the point with N_min traces */
    size_t best;  /* and of the pooled one with the highest ratio that matches it; 0 if none does */
} sc_study;

enum { SC_STUDY_BASELINE, SC_STUDY_ALL_POOLED }; /* the first two points */

/* Fills in what is measured of the first point, and the study's windows, sources, model and horizon. */
bool sc_study_measure_baseline(sc_study *study, sc_error *err);
/* After that, fills in what is measured of some points, side by side. They are given by their indices. */
bool sc_study_measure(sc_study *study, const size_t *points, size_t count, sc_error *err);

bool sc_study_run(sc_study *study, sc_error *err);
void sc_study_clear(sc_study *study);

static inline size_t sc_study_window_count(const sc_study *study) {
    return json_array_size(json_object_get(study->windows, "starts"));
}

/* The content of result.json, which the caller releases. It includes what the report draws. */
json_t *sc_study_result(const sc_study *studies, size_t count);
/* The content of curves.csv, which the caller frees. */
char *sc_study_curves(const sc_study *studies, size_t count);

#endif
