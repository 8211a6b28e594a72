/* Progress on stderr: a table that is redrawn on a terminal, and now and then a plain line elsewhere. */
#ifndef SC_RUN_PROGRESS_H
#define SC_RUN_PROGRESS_H

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
    bool quiet, terminal;
    double started, next_line;
    char *last_line;
} sc_progress;

void sc_progress_start(sc_progress *progress, bool quiet);
/* `status` is the content of state/status.json. */
void sc_progress_show(sc_progress *progress, json_t *status);
/* A line that stays. */
void sc_progress_say(sc_progress *progress, const char *format, ...) SC_PRINTF(2);
void sc_progress_clear(sc_progress *progress);

/* The table alone, as `status` shows it. */
void sc_progress_table(FILE *out, json_t *status);

#endif
