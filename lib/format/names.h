/* What the name of a file, an array or a column says about it. */
#ifndef SC_FORMAT_NAMES_H
#define SC_FORMAT_NAMES_H

#include "base/samples.h"
#include "format/pool.h"

/* The subject of a name is a field, or one of these. */
enum { SC_SUBJECT_TRACES = SC_FIELD_COUNT, SC_SUBJECT_UNKNOWN };

typedef struct {
    int subject;
    bool profiling, attack; /* it has a word for that role */
    /* Its other words. Names that belong together agree in them: "run2_traces" and "plaintexts-run2", or
     * "Attack_traces/traces" and "Attack_traces/metadata/key". */
    char owner[256];
} sc_name;

sc_name sc_name_of_array(const char *name);
/* Ignores the folders and the extension. */
sc_name sc_name_of_file(const char *path);

/* The part after the last slash, and that part's last dot and what follows, or "". Borrowed. */
const char *sc_leaf(const char *path);
const char *sc_extension(const char *path);
/* The folder that holds it. */
const char *sc_parent(sc_pool *pool, const char *path);

/* As strcmp(), but runs of digits compare as numbers. */
int sc_name_compare(const char *a, const char *b);

#endif
