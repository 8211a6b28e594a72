/* Cuts a source's batches into the blocks that the store's file would give, so that scores have the same
 * bits. */
#include "base/memory.h"
#include "stages/attacker/attacker.h"

void sc_blocks_end(sc_blocks *self) {
    free(self->joined);
}

static bool visit_joined(sc_blocks *self, sc_error *err) {
    const sc_attack_layout *layout = &self->victim->layout;
    size_t count = self->waiting;
    self->waiting = 0;
    return !count || self->visit(self->context,
                                 sc_attack_packed(layout, self->joined, count, sc_pack_stride(layout)), err);
}

bool sc_blocks_add(sc_blocks *self, const sc_batch *batch, sc_error *err) {
    const sc_attack_layout *layout = &self->victim->layout;
    SC_SCOPED void *room = NULL;
    sc_attack_rows rows = sc_view_batch(self->victim, batch, &room);
    size_t start = self->seen, end = SC_MIN(start + rows.count, self->traces.end);
    self->seen += rows.count;
    bool ok = true, last = batch->last || self->seen >= self->traces.end;
    for (size_t next = SC_MAX(start, self->traces.first), count; ok && next < end; next += count) {
        count = SC_MIN(end - next, self->block - self->waiting);
        sc_attack_rows part = sc_attack_part(rows, next - start, count);
        if (!self->waiting && (count == self->block || last)) {
            ok = self->visit(self->context, part, err);
            continue;
        }
        self->joined = self->joined ? self->joined : sc_resize(NULL, self->block, sc_pack_stride(layout));
        sc_pack_rows(layout, part, self->joined + self->waiting * sc_pack_stride(layout));
        self->waiting += count;
        ok = self->waiting < self->block || visit_joined(self, err);
    }
    return ok && (!last || visit_joined(self, err));
}
