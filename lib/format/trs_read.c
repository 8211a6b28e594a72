#include "format/trs.h"

#include "format/contents.h"
#include "format/names.h"

#include <string.h>

enum { BLOCK = 16, MOST_ITEMS = 1024 };

typedef struct {
    const uint8_t *at, *end;
    bool overrun;
} cursor;

typedef struct {
    cursor items[256]; /* by tag; empty if absent */
    size_t size;
} header;

static cursor take(cursor *from, size_t size) {
    from->overrun |= size > (size_t)(from->end - from->at);
    cursor part = {from->at, from->at + (from->overrun ? 0 : size)};
    from->at = part.end;
    return part;
}

static size_t number(cursor bytes) {
    return sc_load_integer(bytes.at, SC_MIN((size_t)(bytes.end - bytes.at), 8), false);
}

static bool has(const header *head, int tag) {
    return head->items[tag].at != head->items[tag].end;
}

static size_t item(const header *head, int tag) {
    return has(head, tag) ? number(head->items[tag]) : 0;
}

/* Unknown tags are skipped by their length. */
static bool parse_header(const sc_blob *blob, header *head) {
    cursor rest = {blob->data, blob->data + blob->size};
    for (size_t count = 0; count < MOST_ITEMS; count++) {
        size_t tag = number(take(&rest, 1)), length = number(take(&rest, 1));
        cursor value = take(&rest, length < 0x80 ? length : number(take(&rest, length - 0x80)));
        if (rest.overrun)
            break;
        if (value.at != value.end)
            head->items[tag] = value;
        head->size = (size_t)(rest.at - blob->data);
        if (tag == SC_TRS_END)
            return true;
    }
    return false;
}

bool sc_trs_test(const sc_blob *blob) {
    header head = {0};
    parse_header(blob, &head);
    cursor coding = head.items[SC_TRS_CODING], samples = head.items[SC_TRS_SAMPLES];
    return has(&head, SC_TRS_TRACES) && has(&head, SC_TRS_SAMPLES) && has(&head, SC_TRS_CODING) &&
           samples.end - samples.at <= 4 && coding.end - coding.at <= 4;
}

static sc_element decode_type(size_t code, bool signed_bytes) {
    if (code == SC_TRS_STRING || code == SC_TRS_BOOL)
        return (sc_element){code == SC_TRS_STRING ? 'c' : 'u', 1};
    char kind = code & SC_TRS_FLOAT ? 'f' : code == 1 && !signed_bytes ? 'u' : 'i';
    return code < SC_TRS_STRING ? (sc_element){kind, code & 15} : (sc_element){0};
}

/* Adds the parameters of version 2: those of each trace, which lie in `data`, or those of the whole set. */
static bool add_parameters(sc_contents *contents, cursor list, sc_array data, bool of_set, sc_error *err) {
    for (size_t count = list.at ? number(take(&list, 2)) : 0; count--;) {
        cursor name = take(&list, number(take(&list, 2)));
        sc_array array = data;
        array.name = sc_pool_format(&contents->pool, "%.*s", (int)(name.end - name.at), name.at);
        array.element = decode_type(number(take(&list, 1)), false);
        array.cols = number(take(&list, 2));
        array.col_step = array.element.size;
        size_t size = array.cols * array.col_step, offset = of_set ? 0 : number(take(&list, 2));
        array.offset = of_set ? (size_t)(take(&list, size).at - data.blob->data) : data.offset + offset;
        array.rows = of_set ? 1 : data.rows;
        if (list.overrun || !sc_element_valid(array.element))
            return sc_refuse(err, "the header's list of parameters is damaged");
        if (!of_set && offset + size > data.cols)
            return sc_refuse(err, "parameter '%s' ends at byte %zu, but each trace has %zu bytes of data",
                             array.name, offset + size, data.cols);
        if (size && (!of_set || sc_name_of_array(array.name).subject == SC_FIELD_KEY))
            sc_contents_add(contents, array);
    }
    return true;
}

static bool has_subject(const sc_contents *contents, int subject) {
    for (size_t i = 0; i < contents->array_count; i++)
        if (sc_name_of_array(contents->arrays[i].name).subject == subject)
            return true;
    return false;
}

/* Version 1 says where the input, output and key are by tags, or not at all. */
static void add_old_fields(sc_contents *contents, const header *head, sc_array data, bool described) {
    static const char *const names[] = {"input", "output", "key"};
    for (int field = 0; field < 3; field++)
        described |= item(head, SC_TRS_INPUT_LENGTH + field) != 0;
    bool customary = !described && data.cols % BLOCK == 0 && data.cols <= 3 * BLOCK;
    if (customary)
        data.note = "The TRS header does not say what the data bytes are; by custom, they are taken as 16 of "
                    "input, then of output, then of key.";
    for (int field = 0; field < 3; field++) {
        size_t first = customary ? (size_t)field * BLOCK : item(head, SC_TRS_INPUT_OFFSET + field);
        size_t end = sc_plus(first, customary ? BLOCK : item(head, SC_TRS_INPUT_LENGTH + field));
        if (first < end && end <= data.cols && !has_subject(contents, field))
            sc_contents_add(contents, sc_array_columns(data, names[field], (sc_range){first, end}));
    }
}

static bool add_fields(sc_contents *contents, const header *head, sc_array data, sc_error *err) {
    size_t before = contents->array_count;
    if (!add_parameters(contents, head->items[SC_TRS_TRACE_PARAMETERS], data, false, err))
        return false;
    bool described =
        contents->array_count > before && strcmp(contents->arrays[before].name, "LEGACY_DATA") != 0;
    add_old_fields(contents, head, data, described);
    if (data.cols)
        sc_contents_add(contents, data);
    return has_subject(contents, SC_FIELD_KEY) ||
           add_parameters(contents, head->items[SC_TRS_SET_PARAMETERS], data, true, err);
}

bool sc_trs_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    header head = {0};
    if (!parse_header(blob, &head))
        return sc_refuse(err, "truncated: the TRS header has no end");
    contents->format = item(&head, SC_TRS_VERSION) > 1 ? "trs2" : "trs";
    sc_element element = decode_type(item(&head, SC_TRS_CODING), true);
    size_t samples = item(&head, SC_TRS_SAMPLES), promised = item(&head, SC_TRS_TRACES);
    if (!samples || samples > INT32_MAX)
        return sc_refuse(err, "the TRS file holds no samples");
    if (!sc_element_valid(element) || element.kind == 'c' || element.kind == 'u')
        return sc_refuse(err, "the TRS sample coding 0x%zx is not defined", item(&head, SC_TRS_CODING));
    size_t title = item(&head, SC_TRS_TITLE_SIZE), data = item(&head, SC_TRS_DATA_SIZE);
    size_t record = SC_MAX(sc_plus(sc_plus(title, data), samples * element.size), 1);
    size_t present = (blob->size - head.size) / record, over = (blob->size - head.size) % record;
    if (!present || ((present != promised || over) && !contents->reading.uneven))
        return sc_refuse(err,
                         "the header promises %zu traces, and the file holds %zu and %zu bytes more; it is "
                         "truncated or was never closed. 'uneven: true' reads the whole ones",
                         promised, present, over);
    if (present != promised)
        sc_contents_note(contents, "The TRS header promises %zu traces; the %zu that are there are read.",
                         promised, present);
    sc_array array = {"samples",
                      .element = element,
                      .rows = present,
                      .cols = samples,
                      .axes = 2,
                      .blob = blob,
                      .offset = head.size + title + data,
                      .row_step = record,
                      .col_step = element.size};
    sc_contents_add(contents, array);
    array = (sc_array){"data",       .element = SC_BYTE_ELEMENT,  .rows = present,    .cols = data, .axes = 2,
                       .blob = blob, .offset = head.size + title, .row_step = record, .col_step = 1};
    return add_fields(contents, &head, array, err);
}
