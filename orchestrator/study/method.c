#include "orchestrator/study/study.h"

#include "base/file.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>

/* A baseline must bring the guessing entropy this low, in bits. Guessing gives 6.6, give or take 0.4. */
#define WORST_BASELINE 4.0

/* The search ends once N_min is known to within this part of itself. */
enum { SEARCH_RESOLUTION = 8 };

/* Returns its index. */
static size_t add_point(sc_study *study, sc_study_point point) {
    *SC_APPEND(study->points, study->point_count) = point;
    return study->point_count - 1;
}

static void judge(const sc_study *study, sc_study_point *point, size_t reference, double tolerance) {
    point->relative = (sc_effort_ratio){INFINITY, INFINITY};
    if (!point->failure && !isnan(study->level))
        point->relative = sc_compare_efforts(&point->curves, &study->points[reference].curves, study->level);
    point->matches = point->relative.value <= 1 + tolerance;
    point->close = fabs(point->relative.value - 1 - tolerance) < 2 * point->relative.error;

    fprintf(stderr, "%s: step %d, %zu traces, %s: ", study->branch.profiler->name, point->step, point->traces,
            point->pooled ? "pooled" : "not pooled");
    if (isfinite(point->relative.value))
        fprintf(stderr, "effort %.1f\n", sc_effort(&point->curves, study->level));
    else if (point->failure)
        fprintf(stderr, "no model (%s)\n", point->failure);
    else
        fprintf(stderr, "%.1f bits a byte are left\n", sc_mean_bits(&point->curves, point->curves.rungs - 1));
}

static bool measure_baseline(sc_study *study, sc_error *err) {
    add_point(study, (sc_study_point){.step = 1});
    if (!sc_study_measure_baseline(study, err))
        return false;
    sc_study_point *point = &study->points[SC_STUDY_BASELINE];
    /* A level just above the curve's end would lie where it is flat, and the effort would be all noise. */
    double last = sc_mean_bits(&point->curves, point->curves.rungs - 1);
    study->level = last <= WORST_BASELINE ? last + 1 : NAN;
    judge(study, point, SC_STUDY_BASELINE, study->settings->tolerance);
    add_point(study, (sc_study_point){.pooled = true, .traces = point->traces, .step = 1});
    return true;
}

static bool search_least(sc_study *study, sc_error *err) {
    size_t too_few = 0, enough = study->points[SC_STUDY_BASELINE].traces;
    while (enough - too_few > enough / SEARCH_RESOLUTION && enough >= 4 * sc_study_window_count(study)) {
        size_t middle = (too_few + enough) / 2;
        size_t index = add_point(study, (sc_study_point){.traces = middle, .step = 2});
        if (!sc_study_measure(study, &index, 1, err))
            return false;
        sc_study_point *point = &study->points[index];
        judge(study, point, SC_STUDY_BASELINE, study->settings->tolerance);
        if (point->matches)
            study->least = index;
        *(point->matches ? &enough : &too_few) = middle;
    }
    return true;
}

/* Powers of two, then half the windows, then all: 2, 4, 8, 16 or 2, 4, 7, 14. */
static size_t next_ratio(size_t ratio, size_t windows) {
    return ratio < windows / 2 ? SC_MIN(2 * ratio, windows / 2) : ratio < windows ? windows : 0;
}

/* The pooled model on all traces has waited until now, since nothing hangs on it and here it has company. */
static bool compare_at_ratios(sc_study *study, sc_error *err) {
    SC_SCOPED size_t *points = NULL;
    size_t count = 0;
    *SC_APPEND(points, count) = SC_STUDY_ALL_POOLED;
    for (size_t ratio = 1;
         !isnan(study->level) && (ratio = next_ratio(ratio, sc_study_window_count(study)));) {
        size_t traces = SC_MAX(study->points[study->least].traces / ratio, 1);
        for (int pooled = 0; pooled < 2; pooled++)
            *SC_APPEND(points, count) =
                add_point(study, (sc_study_point){pooled, traces, .step = 4, .ratio = ratio});
    }
    if (!sc_study_measure(study, points, count, err))
        return false;
    judge(study, &study->points[SC_STUDY_ALL_POOLED], SC_STUDY_BASELINE, study->settings->tolerance);
    bool all_matched = true;
    for (size_t i = 1; i < count; i++) {
        sc_study_point *point = &study->points[points[i]];
        judge(study, point, study->least, study->settings->tolerance / 2);
        all_matched &= !point->pooled || point->matches;
        if (point->pooled && all_matched)
            study->best = points[i];
    }
    return true;
}

/* Head starts that a killed study left may be of other traces. */
bool sc_study_run(sc_study *study, sc_error *err) {
    study->head_starts = sc_format("%s/state/head-starts", study->settings->folder);
    bool ok = sc_path_remove(study->head_starts, err) && sc_folder_make(study->head_starts, err) &&
              sc_branch_hold_files(&study->branch, err) && measure_baseline(study, err) &&
              (isnan(study->level) || search_least(study, err)) && compare_at_ratios(study, err);
    sc_path_remove(study->head_starts, &(sc_error){0});
    return ok;
}

void sc_study_clear(sc_study *study) {
    for (size_t i = 0; i < study->point_count; i++) {
        sc_entropy_curves_clear(&study->points[i].curves);
        free(study->points[i].failure);
    }
    free(study->points);
    free(study->model);
    free(study->head_starts);
    json_decref(study->windows);
    json_decref(study->sources);
}
