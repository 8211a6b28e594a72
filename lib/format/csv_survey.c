#include "format/csv.h"

#include "base/hex.h"
#include "format/names.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { BLOCK_DIGITS = 32, SURVEYED_ROWS = 4096, SHORTEST_COUNT = 4 };

static const char *const time_headings[] = {"time", "t", "second", "seconds", "x", NULL};

typedef struct {
    sc_csv_layout *layout;
    sc_want want;
    sc_chars heading, first, last; /* lines */
} survey;

static bool has_hex_prefix(sc_chars cell) {
    return sc_chars_length(cell) > 2 && cell.at[0] == '0' && tolower(cell.at[1]) == 'x';
}

/* A long cell is hex even with a typing error in it, which is then reported and not skipped as a title. */
static sc_cell_kind kind_of(const survey *table, sc_chars cell) {
    size_t length = sc_chars_length(cell), digits = 0, strange = 0;
    for (const char *c = cell.at + 2 * has_hex_prefix(cell); c < cell.end; c++) {
        digits += isxdigit((unsigned char)*c) != 0;
        strange += !isxdigit((unsigned char)*c) && !strchr(" :,xX", *c);
    }
    double value;
    bool number = sc_text_is_number(cell, &value), bytes = table->want >= SC_WANT_BLOCKS;
    if (number && (strange || (!bytes && memchr(cell.at, ',', length))))
        return SC_CELL_NUMBER;
    if (digits >= BLOCK_DIGITS * 3 / 4 && strange <= 2 && !memchr(cell.at, '.', length))
        return SC_CELL_HEX;
    if (bytes && digits && !strange && digits + 2 * has_hex_prefix(cell) == length && digits != 3)
        return digits > 3 ? SC_CELL_HEX : SC_CELL_NUMBER; /* the base of lone bytes is settled later */
    return number ? SC_CELL_NUMBER : SC_CELL_WORD;
}

typedef struct {
    size_t values, words;
} census;

static census count_cells(const survey *table, sc_chars line) {
    census found = {0};
    while (line.at < line.end) {
        sc_chars cell = sc_text_next_cell(&table->layout->text, &line);
        if (cell.at < cell.end)
            ++*(kind_of(table, cell) == SC_CELL_WORD ? &found.words : &found.values);
    }
    return found;
}

/* A heading such as pandas writes: among any words, 0, 1, 2, ... or 1, 2, 3, ... */
static bool counts_columns(const survey *table, sc_chars line) {
    size_t count = 0, words = 0;
    double start = 0, value;
    bool cornered = false;
    for (sc_chars rest = line; rest.at < rest.end;) {
        sc_chars cell = sc_text_next_cell(&table->layout->text, &rest);
        cornered |= cell.at == cell.end && !count && !words;
        if (!sc_text_is_number(cell, &value)) {
            if (kind_of(table, cell) == SC_CELL_HEX)
                return false;
            words++;
            continue;
        }
        start = count ? start : value;
        if (value != start + (double)count++ || (start != 0 && start != 1))
            return false;
    }
    /* The bytes 0 to 15 are also a favourite key and plaintext. */
    bool bytes = table->want >= SC_WANT_BLOCKS && (!words || (count + words) % 16 == 0);
    return line.end != table->last.end && (cornered || (count >= SHORTEST_COUNT && !bytes));
}

static bool heading_is(sc_chars heading, const char *const *names) {
    size_t letters = 0;
    while (letters < sc_chars_length(heading) && isalnum((unsigned char)heading.at[letters]))
        letters++;
    bool numbered = false;
    for (const char *c = heading.at; c < heading.end; c++)
        numbered |= isdigit((unsigned char)*c) != 0;
    for (; *names && !numbered; names++)
        if (strlen(*names) == letters && strncasecmp(heading.at, *names, letters) == 0)
            return true;
    return false;
}

const char *sc_csv_field_heading(sc_pool *pool, sc_chars heading) {
    while (heading.end > heading.at && !isalpha((unsigned char)heading.end[-1]))
        heading.end--;
    if (sc_chars_length(heading) < 2)
        return NULL;
    char *name = sc_pool_format(pool, "%.*s", (int)sc_chars_length(heading), heading.at);
    return sc_name_of_array(name).subject < SC_FIELD_COUNT ? name : NULL;
}

/* Whether a line names a field or the time, as a row of units below it would not. */
static bool names_columns(const survey *table, sc_chars line) {
    SC_POOL pool = {0};
    while (line.at < line.end) {
        sc_chars cell = sc_text_next_cell(&table->layout->text, &line);
        if (heading_is(cell, time_headings) || sc_csv_field_heading(&pool, cell))
            return true;
    }
    return false;
}

static bool find_first_row(survey *table) {
    sc_csv_layout *layout = table->layout;
    census usual = count_cells(table, table->last);
    sc_chars rest = layout->text.all, line, doubtful = {0};
    bool named = false;
    while (sc_text_next_line(&layout->text, &rest, &line)) {
        census found = count_cells(table, line);
        bool has_data = found.values && !counts_columns(table, line);
        bool same_length = found.values + found.words == usual.values + usual.words;
        if (has_data && (!found.words || (found.words <= usual.words && 2 * found.values > usual.values))) {
            table->first = doubtful.at ? doubtful : line;
            layout->data = (sc_chars){table->first.at, rest.end};
            return true;
        }
        /* Right above the data, such a line is a damaged row; "Record Length,5000" is not. */
        sc_chars cells = line;
        bool setting =
            found.values == 1 && kind_of(table, sc_text_next_cell(&layout->text, &cells)) == SC_CELL_WORD;
        doubtful = has_data && same_length && found.values >= found.words - usual.words && !setting
                       ? line
                       : (sc_chars){0};
        bool naming = same_length && names_columns(table, line);
        if (!doubtful.at && (naming || !named))
            table->heading = line;
        named |= naming;
    }
    return false;
}

/* A first line such as "Key: 2b 7e ...", above a report of some other kind. */
static void keep_labelled_key(survey *table) {
    sc_text *text = &table->layout->text;
    sc_chars rest = text->all, line, next;
    size_t size;
    sc_error ignored;
    if (!sc_text_next_line(text, &rest, &line) || sc_chars_length(line) < BLOCK_DIGITS ||
        strncasecmp(line.at, "key", 3) != 0)
        return;
    sc_chars key = {line.at + 3, line.end};
    while (key.at < key.end && strchr(" \t:=", *key.at))
        key.at++;
    bool more_keys = sc_text_next_line(text, &rest, &next) && sc_chars_length(next) == sc_chars_length(line);
    if (!more_keys && sc_hex_parse(key.at, sc_chars_length(key), NULL, 0, &size, &ignored) && size >= 16)
        *text = (sc_text){key, text->newline, ';'};
}

typedef struct {
    bool rising, even; /* on the first rows, and by steps of one size */
    double start, step;
    size_t rows;
} trend;

static trend column_trend(const sc_csv_layout *layout, size_t column) {
    trend found = {true, true};
    sc_chars rest = layout->data, line;
    for (double before = 0, value;
         found.rising && found.rows < SURVEYED_ROWS && sc_text_next_line(&layout->text, &rest, &line);
         before = value) {
        for (size_t i = 0; i < column; i++)
            sc_text_next_cell(&layout->text, &line);
        if (!sc_text_is_number(sc_text_next_cell(&layout->text, &line), &value))
            break;
        found.start = found.rows ? found.start : value;
        found.step = found.rows == 1 ? value - before : found.step;
        found.rising = !found.rows || value >= before;
        found.even &= !found.rows++ || fabs(value - before - found.step) < 0.25 * found.step;
    }
    return found;
}

/* Row numbers and times are not data. */
static void ignore_counters(survey *table, bool headed) {
    static const char *const counters[] = {"",    "index", "idx",  "id",     "n",     "no", "number",
                                           "row", "byte",  "sbox", "subkey", "trace", NULL};
    sc_csv_layout *layout = table->layout;
    size_t others = layout->column_count - 1;
    bool traces = table->want == SC_WANT_TRACES;
    for (size_t i = 0; others && i < SC_MIN(layout->column_count, SHORTEST_COUNT); i++) {
        sc_csv_column *column = &layout->columns[i];
        trend values = column_trend(layout, i);
        bool steady = !i && values.even && values.rows >= SHORTEST_COUNT;
        bool timed = traces && !layout->timed &&
                     ((headed && heading_is(column->heading, time_headings)) || (steady && others == 1));
        bool counting = steady && values.step == 1 && (values.start == 0 || values.start == 1);
        bool beside_table = !traces && others > 2 && (others & (others - 1)) == 0;
        bool counter =
            (headed && heading_is(column->heading, counters)) || (counting && (headed || beside_table));
        if (values.rows && values.rising && (timed || counter)) {
            column->kind = SC_CELL_COUNTER;
            layout->timed |= timed;
        }
    }
}

static void describe_columns(sc_pool *pool, survey *table) {
    sc_csv_layout *layout = table->layout;
    const sc_text *text = &layout->text;
    size_t headings = 0;
    for (sc_chars line = table->first; line.at < line.end; layout->column_count++)
        sc_text_next_cell(text, &line);
    for (sc_chars line = table->heading; line.at < line.end; headings++)
        sc_text_next_cell(text, &line);
    bool headed = headings == layout->column_count;
    layout->columns = SC_POOL_NEW(pool, sc_csv_column, layout->column_count);
    sc_chars heading = table->heading, first = table->first, last = table->last;
    for (size_t i = 0; i < layout->column_count; i++) {
        sc_chars top = sc_text_next_cell(text, &first), bottom = sc_text_next_cell(text, &last);
        sc_cell_kind upper = kind_of(table, top), lower = kind_of(table, bottom);
        sc_csv_column *column = &layout->columns[i];
        column->heading = headed ? sc_text_next_cell(text, &heading) : (sc_chars){top.at, top.at};
        column->kind = upper == SC_CELL_HEX || lower == SC_CELL_HEX ? SC_CELL_HEX : SC_CELL_NUMBER;
        if (upper == SC_CELL_WORD && lower == SC_CELL_WORD &&
            (!i || (top.at != bottom.at && table->want != SC_WANT_TABLE)))
            column->kind = SC_CELL_WORD;
        sc_error ignored; /* it comes again when the row is read */
        if (column->kind == SC_CELL_HEX &&
            !sc_hex_parse(top.at, sc_chars_length(top), NULL, 0, &column->width, &ignored))
            column->width = 1;
    }
    ignore_counters(table, headed);
}

/* Where each cell is one byte, the whole table is hex or the whole table is decimal. */
static bool settle_base(survey *table, sc_error *err) {
    sc_csv_layout *layout = table->layout;
    bool hex = false, decimal = false, matters = false;
    sc_chars rest = layout->data, line;
    for (size_t row = 0; row < SURVEYED_ROWS && !hex && sc_text_next_line(&layout->text, &rest, &line); row++)
        for (size_t i = 0; i < layout->column_count && line.at < line.end; i++) {
            sc_chars cell = sc_text_next_cell(&layout->text, &line);
            size_t length = sc_chars_length(cell);
            if (layout->columns[i].kind != SC_CELL_NUMBER || !length)
                continue;
            bool letters = isalpha((unsigned char)cell.at[0]) || isalpha((unsigned char)cell.end[-1]);
            hex |= has_hex_prefix(cell) || (length <= 2 && letters) || (length == 2 && cell.at[0] == '0');
            decimal |= length > 2 && !has_hex_prefix(cell);
            matters |= length == 2;
        }
    if (!hex && !decimal && matters && table->want == SC_WANT_BLOCKS)
        return sc_refuse(err, "its bytes could be hex or decimal; write each row as one run of hex digits");
    for (size_t i = 0; hex && i < layout->column_count; i++)
        if (layout->columns[i].kind == SC_CELL_NUMBER)
            layout->columns[i] = (sc_csv_column){SC_CELL_HEX, 1, layout->columns[i].heading};
    return true;
}

/* A spreadsheet that sorts "s1", "s10", "s2" as text would otherwise shuffle every row unnoticed. */
static bool check_column_order(const sc_csv_layout *layout, sc_error *err) {
    for (size_t i = 1; i < layout->column_count; i++) {
        sc_chars before = layout->columns[i - 1].heading, heading = layout->columns[i].heading;
        size_t stem = 0, length = sc_chars_length(heading);
        while (stem < length && !isdigit((unsigned char)heading.at[stem]))
            stem++;
        double first, second;
        if (stem && heading.at[stem - 1] != '-' && stem < sc_chars_length(before) &&
            memcmp(before.at, heading.at, stem) == 0 &&
            sc_text_is_number((sc_chars){before.at + stem, before.end}, &first) &&
            sc_text_is_number((sc_chars){heading.at + stem, heading.end}, &second) && second < first)
            return sc_refuse(err, "column %zu is numbered %g and comes after %g; put the columns in order",
                             i + 1, second, first);
    }
    return true;
}

static void add_up_columns(sc_csv_layout *layout) {
    layout->numbers = layout->bytes = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        layout->numbers += layout->columns[i].kind == SC_CELL_NUMBER;
        layout->bytes += layout->columns[i].kind == SC_CELL_HEX ? layout->columns[i].width : 0;
    }
}

bool sc_csv_survey(sc_contents *contents, const sc_blob *blob, sc_csv_layout *layout, sc_error *err) {
    *layout = (sc_csv_layout){0};
    survey table = {layout, contents->reading.want};
    if (!sc_text_open(&contents->pool, blob, &layout->text, err))
        return false;
    if (table.want == SC_WANT_BLOCKS)
        keep_labelled_key(&table);
    table.last = sc_text_last_line(&layout->text);
    if (!find_first_row(&table))
        return sc_refuse(err, "this is text, but it has no rows of numbers or of hex");
    describe_columns(&contents->pool, &table);
    add_up_columns(layout);
    if (table.want >= SC_WANT_BLOCKS && !layout->bytes && !settle_base(&table, err))
        return false;
    add_up_columns(layout);
    return check_column_order(layout, err);
}
