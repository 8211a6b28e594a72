/* Windows whose leakage is too faint to be seen, or absent. Attacked like the others, they would give
 * confident nonsense that buries the key. Left unknown, they would hide leakage that many attack traces bring
 * out. So they borrow a model, weakened to what their profiling traces make likely. */
#ifndef SC_MODEL_FAINT_H
#define SC_MODEL_FAINT_H

#include "model/model.h"

/* How a window answers to a model: the sum over its rows of how far the true value scores above the others,
 * and the variance of that sum without leakage. */
typedef struct {
    double rows, margin, variance;
} sc_response;

/* Starts as {0}. */
typedef struct {
    double own, counts[SC_VALUES], sums[SC_VALUES], squares[SC_VALUES];
} sc_response_sums;

/* `likelihoods` is one row of sc_model_score(). */
void sc_response_add(sc_response_sums *sums, const float *likelihoods, uint8_t value);
sc_response sc_response_of(const sc_response_sums *sums);

typedef struct {
    bool heard;            /* it answers beyond chance */
    double gain;           /* its expected leakage, as a share of the model's */
    size_t telling_traces; /* from so many attack traces on, it is worth attacking; 0 for never */
} sc_faint_leakage;

/* Judges them together, since one that leaks makes that likelier of the others. */
void sc_judge_faint(const sc_response *responses, size_t count, sc_faint_leakage *found);

#endif
