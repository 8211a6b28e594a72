/* What the orchestrator last heard from the stages, and the two documents that it makes of that. */
#ifndef SC_RUN_VIEW_H
#define SC_RUN_VIEW_H

#include "proto/stage.pb-c.h"
#include "runtime/ledger.h"
#include "runtime/placement.h"

#include <jansson.h>

/* Of one replica. Through a restart it keeps what was known before. */
typedef struct {
    Sc__Status *status; /* NULL until the first answer */
    json_t *report;
    char *resumption;
    size_t restarts;
    sc_ledger *ledgers; /* one for each of the node's routes, */
    size_t *totals;     /* as are these */
} sc_view;

typedef struct {
    const sc_placement *placement;
    sc_view *views; /* one for each place */
} sc_views;

sc_view *sc_view_of(sc_views views, const sc_node *node, size_t replica);

/* result.json, with the status "running". */
json_t *sc_result_build(sc_views views);

/* state/status.json. Rates come from the one before, which may be NULL. */
json_t *sc_status_build(sc_views views, const json_t *result, const json_t *before);

#endif
