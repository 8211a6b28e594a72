#include "stages/common/values.h"

#include "base/memory.h"

static size_t highest(const uint32_t *sboxes, size_t count) {
    size_t top = 0;
    for (size_t i = 0; i < count; i++)
        top = SC_MAX(top, sboxes[i]);
    return top;
}

bool sc_bytes_check(const sc_stream *stream, sc_field_id field, const uint32_t *sboxes, size_t count,
                    sc_error *err) {
    size_t width = stream->field_widths[field];
    const char *name = sc_field_names[field];
    if (!width)
        return sc_refuse(err, "'%s' has no %s; give them with its '%s' option", stream->source->name, name,
                         name);
    if (width > highest(sboxes, count) || width == count || (width == 1 && field == SC_FIELD_MASK))
        return true;
    return sc_refuse(err, "'%s' has %zu %s a trace; give one for each of the %zu windows",
                     stream->source->name, width, name, count);
}

void sc_batch_bytes(const sc_batch *batch, sc_field_id field, const uint32_t *sboxes, size_t count,
                    uint8_t *bytes) {
    sc_field given = batch->fields[field];
    bool by_number = given.width > highest(sboxes, count);
    for (size_t row = 0; row < batch->samples.rows; row++)
        for (size_t i = 0; i < count; i++)
            *bytes++ = given.data[row * given.width + (by_number ? sboxes[i] : given.width == 1 ? 0 : i)];
}

bool sc_values_check(const sc_stream *stream, const uint32_t *sboxes, size_t count, sc_error *err) {
    sc_target target = stream->source->pipeline->target;
    sc_field_id text = sc_target_text_field(target);
    const char *name = stream->source->name;
    size_t key_bytes = stream->field_widths[SC_FIELD_KEY];
    if (!key_bytes)
        return sc_refuse(err, "'%s' has no keys; give it 'key', 'keys' or 'labels'", name);
    if (text != SC_FIELD_COUNT && !stream->field_widths[text])
        return sc_refuse(err, "'%s' has no %s, which the target '%s' needs", name, sc_field_names[text],
                         sc_intermediate_names[target.intermediate]);
    if (highest(sboxes, count) >= sc_target_sboxes(target, key_bytes))
        return sc_refuse(err, "there is a window for S-box %zu, but '%s' has only %zu",
                         highest(sboxes, count), name, sc_target_sboxes(target, key_bytes));
    return true;
}

void sc_batch_values(const sc_batch *batch, const uint32_t *sboxes, size_t count, uint8_t *values) {
    sc_target target = batch->stream->source->pipeline->target;
    sc_field_id text = sc_target_text_field(target);
    sc_target_values(target, text == SC_FIELD_COUNT ? (sc_field){0} : batch->fields[text],
                     batch->fields[SC_FIELD_KEY], batch->samples.rows, sboxes, count, values);
}
