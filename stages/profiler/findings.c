/* What an evaluator is told about the last Gaussian fit. */
#include "stages/profiler/gaussian.h"

#include "base/json.h"
#include "base/memory.h"

#include <math.h>

static json_t *describe_part(const sc_layout *layout, const sc_part_fit *parts, size_t part) {
    const sc_pool_fit *fit = &parts[part].fit;
    size_t windows = json_array_size(parts[part].sboxes);
    json_t *points = json_array(), *by_sbox = json_array();
    for (size_t i = 0; i < fit->point_count; i++)
        json_array_append_new(points,
                              json_integer((json_int_t)sc_layout_column(layout, part, fit->points[i])));
    for (size_t w = 0; w < windows; w++)
        json_array_append_new(by_sbox, sc_json_measure(fit->window_information[w]));
    const char *share = part < layout->profiling->pool_count ? "masked value" : "mask";
    return json_pack("{s:O, s:s*, s:o, s:i, s:b, s:o, s:o, s:o, s:o, s:o, s:b}", "sboxes", parts[part].sboxes,
                     "share", layout->shares == 2 ? share : NULL, "pois", points, "empty_classes",
                     (int)fit->empty_classes, "leaks", fit->leaks, "perceived_information",
                     sc_json_measure(fit->information), "information_error",
                     sc_json_measure(fit->information_error), "perceived_information_by_sbox", by_sbox,
                     "separate_information", sc_json_measure(fit->separate_information), "likeness",
                     sc_json_measure(fit->likeness), "pooling_hurts", fit->pooling_hurts);
}

static void note_pooling(sc_stage *stage, const sc_pool_fit *fit) {
    if (fit->pooling_hurts)
        sc_stage_note(
            stage,
            "Pooling hurts: the S-boxes leak differently. One model for each gives %.2g bits on held-out "
            "traces, the pooled one %.2g, so this rank overstates security. Set 'pooling: false'.",
            fit->separate_information, fit->information);
    else if (fit->likeness < 0.5)
        sc_stage_note(stage,
                      "The S-boxes have only %.0f%% of their leakage in common. With more profiling traces, "
                      "'pooling: false' may give a lower rank.",
                      100 * fit->likeness);
}

static void note_no_leakage(const sc_layout *layout, const json_t *sboxes, bool anywhere) {
    SC_SCOPED char *list = sc_number_list(sboxes);
    SC_SCOPED char *where = anywhere ? sc_format("the windows of S-boxes %s", list) : sc_format("any window");
    sc_stage_note(layout->profiling->stage,
                  "The model found no clear leakage in %s, which does not show that there is none. Check the "
                  "windows and the alignment, or profile on more traces%s.",
                  where,
                  layout->family == SC_TEMPLATE || layout->shares == 2
                      ? ""
                      : "; if the target is masked, use 'model: template' or 'mlp'");
}

json_t *sc_fits_report(const sc_layout *layout, const sc_part_fit *parts, double *information) {
    const sc_profiling *profiling = layout->profiling;
    json_t *pools = json_array(), *unclear = json_array();
    size_t empty = 0;
    double bits = 0;
    bool hurts = false, leaks = false;
    for (size_t part = 0; part < sc_layout_parts(layout); part++) {
        const sc_pool_fit *fit = &parts[part].fit;
        json_array_append_new(pools, describe_part(layout, parts, part));
        note_pooling(profiling->stage, fit);
        if (fit->fell_back)
            sc_stage_note(profiling->stage,
                          "One covariance for all classes did clearly better on held-out traces "
                          "than one for each, so it was used in their place.");
        hurts |= fit->pooling_hurts;
        if (part >= profiling->pool_count)
            continue;
        leaks |= fit->leaks;
        if (!fit->leaks)
            json_array_extend(unclear, parts[part].sboxes);
        empty = SC_MAX(empty, fit->empty_classes);
        bits += fit->point_count ? fit->information * json_array_size(parts[part].sboxes) : 0;
    }
    if (json_array_size(unclear))
        note_no_leakage(layout, unclear, leaks);
    json_decref(unclear);
    if (empty && layout->family != SC_STOCHASTIC)
        sc_stage_note(profiling->stage, "%s%zu of the %zu classes are empty: no profiling trace has them. %s",
                      profiling->pool_count > 1 ? "Up to " : "", empty, layout->classes,
                      layout->options->shrinkage ? "They take the means of a linear model."
                                                 : "Without shrinkage they take the mean of all traces.");
    /* What the shares tell about themselves is not what they tell about the value. */
    *information = layout->shares == 1 ? bits / profiling->windows.count : NAN;
    return json_pack("{s:o, s:b, s:b}", "pools", pools, "leaks", leaks, "pooling_hurts", hurts);
}
