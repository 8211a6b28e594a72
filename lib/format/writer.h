/* Writes traces as .npy, TRS or ETS. Rows are appended to hidden files without headers, so that writing can
 * go on after a crash and nothing looks like a set before it is whole. */
#ifndef SC_FORMAT_WRITER_H
#define SC_FORMAT_WRITER_H

#include "base/error.h"
#include "base/samples.h"

typedef enum { SC_WRITE_NPY, SC_WRITE_TRS, SC_WRITE_ETS } sc_write_format;
extern const char *const sc_write_format_names[]; /* also their extensions; ends with NULL */

typedef struct {
    const char *path; /* borrowed. The fields of NAME.npy go in NAME.plaintexts.npy and so on */
    sc_write_format format;
    sc_dtype type;
    size_t samples;
    size_t field_widths[SC_FIELD_COUNT];
} sc_write_plan;

/* TRS has no unsigned samples and no doubles: they become the next wider integer, and floats. */
sc_dtype sc_write_stored_type(const sc_write_plan *plan);

typedef struct sc_writer sc_writer;

/* Goes on after *rows rows, or sets *rows to 0 if they are no longer there. Refuses to replace a file that
 * it did not write. The caller releases the writer with sc_writer_free(), which accepts NULL. */
sc_writer *sc_writer_open(const sc_write_plan *plan, size_t *rows, sc_error *err);
void sc_writer_free(sc_writer *writer);

/* One trace, in the plan's type, with a row of each of the plan's fields. */
bool sc_writer_add(sc_writer *writer, const void *samples, const uint8_t *const fields[SC_FIELD_COUNT],
                   sc_error *err);
/* Makes all that was added durable. */
bool sc_writer_sync(sc_writer *writer, sc_error *err);
/* Completes the files and gives them their names, the traces' last. */
bool sc_writer_finish(sc_writer *writer, sc_error *err);

/* The formats' own parts. */

/* Near the start of the TRS and ETS files written here. */
#define SC_WRITER_MARK "Written by sidestream"

/* The caller frees the header, whose size does not depend on `rows`. */
char *sc_trs_header(const sc_write_plan *plan, size_t rows, size_t *size);

enum { SC_ETS_HEADER_SIZE = 8192 };
/* Makes an ETS file of `fd`, whose samples follow room for the header. `columns` are the packed rows of each
 * field. `draft` is a path that it may use and removes. */
bool sc_ets_complete(int fd, const char *draft, const sc_write_plan *plan, size_t rows,
                     const uint8_t *const columns[SC_FIELD_COUNT], sc_error *err);

#endif
