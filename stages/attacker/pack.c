/* From batches to the rows of attack/traces.h. What is known of a trace ends with its sc_profile_mark(). */
#include "base/memory.h"
#include "stages/attacker/attacker.h"
#include "stages/common/values.h"

#include <string.h>

size_t sc_pack_stride(const sc_attack_layout *layout) {
    const size_t word = sizeof(uint64_t);
    return (sc_attack_window_bytes(layout) + SC_AES_BLOCK + layout->count + word - 1) / word * word + word;
}

static size_t known_bytes(const sc_attack_layout *layout) {
    return sc_pack_stride(layout) - sc_attack_window_bytes(layout);
}

uint64_t sc_row_mark(const sc_attack_layout *layout, sc_attack_rows rows, size_t row) {
    uint64_t mark;
    memcpy(&mark, sc_attack_text(rows, row) + known_bytes(layout) - sizeof mark, sizeof mark);
    return mark;
}

/* Of the usable traces from row `first` on. Returns their number. */
static size_t write_known(const sc_victim *victim, const sc_batch *batch, size_t first, uint8_t *to,
                          size_t stride) {
    const sc_attack_layout *layout = &victim->layout;
    const sc_windows *windows = &victim->stream->windows;
    SC_SCOPED uint8_t *masks =
        victim->masked ? SC_NEW(uint8_t, (batch->samples.rows * windows->count)) : NULL;
    if (masks)
        sc_batch_bytes(batch, SC_FIELD_MASK, windows->sboxes, windows->count, masks);
    sc_field_id field = sc_target_text_field(layout->target);
    size_t count = 0;
    for (size_t row = first; row < batch->samples.rows; row++) {
        if (batch->rejected[row])
            continue;
        uint8_t *known = memset(to + count++ * stride, 0, known_bytes(layout));
        const uint8_t *text = field == SC_FIELD_COUNT ? NULL : sc_field_row(batch->fields[field], row);
        if (text)
            memcpy(known, text, SC_AES_BLOCK);
        for (size_t w = 0; layout->extras && w < layout->count; w++)
            known[SC_AES_BLOCK + w] = sc_target_extra(layout->target, text, layout->sboxes[w]) ^
                                      (masks ? masks[row * windows->count + victim->picks[w]] : 0);
        uint64_t mark = victim->likelihoods ? 0 : sc_profile_mark(batch, row);
        memcpy(known + known_bytes(layout) - sizeof mark, &mark, sizeof mark);
    }
    return count;
}

static bool side_by_side(const sc_victim *victim, const sc_batch *batch) {
    for (size_t w = 1; w < victim->layout.count; w++)
        if (batch->offsets[victim->picks[w]] != batch->offsets[victim->picks[w - 1]] + victim->layout.length)
            return false;
    return true;
}

sc_attack_rows sc_pack_batch(const sc_victim *victim, const sc_batch *batch, size_t first, void **room) {
    const sc_attack_layout *layout = &victim->layout;
    size_t stride = sc_pack_stride(layout), copies = side_by_side(victim, batch) ? 1 : layout->count;
    size_t bytes = sc_attack_window_bytes(layout) / copies;
    uint8_t *data = *room = sc_resize(NULL, batch->samples.rows - first, stride), *to = data;
    for (size_t row = first; row < batch->samples.rows; row++) {
        for (size_t w = 0; !batch->rejected[row] && w < copies; w++)
            memcpy(to + w * bytes, sc_samples_at(batch->samples, row, batch->offsets[victim->picks[w]]),
                   bytes);
        to += batch->rejected[row] ? 0 : stride;
    }
    size_t count = write_known(victim, batch, first, data + sc_attack_window_bytes(layout), stride);
    return sc_attack_packed(layout, data, count, stride);
}

sc_attack_rows sc_view_batch(const sc_victim *victim, const sc_batch *batch, void **room) {
    if (!batch->samples.rows || batch->ledger.rejected || !side_by_side(victim, batch))
        return sc_pack_batch(victim, batch, 0, room);
    size_t stride = known_bytes(&victim->layout);
    uint8_t *known = *room = sc_resize(NULL, batch->samples.rows, stride);
    return (sc_attack_rows){write_known(victim, batch, 0, known, stride),
                            sc_samples_at(batch->samples, 0, batch->offsets[victim->picks[0]]), known,
                            batch->samples.stride, stride};
}

void sc_pack_rows(const sc_attack_layout *layout, sc_attack_rows rows, uint8_t *to) {
    for (size_t row = 0; row < rows.count; row++) {
        to = mempcpy(to, rows.windows + row * rows.window_stride, sc_attack_window_bytes(layout));
        to = mempcpy(to, sc_attack_text(rows, row), known_bytes(layout));
    }
}
