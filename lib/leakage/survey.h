/* Several tests of one set of whole traces, sharing the passes over it and, where they can, the sums. Long
 * traces take several passes, each over one range of samples, so that memory stays bounded. */
#ifndef SC_LEAKAGE_SURVEY_H
#define SC_LEAKAGE_SURVEY_H

#include "leakage/cpa.h"

typedef enum {
    SC_TEST_SNR,
    SC_TEST_SOST,
    SC_TEST_TTEST,
    SC_TEST_CPA,
    SC_TEST_CORRELATION, /* with the Hamming weight of the known value */
    SC_TEST_COUNT
} sc_test;
extern const char *const sc_test_names[SC_TEST_COUNT + 1]; /* ends with NULL */

typedef struct {
    bool tests[SC_TEST_COUNT];
    sc_dtype type;
    size_t samples;
    size_t traces; /* 0 if not known yet */
    size_t sboxes; /* of SNR, SOST and correlation */
    /* SNR and SOST go by text byte: under one key, known or not, that sorts traces as the value does. */
    bool by_text;
    bool by_weight;       /* or by the Hamming weight of the value */
    const uint8_t *table; /* of CPA */
    bool extra;           /* whether its value has an extra byte */
    bool compact;         /* by weight, without room for 256 classes, which stored sums have */
} sc_survey_plan;

/* The fastest plan for correlation alone. */
sc_survey_plan sc_survey_correlation_plan(sc_dtype type, size_t samples, size_t traces, size_t sboxes);

typedef struct sc_survey sc_survey;

/* Refuses a plan that cannot fit in memory. The caller releases the result with sc_survey_free(). */
sc_survey *sc_survey_new(const sc_survey_plan *plan, sc_error *err);
void sc_survey_free(sc_survey *survey);
/* Shows all that must be kept. A new survey of the same plan that is
 * overwritten with it goes on to the same bits. */
void sc_survey_state(sc_survey *survey, sc_state_visitor *visit, void *context);

/* What it wants next. */
typedef struct {
    sc_range samples; /* empty once it has finished */
    size_t position;
    size_t block; /* batches end at multiples of this */
    bool last_pass;
    bool trusting; /* it can take samples that are `unscreened` */
} sc_survey_need;

sc_survey_need sc_survey_next(const sc_survey *survey);

/* The next traces, up to the end of their block. What no test of the plan uses may be NULL. */
typedef struct {
    sc_samples samples;
    const uint8_t *rejected;       /* one flag a row */
    const uint8_t *texts, *extras; /* SC_CPA_BYTES a row */
    const uint8_t *values;         /* the class of each S-box, unless they go by text */
    const uint8_t *groups;         /* 0, 1, or more for neither, as for every rejected row */
    bool last;                     /* of this pass */
    bool preview;                  /* bring the curves up to date, as the end of a pass does */
    bool unscreened;               /* samples may be NaN or infinite */
} sc_survey_rows;

/* False, and nothing is changed, if the rows are unscreened and must be screened first. */
bool sc_survey_add(sc_survey *survey, const sc_survey_rows *rows);

/* One test's statistic at every sample, borrowed from the survey: a row for each S-box, or each order. */
typedef struct {
    const float *values;
    size_t rows, samples;
    size_t traces; /* the fewest that a pass has used */
    size_t groups[2];
} sc_curves;

sc_curves sc_survey_curves(const sc_survey *survey, sc_test test);

/* The mean trace, where the plan has correlation. */
const double *sc_survey_means(const sc_survey *survey);

/* The magnitude in that row that noise alone exceeds, at any sample of any row, with probability at most
 * `alpha` (Bonferroni). Infinite with too few traces, and for SOST, which has no such law. */
double sc_survey_threshold(const sc_survey *survey, sc_test test, size_t row, double alpha);

/* CPA's scores of the traces before a position. */
typedef struct {
    size_t position, traces;
    double scores[SC_CPA_SCORES];
} sc_cpa_rung;

/* The rungs that are complete, borrowed until the next call that changes the survey. Once it has finished,
 * the last is of all traces. */
const sc_cpa_rung *sc_survey_rungs(const sc_survey *survey, size_t *count);

#endif
