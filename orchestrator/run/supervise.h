/* The engine for one machine: forks a process for each replica and one to collect, and keeps them alive. */
#ifndef SC_RUN_SUPERVISE_H
#define SC_RUN_SUPERVISE_H

#include "orchestrator/run/folder.h"

/* Returns whether the run completed, with none of its processes left. If a signal ended it, *signal_number
 * is that, and `err` has no kind. */
bool sc_supervise(const sc_pipeline *pipeline, const sc_run_folder *folder, bool quiet, int *signal_number,
                  sc_error *err);

#endif
