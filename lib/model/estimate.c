#include "model/estimate.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <math.h>
#include <string.h>

/* Shares of a sample's variance. The first keeps a noiseless device from giving infinite scores. */
static const double least_shrunk_noise = 1e-6, least_textbook_noise = 1e-12;
/* Leakage too faint to stand out still adds up over many attack traces, so the linear layers are never
 * dropped. The second is a share of the weight that the first layer gets. */
static const double least_line_weight = 0.3, least_bit_weight = 0.05;
/* Where the plaintexts are far from uniform, a class is tied to a few plaintexts and S-boxes, and its mean
 * holds their leakage too. More rows do not remove that, so a typical class keeps at most a third. */
static const double most_skewed_ratio = 0.5;

/* Turns a scatter matrix into a covariance whose correlations are shrunk towards 0 (Schäfer and Strimmer,
 * 2005, with the variance that a correlation has under Gaussian noise). */
static void shrink_correlations(double *scatter, size_t size, double freedom) {
    SC_SCOPED double *inverses = SC_NEW(double, size);
    double noise = 0, signal = 0;
    for (size_t i = 0; i < size; i++) {
        const double *row = scatter + i * size;
        inverses[i] = row[i] > 0 ? 1 / row[i] : 0;
        for (size_t j = 0; j < i; j++) {
            double square = row[j] * row[j] * inverses[i] * inverses[j];
            square = SC_MIN(square, 1);
            noise += (1 - square) * (1 - square);
            signal += square;
        }
    }
    double kept = signal * freedom > noise ? 1 - noise / (signal * freedom) : 0;
    for (size_t i = 0; i < size; i++) {
        double variance = scatter[i * size + i] / freedom;
        sc_scale(scatter + i * size, size, kept / freedom);
        scatter[i * size + i] = variance;
    }
}

static bool enough_freedom(double freedom, size_t size) {
    return freedom >= 2.0 * size + 4;
}

/* The Cholesky factor of the noise, from the scatter around some means. The caller frees it. */
static double *noise_factor(const double *scatter, size_t size, double freedom) {
    SC_SCOPED double *noise = sc_copy(scatter, size * size * sizeof *scatter);
    if (enough_freedom(freedom, size))
        sc_scale(noise, size * size, 1 / freedom);
    else
        shrink_correlations(noise, size, freedom);
    return sc_cholesky(noise, size, least_shrunk_noise);
}

/* The signal in whitened rows, as a ratio to their noise: along a few axes, and in all other directions. */
typedef struct {
    size_t count;
    double elsewhere, *ratios, *axes;
} signal;

/* The rows have `rank` degrees of freedom, and the noise that whitened them had `freedom`. An axis counts
 * if it lies beyond the edge that noise alone reaches (Wachter, 1980), and its ratio gives the shrinkage
 * with the least squared error (Gavish and Donoho, 2017). The caller releases it with free(). */
static signal *find_signal(const double *rows, size_t count, size_t size, double rank, double freedom) {
    size_t most = SC_MIN(count, size);
    signal *found = sc_alloc(1, sizeof *found + most * (size + 1) * sizeof(double));
    found->ratios = (double *)(found + 1);
    found->axes = found->ratios + most;
    double shape = size / rank, strain = fmin(size / freedom, 0.5), level = rank / (1 - strain);
    double edge = pow((1 + sqrt(shape + strain - shape * strain)) / (1 - strain), 2);
    double rest = sc_dot(rows, rows, count * size);
    found->count = sc_principal_axes(rows, count, size, 1.05 * rank * edge, most, found->ratios, found->axes);
    for (size_t k = 0; k < found->count; k++) {
        rest -= found->ratios[k];
        double half = (found->ratios[k] / level - 1 - shape) / 2;
        double x = half + sqrt(fmax(half * half - shape, 0));
        found->ratios[k] = fmax(x * x - shape, 0) / (x * (1 + shape) + 2 * shape);
    }
    double cells = (double)(size - found->count) * (rank - found->count);
    if (cells > 0)
        found->elsewhere =
            fmax(rest * rank / level / cells - 1 - 2 * sqrt(2 / cells + 2 / (size * freedom)), 0);
    return found;
}

static void limit_signal(signal *found, double most) {
    found->elsewhere = fmin(found->elsewhere, most);
    for (size_t k = 0; k < found->count; k++)
        found->ratios[k] = fmin(found->ratios[k], most);
}

static double weight_of(double ratio) {
    return ratio / (1 + ratio);
}

/* A row whose signal is `strength` times the usual keeps the returned share of itself, and more along each
 * axis. Replaces its coordinates on the axes, which lie `stride` apart, by that surplus. */
static double shrink_row(const signal *found, double strength, double *along, size_t stride) {
    double elsewhere = weight_of(found->elsewhere * strength);
    for (size_t k = 0; k < found->count; k++) {
        double more = weight_of(found->ratios[k] * strength) - elsewhere;
        along[k * stride] *= SC_MAX(more, 0);
    }
    return elsewhere;
}

static void shrink_bits(const sc_classes *classes, double freedom, double least_ratio, double *bits) {
    enum { BITS = SC_SLOPES - 1 };
    size_t size = classes->size;
    SC_SCOPED signal *found = find_signal(bits, BITS, size, classes->basis.bit_rank, freedom);
    found->elsewhere = fmax(found->elsewhere, least_ratio);
    double along[BITS * BITS];
    sc_multiply_rows(found->axes, bits, found->count, size, BITS, along);
    for (size_t f = 0; f < BITS; f++)
        sc_scale(bits + f * size, size, shrink_row(found, 1, along + f, BITS));
    sc_add_crossed(along, found->axes, BITS, found->count, size, 1, bits);
}

/* Shrinks the least-squares slopes, given the scatter that they leave. Returns their degrees of freedom. */
static double shrink_linear_layers(const sc_classes *classes, const double *scatter, double *slopes) {
    enum { LEAST_FREEDOM = 4 };
    const sc_basis *basis = &classes->basis;
    size_t size = classes->size;
    double freedom = classes->rows - basis->rank, *line = slopes, *bits = line + size;
    if (freedom < LEAST_FREEDOM) {
        memset(bits, 0, (SC_SLOPES - 1) * size * sizeof *bits);
        return basis->rank - basis->bit_rank;
    }
    SC_SCOPED double *factor = noise_factor(scatter, size, freedom);
    sc_whiten(factor, size, slopes, SC_SLOPES);
    double noise = size / (1 - fmin(size / freedom, 0.5));
    double line_weight = fmax(1 - noise / fmax(sc_dot(line, line, size), noise), least_line_weight);
    sc_scale(line, size, line_weight); /* James and Stein, 1961 */
    if (basis->bit_rank)
        shrink_bits(classes, freedom, least_bit_weight * line_weight, bits);
    sc_unwhiten(factor, size, slopes, SC_SLOPES);
    return basis->rank;
}

/* The classes that have rows. Each one's mean is weighted by the root of its count, which gives all the noise
 * of one row. */
typedef struct {
    size_t count;
    uint8_t classes[SC_VALUES];
    double roots[SC_VALUES];
    double means[]; /* count x size */
} seen_classes;

/* The caller releases it with free(). */
static seen_classes *see_classes(const sc_classes *classes) {
    seen_classes *seen = sc_alloc(1, sizeof *seen + classes->basis.seen * classes->size * sizeof(double));
    for (size_t c = 0; c < classes->count; c++)
        if (classes->sums->counts[c] > 0) {
            double root = seen->roots[seen->count] = sqrt(classes->sums->counts[c]);
            sc_classes_total(classes, c, 1 / root, seen->means + seen->count * classes->size);
            seen->classes[seen->count++] = (uint8_t)c;
        }
    return seen;
}

/* Adds to each class's mean its weighted row, which leaves no fewer directions than points or classes. */
static void add_own_means(const sc_classes *classes, const seen_classes *seen, const double *rows,
                          sc_estimate *estimate) {
    size_t size = classes->size, count = classes->count;
    bool by_point = size <= count;
    double *means = by_point ? SC_NEW(double, (size * count)) : sc_estimate_means(classes, estimate);
    if (by_point)
        sc_add_crossed(estimate->directions, estimate->loadings, size, estimate->rank, count, 1, means);
    for (size_t s = 0, step = by_point ? count : 1; s < seen->count; s++) {
        double *mean = means + seen->classes[s] * (by_point ? 1 : size), weight = 1 / seen->roots[s];
        for (size_t i = 0; i < size; i++)
            mean[i * step] += rows[s * size + i] * weight;
    }
    free(estimate->loadings);
    free(estimate->directions);
    estimate->rank = SC_MIN(size, count);
    estimate->loadings = by_point ? means : sc_identity(count);
    estimate->directions = by_point ? sc_identity(size) : means;
}

/* Adds directions (count x size), and the weighted loadings (count x seen) of the classes that were seen. */
static void add_directions(const sc_classes *classes, const seen_classes *seen, size_t count,
                           const double *directions, const double *loadings, sc_estimate *estimate) {
    size_t size = classes->size, rank = estimate->rank + count;
    estimate->directions = sc_resize(estimate->directions, rank * size, sizeof(double));
    estimate->loadings = sc_resize(estimate->loadings, rank * classes->count, sizeof(double));
    memcpy(estimate->directions + estimate->rank * size, directions, count * size * sizeof(double));
    double *added = estimate->loadings + estimate->rank * classes->count;
    memset(added, 0, count * classes->count * sizeof *added);
    for (size_t k = 0; k < count; k++)
        for (size_t s = 0; s < seen->count; s++)
            added[k * classes->count + seen->classes[s]] = loadings[k * seen->count + s] / seen->roots[s];
    estimate->rank = rank;
}

/* The variance that a value's shrunk mean still has, on average, where one row has this signal ratio. */
static double doubt_of(const sc_classes *classes, double ratio) {
    double doubt = 0;
    for (size_t c = 0; ratio > 0 && c < classes->count; c++)
        doubt += sc_class_share(classes->count, c) / (1 + ratio * classes->sums->counts[c]);
    return doubt * ratio;
}

/* Without this, one attack trace of a class that was never seen could rule the key out. The axes are no
 * longer white. */
static void add_doubt(const sc_classes *classes, signal *found, double typical, const double *factor,
                      double *doubt) {
    size_t size = classes->size;
    double elsewhere = doubt_of(classes, found->elsewhere / typical);
    if (elsewhere > 0) {
        sc_multiply_rows(factor, factor, size, size, size, doubt);
        sc_scale(doubt, size * size, elsewhere);
    }
    for (size_t k = 0; k < found->count; k++)
        sc_scale(found->axes + k * size, size,
                 sqrt(fmax(doubt_of(classes, found->ratios[k] / typical) - elsewhere, 0)));
    sc_add_gram(found->axes, found->count, size, 1, doubt);
}

/* The loadings (rank x seen) of the classes that were seen, weighted. The caller frees them. */
static double *weighted_loadings(const sc_classes *classes, const seen_classes *seen,
                                 const sc_estimate *estimate) {
    double *weighted = SC_NEW(double, (estimate->rank * seen->count));
    for (size_t k = 0; k < estimate->rank; k++)
        for (size_t s = 0; s < seen->count; s++)
            weighted[k * seen->count + s] =
                estimate->loadings[k * classes->count + seen->classes[s]] * seen->roots[s];
    return weighted;
}

/* Adds to the linear means what each class differs from the least-squares ones by, and updates the scatter
 * around them. `within` starts as that around the least-squares ones, and `lost` is what shrinking took off
 * the slopes. Writes the variance of the outcome to `doubt`, and returns the degrees of freedom spent. */
static double shrink_classes(const sc_classes *classes, double *within, const double *lost,
                             sc_estimate *estimate, double *doubt) {
    const double *counts = classes->sums->counts;
    size_t size = classes->size, count = classes->basis.seen, slopes = estimate->rank;
    double rank = (double)count - classes->basis.rank, freedom = classes->rows - count;
    if (rank < 1 || !enough_freedom(freedom, size))
        return 0;
    SC_SCOPED seen_classes *seen = see_classes(classes);
    SC_SCOPED double *functions = weighted_loadings(classes, seen, estimate);
    double *rows = seen->means;
    sc_add_crossed(functions, classes->slopes, count, slopes, size, -1, rows);
    sc_add_gram(rows, count, size, -1, within);
    SC_SCOPED double *factor = noise_factor(within, size, freedom);
    SC_SCOPED double *white = sc_copy(rows, count * size * sizeof *rows);
    sc_whiten(factor, size, white, count);
    SC_SCOPED signal *found = find_signal(white, count, size, rank, freedom);
    if (!found->count && found->elsewhere == 0)
        return 0;

    double typical = (classes->rows - sc_dot(counts, counts, classes->count) / classes->rows) / (count - 1);
    if (sc_classes_skewed(classes->sums))
        limit_signal(found, most_skewed_ratio);
    SC_SCOPED double *along = SC_NEW(double, (found->count * count));
    sc_multiply_rows(found->axes, white, found->count, size, count, along);
    sc_unwhiten(factor, size, found->axes, found->count);
    double *left = memcpy(white, rows, count * size * sizeof *rows);
    for (size_t s = 0; s < count; s++) {
        double kept = shrink_row(found, counts[seen->classes[s]] / typical, along + s, count);
        sc_scale(rows + s * size, size, kept);
        sc_scale(left + s * size, size, 1 - kept);
    }
    sc_add_crossed(along, found->axes, count, found->count, size, -1, left);
    sc_add_crossed(functions, lost, count, slopes, size, 1, left);
    sc_add_gram(left, count, size, 1, memcpy(estimate->covariance, within, size * size * sizeof *within));
    add_directions(classes, seen, found->count, found->axes, along, estimate);
    if (found->elsewhere > 0)
        add_own_means(classes, seen, rows, estimate);
    add_doubt(classes, found, typical, factor, doubt);
    return rank * weight_of(found->elsewhere);
}

/* From the least-squares linear means, and the scatter around them. */
static void estimate_shrunk(const sc_classes *classes, bool linear, sc_estimate *estimate) {
    size_t size = classes->size;
    SC_SCOPED double *scatter = sc_copy(estimate->covariance, size * size * sizeof(double));
    SC_SCOPED double *doubt = SC_NEW(double, (size + SC_SLOPES) * size);
    double *lost = doubt + size * size, spent = shrink_linear_layers(classes, scatter, estimate->directions);
    for (size_t at = 0; at < SC_SLOPES * size; at++)
        lost[at] = classes->slopes[at] - estimate->directions[at];
    sc_add_gram(lost, SC_SLOPES, size, 1, estimate->covariance);
    if (!linear)
        spent += shrink_classes(classes, scatter, lost, estimate, doubt);
    shrink_correlations(estimate->covariance, size, fmax(classes->rows - spent, 1));
    sc_add_scaled(doubt, size * size, 1, estimate->covariance);
    if (classes->rows - spent < 1) /* the means fit every row, so nothing is known of the noise */
        estimate->least_noise = 1;
}

sc_estimate sc_estimate_make(const sc_classes *classes, bool linear, bool shrink) {
    size_t size = classes->size, slopes = classes->count == SC_VALUES ? SC_SLOPES : 1;
    sc_estimate estimate = {linear || shrink ? slopes : 0, SC_NEW(double, (slopes * classes->count)),
                            sc_copy(classes->slopes, SC_SLOPES * size * sizeof(double)),
                            SC_NEW(double, (size * size)),
                            shrink ? least_shrunk_noise : least_textbook_noise};
    sc_classes_scatter(classes, estimate.covariance);
    if (estimate.rank) {
        sc_basis_evaluate(&classes->basis, slopes, estimate.loadings);
        sc_add_gram(classes->slopes, slopes, size, -1, estimate.covariance);
    } else { /* an empty class gets the mean of all rows */
        SC_SCOPED seen_classes *seen = see_classes(classes);
        sc_add_gram(seen->means, seen->count, size, -1, estimate.covariance);
        add_own_means(classes, seen, seen->means, &estimate);
    }
    double freedom = classes->rows - (linear ? classes->basis.rank : classes->basis.seen);
    if (shrink)
        estimate_shrunk(classes, linear, &estimate);
    else
        sc_scale(estimate.covariance, size * size, 1 / fmax(freedom, 1));
    return estimate;
}

void sc_estimate_clear(sc_estimate *estimate) {
    free(estimate->loadings);
    free(estimate->directions);
    free(estimate->covariance);
}

double *sc_estimate_means(const sc_classes *classes, const sc_estimate *estimate) {
    double *means = SC_NEW(double, (classes->count * classes->size));
    sc_add_crossed(estimate->loadings, estimate->directions, classes->count, estimate->rank, classes->size, 1,
                   means);
    return means;
}
