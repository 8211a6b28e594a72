#include "format/text.h"

#include "format/contents.h"

#include <endian.h>
#include <float.h>
#include <iconv.h>
#include <string.h>

enum { SNIFFED_BYTES = 4096, EXACT_DIGITS = 19, LONGEST_NUMBER = 400 };

static bool is_utf16(const sc_blob *blob) {
    return blob->size > 2 &&
           (memcmp(blob->data, "\xff\xfe", 2) == 0 || memcmp(blob->data, "\xfe\xff", 2) == 0);
}

bool sc_text_test(const sc_blob *blob) {
    size_t size = SC_MIN(blob->size, SNIFFED_BYTES), control = 0, high = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t c = blob->data[i];
        control += c < ' ' && c != '\t' && c != '\n' && c != '\r' && (c || !is_utf16(blob));
        high += c >= 0x80;
    }
    return !control && (high <= 3 || high <= size / 5);
}

static bool from_utf16(sc_pool *pool, sc_chars *chars, sc_error *err) {
    size_t left = sc_chars_length(*chars), capacity = left / 2 * 3;
    uint8_t *room;
    if (!sc_blob_scratch(pool, capacity, &room, err))
        return false;
    char *in = (char *)chars->at, *out = (char *)room;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return sc_fail(err, "this system cannot convert UTF-16 text; save the file as UTF-8");
    bool ok = iconv(converter, &in, &left, &out, &capacity) != (size_t)-1;
    iconv_close(converter);
    *chars = (sc_chars){(char *)room, out};
    return ok || sc_refuse(err, "the UTF-16 text is damaged or truncated");
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

/* False if nothing is left. */
static bool trim_line(sc_chars *line) {
    const char *last = line->end;
    while (last > line->at && (is_blank(last[-1]) || last[-1] == ',' || last[-1] == ';' || last[-1] == '"'))
        last--;
    line->end = last + (last < line->end && *last == '"');
    return last > line->at && !(line->at[0] == '#' && (last == line->at + 1 || line->at[1] == ' '));
}

bool sc_text_next_line(const sc_text *text, sc_chars *rest, sc_chars *line) {
    while (rest->at < rest->end) {
        const char *end = memchr(rest->at, text->newline, sc_chars_length(*rest));
        *line = (sc_chars){rest->at, end ? end : rest->end};
        rest->at = end ? end + 1 : rest->end;
        if (trim_line(line))
            return true;
    }
    return false;
}

sc_chars sc_text_last_line(const sc_text *text) {
    for (sc_chars rest = text->all; rest.at < rest.end;) {
        const char *before = memrchr(rest.at, text->newline, sc_chars_length(rest));
        sc_chars line = {before ? before + 1 : rest.at, rest.end};
        if (trim_line(&line))
            return line;
        rest.end = before ? before : rest.at;
    }
    return (sc_chars){text->all.at, text->all.at};
}

size_t sc_text_line_number(const sc_text *text, const char *at) {
    size_t number = 1;
    for (const char *c = text->all.at; c < at; c++)
        number += *c == text->newline;
    return number;
}

static char find_delimiter(sc_chars line) {
    for (const char *delimiter = ";\t|,"; *delimiter; delimiter++) {
        bool quoted = false;
        for (const char *c = line.at; c < line.end; c++) {
            quoted ^= *c == '"';
            if (*c == *delimiter && !quoted)
                return *delimiter;
        }
    }
    return ' ';
}

bool sc_text_open(sc_pool *pool, const sc_blob *blob, sc_text *text, sc_error *err) {
    sc_chars all = {(const char *)blob->data, (const char *)blob->data + blob->size};
    if (is_utf16(blob) && !from_utf16(pool, &all, err))
        return false;
    if (sc_chars_length(all) >= 3 && memcmp(all.at, "\xef\xbb\xbf", 3) == 0)
        all.at += 3;
    *text = (sc_text){all, memchr(all.at, '\n', sc_chars_length(all)) ? '\n' : '\r'};
    text->delimiter = find_delimiter(sc_text_last_line(text));
    return true;
}

/* How many bytes of padding start at `at`: blanks, quotes, the apostrophe or equals sign by which a
 * spreadsheet keeps a cell as text, and no-break spaces. */
static size_t padding_at(const char *at, const char *end) {
    if (end - at >= 2 && memcmp(at, "\xc2\xa0", 2) == 0)
        return 2;
    return is_blank(*at) || *at == '"' || *at == '\'' || *at == '=';
}

sc_chars sc_text_next_cell(const sc_text *text, sc_chars *line) {
    bool blanks = text->delimiter == ' ', quoted = false;
    while (blanks && line->at < line->end && is_blank(*line->at))
        line->at++;
    sc_chars cell = {line->at, line->at};
    for (; cell.end < line->end; cell.end++) {
        quoted ^= *cell.end == '"';
        if (!quoted && (blanks ? is_blank(*cell.end) : *cell.end == text->delimiter))
            break;
    }
    line->at = cell.end + (cell.end < line->end);
    for (size_t size; cell.at < cell.end && (size = padding_at(cell.at, cell.end));)
        cell.at += size;
    while (cell.at < cell.end) {
        size_t size = cell.end - cell.at >= 2 && padding_at(cell.end - 2, cell.end) == 2
                          ? 2
                          : padding_at(cell.end - 1, cell.end);
        if (!size)
            break;
        cell.end -= size;
    }
    return cell;
}

static bool library_number(const sc_text *text, sc_chars *chars, double *value) {
    char copy[LONGEST_NUMBER + 1], *end;
    size_t length = 0;
    for (const char *c = chars->at; c < chars->end && length < LONGEST_NUMBER; c++) {
        if (*c == text->delimiter || is_blank(*c) || *c == 'x' || *c == 'X')
            break;
        copy[length++] = *c == ',' ? '.' : *c;
    }
    copy[length] = '\0';
    *value = strtod(copy, &end);
    chars->at += end - copy;
    return end != copy;
}

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (uint8_t)(value))

/* Eight characters, the first in the lowest byte, with the digits turned into 0 to 9. */
static inline uint64_t load_digits(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word) ^ EACH_BYTE('0');
}

/* The lowest bit that is set lies in the first byte that is no digit. */
static inline uint64_t non_digits(uint64_t word) {
    return (word | (word + EACH_BYTE(0x76))) & EACH_BYTE(0x80);
}

static inline uint32_t join_digits(uint64_t word) {
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* Eight characters at a time, with no branch on how many are digits: that is what a processor cannot guess.
 */
static inline const char *take_digits(const char *at, const char *end, uint64_t *value) {
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    uint64_t sum = *value;
    while (end - at >= 8) {
        uint64_t word = load_digits(at), others = non_digits(word);
        unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8, half_shift = 32 - 4 * count;
        *value = sum = sum * powers[count] + join_digits(word << half_shift << half_shift);
        at += count;
        if (others)
            return at;
    }
    for (unsigned digit; at < end && (digit = (unsigned)(*at - '0')) < 10; at++)
        sum = sum * 10 + digit;
    *value = sum;
    return at;
}

/* digits * 10^exponent, where one rounding is certain to be enough (Clinger, PLDI 1990). */
static inline bool scale_exactly(uint64_t digits, int64_t exponent, double *value) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    size_t size = (size_t)(exponent < 0 ? -exponent : exponent), top = SC_COUNT(powers) - 1;
    if (digits >> DBL_MANT_DIG == 0 && size <= top) {
        *value =
            exponent < 0 ? (double)(int64_t)digits / powers[size] : (double)(int64_t)digits * powers[size];
        return true;
    }
    if (LDBL_MANT_DIG < 64 || size > top + 5) /* 10^27 is the last power that 64 bits hold exactly */
        return false;
    long double power = (long double)powers[SC_MIN(size, top)] * powers[size - SC_MIN(size, top)];
    long double wide = exponent < 0 ? digits / power : digits * power;
    *value = (double)(wide * (1 - 0x1p-62L));
    return *value == (double)(wide * (1 + 0x1p-62L));
}

bool sc_text_number(const sc_text *text, sc_chars *chars, double *value) {
    const char *at = chars->at, *end = chars->end;
    bool negative = at < end && *at == '-';
    const char *first = at += negative;
    uint64_t digits = 0, power = 0;
    int64_t exponent = 0, count = (at = take_digits(at, end, &digits)) - first;
    if (at < end && (*at == '.' || (*at == ',' && text->delimiter != ','))) {
        first = at + 1;
        for (at = first; count == 1 && !digits && at < end && *at == '0';)
            at++;
        const char *significant = at;
        count -= count == 1 && !digits && at < end && (unsigned)(*at - '1') < 9;
        at = take_digits(at, end, &digits);
        exponent = first - at;
        count += at - significant;
    }
    if (end - at >= 2 && (*at | 0x20) == 'e') {
        bool down = at[1] == '-';
        first = at + 1 + (down || at[1] == '+');
        at = take_digits(first, end, &power);
        if (at == first || at - first > 4)
            return library_number(text, chars, value);
        exponent += down ? -(int64_t)power : (int64_t)power;
    }
    if (!count || count > EXACT_DIGITS || !scale_exactly(digits, exponent, value))
        return library_number(text, chars, value);
    *value *= 1 - 2 * negative;
    chars->at = at;
    return true;
}

/* Each cell's end is found without reading its digits, so the processor works on several cells at once. */
size_t sc_text_integers(const sc_text *text, sc_chars *line, size_t most, double *values) {
    const uint64_t delimiters = EACH_BYTE(text->delimiter ^ '0');
    const char *at = line->at, *end = line->end;
    size_t taken = 0;
    for (; taken < most && end - at >= 8; taken++) {
        uint64_t word = load_digits(at), apart = word ^ delimiters;
        uint64_t ends = (apart - EACH_BYTE(1)) & ~apart & EACH_BYTE(0x80);
        unsigned negative = *at == '-', length = ends ? (unsigned)__builtin_ctzll(ends) / 8 : 0;
        if (length <= negative)
            break;
        word = word >> 8 * negative << (64 - 8 * (length - negative));
        if (non_digits(word))
            break;
        values[taken] = (double)join_digits(word) * (1 - 2 * (int)negative);
        at += length + 1;
    }
    line->at = at;
    return taken;
}

bool sc_text_is_number(sc_chars cell, double *value) {
    bool minus_sign = sc_chars_length(cell) > 3 && memcmp(cell.at, "\u2212", 3) == 0 && cell.at[3] != '-';
    cell.at += minus_sign ? 3 : 0;
    if (!sc_text_number(&(sc_text){.delimiter = ';'}, &cell, value))
        return false;
    *value = minus_sign ? -*value : *value;
    return cell.at == cell.end;
}
