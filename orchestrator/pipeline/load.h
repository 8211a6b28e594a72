/* From a YAML file to a checked pipeline. */
#ifndef SC_PIPELINE_LOAD_H
#define SC_PIPELINE_LOAD_H

#include "orchestrator/pipeline/problems.h"
#include "runtime/stage.h"

extern const sc_stage_def *const sc_stage_defs[]; /* ends with NULL */

/* NULL if there is no such type. The caller frees *advice, which says what might have been meant. */
const sc_stage_def *sc_stage_def_find(const char *type, char **advice);

/* The options at the top of a pipeline; those that every stage, and every source, takes. */
extern const sc_option sc_pipeline_options[], sc_common_options[], sc_source_options[];

/* Applies each "STAGE.OPTION=VALUE" of `changes`, then checks everything. Problems go to stderr, all at
 * once, and the error says how many there were. The caller owns the pipeline. */
sc_pipeline *sc_pipeline_load(const char *path, const char *const *changes, size_t change_count,
                              sc_error *err);

/* The same for the text of the file at `path`. NULL if there are problems, which it leaves unprinted. */
sc_pipeline *sc_pipeline_parse(const char *text, size_t size, const char *path, sc_words changes,
                               sc_problems *problems);
void sc_pipeline_free(sc_pipeline *pipeline); /* accepts NULL */

/* The pipeline as run: defaults and full paths filled in. Without `keys`, each is replaced by a word
 * that says so. The caller frees the text; NULL if a path is not UTF-8. */
char *sc_pipeline_text(const sc_pipeline *pipeline, bool keys);

#endif
