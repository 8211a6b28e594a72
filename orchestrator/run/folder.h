/* A run's folder, which one process at a time works in. */
#ifndef SC_RUN_FOLDER_H
#define SC_RUN_FOLDER_H

#include "runtime/pipeline.h"

#include <jansson.h>

typedef struct {
    char *path, *state;
    int lock; /* held by this process and its children */
} sc_run_folder;

/* `given`, or if that is NULL, runs/ plus the pipeline's name. The caller frees it. */
char *sc_run_folder_path(const sc_pipeline *pipeline, const char *given);

/* Makes or takes over the folder, and leaves in it the pipeline and a result that says "running".
 * Only files that a run wrote are ever replaced or removed. */
bool sc_run_folder_open(sc_run_folder *folder, const sc_pipeline *pipeline, const char *path, bool fresh,
                        sc_error *err);
void sc_run_folder_close(sc_run_folder *folder);

/* Marks a folder as a run's, for a command that writes its own files there first. Refuses one that holds
 * somebody else's files under a run's names. */
bool sc_run_folder_claim(const char *path, sc_error *err);

/* Whether a run is at work there now. */
bool sc_run_folder_in_use(const char *path);

/* Tells the run there to stop, and waits until it is gone. The word is a file, so that it also reaches a
 * run in a container or on another machine. */
bool sc_run_folder_stop(const char *path, sc_error *err);
bool sc_run_folder_told_to_stop(const sc_run_folder *folder);

/* Writes STAGE/name, remembering it as a run's file. */
bool sc_run_folder_write(const sc_run_folder *folder, const char *stage, const char *name, const void *data,
                         size_t size, sc_error *err);

/* result.json, in which a run that died without a word is "interrupted". */
json_t *sc_result_load(const char *folder, sc_error *err);

#endif
