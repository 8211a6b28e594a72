#include "rank/key_list.h"

#include "base/memory.h"
#include "rank/sort.h"

enum { MOST_ENTRIES = 1 << SC_KEY_LIST_BITS, MOST_BUCKETS = 1 << 16, VALUES = 256 };

static void index_costs(sc_key_list *list) {
    size_t last = (size_t)list->cost[list->size - 1];
    while (last >> list->shift >= SC_MIN(4 * list->size, MOST_BUCKETS))
        list->shift++;
    list->buckets = (last >> list->shift) + 1;
    list->starts = SC_NEW(uint32_t, list->buckets + 2);
    for (size_t i = 0; i < list->size; i++)
        list->starts[(list->cost[i] >> list->shift) + 1] = (uint32_t)i + 1;
    for (size_t bucket = 0; bucket <= list->buckets; bucket++)
        list->starts[bucket + 1] = SC_MAX(list->starts[bucket + 1], list->starts[bucket]);
}

sc_key_list sc_key_list_new(int64_t *packed, const sc_key_block *keys, size_t n) {
    sc_key_list list = {sc_resize(NULL, n + 1, sizeof(int64_t)),
                        sc_resize(NULL, n + SC_TRIAL_SPILL, sizeof *keys), n};
    sc_sort_costs(packed, n, packed + n);
    for (size_t i = 0; i < n; i++) {
        list.cost[i] = packed[i] >> SC_KEY_LIST_BITS;
        list.key[i] = keys[packed[i] & (MOST_ENTRIES - 1)];
    }
    list.cost[n] = INT64_MAX / 2;
    index_costs(&list);
    return list;
}

sc_key_list sc_key_list_of_no_rows(void) {
    return sc_key_list_new((int64_t[2]){0}, &(sc_key_block){0}, 1);
}

void sc_key_list_free(sc_key_list *list) {
    free(list->cost);
    free(list->key);
    free(list->starts);
    *list = (sc_key_list){0};
}

bool sc_key_list_extend(sc_key_list *list, const sc_key_list *row, int64_t reach) {
    size_t n = 0, ends[VALUES];
    for (size_t r = 0; r < row->size; r++)
        n += ends[r] = sc_key_list_within(list, reach - row->cost[r]);
    if (n > MOST_ENTRIES)
        return false;
    SC_SCOPED int64_t *packed = sc_resize(NULL, 2 * n, sizeof *packed);
    SC_SCOPED sc_key_block *keys = sc_resize(NULL, n, sizeof *keys);
    for (size_t r = 0, at = 0; r < row->size; r++)
        for (size_t i = 0; i < ends[r]; i++, at++) {
            packed[at] = (list->cost[i] + row->cost[r]) << SC_KEY_LIST_BITS | (int64_t)at;
            keys[at] = list->key[i] ^ row->key[r];
        }
    sc_key_list_free(list);
    *list = sc_key_list_new(packed, keys, n);
    return true;
}
