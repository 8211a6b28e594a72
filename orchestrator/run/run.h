/* A whole run on this machine: the folder, a process for each stage, and one that collects results. */
#ifndef SC_RUN_RUN_H
#define SC_RUN_RUN_H

#include "runtime/pipeline.h"

#include <jansson.h>

typedef struct {
    const char *folder; /* NULL for runs/ plus the pipeline's name */
    bool fresh;         /* discard the folder's earlier work */
    bool quiet;         /* no progress */
    const char *serve;  /* the address of a dashboard, or NULL */
    /* May add to a complete result before it is written and the report made from it. */
    void (*finish)(json_t *result, void *context);
    void *context;
} sc_run_settings;

/* Returns result.json's content, which the caller releases. It forks, so the caller must have no other
 * threads running; it can be called again and again. After a signal it stops every process, marks the run
 * interrupted and exits with 128 + the signal. */
json_t *sc_run(const sc_pipeline *pipeline, const sc_run_settings *settings, sc_error *err);

/* Leaves the run to a daemon, once its sources have started. A failure has been told already. */
bool sc_run_detached(const sc_pipeline *pipeline, const sc_run_settings *settings, sc_error *err);

#endif
