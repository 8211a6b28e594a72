#include "format/trs.h"
#include "format/writer.h"

#include <stdio.h>
#include <string.h>

enum { ALIGNMENT = 4 };

static const char *const parameter_names[SC_FIELD_COUNT] = {"INPUT", "OUTPUT", "KEY",
                                                            "LABEL", "MASK",   "GROUP"};

static void put_number(FILE *out, size_t value, size_t size) {
    for (size_t i = 0; i < size; i++)
        fputc((int)(value >> 8 * i & 0xff), out);
}

/* Every item here is shorter than 128 bytes, so its length takes one. */
static void put_item(FILE *out, int tag, size_t value, size_t size) {
    fputc(tag, out);
    put_number(out, size, 1);
    put_number(out, value, size);
}

/* Returns the bytes of data in each trace. */
static size_t put_parameters(FILE *out, const size_t *widths) {
    size_t count = 0, size = 2, offset = 0;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        count += widths[field] != 0;
        size += widths[field] ? strlen(parameter_names[field]) + 7 : 0;
    }
    fputc(SC_TRS_TRACE_PARAMETERS, out);
    put_number(out, size, 1);
    put_number(out, count, 2);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; offset += widths[field++]) {
        if (!widths[field])
            continue;
        put_number(out, strlen(parameter_names[field]), 2);
        fputs(parameter_names[field], out);
        put_number(out, sizeof(uint8_t), 1);
        put_number(out, widths[field], 2);
        put_number(out, offset, 2);
    }
    return offset;
}

char *sc_trs_header(const sc_write_plan *plan, size_t rows, size_t *size) {
    char *header = NULL;
    FILE *out = open_memstream(&header, size);
    sc_dtype type = sc_write_stored_type(plan);
    put_item(out, SC_TRS_TRACES, rows, 4);
    put_item(out, SC_TRS_SAMPLES, plan->samples, 4);
    put_item(out, SC_TRS_CODING, sc_dtype_size(type) | (sc_dtype_is_float(type) ? SC_TRS_FLOAT : 0), 1);
    put_item(out, SC_TRS_TITLE_SIZE, 0, 1);
    put_item(out, SC_TRS_VERSION, 2, 1);
    put_item(out, SC_TRS_DATA_SIZE, put_parameters(out, plan->field_widths), 2);
    /* Blanks after the description align the samples, so that readers can map them. */
    int length = (int)strlen(SC_WRITER_MARK);
    length += (ALIGNMENT - (ftell(out) + length) % ALIGNMENT) % ALIGNMENT;
    fprintf(out, "%c%c%-*s", SC_TRS_DESCRIPTION, length, length, SC_WRITER_MARK);
    put_item(out, SC_TRS_END, 0, 0);
    fclose(out);
    return header;
}
