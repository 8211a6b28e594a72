#include "orchestrator/study/study.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>

/* A baseline must bring the guessing entropy this low, in bits. Guessing gives 6.6, give or take 0.4. */
#define WORST_BASELINE 4.0

/* The search ends once N_min is known to within this part of itself. */
enum { SEARCH_RESOLUTION = 8 };

static sc_study_point *add_point(sc_study *study, sc_study_point point, sc_error *err) {
    sc_study_point *added = SC_APPEND(study->points, study->point_count);
    *added = point;
    return sc_study_measure(study, added, err) ? added : NULL;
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
    sc_study_point *point = add_point(study, (sc_study_point){.step = 1}, err);
    if (!point)
        return false;
    /* A level just above the curve's end would lie where it is flat, and the effort would be all noise. */
    double last = sc_mean_bits(&point->curves, point->curves.rungs - 1);
    study->level = last <= WORST_BASELINE ? last + 1 : NAN;
    judge(study, point, SC_STUDY_BASELINE, study->settings->tolerance);
    point = add_point(study, (sc_study_point){.pooled = true, .traces = point->traces, .step = 1}, err);
    if (point)
        judge(study, point, SC_STUDY_BASELINE, study->settings->tolerance);
    return point;
}

static bool search_least(sc_study *study, sc_error *err) {
    size_t too_few = 0, enough = study->points[SC_STUDY_BASELINE].traces;
    while (enough - too_few > enough / SEARCH_RESOLUTION && enough >= 4 * sc_study_window_count(study)) {
        size_t middle = (too_few + enough) / 2;
        sc_study_point *point = add_point(study, (sc_study_point){.traces = middle, .step = 2}, err);
        if (!point)
            return false;
        judge(study, point, SC_STUDY_BASELINE, study->settings->tolerance);
        if (point->matches)
            study->least = study->point_count - 1;
        *(point->matches ? &enough : &too_few) = middle;
    }
    return true;
}

/* Powers of two, then half the windows, then all: 2, 4, 8, 16 or 2, 4, 7, 14. */
static size_t next_ratio(size_t ratio, size_t windows) {
    return ratio < windows / 2 ? SC_MIN(2 * ratio, windows / 2) : ratio < windows ? windows : 0;
}

static bool compare_at_ratios(sc_study *study, sc_error *err) {
    bool all_matched = true;
    for (size_t ratio = 1; (ratio = next_ratio(ratio, sc_study_window_count(study)));) {
        size_t traces = SC_MAX(study->points[study->least].traces / ratio, 1);
        for (int pooled = 0; pooled < 2; pooled++) {
            sc_study_point *point =
                add_point(study, (sc_study_point){pooled, traces, .step = 4, .ratio = ratio}, err);
            if (!point)
                return false;
            judge(study, point, study->least, study->settings->tolerance / 2);
            all_matched &= !pooled || point->matches;
            if (pooled && all_matched)
                study->best = study->point_count - 1;
        }
    }
    return true;
}

bool sc_study_run(sc_study *study, sc_error *err) {
    if (!measure_baseline(study, err))
        return false;
    return isnan(study->level) || (search_least(study, err) && compare_at_ratios(study, err));
}

void sc_study_clear(sc_study *study) {
    for (size_t i = 0; i < study->point_count; i++) {
        sc_entropy_curves_clear(&study->points[i].curves);
        free(study->points[i].failure);
    }
    free(study->points);
    free(study->model);
    json_decref(study->windows);
    json_decref(study->sources);
}
