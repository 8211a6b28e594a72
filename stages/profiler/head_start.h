/* Lets runs on the first traces of one source share their sums. The run on all of them leaves its sums at a
 * few ends of chunks, and each later one goes on from the last that it reaches, as if from a checkpoint. So
 * no bit of its result changes. */
#ifndef SC_STAGES_PROFILER_HEAD_START_H
#define SC_STAGES_PROFILER_HEAD_START_H

#include "stages/profiler/gaussian.h"

typedef struct {
    const char *folder; /* which exists, and serves one source, its windows and their labels */
    bool leads;         /* this is the run on all traces */

    size_t skipped; /* traces that this run did not have to read */
    double pace;    /* of the leading run: processor seconds to read and sum a trace */
} sc_head_starts;

/* For the one profiler of this process, before it runs. Borrows them, and fills in what it learns. */
void sc_head_starts_use(sc_head_starts *given);

/* Without head starts, these two do nothing. */

/* Before the pass. May fill the empty sums, and then enters their traces in the stage's ledger. */
bool sc_head_start_take(const sc_layout *layout, sc_sums *sums, sc_error *err);
/* After each chunk, with all the sums so far. */
bool sc_head_start_leave(const sc_layout *layout, const sc_sums *sums, sc_error *err);

#endif
