#include "format/matlab.h"

#include <string.h>

enum { HEADER_5 = 128, TAG = 8, COMPRESSED = 15, LONGEST_PREAMBLE = 512, HEADER_4 = 20, LONGEST_NAME = 256 };

typedef struct {
    size_t type, size, data_at, end;
} tag;

sc_element sc_matlab_element(size_t type, bool big_endian) {
    static const sc_element elements[] = {
        [1] = {'i', 1},  [2] = {'u', 1},  [3] = {'i', 2}, [4] = {'u', 2},  [5] = {'i', 4},
        [6] = {'u', 4},  [7] = {'f', 4},  [9] = {'f', 8}, [12] = {'i', 8}, [13] = {'u', 8},
        [16] = {'c', 1}, [17] = {'c', 2}, [18] = {'c', 4}};
    sc_element element = type < SC_COUNT(elements) ? elements[type] : (sc_element){0};
    element.big_endian = big_endian;
    return element;
}

/* Up to four bytes of data share the tag's eight. */
static tag read_tag(const uint8_t *data, size_t at, bool big_endian) {
    size_t first = sc_load_integer(data + at, 4, big_endian),
           size = sc_load_integer(data + at + 4, 4, big_endian);
    if (first >> 16)
        return (tag){first & 0xffff, first >> 16, at + 4, at + TAG};
    return (tag){first, size, at + TAG, at + TAG + (first == COMPRESSED ? size : (size + 7) / 8 * 8)};
}

/* A matrix holds its flags, its shape, its name, and then its real part. */
static void find_real_part(sc_matlab_entry *entry, bool big_endian) {
    uint8_t start[LONGEST_PREAMBLE];
    size_t known = sc_blob_start(entry->blob, start, sizeof start);
    tag part = {.end = TAG};
    for (int i = 0; i < 4; i++) {
        if (part.end + TAG > known)
            return;
        part = read_tag(start, part.end, big_endian);
    }
    if (part.data_at + part.size <= entry->blob->size)
        *entry =
            (sc_matlab_entry){entry->blob, sc_matlab_element(part.type, big_endian), part.data_at, part.size};
}

static bool locate_5(sc_pool *pool, const sc_blob *blob, size_t *at, sc_matlab_entry *entry, sc_error *err) {
    bool big_endian = blob->data[HEADER_5 - 2] == 'M';
    tag whole = *at + TAG <= blob->size ? read_tag(blob->data, *at, big_endian) : (tag){.data_at = *at + TAG};
    size_t end = whole.data_at + whole.size;
    if (end > blob->size)
        return sc_refuse(err, "truncated: a variable ends at byte %zu, and the file has %zu", end,
                         blob->size);
    entry->blob = sc_blob_part(pool, blob, *at, end - *at);
    if (whole.type == COMPRESSED) {
        sc_deflated packed = {blob->data + whole.data_at, whole.size, .zlib = true};
        uint8_t inner[TAG] = {0};
        sc_inflate_start(&packed, inner, TAG);
        if (!(entry->blob = sc_blob_inflated(pool, packed, TAG + read_tag(inner, 0, big_endian).size, err)))
            return false;
    }
    find_real_part(entry, big_endian);
    *at = whole.end;
    return true;
}

/* Five integers: a type whose decimal digits are byte order, 0, precision and kind; rows; columns; whether
 * it is complex; the length of its name. Returns where the variable ends, or 0 if this is no such header. */
static size_t parse_header_4(const sc_blob *blob, size_t at, sc_matlab_entry *entry) {
    static const sc_element precisions[] = {{'f', 8}, {'f', 4}, {'i', 4}, {'i', 2}, {'u', 2}, {'u', 1}};
    if (blob->size - at < HEADER_4)
        return 0;
    bool big_endian = sc_load_integer(blob->data + at, 4, false) > 52;
    size_t numbers[5];
    for (size_t i = 0; i < SC_COUNT(numbers); i++)
        numbers[i] = sc_load_integer(blob->data + at + 4 * i, 4, big_endian);
    size_t type = numbers[0] - 1000 * big_endian, data_at = at + HEADER_4 + numbers[4];
    if (type > 52 || type % 10 > 2 || numbers[3] > 1 || numbers[4] < 2 || numbers[4] > LONGEST_NAME ||
        data_at > blob->size ||
        strnlen((const char *)blob->data + at + HEADER_4, numbers[4]) != numbers[4] - 1)
        return 0;
    sc_element element = {precisions[type / 10].kind, precisions[type / 10].size, big_endian};
    *entry = (sc_matlab_entry){blob, element, data_at, sc_times(numbers[1] * numbers[2], element.size)};
    return sc_plus(data_at, sc_times(entry->size, 1 + numbers[3]));
}

static bool locate_4(const sc_blob *blob, size_t *at, sc_matlab_entry *entry, sc_error *err) {
    size_t end = parse_header_4(blob, *at, entry);
    if (!end)
        return sc_refuse(err, "damaged or truncated at byte %zu of %zu", *at, blob->size);
    *at = end;
    return end <= blob->size ||
           sc_refuse(err, "truncated: a variable ends at byte %zu, and the file has %zu", end, blob->size);
}

static bool is_level_5(const sc_blob *blob) {
    return blob->size >= HEADER_5 && (memcmp(blob->data + HEADER_5 - 4, "\0\1IM", 4) == 0 ||
                                      memcmp(blob->data + HEADER_5 - 4, "\1\0MI", 4) == 0);
}

bool sc_matlab_test(const sc_blob *blob) {
    return is_level_5(blob) || parse_header_4(blob, 0, &(sc_matlab_entry){0});
}

bool sc_matlab_locate(sc_contents *contents, const sc_blob *blob, sc_matlab_entry **entries, size_t *count,
                      sc_error *err) {
    bool level_5 = is_level_5(blob);
    contents->format = level_5 ? "matlab5" : "matlab4";
    for (size_t at = level_5 ? HEADER_5 : 0; at < blob->size;) {
        sc_matlab_entry *entry = SC_APPEND(*entries, *count);
        if (level_5 ? !locate_5(&contents->pool, blob, &at, entry, err) : !locate_4(blob, &at, entry, err))
            return false;
    }
    return true;
}
