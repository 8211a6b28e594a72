/* --set PATH=VALUE */
#ifndef SC_PIPELINE_CHANGE_H
#define SC_PIPELINE_CHANGE_H

#include "orchestrator/pipeline/tree.h"

/* The dotted path starts at a stage or else at the top of the pipeline. The value is YAML; null
 * removes an option or a stage. */
void sc_pipeline_change(sc_yaml *root, const char *change, sc_problems *problems);

#endif
