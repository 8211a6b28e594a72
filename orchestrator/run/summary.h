#ifndef SC_RUN_SUMMARY_H
#define SC_RUN_SUMMARY_H

#include <jansson.h>
#include <stdio.h>

/* Writes a run's result for an evaluator to read: the traces, each attack's rank, the notes and the
 * verdict. It never shows a key. */
void sc_summary_print(FILE *out, json_t *result);

#endif
