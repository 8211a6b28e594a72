/* What a study found: as figures, as sentences, and as the tables and charts of its report. */
#include "orchestrator/study/study.h"

#include "base/json.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>

static json_t *count_or_null(size_t value) {
    return value ? json_integer((json_int_t)value) : json_null();
}

static bool has_baseline(const sc_study *study) {
    return !isnan(study->level);
}

static bool pooling_hurts(const sc_study *study) {
    return has_baseline(study) && !study->points[SC_STUDY_ALL_POOLED].matches;
}

/* 0 where there is no baseline. */
static size_t gain_in_traces(const sc_study *study) {
    return study->best ? study->points[study->best].ratio : has_baseline(study);
}

static double gain_in_time(const sc_study *study) {
    return study->best ? study->points[study->least].seconds / study->points[study->best].seconds : NAN;
}

static double effort_of(const sc_study *study, const sc_study_point *point) {
    return has_baseline(study) && !point->failure ? sc_effort(&point->curves, study->level) : NAN;
}

static double bits_left(const sc_study_point *point) {
    return point->failure ? SC_UNKNOWN_BYTE_BITS : sc_mean_bits(&point->curves, point->curves.rungs - 1);
}

/* The paper's names where it has them. The caller frees it. */
static char *label_of(const sc_study *study, const sc_study_point *point) {
    if (point->ratio || (has_baseline(study) && point == &study->points[study->least]))
        return sc_format("%sPR_%zu", point->pooled ? "" : "n", SC_MAX(point->ratio, 1));
    return sc_format("%s", point->step == 2 ? "search" : point->pooled ? "all pooled" : "baseline");
}

static json_t *mean_curve(const sc_study_point *point, json_t **traces) {
    json_t *bits = json_array();
    *traces = json_array();
    for (size_t rung = 0; rung < point->curves.rungs; rung++) {
        json_array_append_new(*traces, json_integer((json_int_t)point->curves.traces[rung]));
        json_array_append_new(bits, json_real(sc_mean_bits(&point->curves, rung)));
    }
    return bits;
}

static json_t *point_json(const sc_study *study, const sc_study_point *point) {
    SC_SCOPED char *label = label_of(study, point);
    json_t *traces, *bits = mean_curve(point, &traces);
    return json_pack("{ss si sb so sI sf so so so sb sb ss* so so}", "label", label, "step", point->step,
                     "pooled", point->pooled, "ratio", count_or_null(point->ratio), "profiling_traces",
                     (json_int_t)point->traces, "seconds", point->seconds, "effort",
                     sc_json_measure(effort_of(study, point)), "relative_effort",
                     sc_json_measure(point->relative.value), "relative_error",
                     sc_json_measure(point->relative.error), "matches", point->matches, "close", point->close,
                     "failure", point->failure, "attack_traces", traces, "log2_guessing_entropy", bits);
}

static void write_outcome(const sc_study *study, FILE *text) {
    const sc_study_point *baseline = &study->points[SC_STUDY_BASELINE],
                         *pooled = &study->points[SC_STUDY_ALL_POOLED];
    const sc_study_point *least = &study->points[study->least], *best = &study->points[study->best];
    if (!has_baseline(study))
        fprintf(text,
                "there is no baseline, since one model for each S-box leaves %.1f of 7 bits a byte after all "
                "attack "
                "traces (pooled: %.1f). It takes more traces, or a model that sees this leakage.",
                bits_left(baseline), bits_left(pooled));
    else if (pooling_hurts(study) && isfinite(pooled->relative.value))
        fprintf(text,
                "pooling hurts. With all %zu profiling traces, the pooled model needs %.1f times the attack "
                "traces.",
                baseline->traces, pooled->relative.value);
    else if (pooling_hurts(study))
        fprintf(text,
                "pooling hurts. With all %zu profiling traces, the pooled model leaves %.1f bits a byte, "
                "against %.1f.",
                baseline->traces, bits_left(pooled), bits_left(baseline));
    else if (!study->best)
        fprintf(text, "pooling gains nothing. Half of %zu traces, pooled, do not match them unpooled.",
                least->traces);
    else
        fprintf(text, "pooling gains a factor of %zu%s. %zu profiling traces, pooled, match %zu unpooled.",
                best->ratio, best->ratio == sc_study_window_count(study) ? ", the most that it can" : "",
                best->traces, least->traces);
}

static void write_caveats(const sc_study *study, FILE *text) {
    size_t without_pooling = 0;
    bool close = false;
    for (const sc_study_point *point = study->points; point < study->points + study->point_count; point++) {
        without_pooling = point->ratio && !point->pooled && point->matches ? point->ratio : without_pooling;
        close |= point->ratio && point->pooled && point->close;
    }
    if (study->best && without_pooling)
        fprintf(text,
                " A factor of %zu is within the tolerance without pooling too, so it is not pooling's doing.",
                without_pooling);
    if (close && !pooling_hurts(study))
        fputs(" A ratio was within two standard errors of the limit; more attack traces would settle it.",
              text);
    if (has_baseline(study) && study->least == SC_STUDY_BASELINE)
        fputs(" The baseline needs all its traces, so more might attack better still.", text);
}

static json_t *verdict(const sc_study *study) {
    SC_SCOPED char *words = NULL;
    size_t size;
    FILE *text = open_memstream(&words, &size);
    fprintf(text, "%s (%s): ", study->branch.profiler->name, study->model);
    write_outcome(study, text);
    write_caveats(study, text);
    fclose(text);
    return json_string(words);
}

static json_t *criterion(double tolerance) {
    return json_sprintf("The effort of an attack is the number of attack traces that brings log2 of the "
                        "guessing entropy, averaged over "
                        "the bytes, to 1 bit above where the baseline ends. N_min is the fewest profiling "
                        "traces, unpooled, whose effort "
                        "is at most %g%% above that of all N_ori. A ratio PR matches if N_min / PR traces "
                        "need at most %g%% more effort "
                        "than those N_min. The gain is the highest pooled ratio up to which all match. Time "
                        "is the processor time to "
                        "read the traces and fit.",
                        100 * tolerance, 50 * tolerance);
}

static json_t *study_json(const sc_study *study) {
    json_t *points = json_array();
    for (size_t i = 0; i < study->point_count; i++)
        json_array_append_new(points, point_json(study, &study->points[i]));
    return json_pack("{ss sI sO sI so so so so sb so so}", "model", study->model, "windows",
                     (json_int_t)sc_study_window_count(study), "samples",
                     json_object_get(study->windows, "length"), "n_ori",
                     (json_int_t)study->points[SC_STUDY_BASELINE].traces, "n_min",
                     count_or_null(has_baseline(study) ? study->points[study->least].traces : 0), "level",
                     sc_json_measure(study->level), "gain_traces", count_or_null(gain_in_traces(study)),
                     "gain_time", sc_json_measure(gain_in_time(study)), "pooling_hurts", pooling_hurts(study),
                     "verdict", verdict(study), "points", points);
}

static json_t *cell(const char *format, double value) {
    return isfinite(value) ? json_sprintf(format, value) : json_string("-");
}

static json_t *ratios_cell(const sc_study *study) {
    json_t *text = NULL;
    for (size_t i = 0; i < study->point_count; i++) {
        if (!study->points[i].ratio || !study->points[i].pooled)
            continue;
        json_t *longer = json_sprintf("%zu%s%s", study->points[i].ratio, text ? "/" : "",
                                      text ? json_string_value(text) : "");
        json_decref(text);
        text = longer;
    }
    return text ? text : json_string("-");
}

static json_t *gain_cell(const sc_study *study) {
    size_t gain = gain_in_traces(study);
    if (gain < 2)
        return json_string(!gain ? "no baseline" : pooling_hurts(study) ? "none (hurts)" : "none");
    return json_sprintf("%zu (%s)", gain, gain == sc_study_window_count(study) ? "optimal" : "sub-optimal");
}

static json_t *summary_section(const sc_study *studies, size_t count) {
    json_t *rows = json_array();
    for (const sc_study *study = studies; study < studies + count; study++)
        json_array_append_new(
            rows,
            json_pack("[ss o o o o o o]", study->branch.profiler->name, study->model, ratios_cell(study),
                      cell("%.0f", (double)study->points[SC_STUDY_BASELINE].traces),
                      cell("%.0f", has_baseline(study) ? (double)study->points[study->least].traces : NAN),
                      cell("%.0f", json_number_value(json_object_get(study->windows, "length"))),
                      gain_cell(study), cell("%.1f", gain_in_time(study))));
    return json_pack("{ss so s{s[ssssssss] so}}", "title", "Gain from pooling", "text",
                     criterion(studies->settings->tolerance), "table", "columns", "Profiler", "Model", "PR",
                     "N_ori", "N_min", "Samples", "Gain in traces", "Gain in time", "rows", rows);
}

static json_t *point_row(const sc_study *study, const sc_study_point *point) {
    SC_SCOPED char *label = label_of(study, point);
    sc_effort_ratio relative = point->relative;
    return json_pack("[i s s I o o s o]", point->step, label, point->pooled ? "yes" : "no",
                     (json_int_t)point->traces, cell("%.1f", effort_of(study, point)),
                     isfinite(relative.error) ? json_sprintf("%.2f ± %.2f", relative.value, relative.error)
                                              : cell("%.2f", relative.value),
                     point->failure   ? "no model"
                     : point->matches ? "yes"
                                      : "no",
                     cell("%.2f", point->seconds));
}

static json_t *detail_section(const sc_study *study) {
    json_t *rows = json_array(), *series = json_array();
    for (const sc_study_point *point = study->points; point < study->points + study->point_count; point++) {
        json_array_append_new(rows, point_row(study, point));
        if (point->failure || (point->step == 2 && point != &study->points[study->least]))
            continue;
        SC_SCOPED char *label = label_of(study, point);
        json_t *traces, *bits = mean_curve(point, &traces);
        json_array_append_new(series, json_pack("{ss so so sb}", "label", label, "x", traces, "y", bits,
                                                "dashed", !point->pooled));
    }
    return json_pack("{so s{s[ssssssss] so} s[{ss ss ss sb so}]}", "title",
                     json_sprintf("%s (%s)", study->branch.profiler->name, study->model), "table", "columns",
                     "Step", "Set", "Pooled", "Profiling traces", "Effort", "Relative", "Matches", "Seconds",
                     "rows", rows, "charts", "title", "Guessing entropy", "x", "attack traces", "y",
                     "log2, mean of the bytes", "log_x", true, "series", series);
}

json_t *sc_study_result(const sc_study *studies, size_t count) {
    json_t *profilers = json_object(), *findings = json_array(), *sources = json_object();
    json_t *sections = json_pack("[o]", summary_section(studies, count));
    for (const sc_study *study = studies; study < studies + count; study++) {
        json_object_set_new(profilers, study->branch.profiler->name, study_json(study));
        json_object_update(sources, study->sources);
        json_array_append_new(findings, verdict(study));
        json_array_append_new(sections, detail_section(study));
    }
    double tolerance = studies->settings->tolerance;
    return json_pack("{ss ss ss s{sf so so} so so so}", "status", "complete", "version", SC_VERSION, "title",
                     "S-box pooling study", "study", "tolerance", tolerance, "criterion",
                     criterion(tolerance), "profilers", profilers, "findings", findings, "sections", sections,
                     "sources", sources);
}

char *sc_study_curves(const sc_study *studies, size_t count) {
    char *text = NULL;
    size_t size;
    FILE *csv = open_memstream(&text, &size);
    fputs("profiler,set,pooled,profiling_traces,attack_traces,log2_guessing_entropy\n", csv);
    for (const sc_study *study = studies; study < studies + count; study++) {
        for (const sc_study_point *point = study->points; point < study->points + study->point_count;
             point++) {
            SC_SCOPED char *label = label_of(study, point);
            for (size_t rung = 0; rung < point->curves.rungs; rung++)
                fprintf(csv, "%s,%s,%d,%zu,%.0f,%.4f\n", study->branch.profiler->name, label, point->pooled,
                        point->traces, point->curves.traces[rung], sc_mean_bits(&point->curves, rung));
        }
    }
    fclose(csv);
    return text;
}
