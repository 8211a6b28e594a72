#include "base/sorting.h"

#include "base/memory.h"

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int compare_words(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void sc_sort_doubles(double *values, size_t count) {
    if (count)
        qsort(values, count, sizeof *values, compare_doubles);
}

/* By one byte after another, which is ten times as fast as qsort() for a profile's marks. */
void sc_sort_words(uint64_t *values, size_t count) {
    SC_SCOPED uint64_t *spare = SC_NEW(uint64_t, count);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        uint64_t *from = shift % 16 ? spare : values, *to = shift % 16 ? values : spare;
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & 255) + 1]++;
        for (size_t byte = 1; byte < 256; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
    }
}

size_t sc_sort_distinct(uint64_t *values, size_t count) {
    size_t kept = 0;
    sc_sort_words(values, count);
    for (size_t i = 0; i < count; i++)
        if (!kept || values[i] != values[kept - 1])
            values[kept++] = values[i];
    return kept;
}

const uint64_t *sc_find_word(const uint64_t *values, size_t count, uint64_t value) {
    return count ? bsearch(&value, values, count, sizeof value, compare_words) : NULL;
}
