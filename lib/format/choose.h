/* Which of a file's arrays are the traces and the fields, and which way round they lie. */
#ifndef SC_FORMAT_CHOOSE_H
#define SC_FORMAT_CHOOSE_H

#include "format/contents.h"

/* The array of that name or, failing that, the only one whose name ends so. */
bool sc_choose_named(const sc_array *arrays, size_t count, const char *name, sc_array *chosen, sc_error *err);

/* The named array; else the one named like traces, of the role if there are several; else by far the largest.
 */
bool sc_choose_samples(const sc_array *arrays, size_t count, const char *name, bool attack, sc_array *chosen,
                       sc_error *err);
bool sc_choose_has_roles(const sc_array *arrays, size_t count);

/* The array whose name says that it is this field of those samples; NULL if there is none. */
const sc_array *sc_choose_field(const sc_array *arrays, size_t count, sc_field_id field, const char *samples);

/* From a file that the user gave for the field. */
bool sc_choose_lone_field(const sc_contents *contents, sc_field_id field, sc_array *chosen, sc_error *err);

/* How many traces an array of this field is for, whichever way it lies; 0 if it does not tell. */
size_t sc_choose_trace_count(const sc_array *array, sc_field_id field);

/* Lays the array with a row for each of `traces` (0 if unknown), where its shape allows. `turned` says that
 * the samples beside it were in columns, and `raw` that its file has no shape of its own. */
sc_array sc_choose_field_shape(sc_array array, sc_field_id field, size_t traces, bool turned, bool raw);

/* "name (rows x columns type)". The caller frees it. */
char *sc_array_summary(const sc_array *array);

#endif
