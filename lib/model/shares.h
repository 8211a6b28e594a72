/* A model of a masked value, from models of its two shares that were fitted with the masks known.
 * The attack needs no masks:  p(window | v) = sum over m of p(m) p(window | mask m) p(window | masked v ^ m).
 */
#ifndef SC_MODEL_SHARES_H
#define SC_MODEL_SHARES_H

#include "model/model.h"

extern const sc_model_kind sc_shares_kind;

/* Takes over two Gaussian models. `mask_counts` has the profiling rows of each class of the mask's model,
 * or is NULL for uniform masks. The caller owns the result. */
sc_model *sc_shares_new(sc_model *mask, sc_model *masked, const double *mask_counts);

#endif
