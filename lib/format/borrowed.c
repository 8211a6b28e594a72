#include "format/traceset_parts.h"

static void lay(sc_traceset *set, int series, sc_element element, sc_samples rows) {
    sc_blob *blob = SC_POOL_NEW(&set->pool, sc_blob, 1);
    sc_strand *strand = SC_POOL_NEW(&set->pool, sc_strand, 1);
    *blob = (sc_blob){rows.data, rows.rows * rows.stride};
    *strand = (sc_strand){{.name = "", .element = element, .blob = blob}, rows.cols};
    sc_array_shape(&strand->array, (size_t[]){rows.rows, rows.cols}, 2, false);
    strand->array.row_step = rows.stride;
    set->series[series].bytes = (sc_range){0, rows.cols};
    sc_series_add(&set->series[series], (sc_piece){.rows = rows.rows, "memory", strand});
}

sc_traceset *sc_traceset_borrow(sc_samples samples, const sc_field fields[SC_FIELD_COUNT],
                                const char *where) {
    sc_traceset *set = SC_NEW(sc_traceset, 1);
    set->info = (sc_traceset_info){"memory", "", 0, samples.rows, samples.cols, .type = samples.type};
    lay(set, SC_SERIES_SAMPLES, sc_element_of(samples.type), samples);
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++) {
        size_t width = fields[id].width;
        set->info.fields[id] = (sc_field_info){width, where};
        lay(set, id, SC_BYTE_ELEMENT, (sc_samples){fields[id].data, SC_U8, samples.rows, width, width});
    }
    return set;
}
