/* `windows: auto`. */
#ifndef SC_STAGES_POOLER_AUTO_H
#define SC_STAGES_POOLER_AUTO_H

#include "runtime/stage.h"

/* Finds the windows of those of `wanted->sboxes` that leak in the first traces of the reference source, or
 * loads the ones found before. Fails if none does. The result lives as long as the process. */
bool sc_pooler_find_windows(sc_stage *stage, const sc_stream *stream, const sc_windows *wanted,
                            sc_windows *found, sc_error *err);

#endif
