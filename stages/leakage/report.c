/* The files, peaks and verdicts of the leakage tests. */
#include "stages/leakage/leakage.h"

#include "base/json.h"
#include "base/text.h"
#include "format/npy.h"
#include "leakage/windows.h"

#include <math.h>

static const char *const titles[SC_TEST_COUNT] = {"SNR", "SOST", "The t-test", "CPA", "Correlation"};

typedef struct {
    json_t *peaks;
    size_t leaking, top_row, top_sample;
    double top, highest_threshold;
} tally;

static tally find_peaks(const sc_survey *survey, sc_test test, double alpha) {
    sc_curves curves = sc_survey_curves(survey, test);
    tally found = {json_array()};
    for (size_t row = 0; row < curves.rows; row++) {
        size_t sample = sc_curves_peak(curves, row);
        double value = curves.values[row * curves.samples + sample];
        double threshold = sc_survey_threshold(survey, test, row, alpha);
        json_t *peak = json_pack("{s:I, s:I, s:o}", test == SC_TEST_TTEST ? "order" : "sbox",
                                 (json_int_t)row + (test == SC_TEST_TTEST), "sample", (json_int_t)sample,
                                 "value", sc_json_measure(value));
        if (test != SC_TEST_SOST) {
            json_object_set_new(peak, "threshold", sc_json_measure(threshold));
            json_object_set_new(peak, "leaks", json_boolean(fabs(value) > threshold));
        }
        json_array_append_new(found.peaks, peak);
        found.leaking += fabs(value) > threshold;
        found.highest_threshold = fmax(found.highest_threshold, threshold);
        if (fabs(value) > found.top)
            found = (tally){found.peaks, found.leaking, row, sample, fabs(value), found.highest_threshold};
    }
    return found;
}

static char *verdict(const sc_subject *subject, sc_test test, sc_curves curves, const tally *found) {
    const char *name = subject->stream->source->name;
    SC_SCOPED char *where =
        sc_format("%.3g, at sample %zu (%s %zu)", found->top, found->top_sample,
                  test == SC_TEST_TTEST ? "order" : "S-box", found->top_row + (test == SC_TEST_TTEST));
    if (test == SC_TEST_SOST)
        return sc_format("SOST of '%s' peaks with %s.", name, where);
    if (!found->leaking && !isfinite(found->highest_threshold))
        return sc_format("%s cannot judge '%s': %s traces are too few, or their values too alike.",
                         titles[test], name, SC_GROUPED(curves.traces));
    if (!found->leaking)
        return sc_format(
            "%s finds no leakage in %s traces of '%s': its peak is %s, which noise can reach. More "
            "traces or better alignment may show some.",
            titles[test], SC_GROUPED(curves.traces), name, where);
    if (test != SC_TEST_TTEST)
        return sc_format("%s finds leakage in '%s' for %zu of %zu S-boxes; its peak is %s.", titles[test],
                         name, found->leaking, curves.rows, where);
    bool first = json_is_true(json_object_get(json_array_get(found->peaks, 0), "leaks"));
    return sc_format("%s finds leakage in '%s' at %s; its peak is %s.", titles[test], name,
                     found->leaking > 1 ? "orders 1 and 2"
                     : first            ? "order 1"
                                        : "order 2",
                     where);
}

static bool check_tested(const sc_subject *subject, sc_test test, sc_curves curves, const tally *found,
                         sc_error *err) {
    const char *name = subject->stream->source->name;
    if (test == SC_TEST_TTEST && SC_MIN(curves.groups[0], curves.groups[1]) < 2)
        return sc_refuse(
            err,
            "the groups of '%s' have %zu and %zu traces, and the t-test needs two in each; it takes "
            "one set in which fixed and random traces are mixed",
            name, curves.groups[0], curves.groups[1]);
    if (found->top == 0 && isfinite(found->highest_threshold))
        return sc_refuse(err, "%s is zero everywhere in '%s': all its samples are constant%s",
                         sc_test_names[test], name, test == SC_TEST_TTEST ? "" : ", or its texts are");
    return true;
}

static json_t *describe_test(const sc_subject *subject, const sc_survey *survey, sc_test test, bool final,
                             sc_error *err) {
    const sc_leakage_options *options = sc_stage_options(subject->stage);
    sc_curves curves = sc_survey_curves(survey, test);
    tally found = find_peaks(survey, test, options->alpha);
    json_auto_t *peaks = found.peaks;
    if (final && !check_tested(subject, test, curves, &found, err))
        return NULL;
    SC_SCOPED char *file = subject->leads[test]
                               ? sc_format("%s.npy", sc_test_names[test])
                               : sc_format("%s.%s.npy", subject->stream->source->name, sc_test_names[test]);
    SC_SCOPED char *words = verdict(subject, test, curves, &found);
    sc_stage_file(subject->stage, file,
                  sc_npy_encode(curves.values, SC_F32, SC_SHAPE(curves.rows, curves.samples)));
    json_t *entry = json_pack("{s:s, s:I, s:s, s:O}", "file", file, "traces", (json_int_t)curves.traces,
                              "verdict", words, "peaks", peaks);
    if (test != SC_TEST_SOST)
        json_object_update_new(entry, json_pack("{s:b, s:f, s:o}", "leaks", found.leaking > 0, "alpha",
                                                options->alpha, "threshold",
                                                sc_json_measure(found.highest_threshold)));
    if (test == SC_TEST_TTEST)
        json_object_update_new(entry,
                               json_pack("{s:[I, I], s:[O, O]}", "groups", (json_int_t)curves.groups[0],
                                         (json_int_t)curves.groups[1], "threshold",
                                         json_object_get(json_array_get(peaks, 0), "threshold"),
                                         json_object_get(json_array_get(peaks, 1), "threshold")));
    return entry;
}

bool sc_subject_report(const sc_subject *subject, const sc_survey *survey, bool final, sc_error *err) {
    json_auto_t *tests = json_object();
    for (sc_test test = 0; test < SC_TEST_COUNT; test++)
        if (subject->plan.tests[test] &&
            json_object_set_new(tests, sc_test_names[test], describe_test(subject, survey, test, final, err)))
            return false;
    json_t *sources = sc_stage_reported(subject->stage, "tests");
    sources = sources ? sources : json_object();
    json_object_set(sources, subject->stream->source->name, tests);
    sc_stage_report(subject->stage, "tests", sources);
    return true;
}
