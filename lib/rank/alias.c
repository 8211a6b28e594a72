#include "rank/alias.h"

#include "base/memory.h"

enum { SMALL_TABLE = 256 };

/* Fills each light slot up from a heavy one. `order` lists the light slots, then the heavy ones. Which kind
 * comes next cannot be predicted, so one step does for both. */
static void pair_slots(const int64_t *excesses, const uint32_t *order, size_t lights, size_t slots,
                       uint32_t *table) {
    size_t light = 0, heavy = lights;
    int64_t spare = excesses[heavy];
    while (spare < 0 || light < lights) {
        /* A donor that gave too much is filled up from the next. */
        bool spent = spare < 0;
        size_t filled = spent ? heavy : light;
        heavy += spent;
        light += !spent;
        int64_t taken = excesses[spent ? heavy : filled];
        table[order[filled]] = (uint32_t)((spent ? spare : taken) * (int64_t)slots) | order[heavy];
        spare += taken;
    }
    for (; heavy < slots; heavy++)
        table[order[heavy]] = order[heavy];
}

void sc_alias_build(const float *weights, size_t values, uint32_t *table) {
    size_t slots = sc_alias_slots(values), light = 0, heavy = slots;
    int64_t few_excesses[SMALL_TABLE] = {0}; /* how far each slot's mass is over its capacity */
    uint32_t few_order[SMALL_TABLE] = {0};
    SC_SCOPED int64_t *many = slots > SMALL_TABLE ? SC_NEW(int64_t, 2 * slots) : NULL;
    int64_t *excesses = many ? many : few_excesses;
    uint32_t *order = many ? (uint32_t *)(many + slots) : few_order;
    double total = 0;
    for (size_t i = 0; i < values; i++)
        total += weights[i];
    /* Rounding the running sum makes the masses add up to 2^32 exactly, and the excesses to 0. */
    double scale = 0x1p32 / total, sum = 0;
    int64_t before = 0, capacity = ((int64_t)1 << 32) / (int64_t)slots;
    for (size_t i = 0; i < slots; i++) {
        sum += i < values ? weights[i] : 0;
        int64_t after = (int64_t)(sum * scale + 0.5), excess = after - before - capacity;
        before = after;
        size_t at = excess < 0 ? light : heavy - 1;
        excesses[at] = excess;
        order[at] = (uint32_t)i;
        light += excess < 0;
        heavy -= excess >= 0;
    }
    pair_slots(excesses, order, heavy, slots, table);
}
