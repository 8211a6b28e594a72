/* Sorting and searching plain numbers. */
#ifndef SC_BASE_SORTING_H
#define SC_BASE_SORTING_H

#include <stddef.h>
#include <stdint.h>

/* Ascending, and with no NaN. The array may be NULL if it is empty. */
void sc_sort_doubles(double *values, size_t count);
void sc_sort_words(uint64_t *values, size_t count);
/* Also drops repeats, and returns how many are left. */
size_t sc_sort_distinct(uint64_t *values, size_t count);

/* Where a value is among sorted ones, or NULL. */
const uint64_t *sc_find_word(const uint64_t *values, size_t count, uint64_t value);

#endif
