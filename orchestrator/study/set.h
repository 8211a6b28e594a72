/* The run of one profiling set. It is an ordinary run, with the same folder and stored state, but its stages
 * are threads of one process and work one after another. That costs far less to start, and shows what the
 * profiler alone has cost. */
#ifndef SC_STUDY_SET_H
#define SC_STUDY_SET_H

#include "runtime/pipeline.h"
#include "stages/profiler/head_start.h"

typedef struct {
    sc_pipeline *pipeline;
    const sc_node *profiler;
    char *folder;
    bool fresh;
    sc_head_starts head_starts; /* none without a folder; one that does not lead is given the pace */

    double seconds; /* of processor time, to read the profiling traces and fit */
    sc_error error; /* none if the folder holds a complete result */
} sc_set;

/* Runs the sets, several at a time, beginning in order. It forks, so the caller must have no other threads.
 */
void sc_sets_run(sc_set *sets, size_t count);

#endif
