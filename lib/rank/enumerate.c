#include "rank/enumerate.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "rank/order.h"

#include <stdatomic.h>

enum { BUFFER_KEYS = 512, BUFFERS_A_LOOK = 128 };

/* How far the trials of one slice of a band have come. */
typedef struct {
    _Alignas(64) atomic_uint_fast64_t tried; /* once it has found the key, those up to it */
    atomic_bool found;
    sc_key_block subkeys;
} progress;

typedef struct {
    const sc_known_pair *pair;
    sc_key_order *order;
    uint64_t left; /* of the budget, before this band */
    progress *slices;
} search;

typedef struct {
    _Alignas(64) sc_key_block keys[BUFFER_KEYS + SC_TRIAL_SPILL];
    size_t filled;
    const search *search;
    progress *slice;
} trials;

/* Slices count in their order, whichever thread is first. This one stops once those before it leave it
 * nothing. */
static bool still_counts(const search *self, const progress *slice) {
    uint64_t tried = 0;
    for (const progress *each = self->slices; each <= slice; each++) {
        tried += each->tried;
        if (each->found)
            return false;
    }
    return tried < self->left;
}

/* Returns whether the slice goes on. */
static bool try_buffer(trials *self) {
    progress *slice = self->slice;
    size_t at = SC_KERNELS(sc_trial)->search(self->search->pair, self->keys, self->filled);
    bool found = at < self->filled;
    uint64_t before = atomic_load_explicit(&slice->tried, memory_order_relaxed);
    atomic_store_explicit(&slice->tried, before + at + found, memory_order_relaxed);
    self->filled = 0;
    if (found) {
        slice->subkeys = self->keys[at];
        slice->found = true;
    }
    return !found && (before / BUFFER_KEYS % BUFFERS_A_LOOK || still_counts(self->search, slice));
}

static bool try_run(void *context, const sc_key_run *run) {
    trials *self = context;
    for (size_t done = 0, n; done < run->count; done += n) {
        n = SC_MIN(run->count - done, BUFFER_KEYS - self->filled);
        SC_KERNELS(sc_trial)->join(self->keys + self->filled, run->prefix, run->parts + done, n);
        self->filled += n;
        if (self->filled == BUFFER_KEYS && !try_buffer(self))
            return false;
    }
    return true;
}

static void try_slice(void *context, size_t slice, size_t worker) {
    (void)worker;
    const search *self = context;
    trials mine = {.search = self, .slice = &self->slices[slice]};
    sc_key_order_visit(self->order, slice, try_run, &mine);
    if (mine.filled)
        try_buffer(&mine);
}

static void try_band(search *self, size_t count, sc_enumeration *result) {
    SC_SCOPED progress *slices = self->slices = SC_NEW_ALIGNED(progress, count);
    for (size_t s = 0; s < count; s++)
        slices[s] = (progress){0};
    sc_parallel_for(count, try_slice, self);
    for (const progress *slice = slices; slice < slices + count && !result->found; slice++) {
        uint64_t tried = SC_MIN(slice->tried, self->left);
        result->found = slice->found && tried == slice->tried;
        result->tried += tried;
        self->left -= tried;
        if (result->found) {
            sc_target_master_key(self->pair->target, (const uint8_t *)&slice->subkeys, SC_AES_BLOCK,
                                 result->key);
            result->position = sc_key_order_place(self->order, slice->subkeys, result->tried);
        }
    }
}

bool sc_enumerate(sc_score_table table, const sc_known_pair *pair, uint64_t budget, sc_enumeration *result,
                  sc_error *err) {
    sc_row_survey rows[SC_AES_BLOCK];
    if (table.subkeys != SC_AES_BLOCK || table.values != 256)
        return sc_refuse(err, "enumeration needs the 16 x 256 scores of an AES-128 key, not %zu x %zu",
                         table.subkeys, table.values);
    if (!sc_table_survey(table, rows, err))
        return false;
    *result = (sc_enumeration){.key_bytes = SC_AES_BLOCK};
    search self = {pair, sc_key_order_new(table, rows, budget), budget};
    for (size_t slices; !result->found && self.left && (slices = sc_key_order_next(self.order));)
        try_band(&self, slices, result);
    sc_key_order_free(self.order);
    return true;
}

sc_enumeration sc_try_key(const sc_known_pair *pair, const uint8_t *subkeys) {
    sc_enumeration result = {.tried = 1, .position = 1, .key_bytes = sc_target_key_bytes(pair->target)};
    result.found = sc_subkeys_fit(pair, subkeys, result.key_bytes);
    sc_target_master_key(pair->target, subkeys, result.key_bytes, result.key);
    return result;
}
