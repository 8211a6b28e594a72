/* How a table of text is laid out: where its data start, and what each column holds. */
#ifndef SC_FORMAT_CSV_H
#define SC_FORMAT_CSV_H

#include "format/contents.h"
#include "format/text.h"

typedef enum { SC_CELL_NUMBER, SC_CELL_HEX, SC_CELL_WORD, SC_CELL_COUNTER } sc_cell_kind;

typedef struct {
    sc_cell_kind kind; /* words and counters (row numbers, times) are not kept */
    size_t width;      /* of hex, in bytes */
    sc_chars heading;  /* may be empty */
} sc_csv_column;

typedef struct {
    sc_text text;
    sc_chars data; /* the lines after titles and headings */
    sc_csv_column *columns;
    size_t column_count;
    size_t numbers, bytes; /* in a row */
    bool timed;            /* a column of times was left out, so the other columns are traces */
} sc_csv_layout;

/* The columns belong to the contents. */
bool sc_csv_survey(sc_contents *contents, const sc_blob *blob, sc_csv_layout *layout, sc_error *err);

/* Columns "key0" to "key15" make one array, "key". NULL for a heading that names no field. */
const char *sc_csv_field_heading(sc_pool *pool, sc_chars heading);

#endif
