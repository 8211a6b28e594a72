/* Hands the profiling windows to the networks, pass after pass. Windows that fit in the memory allowed are
 * read once. Otherwise every pass reads them again, a part at a time. */
#ifndef SC_STAGES_PROFILER_MLP_FEED_H
#define SC_STAGES_PROFILER_MLP_FEED_H

#include "model/mlp_training.h"
#include "stages/profiler/profiler.h"

typedef struct sc_feed sc_feed;

/* Some rows of one pool, borrowed for the call, and the window that each came from. Pools are served side
 * by side, each by one thread at a time. */
typedef void sc_feed_job(void *context, size_t pool, sc_mlp_examples examples, const uint32_t *windows);

/* `held_out` is the share of the traces whose windows are all kept from training. The baselines
 * (windows x length, borrowed) are subtracted, unless NULL. */
sc_feed *sc_feed_new(const sc_profiling *profiling, const double *baselines, double held_out, size_t bytes,
                     sc_error *err);
void sc_feed_free(sc_feed *feed);

/* The first pass ever: enters all traces in the ledgers and the census, and serves the training rows. */
bool sc_feed_first(sc_feed *feed, sc_census *census, sc_feed_job *job, void *context, sc_error *err);

/* Each part is drawn from several places, which the seed chooses. */
bool sc_feed_training(sc_feed *feed, uint64_t seed, sc_feed_job *job, void *context, sc_error *err);
bool sc_feed_held_out(sc_feed *feed, sc_feed_job *job, void *context, sc_error *err);

#endif
