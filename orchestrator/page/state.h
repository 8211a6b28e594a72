/* What the page is given of a run's folder. */
#ifndef SC_PAGE_STATE_H
#define SC_PAGE_STATE_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* {"name", "version", "result", "progress", "pipeline"}; what the folder lacks is left out. The caller
 * releases it. */
json_t *sc_page_state(const char *folder, bool keys);

/* Changes whenever a file that is plotted does. */
uint64_t sc_page_curves_stamp(const char *folder);

/* Writes those files as a JSON object, by "STAGE/NAME", each thinned to at most a quarter of a million
 * values:
 *     {"rows", "samples", "step", "low", "high", "codes", "owners"}
 * `codes` is hex for 16-bit little-endian numbers, row by row: 0 to 65534 span low to high, and 65535 is a
 * gap. Value i of a row is at sample i * step; with a step above 1, each pair is the extremes of its
 * samples. With `owners`, many rows were folded into one: the largest in magnitude, and which it was. */
void sc_page_write_curves(const char *folder, FILE *out);

/* Both as one JSON object, {"state", "stamp", "curves"}, without the curves if they are still those of
 * `known_stamp`. It is safe inside an HTML script element. */
void sc_page_write_data(const char *folder, const json_t *state, const char *known_stamp, FILE *out);

/* The whole page, with that data in it. */
void sc_page_write_html(const char *folder, const json_t *state, FILE *out);

/* The state in Prometheus's text format. */
void sc_page_write_metrics(const json_t *state, FILE *out);

#endif
