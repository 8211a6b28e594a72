/* Traces on disk, with their plaintexts and keys, behind one interface for every format. Files are
 * recognised by content and read in bounded memory. */
#ifndef SC_FORMAT_TRACESET_H
#define SC_FORMAT_TRACESET_H

#include "base/error.h"
#include "base/samples.h"

typedef struct sc_traceset sc_traceset;

/* Where the user says that a field is. All zero: look for it by its usual names and places. */
typedef struct {
    const char *path; /* a file or a glob; NULL for the trace file itself */
    const char *name; /* of an array in that file */
    sc_range bytes;   /* of each row; empty for all */
} sc_field_place;

/* What a raw binary file does not say about itself. */
typedef struct {
    sc_dtype type;
    size_t samples; /* 0: the file is not raw */
    bool big_endian;
    size_t header;        /* bytes before the first trace */
    size_t before, after; /* bytes around each trace; those before make the array "data" */
} sc_raw_layout;

typedef enum { SC_TRACES_GUESSED, SC_TRACES_IN_ROWS, SC_TRACES_IN_COLUMNS } sc_orientation;

/* Only `path` is needed. All is borrowed until the set is closed. */
typedef struct {
    const char *path;    /* a file, a project, a folder or a glob */
    const char *dataset; /* the array of samples, where a file has several */
    bool attack;         /* of a file with a profiling group and an attack group, take the latter */
    sc_orientation orientation;
    sc_raw_layout raw;
    sc_field_place fields[SC_FIELD_COUNT];
    unsigned unsought; /* 1 << field for each that is read only if its place is given */
    bool key_known;    /* so look for none in other files */
    bool uneven;       /* where counts or lengths disagree, take the least in place of refusing */
    /* For a folder that is still growing: what sc_paths_find() gave, of which only so many are opened. */
    const struct sc_paths *listed;
    size_t listed_count;
} sc_traceset_options;

typedef struct {
    size_t width;      /* bytes a trace; 0 if absent */
    const char *where; /* for the user: "textins.npy", "/metadata/key" */
    bool sought;       /* found by its name or by custom, not placed by the user */
} sc_field_info;

typedef struct {
    const char *reason; /* "spare rows", "disabled segments", "repeated segments" */
    size_t traces;
} sc_left_out;

typedef struct {
    const char *format;  /* "npy", "trs", "ets", "ascad", ... */
    const char *dataset; /* the name of the array of samples; "" if the format has none */
    size_t files, traces, samples;
    size_t axes[2]; /* of a three-dimensional array, the two lengths that make up `samples`; else 0 */
    sc_dtype type;
    bool has_roles; /* the file has both a profiling group and an attack group */
    sc_field_info fields[SC_FIELD_COUNT];
    sc_left_out *left_out; /* present in the files, but not among `traces` */
    size_t left_out_count;
    const char **notes; /* guesses and oddities that the user should know of */
    size_t note_count;
    const char **arrays; /* each array in the first file: "name (rows x columns type)" */
    size_t array_count;
    const char **paths; /* of every file that is read */
    size_t path_count;
} sc_traceset_info;

/* The caller releases the set with sc_traceset_close(), which accepts NULL. */
sc_traceset *sc_traceset_open(const sc_traceset_options *options, sc_error *err);
void sc_traceset_close(sc_traceset *set);
/* The same for traces in memory, which are borrowed. `where` names the fields' place in messages. */
sc_traceset *sc_traceset_borrow(sc_samples samples, const sc_field fields[SC_FIELD_COUNT], const char *where);

/* Borrowed from the set. */
const sc_traceset_info *sc_traceset_describe(const sc_traceset *set);
/* Of the path, size and time of every file that the set reads. */
uint64_t sc_traceset_fingerprint(const sc_traceset *set);

/* Reading is safe from any thread. Rows and spans must lie inside the set. */

/* Writes each row's spans side by side, in the set's type, with no padding. */
bool sc_traceset_read(sc_traceset *set, sc_range rows, const sc_range *spans, size_t span_count,
                      void *samples, sc_error *err);
/* Writes the field's width in bytes for each row. */
bool sc_traceset_read_field(sc_traceset *set, sc_field_id field, sc_range rows, uint8_t *bytes,
                            sc_error *err);

/* The path of the trace file that holds a row, borrowed, and all the rows that it holds. */
const char *sc_traceset_file_at(const sc_traceset *set, size_t row, sc_range *rows);

/* Whole rows in a file, in the set's type and aligned to it. */
typedef struct {
    const char *path; /* borrowed from the set */
    size_t offset, stride;
    const uint8_t *data; /* the first row, where the set has mapped it */
} sc_plain_rows;

/* False if these rows do not lie so: they are compressed, transposed or in several files. */
bool sc_traceset_locate(const sc_traceset *set, sc_range rows, sc_plain_rows *plain);

/* Sets *row to the first of `rows` whose field differs from that of rows.first, or to rows.end. */
bool sc_traceset_first_change(sc_traceset *set, sc_field_id field, sc_range rows, size_t *row, sc_error *err);

/* The trace files that a path stands for, in numeric order ("2" before "10"): itself, a glob's matches, or
 * a folder's files less hidden ones and those named like plaintexts or keys. There may be none. */
typedef struct sc_paths {
    char **items;
    size_t count;
} sc_paths;

bool sc_paths_find(const char *path, sc_paths *paths, sc_error *err);
void sc_paths_free(sc_paths *paths);

#endif
