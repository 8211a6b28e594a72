#include "model/faint.h"

#include "base/memory.h"

#include <math.h>

/* All in standard deviations of a margin. Beforehand, leakage that went unseen is anywhere up to the second.
 * The third lowers a key byte's mean log2 rank by half a bit. */
static const double beyond_chance = 3, strongest_unseen = 4, telling = 1.0 / 3;

void sc_response_add(sc_response_sums *sums, const float *likelihoods, uint8_t value) {
    double mean = 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        mean += likelihoods[v] / (double)SC_VALUES;
    for (size_t v = 0; v < SC_VALUES; v++) {
        double score = likelihoods[v] - mean;
        sums->sums[v] += score;
        sums->squares[v] += score * score;
    }
    sums->own += likelihoods[value] - mean;
    sums->counts[value]++;
}

/* Each value is measured against its own mean score, which says nothing of leakage. */
sc_response sc_response_of(const sc_response_sums *sums) {
    sc_response response = {.margin = sums->own};
    double squares = 0;
    for (size_t v = 0; v < SC_VALUES; v++)
        response.rows += sums->counts[v];
    for (size_t v = 0; response.rows > 0 && v < SC_VALUES; v++) {
        double share = sums->counts[v] / response.rows;
        response.margin -= share * sums->sums[v];
        response.variance += share * (sums->squares[v] - sums->sums[v] * sums->sums[v] / response.rows);
        squares += share * sums->squares[v];
    }
    if (response.variance <= 1e-11 * squares) /* only rounding: the window is constant */
        response.variance = 0;
    return response;
}

static double density(double z) {
    return exp(-z * z / 2) / sqrt(2 * M_PI);
}

/* Of a window whose margin is z. */
typedef struct {
    double z;
    double odds; /* how much likelier that is with leakage than without */
    double mean; /* the true margin, if it leaks */
} belief;

static belief believe(sc_response response) {
    double z = response.variance > 0 ? response.margin / sqrt(response.variance) : 0;
    if (fabs(z) > beyond_chance)
        return (belief){z, 1e9, z};
    double mass = (erf(z / M_SQRT2) - erf((z - strongest_unseen) / M_SQRT2)) / 2;
    return (belief){z, mass / strongest_unseen / density(z),
                    z + (density(z) - density(z - strongest_unseen)) / mass};
}

static double chance_of_leakage(belief window, double share) {
    return share * window.odds / (share * window.odds + 1 - share);
}

/* The share of the windows that leak, by expectation and maximisation. */
static double leaking_share(const belief *windows, size_t count) {
    enum { STEPS = 30 };
    double share = 0.5;
    for (int step = 0; step < STEPS; step++) {
        double leaking = 0.5;
        for (size_t w = 0; w < count; w++)
            leaking += chance_of_leakage(windows[w], share);
        share = leaking / (count + 1.0);
    }
    return share;
}

/* Chance alone must neither keep a leaking window unknown for long, nor have a small attack gamble on one. */
static size_t telling_traces(double rows, double expected, size_t quiet_windows) {
    const double least_share = 1.0 / 6;
    return (size_t)ceil(rows * fmax(least_share, fmin(pow(telling / expected, 2), (double)quiet_windows)));
}

void sc_judge_faint(const sc_response *responses, size_t count, sc_faint_leakage *found) {
    SC_SCOPED belief *windows = SC_NEW(belief, count);
    for (size_t w = 0; w < count; w++)
        windows[w] = believe(responses[w]);
    double share = leaking_share(windows, count);
    for (size_t w = 0; w < count; w++) {
        found[w] = (sc_faint_leakage){0};
        if (!(responses[w].variance > 0))
            continue;
        /* A model's scores have as much variance as the margin that it expects. */
        double expected = chance_of_leakage(windows[w], share) * windows[w].mean;
        found[w] = (sc_faint_leakage){fabs(windows[w].z) > beyond_chance,
                                      fmax(-1, fmin(expected / sqrt(responses[w].variance), 1)),
                                      telling_traces(responses[w].rows, expected, count)};
    }
}
