#include "rank/sort.h"

#include "base/memory.h"

#include <string.h>

enum { FEW = 24, MOST_BUCKET_BITS = 12 };

static int bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

/* Deals by the leading bits until every number is within FEW places of its own. */
static void nearly_sort(int64_t *x, size_t n, int64_t *scratch) {
    int64_t least = x[0], most = x[0];
    for (size_t i = 1; i < n; i++) {
        least = SC_MIN(least, x[i]);
        most = SC_MAX(most, x[i]);
    }
    if (least == most)
        return;
    int bits = SC_MIN(bit_length(n) + 1, MOST_BUCKET_BITS);
    int shift = SC_MAX(bit_length((uint64_t)(most - least)) - bits, 0);
    size_t buckets = (size_t)((most - least) >> shift) + 1;
    uint32_t next[1 << MOST_BUCKET_BITS], start = 0, fullest = 0;
    memset(next, 0, buckets * sizeof *next);
    for (size_t i = 0; i < n; i++)
        next[(x[i] - least) >> shift]++;
    for (size_t b = 0; b < buckets; b++) {
        uint32_t count = next[b];
        fullest = SC_MAX(fullest, count);
        next[b] = start;
        start += count;
    }
    for (size_t i = 0; i < n; i++)
        scratch[next[(x[i] - least) >> shift]++] = x[i];
    memcpy(x, scratch, n * sizeof *x);
    for (size_t b = 0, first = 0; fullest > FEW && b < buckets; first = next[b++])
        if (next[b] - first > FEW)
            nearly_sort(x + first, next[b] - first, scratch);
}

/* Two passes without branches settle most neighbours, where insertion would mispredict. */
static void bubble(int64_t *x, size_t n) {
    int64_t second = SC_MIN(x[0], x[1]), first = SC_MAX(x[0], x[1]);
    for (size_t i = 2; i < n; i++) {
        int64_t passed = SC_MIN(first, x[i]);
        first = SC_MAX(first, x[i]);
        x[i - 2] = SC_MIN(second, passed);
        second = SC_MAX(second, passed);
    }
    x[n - 2] = second;
    x[n - 1] = first;
}

void sc_sort_costs(int64_t *x, size_t n, int64_t *scratch) {
    if (n > FEW) {
        nearly_sort(x, n, scratch);
        bubble(x, n);
    }
    for (size_t i = 1; i < n; i++) {
        int64_t moved = x[i];
        size_t at = i;
        for (; at && x[at - 1] > moved; at--)
            x[at] = x[at - 1];
        x[at] = moved;
    }
}
