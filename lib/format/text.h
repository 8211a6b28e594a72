/* Delimited text as people and spreadsheets save it: its encoding, lines, cells and numbers. */
#ifndef SC_FORMAT_TEXT_H
#define SC_FORMAT_TEXT_H

#include "format/blob.h"

typedef struct {
    const char *at, *end;
} sc_chars;

static inline size_t sc_chars_length(sc_chars chars) {
    return (size_t)(chars.end - chars.at);
}

typedef struct {
    sc_chars all; /* UTF-8, without a byte-order mark */
    char newline;
    char delimiter; /* ' ' stands for any run of blanks */
} sc_text;

/* Takes the delimiter from the last line, since titles come first. */
bool sc_text_open(sc_pool *pool, const sc_blob *blob, sc_text *text, sc_error *err);

/* Takes the next line from `rest`, less its trailing delimiters. Skips empty rows and "# comments". */
bool sc_text_next_line(const sc_text *text, sc_chars *rest, sc_chars *line);
/* Empty if there is none. */
sc_chars sc_text_last_line(const sc_text *text);
/* Counted from 1. It reads all the text before, so it is for messages. */
size_t sc_text_line_number(const sc_text *text, const char *at);

/* Takes the next cell from a line that is not empty, less its padding and quotes. */
sc_chars sc_text_next_cell(const sc_text *text, sc_chars *line);

/* Takes up to `most` cells, for as long as they are short whole numbers with nothing around them, and returns
 * how many. It may stop sooner, and always leaves the last cell of a line. */
size_t sc_text_integers(const sc_text *text, sc_chars *line, size_t most, double *values);

/* Whether a whole cell is one number. Being quoted, it may have a decimal comma whatever the delimiter. */
bool sc_text_is_number(sc_chars cell, double *value);

/* Reads a decimal number at chars->at, correctly rounded, and moves past it. Also reads nan and inf, and a
 * decimal comma where the comma is not the delimiter. */
bool sc_text_number(const sc_text *text, sc_chars *chars, double *value);

#endif
