/* Alignment in steps. Each step finds its reference in the trace as the earlier steps left it, and shifts
 * the trace, or one range of it, so that the match lies where the reference does:
 *
 *     aligned[i] = trace[i + the sum of the shifts of the steps that apply to sample i]
 *
 * A positive shift means that the trace was late. */
#ifndef SC_ALIGN_ALIGNMENT_H
#define SC_ALIGN_ALIGNMENT_H

#include "align/match.h"

/* Ranges count aligned samples. `search` holds `reference`. */
typedef struct {
    sc_range reference, search;
    sc_range applies_to; /* empty for the whole trace */
    double min_correlation;
} sc_align_step;

typedef struct sc_alignment sc_alignment;

/* references[s] points to the samples of step s's reference. Borrows the steps. The caller releases the
 * result with sc_alignment_free(), which accepts NULL. */
sc_alignment *sc_alignment_new(const sc_align_step *steps, size_t count, const void *const *references,
                               sc_dtype type, sc_error *err);
void sc_alignment_free(sc_alignment *alignment);

/* The samples of a trace of that length that a step may have to search, and those that may end up in
 * `wanted`. Neither is empty. */
sc_range sc_alignment_searched(const sc_alignment *alignment, size_t step, size_t samples);
sc_range sc_alignment_origin(const sc_alignment *alignment, sc_range wanted, size_t samples);

/* Borrowed: the samples `range` of one trace. */
typedef struct {
    const void *data;
    sc_dtype type;
    sc_range range;
} sc_stretch;

/* One thread's work on one trace after another. */
typedef struct {
    const sc_alignment *alignment;
    ptrdiff_t *shifts;    /* by step */
    double *correlations; /* by step; NaN where all that was searched is flat or outside the trace */
    void **scratch;
} sc_aligner;

sc_aligner sc_aligner_start(const sc_alignment *alignment);
void sc_aligner_end(sc_aligner *aligner);

/* Runs the steps on a trace, given what sc_alignment_searched() names for each. Stops at the first whose
 * correlation is too low, and returns how many passed. */
size_t sc_aligner_find(sc_aligner *aligner, const sc_stretch *searched);

/* The rest is about the last trace, which passed all steps. */

/* Whether every sample of `wanted` comes from inside a trace of that length. */
bool sc_aligner_covers(const sc_aligner *aligner, sc_range wanted, size_t samples);

/* Writes the aligned samples `wanted`, given what sc_alignment_origin() names. Those from beyond an end
 * of the trace repeat the sample at that end; returns how many do. */
size_t sc_aligner_copy(const sc_aligner *aligner, sc_stretch origin, sc_range wanted, void *out);

#endif
