#include "rank/alias.h"

#include "base/memory.h"

enum { SMALL_TABLE = 256 };

/* Fills each light slot up from a heavy one. `order` lists the light slots, then the heavy ones. */
static void pair_slots(const int64_t *mass, const uint32_t *order, size_t light, size_t slots,
                       uint32_t *table) {
    int64_t full = ((int64_t)1 << 32) / (int64_t)slots, left = mass[order[light]];
    size_t next = 0, heavy = light;
    /* Without branches, since they would be a coin toss. */
    while (heavy + 1 < slots && (next < light || left < full)) {
        size_t spent = left < full, slot = order[spent ? heavy : next];
        int64_t kept = left < full ? left : mass[slot];
        heavy += spent;
        next += 1 - spent;
        table[slot] = (uint32_t)(kept * (int64_t)slots) | order[heavy];
        left += (mass[order[heavy]] - left) * (int64_t)spent - (full - kept);
    }
    for (; next < light; next++)
        table[order[next]] = (uint32_t)(mass[order[next]] * (int64_t)slots) | order[heavy];
    for (; heavy < slots; heavy++)
        table[order[heavy]] = order[heavy];
}

void sc_alias_build(const float *weights, size_t values, uint32_t *table) {
    size_t slots = sc_alias_slots(values), light = 0, heavy = slots;
    int64_t small_mass[SMALL_TABLE];
    uint32_t small_order[SMALL_TABLE];
    SC_SCOPED int64_t *large_mass = slots > SMALL_TABLE ? SC_NEW(int64_t, slots) : NULL;
    SC_SCOPED uint32_t *large_order = slots > SMALL_TABLE ? SC_NEW(uint32_t, slots) : NULL;
    int64_t *mass = large_mass ? large_mass : small_mass, full = ((int64_t)1 << 32) / (int64_t)slots;
    uint32_t *order = large_order ? large_order : small_order;

    double total = 0;
    for (size_t i = 0; i < values; i++)
        total += weights[i];
    /* Rounding the running sum makes the masses add up to 2^32, so some slot is heavy. */
    double scale = 0x1p32 / total, sum = 0;
    int64_t before = 0;
    for (size_t i = 0; i < slots; i++) {
        sum += i < values ? weights[i] : 0;
        int64_t after = (int64_t)(sum * scale + 0.5);
        mass[i] = after - before;
        before = after;
        order[light] = order[heavy - 1] = (uint32_t)i;
        light += mass[i] < full;
        heavy -= mass[i] >= full;
    }
    pair_slots(mass, order, light, slots, table);
}
