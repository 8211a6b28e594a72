/* NumPy's .npy: a Python dictionary literal, then the array. Each member of a record becomes an array. */
#include "format/contents.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 16, MOST_AXES = 32 };

typedef struct {
    const char *at; /* the text ends with a NUL */
    sc_pool *pool;
} parser;

typedef struct {
    size_t lengths[MOST_AXES], axes;
} shape;

/* The array's type, or one member of its records. */
typedef struct {
    const char *name, *type;
    shape shape;
} member;

typedef struct {
    member *members;
    size_t member_count;
    shape shape;
    bool has_shape, fortran;
} header;

static bool take(parser *text, const char *token) {
    text->at += strspn(text->at, " \t\r\n");
    bool found = strncmp(text->at, token, strlen(token)) == 0;
    text->at += found ? strlen(token) : 0;
    return found;
}

/* After an item: a comma, or the closing bracket, which is left to be taken. */
static bool item_ends(parser *text, char bracket) {
    return take(text, ",") || *text->at == bracket;
}

static const char *take_string(parser *text) {
    take(text, "u");
    const char *end = take(text, "'") || take(text, "\"") ? strchr(text->at, text->at[-1]) : NULL;
    if (!end)
        return NULL;
    const char *string = sc_pool_format(text->pool, "%.*s", (int)(end - text->at), text->at);
    text->at = end + 1;
    return string;
}

static bool take_shape(parser *text, shape *out) {
    out->axes = 0;
    if (!take(text, "("))
        return false;
    while (!take(text, ")")) {
        if (out->axes == MOST_AXES || !isdigit((unsigned char)*text->at))
            return false;
        out->lengths[out->axes++] = strtoull(text->at, (char **)&text->at, 10);
        take(text, "L");
        if (!item_ends(text, ')'))
            return false;
    }
    return true;
}

static bool take_type(parser *text, header *head) {
    if (!take(text, "[")) {
        member *only = SC_APPEND(head->members, head->member_count);
        return (only->type = take_string(text));
    }
    while (!take(text, "]")) {
        member *next = SC_APPEND(head->members, head->member_count);
        if (!take(text, "(") || !(next->name = take_string(text)) || !take(text, ",") ||
            !(next->type = take_string(text)) || (take(text, ",") && !take_shape(text, &next->shape)) ||
            !take(text, ")") || !item_ends(text, ']'))
            return false;
    }
    return true;
}

static bool parse_header(parser *text, header *head) {
    if (!take(text, "{"))
        return false;
    while (!take(text, "}")) {
        const char *key = take_string(text);
        bool ok = key && take(text, ":");
        if (ok && strcmp(key, "descr") == 0)
            ok = !head->member_count && take_type(text, head);
        else if (ok && strcmp(key, "shape") == 0)
            ok = head->has_shape = take_shape(text, &head->shape);
        else if (ok)
            ok = strcmp(key, "fortran_order") == 0 &&
                 ((head->fortran = take(text, "True")) || take(text, "False"));
        if (!ok || !item_ends(text, '}'))
            return false;
    }
    return head->member_count && head->has_shape;
}

/* Sets the element, and returns how many of them make one item: more than one for a string. */
static size_t decode_type(const char *type, sc_array *array) {
    bool big_endian = *type == '>';
    type += *type && strchr("<>|=", *type);
    size_t size = *type ? strtoull(type + 1, NULL, 10) : 0;
    if (*type == 'O')
        array->unusable =
            "it is a pickled Python object, which is never loaded; traces of unequal length are "
            "saved so";
    if (*type == 'U' || *type == 'S') {
        array->element = (sc_element){'c', *type == 'U' ? 4 : 1, big_endian};
        return size;
    }
    array->element = (sc_element){*type == 'b' ? 'u' : *type, (uint8_t)SC_MIN(size, 255), big_endian};
    if (*type != 'c' && sc_element_valid(array->element))
        return 1;
    if (!array->unusable && *type != 'V')
        array->unusable =
            *type == 'c' ? "it holds complex numbers" : "its type is not a plain number or text";
    array->element = SC_BYTE_ELEMENT;
    return size;
}

/* Returns the array's size in bytes. */
static size_t describe_plain(const header *head, sc_array *array) {
    shape whole = head->shape;
    size_t items = decode_type(head->members->type, array);
    if (items == 1 && array->element.kind != 'c')
        return sc_array_shape(array, whole.lengths, whole.axes, head->fortran);
    if (head->fortran && whole.axes > 1)
        array->unusable = "it holds text in Fortran order";
    size_t lengths[2] = {whole.axes ? whole.lengths[0] : 1, items};
    for (size_t axis = 1; axis < whole.axes; axis++)
        lengths[1] = sc_times(lengths[1], whole.lengths[axis]);
    return sc_array_shape(array, lengths, 2, false);
}

static size_t add_records(sc_contents *contents, const header *head, sc_array all) {
    size_t first = contents->array_count, record = 0, rows = 1;
    for (size_t axis = 0; axis < head->shape.axes; axis++)
        rows = sc_times(rows, head->shape.lengths[axis]);
    for (const member *item = head->members; item < head->members + head->member_count; item++) {
        sc_array array = all;
        size_t lengths[2] = {rows, decode_type(item->type, &array)};
        for (size_t axis = 0; axis < item->shape.axes; axis++)
            lengths[1] = sc_times(lengths[1], item->shape.lengths[axis]);
        sc_array_shape(&array, lengths, 2, false);
        array.name = sc_pool_format(&contents->pool, "%s%s%s", all.name, *all.name ? "/" : "", item->name);
        array.offset = sc_plus(all.offset, record);
        record = sc_plus(record, array.row_step);
        if (strchr(item->type, 'O')) { /* then the whole file is a pickle */
            contents->array_count = first;
            sc_contents_add(contents, array);
            return 0;
        }
        if (*item->name)
            sc_contents_add(contents, array);
    }
    for (size_t i = first; i < contents->array_count; i++)
        contents->arrays[i].row_step = record;
    return sc_times(rows, record);
}

static bool add_arrays(sc_contents *contents, const header *head, sc_array array, sc_error *err) {
    size_t size, present = array.blob->size - array.offset;
    if (head->members->name) {
        size = add_records(contents, head, array);
    } else {
        size = describe_plain(head, &array);
        sc_contents_add(contents, array);
    }
    if (array.unusable || !size)
        return true;
    if (size > present)
        return sc_refuse(err,
                         "truncated: the header promises %zu bytes of data (%zu rows), and %zu are there",
                         size, head->shape.axes ? head->shape.lengths[0] : 1, present);
    if (size < present)
        sc_contents_note(contents, "The %zu bytes after the first array of a .npy file are not read.",
                         present - size);
    return true;
}

bool sc_npy_read(sc_contents *contents, const sc_blob *blob, const char *name, sc_error *err) {
    uint8_t start[12];
    if (sc_blob_start(blob, start, sizeof start) < sizeof start || memcmp(start, "\x93NUMPY", 6) != 0)
        return sc_refuse(err, "not a .npy file, or truncated");
    if (start[6] < 1 || start[6] > 3)
        return sc_refuse(err, "version %d of the .npy format is not known", start[6]);
    size_t text_at = start[6] == 1 ? 10 : 12,
           data_at = text_at + sc_load_integer(start + 8, text_at - 8, false);
    if (data_at > LONGEST_HEADER)
        return sc_refuse(err, "the .npy header is damaged: it claims %zu bytes", data_at);
    SC_POOL pool = {0};
    char *text = SC_POOL_NEW(&pool, char, data_at + 1);
    if (sc_blob_start(blob, (uint8_t *)text, data_at) < data_at)
        return sc_refuse(err, "truncated: the header needs %zu bytes, and the file has %zu", data_at,
                         blob->size);
    header head = {0};
    bool ok = parse_header(&(parser){text + text_at, &pool}, &head)
                  ? add_arrays(contents, &head, (sc_array){name, .blob = blob, .offset = data_at}, err)
                  : sc_refuse(err, "the .npy header is damaged, or describes nested records");
    free(head.members);
    return ok;
}
