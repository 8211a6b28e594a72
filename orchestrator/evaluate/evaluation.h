/* From trace files to a verdict. Short probing runs settle the target, the alignment and, if it is unknown,
 * the profiling key; then the real run follows, and what was learnt on the way joins its result. */
#ifndef SC_EVALUATE_EVALUATION_H
#define SC_EVALUATE_EVALUATION_H

#include "base/memory.h"
#include "orchestrator/evaluate/draft.h"
#include "orchestrator/run/run.h"

enum { SC_SUBKEYS = 16 };

/* What the first profiling traces showed, under one target and alignment. */
typedef struct {
    size_t traces;
    size_t leaking, sboxes;
    double strength;              /* the mean of the S-boxes' peaks, as multiples of the threshold */
    uint8_t best_key[SC_SUBKEYS]; /* by CPA, if the key is unknown */
} sc_probe;

typedef struct {
    sc_draft draft;
    const char *folder, *serve;
    bool target_given;
    sc_probe probe; /* of the draft as it stands */

    bool key_by_cpa;
} sc_evaluation;

/* Runs the text as FOLDER/pipeline.yaml. The caller releases the result. */
json_t *sc_evaluation_run(const char *text, const sc_run_settings *settings, sc_error *err);

/* Whether every S-box correlates with the draft's target, under the known key, within the first `traces`
 * profiling traces. False if in any doubt, or on any error, which a run then reports. */
bool sc_draft_plainly_leaks(const sc_draft *draft, size_t traces);

/* Changes the draft to what the probes say is best. */
bool sc_evaluation_probe(sc_evaluation *evaluation, sc_error *err);

/* For sc_run_settings.finish, with the evaluation as context: adds "findings". */
void sc_evaluation_conclude(json_t *result, void *context);

#endif
