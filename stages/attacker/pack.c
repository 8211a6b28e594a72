/* From batches to the packed rows of attack/traces.h. */
#include "base/memory.h"
#include "stages/attacker/attacker.h"
#include "stages/common/values.h"

#include <string.h>

size_t sc_pack_stride(const sc_attack_layout *layout) {
    const size_t word = sizeof(uint64_t);
    return (sc_attack_extra_offset(layout) + layout->count + word - 1) / word * word + word;
}

uint64_t sc_packed_mark(sc_attack_rows rows, size_t row) {
    uint64_t mark;
    memcpy(&mark, rows.data + (row + 1) * rows.stride - sizeof mark, sizeof mark);
    return mark;
}

/* `masks` has one for each window of the stream, or is NULL. */
static void pack_row(const sc_victim *victim, const sc_batch *batch, size_t row, const uint8_t *masks,
                     uint8_t *to, size_t stride) {
    const sc_attack_layout *layout = &victim->layout;
    size_t bytes = layout->length * sc_dtype_size(layout->type);
    for (size_t w = 0; w < layout->count; w++)
        memcpy(to + w * bytes, sc_samples_at(batch->samples, row, batch->offsets[victim->picks[w]]), bytes);

    sc_field_id field = sc_target_text_field(layout->target);
    const uint8_t *text = field == SC_FIELD_COUNT ? NULL : sc_field_row(batch->fields[field], row);
    memset(to + sc_attack_text_offset(layout), 0, stride - sc_attack_text_offset(layout));
    if (text)
        memcpy(to + sc_attack_text_offset(layout), text, SC_AES_BLOCK);
    for (size_t w = 0; layout->extras && w < layout->count; w++)
        to[sc_attack_extra_offset(layout) + w] =
            sc_target_extra(layout->target, text, layout->sboxes[w]) ^ (masks ? masks[victim->picks[w]] : 0);
    uint64_t mark = victim->likelihoods ? 0 : sc_profile_mark(batch, row);
    memcpy(to + stride - sizeof mark, &mark, sizeof mark);
}

sc_attack_rows sc_pack_batch(const sc_victim *victim, const sc_batch *batch, size_t first) {
    size_t stride = sc_pack_stride(&victim->layout), count = 0;
    uint8_t *data = sc_resize(NULL, batch->samples.rows - first, stride);
    const sc_windows *windows = &victim->stream->windows;
    SC_SCOPED uint8_t *masks =
        victim->masked ? SC_NEW(uint8_t, (batch->samples.rows * windows->count)) : NULL;
    if (masks)
        sc_batch_bytes(batch, SC_FIELD_MASK, windows->sboxes, windows->count, masks);
    for (size_t row = first; row < batch->samples.rows; row++)
        if (!batch->rejected[row])
            pack_row(victim, batch, row, masks ? masks + row * windows->count : NULL, data + count++ * stride,
                     stride);
    return (sc_attack_rows){data, count, stride};
}
