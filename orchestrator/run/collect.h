/* The part of the orchestrator that starts nothing: it follows the stages, wherever they run, and fills
 * the run's folder. */
#ifndef SC_RUN_COLLECT_H
#define SC_RUN_COLLECT_H

#include "orchestrator/run/folder.h"
#include "orchestrator/run/run.h"
#include "runtime/placement.h"

#include <stdatomic.h>

/* For whoever restarts stages. Any may be NULL; they are called from any thread. */
typedef struct {
    void (*on_silence)(void *context, size_t place); /* it has not answered for a long time */
    void (*on_commit)(void *context);                /* some stage has got further */
    void (*on_stop)(void *context); /* the user said `stop`, and there is no live source to end */
    void *context;
    const atomic_int *leave; /* once this is not 0, sc_collect() fails with no error */
} sc_collect_hooks;

/* Returns when every stage has committed its last result, or one has failed. It leaves result.json
 * "running", and threads behind it, so a process calls it once. */
bool sc_collect(const sc_placement *placement, const sc_run_folder *folder, bool quiet,
                sc_collect_hooks hooks, sc_error *err);

/* Gives result.json its last status and writes the report. A failure is the one in `err`, and makes this
 * return NULL too. The caller releases the result. */
json_t *sc_conclude(const sc_run_folder *folder, const sc_run_settings *settings, bool complete,
                    sc_error *err);

#endif
