#include "stages/common/traceset_json.h"

#include "base/json.h"

json_t *sc_traceset_json(const sc_traceset_info *info) {
    json_t *left_out = json_object(), *fields = json_object();
    size_t present = info->traces;
    for (const sc_left_out *part = info->left_out; part < info->left_out + info->left_out_count; part++) {
        json_object_set_new(left_out, part->reason, json_integer((json_int_t)part->traces));
        present += part->traces;
    }
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (info->fields[field].width)
            json_object_set_new(fields, sc_field_names[field],
                                json_pack("{s:I, s:o}", "bytes", (json_int_t)info->fields[field].width,
                                          "from", sc_json_text(info->fields[field].where)));
    return json_pack("{s:s, s:o, s:I, s:s, s:I, s:o, s:o}", "format", info->format, "dataset",
                     sc_json_text(info->dataset), "samples", (json_int_t)info->samples, "dtype",
                     sc_dtype_names[info->type], "present", (json_int_t)present, "left_out", left_out,
                     "fields", fields);
}
