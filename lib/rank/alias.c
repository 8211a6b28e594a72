#include "rank/alias.h"

#include "base/memory.h"

enum { SMALL_TABLE = 256 };

/* How far a slot's mass is over its capacity; negative for a light one. */
typedef struct {
    int64_t excess;
    uint32_t slot;
} share;

/* Fills each light slot up from a heavy one. `shares` lists the light slots, then the heavy ones. */
static void pair_slots(const share *shares, size_t heavy, size_t slots, uint32_t *table) {
    int64_t excess = 0;
    size_t next = 0, light = heavy;
    while (heavy < slots) {
        excess += shares[heavy].excess;
        uint32_t donor = shares[heavy++].slot;
        for (; excess >= 0 && next < light; next++) {
            table[shares[next].slot] = (uint32_t)(shares[next].excess * (int64_t)slots) | donor;
            excess += shares[next].excess;
        }
        /* A donor that gave too much is filled up from the next. */
        table[donor] = excess < 0 ? (uint32_t)(excess * (int64_t)slots) | shares[heavy].slot : donor;
    }
}

void sc_alias_build(const float *weights, size_t values, uint32_t *table) {
    size_t slots = sc_alias_slots(values), light = 0, heavy = slots;
    share few[SMALL_TABLE];
    SC_SCOPED share *many = slots > SMALL_TABLE ? SC_NEW(share, slots) : NULL;
    share *shares = many ? many : few;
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
        shares[light] = shares[heavy - 1] = (share){excess, (uint32_t)i};
        light += excess < 0;
        heavy -= excess >= 0;
    }
    pair_slots(shares, heavy, slots, table);
}
