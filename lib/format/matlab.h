/* Where the variables of a MATLAB file of level 4 or 5 lie, which matio keeps to itself. */
#ifndef SC_FORMAT_MATLAB_H
#define SC_FORMAT_MATLAB_H

#include "format/contents.h"

typedef struct {
    const sc_blob *blob; /* the variable, inflated if need be */
    /* Of a plain matrix, its real part. The stored type can be narrower than the variable's class. */
    sc_element element;
    size_t offset, size;
} sc_matlab_entry;

/* Appends one entry for each variable, in the file's order, and sets the format. The caller frees the list.
 */
bool sc_matlab_locate(sc_contents *contents, const sc_blob *blob, sc_matlab_entry **entries, size_t *count,
                      sc_error *err);

/* From a level 5 type code. Invalid if that is neither a number nor a character. */
sc_element sc_matlab_element(size_t type, bool big_endian);

#endif
