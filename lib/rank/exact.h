/* Exact counts, by meeting in the middle: each half of the rows becomes a sorted list of its distinct
 * sums up to the known key's. That is short where the rank is small, the rows few or the ties many. */
#ifndef SC_RANK_EXACT_H
#define SC_RANK_EXACT_H

#include "rank/costs.h"

enum { SC_EXACT_MOST_WORK = 1 << 19 };

/* Counts the combinations of the rows that are ahead of the known key and that tie with it, without the
 * costs' factor. False if a list outgrows `work` entries, which is at most SC_EXACT_MOST_WORK. */
bool sc_count_exactly(const sc_costs *costs, size_t work, double *ahead, double *tied);

#endif
