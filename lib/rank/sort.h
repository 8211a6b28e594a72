/* Sorting of costs, several times as fast as qsort(). */
#ifndef SC_RANK_SORT_H
#define SC_RANK_SORT_H

#include <stddef.h>
#include <stdint.h>

/* Ascending; none may be negative. `scratch` has room for n. */
void sc_sort_costs(int64_t *x, size_t n, int64_t *scratch);

#endif
