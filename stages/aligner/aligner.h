/* What the parts of the aligner share. */
#ifndef SC_STAGES_ALIGNER_H
#define SC_STAGES_ALIGNER_H

#include "align/alignment.h"
#include "runtime/stage.h"

typedef struct {
    SC_LIST(sc_align_step) steps;
    sc_range must_cover;
} sc_aligner_options;

typedef struct {
    sc_alignment *alignment;
} sc_aligner_data;

/* First what each step searches, then where each span comes from. */
void sc_aligner_needs(sc_stage *stage, const sc_request *request, sc_ranges *ranges);
bool sc_aligner_process(sc_stage *stage, const sc_request *request, const sc_batch *in, sc_output *out,
                        sc_error *err);

/* One thread's work on one request. */
typedef struct {
    sc_aligner aligner;
    size_t steps;
    sc_ranges needed;
    sc_stretch *held; /* of the trace in hand, by needed range */
} sc_aligner_work;

sc_aligner_work sc_aligner_work_start(sc_stage *stage, const sc_request *request);
void sc_aligner_work_end(sc_aligner_work *work);
/* Takes a row of a batch of the needed ranges in hand, and returns how many steps it passed. */
size_t sc_aligner_work_find(sc_aligner_work *work, const sc_batch *in, size_t row);

/* What the steps search, or as much of it as a plot can show. */
sc_range sc_aligner_preview_range(const sc_aligner_options *options);

/* Writes the source's preview files. Refuses, with the correlations seen, if nearly no trace passes. */
bool sc_aligner_trial(sc_stage *stage, const sc_node *source, sc_error *err);

#endif
