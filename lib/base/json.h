/* Small additions to Jansson. */
#ifndef SC_BASE_JSON_H
#define SC_BASE_JSON_H

#include "base/error.h"

#include <jansson.h>

/* How results are written. */
#define SC_JSON_STYLE (JSON_INDENT(1) | JSON_REAL_PRECISION(15))

/* A string from any bytes, such as a file name. If they are not UTF-8, each past ASCII becomes '?'. */
json_t *sc_json_text(const char *text);

/* Follows member names, which end with NULL, from `value`. The result is borrowed; NULL if any is absent. */
json_t *sc_json_at(const json_t *value, ...) __attribute__((sentinel));

/* A member that is a number, or else 0. */
static inline double sc_json_number(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

/* A member that is a string, borrowed, or else "". */
static inline const char *sc_json_string(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

/* A number, or null if it is not finite. */
json_t *sc_json_measure(double value);

/* "0, 3, 4", from a JSON array of numbers. The caller frees it. */
char *sc_number_list(const json_t *numbers);

/* FOLDER/name. The caller releases what is loaded. */
json_t *sc_json_load(const char *folder, const char *name, sc_error *err);
bool sc_json_store(const char *folder, const char *name, const json_t *value, sc_error *err);

#endif
