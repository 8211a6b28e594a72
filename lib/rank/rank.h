/* The rank of a known key among all keys, where a key's score is the sum of its subkeys' scores:
 *     rank = better + (tied + 1) / 2
 * `better` counts the keys that score more and `tied` those that score the same, the key included. */
#ifndef SC_RANK_RANK_H
#define SC_RANK_RANK_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { SC_MAX_SUBKEYS = 4096, SC_MAX_VALUES = 65536 };

/* Borrowed: subkeys x values natural-log scores, row-major. -inf is an impossible guess, and so is one
 * that lies SC_IMPOSSIBLE_GAP or more below the best of its row. */
typedef struct {
    const double *scores;
    size_t subkeys, values;
} sc_score_table;

#define SC_IMPOSSIBLE_GAP 1e30

typedef enum { SC_RANK_AUTO, SC_RANK_MC, SC_RANK_HISTOGRAM, SC_RANK_EXACT } sc_rank_method;
extern const char *const sc_rank_method_names[]; /* ends with NULL */

/* `{.bits = 0.1, .seed = seed}` is complete. The last four apply to Monte Carlo, and `auto` takes them
 * as asking for it. */
typedef struct {
    sc_rank_method method;
    double bits;    /* width of the interval to reach; 0 spends the whole budget */
    size_t samples; /* budget of Monte Carlo samples; 0 for SC_RANK_SAMPLES */
    uint64_t seed;
    bool fixed_delta; /* draw with `delta` instead of solving for it; 1 is no rescaling */
    double delta;
    bool plain;     /* score each drawn key alone, as MCRank's Algorithm 1 does */
    bool bootstrap; /* also give the percentile bootstrap's interval */
} sc_rank_settings;

enum { SC_RANK_SAMPLES = 1 << 22 };

/* Why a rank suggests a mistake in the model or the key. */
typedef enum { SC_KEY_PLAUSIBLE, SC_KEY_IMPOSSIBLE, SC_KEY_BELOW_MEDIAN } sc_rank_flag;

typedef struct {
    /* The interval is +-3 standard errors by Monte Carlo, and certain otherwise. */
    double log2_rank, log2_low, log2_high;
    sc_rank_method method; /* the one that answered */
    bool converged;        /* false if the budget ran out before the interval was `bits` wide */
    sc_rank_flag flag;

    double delta; /* keys were weighted by e^(delta * score); 0 if exact */
    size_t bins;  /* of the histogram */

    size_t samples;
    double share_above; /* of the samples, scoring more than the key; a tie counts half */
    bool bootstrapped;
    double log2_bootstrap_low, log2_bootstrap_high;

    /* Where the method is exact. The plain counts are whole below 2^53 and infinite past 2^1023. */
    double better, tied, log2_better, log2_tied;
} sc_rank_result;

/* `key` has one value for each subkey. Refuses NaN, +inf and a row of -inf, naming the subkey. The
 * result depends on the arguments alone. Safe from any thread; about 0.1 ms for AES-128 at 0.1 bit. */
bool sc_rank(sc_score_table table, const uint16_t *key, const sc_rank_settings *settings,
             sc_rank_result *result, sc_error *err);

/* The same, for a key of bytes. */
bool sc_rank_bytes(sc_score_table table, const uint8_t *key, const sc_rank_settings *settings,
                   sc_rank_result *result, sc_error *err);

/* The rank of one value in its own row: from 1 to `values`. */
double sc_rank_in_row(const double *row, size_t values, size_t value);

#endif
