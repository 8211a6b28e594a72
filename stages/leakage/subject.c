/* Gives each trace of a source its classes, texts and group. */
#include "stages/leakage/leakage.h"

#include "leakage/ttest.h"
#include "stages/common/values.h"

#include <string.h>

enum { TRACES_TO_FIND_FIXED = 128, LEAST_FIXED = 4 };

static bool plan_texts(const sc_subject *subject, sc_error *err) {
    sc_target target = sc_stage_target(subject->stage);
    sc_field_id text = sc_target_text_field(target);
    const char *name = subject->stream->source->name;
    if (text == SC_FIELD_COUNT)
        return sc_refuse(err, "all traces of '%s' load the same key, so no value varies", name);
    if (subject->stream->field_widths[text] != SC_CPA_BYTES)
        return sc_refuse(err, "'%s' has no %s, which the target '%s' needs", name, sc_field_names[text],
                         sc_intermediate_names[target.intermediate]);
    return true;
}

static bool plan_classes(sc_subject *subject, sc_test test, sc_error *err) {
    const sc_stream *stream = subject->stream;
    sc_survey_plan *plan = &subject->plan;
    sc_target target = sc_stage_target(subject->stage);
    plan->sboxes = target.cipher == SC_KEY_LOAD ? stream->key_bytes : sc_target_key_bytes(target);
    if (subject->value == SC_VALUE_LABELS || subject->value == SC_VALUE_MASKS) {
        sc_field_id field = subject->value == SC_VALUE_LABELS ? SC_FIELD_LABEL : SC_FIELD_MASK;
        plan->sboxes = SC_MIN(stream->field_widths[field], (size_t)SC_MAX_KEY_BYTES);
        return sc_bytes_check(stream, field, subject->sboxes, plan->sboxes, err);
    }
    if (subject->value == SC_VALUE_MASKED &&
        !sc_bytes_check(stream, SC_FIELD_MASK, subject->sboxes, plan->sboxes, err))
        return false;
    bool has_keys = stream->source->role == SC_PROFILING && stream->field_widths[SC_FIELD_KEY];
    bool text_will_do = test != SC_TEST_CORRELATION && !plan->by_weight && !plan->extra &&
                        (subject->key.data ? target.cipher == SC_AES128 : stream->source->role == SC_ATTACK);
    plan->by_text = text_will_do;
    if (has_keys && !text_will_do)
        return sc_values_check(stream, subject->sboxes, plan->sboxes, err);
    if (!plan_texts(subject, err))
        return false;
    plan->sboxes = text_will_do ? SC_CPA_BYTES : plan->sboxes;
    return text_will_do || subject->key.data ||
           sc_refuse(err, "the key of '%s' is unknown; give it with 'key'", stream->source->name);
}

static bool plan_cpa(sc_subject *subject, sc_error *err) {
    const sc_stream *stream = subject->stream;
    if (stream->source->role == SC_PROFILING && !subject->key.data)
        return sc_refuse(err, "CPA needs traces of one key, and '%s' has several", stream->source->name);
    return plan_texts(subject, err) &&
           (subject->value != SC_VALUE_MASKED ||
            sc_bytes_check(stream, SC_FIELD_MASK, subject->sboxes, SC_CPA_BYTES, err));
}

static bool find_fixed(sc_subject *subject, sc_error *err) {
    sc_read read = {
        .stream = subject->stream, .positions = {0, TRACES_TO_FIND_FIXED}, .block = TRACES_TO_FIND_FIXED};
    sc_reader *reader = sc_reader_new(subject->stage, &read);
    const sc_batch *batch = sc_reader_next(reader, err);
    bool found = batch && sc_most_frequent_row(batch->fields[subject->grouped_by], batch->rejected,
                                               batch->samples.rows, subject->fixed) >= LEAST_FIXED;
    sc_reader_free(reader);
    if (batch && !found)
        return sc_refuse(err,
                         "'%s' has no groups, and none of its first %s is repeated; give it 'groups', or "
                         "give this stage 'fixed'",
                         subject->stream->source->name, sc_field_names[subject->grouped_by]);
    return found;
}

static bool plan_groups(sc_subject *subject, sc_error *err) {
    const sc_leakage_options *options = sc_stage_options(subject->stage);
    const size_t *widths = subject->stream->field_widths;
    subject->grouped_by = widths[SC_FIELD_GROUP] && !options->fixed.size ? SC_FIELD_GROUP
                          : widths[SC_FIELD_PLAINTEXT]                   ? SC_FIELD_PLAINTEXT
                                                                         : SC_FIELD_CIPHERTEXT;
    if (subject->grouped_by == SC_FIELD_GROUP)
        return true;
    if (widths[subject->grouped_by] != sizeof subject->fixed)
        return sc_refuse(err, "'%s' has neither groups nor plaintexts; give it one of them",
                         subject->stream->source->name);
    if (!options->fixed.size)
        return find_fixed(subject, err);
    memcpy(subject->fixed, options->fixed.data, sizeof subject->fixed);
    return true;
}

bool sc_subject_plan(sc_subject *subject, sc_test test, sc_error *err) {
    sc_survey_plan before = subject->plan;
    bool possible = test == SC_TEST_TTEST ? plan_groups(subject, err)
                    : test == SC_TEST_CPA ? plan_cpa(subject, err)
                                          : plan_classes(subject, test, err);
    if (!possible)
        subject->plan = before;
    return subject->plan.tests[test] = possible;
}

static void add_masks(const sc_subject *subject, const sc_batch *batch, size_t sboxes, uint8_t *values) {
    SC_SCOPED uint8_t *masks = SC_NEW(uint8_t, batch->samples.rows * sboxes);
    sc_batch_bytes(batch, SC_FIELD_MASK, subject->sboxes, sboxes, masks);
    for (size_t i = 0; i < batch->samples.rows * sboxes; i++)
        values[i] ^= masks[i];
}

static uint8_t *make_values(const sc_subject *subject, const sc_batch *batch) {
    size_t rows = batch->samples.rows, sboxes = subject->plan.sboxes;
    uint8_t *values = SC_NEW(uint8_t, rows * sboxes);
    if (subject->value == SC_VALUE_LABELS)
        sc_batch_bytes(batch, SC_FIELD_LABEL, subject->sboxes, sboxes, values);
    if (subject->value == SC_VALUE_TARGET || subject->value == SC_VALUE_MASKED) {
        sc_batch keyed = *batch;
        SC_SCOPED uint8_t *keys = sc_alloc(rows, subject->key.size);
        for (size_t row = 0; subject->key.data && row < rows; row++)
            memcpy(keys + row * subject->key.size, subject->key.data, subject->key.size);
        if (subject->key.data)
            keyed.fields[SC_FIELD_KEY] = (sc_field){keys, subject->key.size};
        sc_batch_values(&keyed, subject->sboxes, sboxes, values);
    }
    if (subject->value == SC_VALUE_MASKS || subject->value == SC_VALUE_MASKED)
        add_masks(subject, batch, sboxes, values);
    return values;
}

static uint8_t *make_extras(const sc_subject *subject, const sc_batch *batch, const uint8_t *texts) {
    sc_target target = sc_stage_target(subject->stage);
    uint8_t *extras = SC_NEW(uint8_t, batch->samples.rows * SC_CPA_BYTES);
    for (size_t at = 0; at < batch->samples.rows * SC_CPA_BYTES; at += SC_CPA_BYTES)
        for (size_t byte = 0; byte < SC_CPA_BYTES; byte++)
            extras[at + byte] = sc_target_extra(target, texts + at, byte);
    if (subject->value == SC_VALUE_MASKED)
        add_masks(subject, batch, SC_CPA_BYTES, extras);
    return extras;
}

static bool sort_into_groups(const sc_subject *subject, const sc_batch *batch, uint8_t *groups,
                             sc_error *err) {
    for (size_t row = 0; row < batch->samples.rows; row++) {
        const uint8_t *given = sc_field_row(batch->fields[subject->grouped_by], row);
        groups[row] = subject->grouped_by == SC_FIELD_GROUP
                          ? *given
                          : memcmp(given, subject->fixed, sizeof subject->fixed) != 0;
        if (batch->rejected[row])
            groups[row] = 2;
        else if (groups[row] > 1)
            return sc_refuse(err, "trace %zu of '%s' is in group %d; the t-test takes groups 0 and 1",
                             batch->first + row, batch->stream->source->name, groups[row]);
    }
    return true;
}

/* Gives false, with no error, where the survey does. */
static bool offer(const sc_subject *subject, sc_survey *survey, const sc_batch *batch, bool preview,
                  bool unscreened, sc_error *err) {
    const sc_survey_plan *plan = &subject->plan;
    sc_field_id text = sc_target_text_field(sc_stage_target(subject->stage));
    const uint8_t *texts = text == SC_FIELD_COUNT ? NULL : batch->fields[text].data;
    SC_SCOPED uint8_t *groups = SC_NEW(uint8_t, batch->samples.rows);
    if (plan->tests[SC_TEST_TTEST] && !sort_into_groups(subject, batch, groups, err))
        return false;
    SC_SCOPED uint8_t *values = plan->sboxes && !plan->by_text ? make_values(subject, batch) : NULL;
    SC_SCOPED uint8_t *extras =
        plan->tests[SC_TEST_CPA] && plan->extra ? make_extras(subject, batch, texts) : NULL;
    sc_range columns = {batch->offsets[0],
                        batch->offsets[0] + sc_range_length(sc_survey_next(survey).samples)};
    sc_samples samples = sc_samples_part(batch->samples, (sc_range){0, batch->samples.rows}, columns);
    return sc_survey_add(survey, &(sc_survey_rows){samples, batch->rejected, texts, extras, values, groups,
                                                   batch->last, preview, unscreened});
}

bool sc_subject_add(const sc_subject *subject, sc_survey *survey, sc_reader *reader, const sc_batch *batch,
                    bool preview, sc_error *err) {
    if (sc_survey_next(survey).trusting) {
        sc_error ignored; /* screening may reject the trace at fault */
        if (offer(subject, survey, batch, preview, true, &ignored))
            return true;
        sc_reader_screen(reader);
    }
    return offer(subject, survey, batch, preview, false, err);
}
