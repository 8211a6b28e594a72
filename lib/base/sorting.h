/* Sorting and searching plain numbers. */
#ifndef SC_BASE_SORTING_H
#define SC_BASE_SORTING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ascending, and with no NaN. The array may be NULL if it is empty. */
void sc_sort_doubles(double *values, size_t count);
void sc_sort_words(uint64_t *values, size_t count);

bool sc_sorted_words_hold(const uint64_t *values, size_t count, uint64_t value);

#endif
