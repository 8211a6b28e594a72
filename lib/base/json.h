/* Small additions to Jansson. */
#ifndef SC_BASE_JSON_H
#define SC_BASE_JSON_H

#include <jansson.h>

/* A string from any bytes, such as a file name. If they are not UTF-8, each past ASCII becomes '?'. */
json_t *sc_json_text(const char *text);

/* Follows member names, which end with NULL, from `value`. The result is borrowed; NULL if any is absent. */
json_t *sc_json_at(const json_t *value, ...) __attribute__((sentinel));

#endif
