/* What one file holds: named arrays. Each format has one reader that lists them; which of them are the
 * traces, the plaintexts and the keys is decided elsewhere, in the same way for all. */
#ifndef SC_FORMAT_CONTENTS_H
#define SC_FORMAT_CONTENTS_H

#include "format/array.h"
#include "format/traceset.h"

/* Text cannot say what it is for, and "10" may be ten or sixteen. */
typedef enum {
    SC_WANT_TRACES,
    SC_WANT_TABLE,  /* numbers, kept in their shape */
    SC_WANT_BLOCKS, /* bytes, as often hex as decimal */
    SC_WANT_LABELS, /* bytes, decimal unless plainly hex */
} sc_want;

typedef struct {
    sc_want want;
    bool uneven;
    sc_raw_layout raw;
    sc_shelf *shelf; /* or NULL */
} sc_reading;

/* Starts as {.reading = ...}. */
typedef struct {
    sc_reading reading;
    sc_pool pool;
    const char *format;
    sc_array *arrays;
    size_t array_count;
    /* A project has several segments with the same names: the index in `arrays` where each ends. */
    size_t *segment_ends, segment_count;
    bool either_way;       /* users of this format store traces in columns as often as in rows */
    bool holds_descriptor; /* while it is open */
    const char **notes;
    size_t note_count;
    sc_left_out *left_out;
    size_t left_out_count;
    const char **paths; /* of the files that it is read from */
    size_t path_count;
} sc_contents;

/* Recognises a file and lists its arrays. Errors start with the path. */
bool sc_contents_open(sc_contents *contents, const char *path, sc_error *err);
/* The same, for bytes at hand. */
bool sc_contents_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
void sc_contents_clear(sc_contents *contents);

/* For readers. */

void sc_contents_add(sc_contents *contents, sc_array array);
#define sc_contents_note(contents, ...)                                                                      \
    (*SC_APPEND((contents)->notes, (contents)->note_count) = sc_pool_format(&(contents)->pool, __VA_ARGS__))
void sc_leave_out(sc_left_out **list, size_t *count, const char *reason, size_t traces);

/* The readers. Each may assume what its test, where it has one, has seen. */

bool sc_npy_read(sc_contents *contents, const sc_blob *blob, const char *name, sc_error *err);
bool sc_zip_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_hdf5_test(const sc_blob *blob);
bool sc_hdf5_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_matlab_test(const sc_blob *blob);
bool sc_matlab_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_trs_test(const sc_blob *blob);
bool sc_trs_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_lecroy_test(const sc_blob *blob);
bool sc_lecroy_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_raw_read(sc_contents *contents, const sc_blob *blob, sc_error *err);
bool sc_text_test(const sc_blob *blob);
bool sc_csv_read(sc_contents *contents, const sc_blob *blob, sc_error *err);

typedef struct sc_archive sc_archive;
/* `name` is the path of the .cwp file, or of the root zarr.json, in the archive. */
bool sc_chipwhisperer_read(sc_contents *contents, sc_archive *archive, const char *name, sc_error *err);
bool sc_zarr_read(sc_contents *contents, sc_archive *archive, const char *name, sc_error *err);

#endif
