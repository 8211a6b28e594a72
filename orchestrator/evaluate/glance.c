/* Most captures leak so plainly that a few traces, read here, spare the probing run. */
#include "orchestrator/evaluate/evaluation.h"

#include "base/parallel.h"
#include "format/fit.h"
#include "leakage/windows.h"

#include <math.h>
#include <string.h>

enum { ROWS = 512 /* at a time */, ROWS_A_JOB = 64, MOST_BYTES = 64 << 20 };
#define FALSE_ALARM 1e-3

typedef struct {
    sc_traceset *set;
    sc_samples samples;
    size_t first;
    bool read[ROWS / ROWS_A_JOB];
} block;

static void read_rows(void *context, size_t job, size_t worker) {
    (void)worker;
    block *rows = context;
    size_t first = job * ROWS_A_JOB, end = SC_MIN(first + ROWS_A_JOB, rows->samples.rows);
    sc_error ignored;
    rows->read[job] =
        first >= end || sc_traceset_read(rows->set, (sc_range){rows->first + first, rows->first + end},
                                         &(sc_range){0, rows->samples.cols}, 1,
                                         (void *)sc_samples_at(rows->samples, first, 0), &ignored);
}

static bool find_values(sc_traceset *set, const sc_draft *draft, sc_range rows, uint8_t *values) {
    const sc_look *look = &draft->profiling;
    sc_field_id text = sc_target_text_field(draft->target);
    size_t count = sc_range_length(rows), sboxes = sc_target_key_bytes(draft->target);
    uint8_t texts[ROWS * SC_SUBKEYS], keys[ROWS * SC_DRAFT_MAX_KEY];
    uint32_t numbers[SC_DRAFT_MAX_KEY];
    for (uint32_t sbox = 0; sbox < sboxes; sbox++)
        numbers[sbox] = sbox;
    for (size_t row = 0; row < count; row++)
        memcpy(keys + row * look->key_bytes, look->key, look->key_bytes);
    sc_error ignored;
    if (look->key_bytes != sboxes || sc_traceset_describe(set)->fields[text].width != SC_SUBKEYS ||
        !sc_traceset_read_field(set, text, rows, texts, &ignored) ||
        (look->keys_vary && !sc_traceset_read_field(set, SC_FIELD_KEY, rows, keys, &ignored)))
        return false;
    sc_target_values(draft->target, (sc_field){texts, SC_SUBKEYS}, (sc_field){keys, look->key_bytes}, count,
                     numbers, sboxes, values);
    return true;
}

/* As the probe would judge. A sample that is not finite gives no correlation. */
static bool all_leak(const sc_survey *survey) {
    sc_curves curves = sc_survey_curves(survey, SC_TEST_CORRELATION);
    double threshold = sc_survey_threshold(survey, SC_TEST_CORRELATION, 0, FALSE_ALARM);
    for (size_t row = 0; row < curves.rows; row++)
        if (fabsf(curves.values[row * curves.samples + sc_curves_peak(curves, row)]) <= threshold)
            return false;
    return true;
}

static bool leaks_within(sc_traceset *set, const sc_draft *draft, size_t traces, sc_survey *survey) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    size_t stride = info->samples * sc_dtype_size(info->type);
    SC_SCOPED void *room = sc_resize(NULL, ROWS, stride);
    uint8_t values[ROWS * SC_DRAFT_MAX_KEY], rejected[ROWS];
    for (size_t first = 0; first < traces; first += ROWS) {
        sc_range range = {first, SC_MIN(first + ROWS, traces)};
        block rows = {set, {room, info->type, sc_range_length(range), info->samples, stride}, first};
        sc_parallel_for(SC_COUNT(rows.read), read_rows, &rows);
        if (memchr(rows.read, false, sizeof rows.read) || !find_values(set, draft, range, values))
            return false;
        for (size_t row = 0; row < rows.samples.rows; row++)
            rejected[row] = sc_all_zero(sc_samples_at(rows.samples, row, 0), stride);
        sc_survey_add(survey, &(sc_survey_rows){rows.samples, rejected, .values = values, .preview = true});
        if (all_leak(survey))
            return true;
    }
    return false;
}

bool sc_draft_plainly_leaks(const sc_draft *draft, size_t traces) {
    sc_error ignored;
    sc_traceset *set = sc_traceset_open(&draft->profiling.files, &ignored);
    if (!set)
        return false;
    const sc_traceset_info *info = sc_traceset_describe(set);
    sc_survey_plan plan =
        sc_survey_correlation_plan(info->type, info->samples, 0, sc_target_key_bytes(draft->target));
    bool small = ROWS * info->samples * sc_dtype_size(info->type) <= MOST_BYTES;
    sc_survey *survey = small ? sc_survey_new(&plan, &ignored) : NULL;
    bool leaks = survey && sc_survey_next(survey).last_pass && leaks_within(set, draft, traces, survey);
    sc_survey_free(survey);
    sc_traceset_close(set);
    return leaks;
}
