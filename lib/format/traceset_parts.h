/* The inside of a trace set: its samples and each field are a series of pieces, each an array in some file.
 */
#ifndef SC_FORMAT_TRACESET_PARTS_H
#define SC_FORMAT_TRACESET_PARTS_H

#include "format/choose.h"
#include "format/names.h"

/* A series is numbered by its field, or by this. */
enum { SC_SERIES_SAMPLES = SC_FIELD_COUNT, SC_SERIES_COUNT };

/* One array, as it serves a series. */
typedef struct {
    sc_array array; /* absent if it has no name */
    size_t width;   /* of a field, the bytes in a row; of samples, the rows before any were cut for lack of a
                       field */
    bool constant;  /* its one row is for every trace */
} sc_strand;

/* One segment of a trace file. */
typedef struct {
    sc_strand strands[SC_SERIES_COUNT];
    bool turned; /* the traces were in columns */
} sc_segment;

typedef struct {
    size_t first, rows;
    const char *path;
    const sc_strand *strand; /* NULL if the file is opened anew for each read */
} sc_piece;

typedef struct {
    sc_piece *pieces;
    size_t count, rows;
    bool outside;   /* in files other than the traces' */
    sc_range bytes; /* of a field's rows: those that are used */
} sc_series;

struct sc_traceset {
    sc_traceset_options options; /* once the first file is open, these say all that was guessed */
    sc_traceset_info info;
    sc_series series[SC_SERIES_COUNT];
    sc_pool pool;
    sc_shelf *shelf; /* only while many files of traces are being opened */
};

/* Opens a file into `pool`. */
sc_contents *sc_traceset_file(const sc_traceset *set, sc_pool *pool, const char *path, int series,
                              sc_error *err);

/* Picks the arrays of one segment of a trace file. `expected` is how many traces other files suggest, or 0.
 */
bool sc_segment_choose(const sc_traceset *set, const sc_contents *contents, size_t index, size_t expected,
                       sc_segment *segment, sc_error *err);

/* Lays a field's array for `traces` (0 if unknown) and finds its width. */
bool sc_strand_make(sc_array array, sc_field_id field, size_t traces, bool turned, bool raw,
                    sc_strand *strand, sc_error *err);

/* What to do about a field whose rows are not as many as the traces. */
const char *sc_uneven_advice(size_t field_rows, size_t samples);

void sc_series_add(sc_series *series, sc_piece piece);

/* Takes over the text, and drops it if it is a repeat or there are too many. */
void sc_traceset_note(sc_traceset *set, char *text);
void sc_traceset_adopt(sc_traceset *set, const sc_contents *contents);

/* Fields in other files. They are opened before the traces, whose orientation they may tell, and laid after.
 */
typedef struct {
    sc_paths paths;
    const sc_contents **files;
    sc_array *arrays;
} sc_outside;

bool sc_outside_open(sc_traceset *set, sc_field_id field, sc_outside *outside, sc_error *err);
bool sc_outside_lay(sc_traceset *set, sc_field_id field, const sc_outside *outside, const sc_paths *traces,
                    sc_error *err);

/* Sets the field's width and place from its first strand. */
bool sc_traceset_describe_field(sc_traceset *set, sc_field_id field, const sc_strand *strand,
                                const char *where, sc_error *err);

#endif
