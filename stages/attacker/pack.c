/* From batches to the packed rows of attack/traces.h. */
#include "base/memory.h"
#include "stages/attacker/attacker.h"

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

/* One mask may serve every S-box. */
static uint8_t known_mask(const sc_victim *victim, const sc_batch *batch, size_t row, size_t sbox) {
    sc_field masks = batch->fields[SC_FIELD_MASK];
    size_t at = masks.width == 1 ? 0 : sbox;
    return victim->likelihoods && at < masks.width ? sc_field_row(masks, row)[at] : 0;
}

static void pack_row(const sc_victim *victim, const sc_batch *batch, size_t row, uint8_t *to, size_t stride) {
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
        to[sc_attack_extra_offset(layout) + w] = sc_target_extra(layout->target, text, layout->sboxes[w]) ^
                                                 known_mask(victim, batch, row, layout->sboxes[w]);
    uint64_t mark = victim->likelihoods ? 0 : sc_profile_mark(batch, row);
    memcpy(to + stride - sizeof mark, &mark, sizeof mark);
}

sc_attack_rows sc_pack_batch(const sc_victim *victim, const sc_batch *batch, size_t first) {
    size_t stride = sc_pack_stride(&victim->layout), count = 0;
    uint8_t *data = sc_alloc_aligned(batch->samples.rows - first, stride);
    for (size_t row = first; row < batch->samples.rows; row++)
        if (!batch->rejected[row])
            pack_row(victim, batch, row, data + count++ * stride, stride);
    return (sc_attack_rows){data, count, stride};
}
