/* CSV and hex text are parsed once, on all cores, into a matrix of numbers and a matrix of bytes. */
#include "format/csv.h"

#include "base/hex.h"
#include "base/parallel.h"

#include <ctype.h>
#include <string.h>

enum {
    PIECE_SIZE = 1 << 18,
    LONGEST_QUOTE = 24,
    MOST_MISSES = 4 /* before a row is taken to hold fractions */
};

typedef struct {
    sc_chars lines;
    size_t first_row, rows;
    bool failed;
} piece;

typedef struct {
    sc_csv_layout layout;
    size_t *runs; /* for each column, how many columns of numbers start there */
    piece *pieces;
    size_t piece_count, rows;
    uint8_t *numbers, *bytes;
} table;

static bool parse_hex(sc_chars cell, size_t width, uint8_t *bytes, sc_error *err) {
    char pair[2] = {'0', cell.end[-1]};
    size_t size, length = sc_chars_length(cell);
    if (width == 1 && (length == 1 || (length == 3 && tolower(cell.at[1]) == 'x')))
        cell = (sc_chars){pair, pair + 2};
    if (sc_hex_parse(cell.at, sc_chars_length(cell), bytes, width, &size, err))
        return size == width ||
               sc_refuse(err, "%zu bytes, where the first row has %zu; were leading zeros lost?", size,
                         width);
    double value;
    if (memchr(cell.at, '+', sc_chars_length(cell)) && sc_text_is_number(cell, &value))
        return sc_refuse(err, "a spreadsheet has turned this hex into a number; format the column as text");
    return false;
}

static bool parse_number(sc_chars cell, double *number, sc_error *err) {
    if (sc_text_is_number(cell, number))
        return true;
    if (sc_chars_length(cell) > LONGEST_QUOTE) /* it might be a key */
        return sc_refuse(err, "not a number");
    return sc_refuse(err, "'%.*s' is not a number", (int)sc_chars_length(cell), cell.at);
}

/* Nearly every cell is a bare number up to the next delimiter. */
static bool take_bare_number(const sc_text *text, sc_chars *line, double *number) {
    sc_chars rest = *line;
    if (!sc_text_number(text, &rest, number) || (rest.at < rest.end && *rest.at++ != text->delimiter))
        return false;
    *line = rest;
    return true;
}

static bool parse_row(const table *all, sc_chars line, size_t row, sc_error *err) {
    const sc_csv_layout *layout = &all->layout;
    const sc_text *text = &layout->text;
    double *number = (double *)all->numbers + row * layout->numbers;
    uint8_t *bytes = all->bytes + row * layout->bytes;
    for (size_t i = 0, misses = 0; i < layout->column_count; i++) {
        if (all->runs[i] > 1 && misses < MOST_MISSES) {
            size_t taken = sc_text_integers(text, &line, all->runs[i] - 1, number);
            misses = taken ? 0 : misses + 1;
            number += taken;
            i += taken;
        }
        const sc_csv_column *column = &layout->columns[i];
        if (line.at == line.end && column->kind != SC_CELL_WORD)
            return sc_refuse(err, "%zu cells, where the first row has %zu", i, layout->column_count);
        if (column->kind == SC_CELL_NUMBER && take_bare_number(text, &line, number)) {
            number++;
            continue;
        }
        sc_chars cell = sc_text_next_cell(text, &line);
        if (column->kind == SC_CELL_WORD)
            continue;
        if (cell.at == cell.end)
            return sc_refuse(err, "column %zu is empty", i + 1);
        if (column->kind == SC_CELL_HEX
                ? !parse_hex(cell, column->width, bytes, err)
                : !parse_number(cell, column->kind == SC_CELL_NUMBER ? number++ : &(double){0}, err))
            return sc_wrap(err, "column %zu", i + 1);
        bytes += column->kind == SC_CELL_HEX ? column->width : 0;
    }
    return line.at == line.end || sc_refuse(err, "more cells than the first row's %zu", layout->column_count);
}

/* Returns the line that failed, or NULL. */
static const char *parse_piece(const table *all, const piece *part, sc_error *err) {
    sc_chars rest = part->lines, line;
    for (size_t row = part->first_row; sc_text_next_line(&all->layout.text, &rest, &line); row++)
        if (!parse_row(all, line, row, err))
            return line.at;
    return NULL;
}

static void parse_job(void *context, size_t index, size_t worker) {
    (void)worker;
    table *all = context;
    sc_error ignored;
    all->pieces[index].failed = parse_piece(all, &all->pieces[index], &ignored);
}

static void count_job(void *context, size_t index, size_t worker) {
    (void)worker;
    table *all = context;
    piece *part = &all->pieces[index];
    for (sc_chars rest = part->lines, line; sc_text_next_line(&all->layout.text, &rest, &line);)
        part->rows++;
}

static void cut_into_pieces(sc_pool *pool, table *all) {
    sc_chars rest = all->layout.data;
    all->pieces = SC_POOL_NEW(pool, piece, sc_chars_length(rest) / PIECE_SIZE + 1);
    while (rest.at < rest.end) {
        size_t length = sc_chars_length(rest);
        const char *end = length > PIECE_SIZE
                              ? memchr(rest.at + PIECE_SIZE, all->layout.text.newline, length - PIECE_SIZE)
                              : NULL;
        all->pieces[all->piece_count++].lines = (sc_chars){rest.at, end ? end : rest.end};
        rest.at = end ? end : rest.end;
    }
    sc_parallel_for(all->piece_count, count_job, all);
    for (size_t i = 0; i < all->piece_count; i++) {
        all->pieces[i].first_row = all->rows;
        all->rows += all->pieces[i].rows;
    }
}

/* Adds one array for each run of columns of a kind that share a field's name, or have none. */
static void add_runs(sc_contents *contents, const sc_csv_layout *layout, sc_cell_kind kind, sc_array matrix) {
    const char *name = NULL;
    sc_range run = {0};
    for (const sc_csv_column *column = layout->columns; column < layout->columns + layout->column_count;
         column++) {
        if (column->kind != kind)
            continue;
        const char *field = sc_csv_field_heading(&contents->pool, column->heading),
                   *next = field                 ? field
                           : kind == SC_CELL_HEX ? "bytes"
                                                 : "numbers";
        if (name && strcmp(name, next) != 0) {
            sc_contents_add(contents, sc_array_columns(matrix, name, run));
            run.first = run.end;
        }
        name = next;
        run.end += kind == SC_CELL_HEX ? column->width : 1;
    }
    if (name) {
        sc_array last = sc_array_columns(matrix, name, run);
        sc_contents_add(contents, layout->timed && kind == SC_CELL_NUMBER ? sc_array_transposed(last) : last);
    }
}

bool sc_csv_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    contents->format = "text";
    table all = {0};
    const sc_csv_layout *layout = &all.layout;
    if (!sc_csv_survey(contents, blob, &all.layout, err))
        return false;
    all.runs = SC_POOL_NEW(&contents->pool, size_t, layout->column_count + 1);
    for (size_t i = layout->column_count; i-- > 0;)
        all.runs[i] = layout->columns[i].kind == SC_CELL_NUMBER ? all.runs[i + 1] + 1 : 0;
    cut_into_pieces(&contents->pool, &all);
    size_t per_row = layout->numbers + layout->bytes;
    if (sc_times(all.rows, per_row) > sc_chars_length(layout->data))
        return sc_refuse(err, "line %zu has %zu values, and most of the %zu rows have fewer",
                         sc_text_line_number(&layout->text, layout->data.at), per_row, all.rows);
    sc_array numbers = {.element = sc_element_of(SC_F64)}, bytes = {.element = SC_BYTE_ELEMENT};
    size_t numbers_size = sc_array_shape(&numbers, (size_t[]){all.rows, layout->numbers}, 2, false);
    size_t bytes_size = sc_array_shape(&bytes, (size_t[]){all.rows, layout->bytes}, 2, false);
    if (!(numbers.blob = sc_blob_scratch(&contents->pool, numbers_size, &all.numbers, err)) ||
        !(bytes.blob = sc_blob_scratch(&contents->pool, bytes_size, &all.bytes, err)))
        return false;
    sc_parallel_for(all.piece_count, parse_job, &all);
    for (size_t i = 0; i < all.piece_count; i++)
        if (all.pieces[i].failed)
            return sc_wrap(err, "line %zu",
                           sc_text_line_number(&layout->text, parse_piece(&all, &all.pieces[i], err)));
    add_runs(contents, layout, SC_CELL_HEX, bytes);
    add_runs(contents, layout, SC_CELL_NUMBER, numbers);
    if (layout->timed && layout->numbers > 1)
        sc_contents_note(contents, "One column is taken as time, and each other column as a trace.");
    return contents->array_count || sc_refuse(err, "this is text, but it has no column of numbers or of hex");
}
