/* MCRank (Camurati, Dell'Amico and Standaert, TCHES 2023): with keys drawn with probability p, the mean
 * of [the key is ahead] / p estimates how many are ahead.
 *
 * The subkeys are independent, so n drawn keys are cut in two and each left half is joined to each right
 * half: n^2 keys for the price of two sorts. The standard error is that of a two-sample U-statistic
 * (Hoeffding, Ann. Math. Statist. 19, 1948), widened by what a draw too rare to be seen could add. */
#ifndef SC_RANK_MONTECARLO_H
#define SC_RANK_MONTECARLO_H

#include "rank/tilt.h"

/* Sets the rank, its interval and the Monte Carlo members of the result. The costs have a row or more. */
void sc_rank_by_sampling(const sc_costs *costs, sc_rank_frame frame, sc_tilt tilt,
                         const sc_rank_settings *settings, sc_rank_result *result);

#endif
