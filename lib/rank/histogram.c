#include "rank/histogram.h"

#include "base/memory.h"
#include "rank/convolve.h"

#include <math.h>

enum { MOST_BINS = 1 << 21, MOST_BINS_OF_ALL_ROWS = 1 << 29, MOST_ROUNDS = 6 };

/* The costs, rounded down to whole bins. A key's cost is width * (its bins) + (its remainders). */
typedef struct {
    const sc_costs *costs;
    sc_costs rounded; /* `relative` is in bins; the rest is borrowed */
    int64_t width;
    double rate;      /* of the weights e^(-rate * bins) */
    double log_total; /* of the weights of all keys */
    double last_bin;
    double *row_totals;
    /* Of a key's remainders, in cost: the greatest sum, and under the weights its mean and variance. */
    double most, mean, variance;
} binning;

static void binning_free(binning *self) {
    free(self->rounded.relative);
    free(self->row_totals);
}

static void bin_row(binning *self, size_t row) {
    const sc_costs *costs = self->costs;
    const int64_t *cost = costs->cost + row * costs->stride;
    float *bins = self->rounded.relative + row * costs->stride;
    double total = 0, sum = 0, squares = 0, most = 0, last = 0;
    for (size_t i = 0; i < costs->counts[row]; i++) {
        int64_t bin = cost[i] / self->width;
        double remainder = (double)(cost[i] - bin * self->width), weight = exp(-self->rate * (double)bin);
        bins[i] = (float)bin;
        total += weight;
        sum += weight * remainder;
        squares += weight * remainder * remainder;
        most = SC_MAX(most, remainder);
        last = SC_MAX(last, (double)bin);
    }
    for (size_t i = costs->counts[row]; i < costs->stride; i++)
        bins[i] = SC_NO_COST;
    self->row_totals[row] = total;
    self->log_total += log(total);
    self->last_bin += last;
    self->most += most;
    self->mean += sum / total;
    self->variance += fmax(squares / total - sum * sum / (total * total), 0);
}

static binning binning_new(const sc_costs *costs, double theta, int64_t width) {
    binning self = {costs, *costs, width, .rate = theta * (double)width / (double)costs->limit};
    self.rounded.relative = SC_NEW_ALIGNED(float, costs->rows * costs->stride);
    self.row_totals = SC_NEW(double, costs->rows);
    for (size_t j = 0; j < costs->rows; j++)
        bin_row(&self, j);
    return self;
}

static void fill_row(const void *context, size_t row, double *bins, size_t length) {
    const binning *self = context;
    const int64_t *cost = self->costs->cost + row * self->costs->stride;
    for (size_t i = 0; i < self->costs->counts[row]; i++) {
        size_t bin = (size_t)(cost[i] / self->width);
        bins[bin % length] += exp(-self->rate * (double)bin) / self->row_totals[row];
    }
}

/* A bin such that the keys past it, upwards (+1) or downwards (-1), have a share of the weights under
 * e^-rarity (Chernoff). The margin covers the kernel's single precision. */
static double tail_start(const binning *self, double deviation, double rarity, double direction) {
    double margin = 0.5 + 1e-5 * (double)self->costs->rows, nearest = direction > 0 ? self->last_bin : 0;
    for (int halvings = 0; halvings < 4; halvings++) {
        float rate = (float)(self->rate - direction * ldexp(sqrt(2 * rarity) / deviation, -halvings));
        double log_ratio = sc_tilt_at(&self->rounded, rate, NULL).log_total - self->log_total;
        double start = (rarity + margin + log_ratio) / (self->rate - rate);
        if (direction * start < direction * nearest)
            nearest = start;
    }
    return nearest;
}

/* How far a key's remainders stray from their mean, but for a share of e^-rarity each way (Bernstein). */
static double stray(double variance, double width, double rarity) {
    double reach = rarity * width / 3;
    return reach + sqrt(reach * reach + 2 * rarity * variance);
}

/* The bins [first, last] are read from a transform of `length`. */
typedef struct {
    int64_t first, last;
    size_t length;
    double least, most; /* the sums of remainders that are allowed for */
    double missed;      /* the weight that each of the three approximations can move */
} window;

static int64_t last_bin_within(const binning *self, int64_t cost, double remainders) {
    return (int64_t)floor(((double)cost - remainders) / (double)self->width);
}

static window choose_window(const binning *self, sc_tilt tilt, double missed) {
    const sc_costs *costs = self->costs;
    double rarity = -log(missed), width = (double)self->width;
    double reach = stray(self->variance, width, rarity + self->rate * (self->mean / width + 1));
    window view = {.least = fmax(self->mean - reach, 0), .most = fmin(self->mean + reach, self->most)};
    view.missed = missed;
    view.last = last_bin_within(self, costs->limit + costs->slack, view.least);

    double deviation = fmax(sqrt(tilt.variance) * (double)costs->limit / width, 1);
    double bottom = floor(tail_start(self, deviation, rarity, -1));
    double top = ceil(tail_start(self, deviation, rarity, +1));
    /* Bins that are too far ahead to weigh are not read, so what wraps round onto them does no harm. */
    view.first =
        (int64_t)fmin(fmax(bottom, (double)view.last - ceil(rarity / self->rate)), (double)view.last);
    double length = fmax(fmax(top, (double)view.last) - (double)view.first, (double)view.last - bottom) + 1;
    view.length = sc_convolve_length((size_t)length);
    return view;
}

/* Keys ahead plus half the ties, were all remainders to sum to `remainders`, in units of the weight of
 * the window's last bin. */
static double weigh(const binning *self, const window *view, const double *bins, double remainders) {
    const sc_costs *costs = self->costs;
    int64_t ahead = last_bin_within(self, costs->limit - costs->slack - 1, remainders);
    int64_t tied = last_bin_within(self, costs->limit + costs->slack, remainders);
    double sum = 0, step = exp(-self->rate), weight = exp(-self->rate * (double)(view->last - tied));
    size_t at = (size_t)SC_MAX(tied, 0) % view->length;
    for (int64_t bin = tied; bin >= view->first; bin--) {
        sum += bins[at] * (bin > ahead ? weight / 2 : weight);
        weight *= step;
        at = (at ? at : view->length) - 1;
    }
    return sum;
}

static sc_log2_count bound(const binning *self, const window *view, double *weight) {
    const sc_costs *costs = self->costs;
    SC_SCOPED double *bins = sc_convolve(costs->rows, view->length, fill_row, self);
    double rounding = sc_convolve_error(costs->rows, view->length) * sqrt((double)view->length);
    double error = 3 * view->missed + rounding;
    double unit = costs->log2_factor + (self->log_total + self->rate * (double)view->last) / M_LN2;
    *weight = fmax(weigh(self, view, bins, self->mean), error);
    double low = weigh(self, view, bins, view->most) * (1 - 1e-8) - error;
    double high = weigh(self, view, bins, view->least) * (1 + 1e-8) + error;
    return (sc_log2_count){log2(*weight) + unit, log2(fmax(low, 0)) + unit, log2(high) + unit};
}

/* The bin width, in cost, at which bounds on a normal distribution would be `bits` apart. */
static double first_width(const sc_costs *costs, sc_tilt tilt, double bits, double missed) {
    double theta = tilt.theta, rows = (double)costs->rows;
    double hazard = (theta + sqrt(theta * theta + 2.55 / fmax(tilt.variance, 1e-6))) / 2;
    double spread = fmin(rows, 2 * stray(rows / 12, 1, -log(missed))) + 1;
    return 0.85 * bits * M_LN2 / (hazard * spread) * (double)costs->limit;
}

/* The greatest power of two that divides every cost. Bins of that width leave no remainders. */
static int64_t grid_of(const sc_costs *costs) {
    int64_t all = 0;
    for (size_t j = 0; j < costs->rows; j++)
        for (size_t i = 0; i < costs->counts[j]; i++)
            all |= costs->cost[j * costs->stride + i];
    return all & -all;
}

void sc_rank_by_histogram(const sc_costs *costs, sc_rank_frame frame, sc_tilt tilt, double bits,
                          sc_rank_result *result) {
    size_t most_bins = SC_MIN(MOST_BINS, MOST_BINS_OF_ALL_ROWS / costs->rows);
    double target = fmin(fmax(bits, 1e-4), 4), share = 0.003 * target, grid = (double)grid_of(costs);
    double weight = 1 / (2 + 2.5 * tilt.theta * sqrt(tilt.variance));
    double width = first_width(costs, tilt, target, share * weight);
    /* Floats number the bins exactly below 2^24. */
    double finest = ldexp((double)costs->limit, -23);
    *result = (sc_rank_result){.log2_high = INFINITY, .method = SC_RANK_HISTOGRAM};
    for (int round = 0; round < MOST_ROUNDS;) {
        width = ceil(fmax(width < 8 * grid ? grid : width, finest));
        SC_CLEANUP(binning_free) binning bins = binning_new(costs, tilt.theta, (int64_t)width);
        window view = choose_window(&bins, tilt, share * weight);
        if (view.length > most_bins) {
            finest = width * fmax((double)view.length / (double)most_bins, 1.2);
            continue;
        }
        double before = result->log2_high - result->log2_low, assumed = weight;
        sc_log2_count rank = sc_rank_of_count(frame, bound(&bins, &view, &weight));
        result->log2_low = fmax(result->log2_low, rank.low);
        result->log2_high = fmin(result->log2_high, rank.high);
        result->log2_rank = fmin(fmax(rank.estimate, result->log2_low), result->log2_high);
        result->bins = view.length;
        double reached = result->log2_high - result->log2_low;
        bool stuck = width <= fmax(ceil(finest), grid) || (round > 1 && reached > 0.95 * before);
        if (reached <= bits || (stuck && weight > assumed / 8))
            return;
        width *= fmin(fmax(0.7 * target / reached, 1.0 / 16), 0.7);
        weight /= 2;
        round++;
    }
}
