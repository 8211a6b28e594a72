/* What the parts of the leakage stage share. */
#ifndef SC_STAGES_LEAKAGE_H
#define SC_STAGES_LEAKAGE_H

#include "leakage/survey.h"
#include "runtime/stage.h"

typedef enum {
    SC_VALUE_AUTO,
    SC_VALUE_TARGET,
    SC_VALUE_MASKED,
    SC_VALUE_MASKS,
    SC_VALUE_LABELS
} sc_tested_value;

typedef struct {
    SC_LIST(int) tests; /* sc_test */
    int value;          /* sc_tested_value */
    int labels;         /* 1 for Hamming weights */
    sc_bytes fixed;
    double alpha;
} sc_leakage_options;

/* One source, and how it is tested. */
typedef struct {
    sc_stage *stage;
    const sc_stream *stream;
    sc_survey_plan plan;
    sc_tested_value value;
    uint32_t sboxes[SC_MAX_KEY_BYTES];
    sc_bytes key;           /* of an attack source, where the classes need it */
    sc_field_id grouped_by; /* the groups, or the field in which `fixed` marks group 0 */
    uint8_t fixed[SC_CPA_BYTES];
    bool leads[SC_TEST_COUNT]; /* it is the first source of that test, whose file has the plain name */
} sc_subject;

/* Adds a test to the subject's plan, or refuses with what the source lacks for it. */
bool sc_subject_plan(sc_subject *subject, sc_test test, sc_error *err);
/* Adds the batch that the reader has just given. */
bool sc_subject_add(const sc_subject *subject, sc_survey *survey, sc_reader *reader, const sc_batch *batch,
                    bool preview, sc_error *err);

/* Writes each test's file, peaks and verdict. Refuses a final result that shows that nothing was tested. */
bool sc_subject_report(const sc_subject *subject, const sc_survey *survey, bool final, sc_error *err);

#endif
