/* What was found in a set of trace files, as `inspect` and the ingest stage both report it. */
#ifndef SC_STAGES_TRACESET_JSON_H
#define SC_STAGES_TRACESET_JSON_H

#include "format/traceset.h"

#include <jansson.h>

/* {"format", "dataset", "samples", "dtype", "present", "left_out": {REASON: N}, "fields": {NAME: {"bytes",
 * "from"}}}. The caller releases it. */
json_t *sc_traceset_json(const sc_traceset_info *info);

#endif
