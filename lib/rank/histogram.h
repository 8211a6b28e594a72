/* Certain bounds by convolving histograms of the rows (Glowacz et al., FSE 2015).
 *
 * The bins are weighted as Monte Carlo weights its draws, which moves the bulk of the convolution onto the
 * known key. A short cyclic transform in doubles then suffices. Whatever binning, wrapping round and
 * rounding can move is bounded, and added to the interval. */
#ifndef SC_RANK_HISTOGRAM_H
#define SC_RANK_HISTOGRAM_H

#include "rank/tilt.h"

/* Sets the rank, its bounds and the number of bins. The costs are pruned and have a row or more. Refines
 * until the bounds are `bits` apart, ties keep them from closing, or the transforms reach their budget. */
void sc_rank_by_histogram(const sc_costs *costs, sc_rank_frame frame, sc_tilt tilt, double bits,
                          sc_rank_result *result);

#endif
