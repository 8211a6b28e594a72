#include "model/estimate.h"

#include "base/memory.h"
#include "model/algebra.h"

#include <cblas.h>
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
    double noise = 0, signal = 0;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++) {
            double product = scatter[i * size + i] * scatter[j * size + j], cross = scatter[i * size + j];
            double square = product > 0 ? fmin(cross * cross / product, 1) : 0;
            noise += (1 - square) * (1 - square) / freedom;
            signal += square;
        }
    double kept = signal > noise ? 1 - noise / signal : 0;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            scatter[i * size + j] *= (i == j ? 1 : kept) / freedom;
}

static bool enough_freedom(double freedom, size_t size) {
    return freedom >= 2.0 * size + 4;
}

/* The Cholesky factor of the noise around some means. The caller frees it. */
static double *noise_factor(const sc_classes *classes, const double *scatter, const double *means,
                            double freedom) {
    size_t size = classes->size;
    SC_SCOPED double *noise = SC_NEW(double, (size * size));
    sc_classes_residual(classes, scatter, means, noise);
    if (enough_freedom(freedom, size))
        cblas_dscal(size * size, 1 / freedom, noise, 1);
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

/* Scales a whitened row whose signal is `strength` times the usual. */
static void shrink_row(const signal *found, double strength, double *row, size_t size) {
    double elsewhere = weight_of(found->elsewhere * strength), along[SC_VALUES];
    for (size_t k = 0; k < found->count; k++)
        along[k] = sc_dot(row, found->axes + k * size, size);
    cblas_dscal(size, elsewhere, row, 1);
    for (size_t k = 0; k < found->count; k++) {
        double more = weight_of(found->ratios[k] * strength) - elsewhere;
        cblas_daxpy(size, fmax(more, 0) * along[k], found->axes + k * size, 1, row, 1);
    }
}

static void expand(const sc_classes *classes, const double *coefficients, size_t functions, double *means) {
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, classes->count, classes->size, functions, 1,
                (const double *)classes->basis.at, SC_VALUES, coefficients, classes->size, 0, means,
                classes->size);
}

/* Replaces the least-squares means. Returns their degrees of freedom. */
static double shrink_linear_layers(const sc_classes *classes, const double *scatter, double *coefficients,
                                   double *means) {
    enum { LEAST_FREEDOM = 4, BITS = SC_BASIS_SIZE - 2 };
    const sc_basis *basis = &classes->basis;
    size_t size = classes->size;
    double freedom = classes->rows - basis->rank, *line = coefficients + size, *bits = line + size;
    if (freedom < LEAST_FREEDOM) {
        expand(classes, coefficients, 2, means);
        return basis->rank - basis->bit_rank;
    }
    SC_SCOPED double *factor = noise_factor(classes, scatter, means, freedom);
    sc_whiten(factor, size, line, 1 + BITS);
    double noise = size / (1 - fmin(size / freedom, 0.5));
    double line_weight = fmax(1 - noise / fmax(sc_dot(line, line, size), noise), least_line_weight);
    cblas_dscal(size, line_weight, line, 1); /* James and Stein, 1961 */
    if (basis->bit_rank) {
        SC_SCOPED signal *found = find_signal(bits, BITS, size, basis->bit_rank, freedom);
        found->elsewhere = fmax(found->elsewhere, least_bit_weight * line_weight);
        for (size_t f = 0; f < BITS; f++)
            shrink_row(found, 1, bits + f * size, size);
    }
    sc_unwhiten(factor, size, line, 1 + BITS);
    expand(classes, coefficients, SC_BASIS_SIZE, means);
    return basis->rank;
}

/* An empty class gets the mean of all rows. The caller frees them. */
static double *class_means(const sc_classes *classes) {
    double *means = SC_NEW(double, (classes->count * classes->size));
    for (size_t c = 0; c < classes->count; c++)
        if (classes->sums->counts[c] > 0)
            cblas_daxpy(classes->size, 1 / classes->sums->counts[c], classes->totals + c * classes->size, 1,
                        means + c * classes->size, 1);
    return means;
}

/* The variance that a value's shrunk mean still has, on average, where one row has this signal ratio. */
static double doubt_of(const sc_classes *classes, double ratio) {
    double doubt = 0;
    for (size_t c = 0; c < classes->count; c++)
        doubt += sc_class_share(classes->count, c) * (1 - weight_of(ratio * classes->sums->counts[c]));
    return doubt * ratio;
}

/* Without this, one attack trace of a class that was never seen could rule the key out. */
static void add_doubt(const sc_classes *classes, signal *found, double typical, const double *factor,
                      double *doubt) {
    size_t size = classes->size;
    double elsewhere = doubt_of(classes, found->elsewhere / typical);
    if (elsewhere > 0)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, size, size, size, elsewhere, factor, size,
                    factor, size, 1, doubt, size);
    sc_unwhiten(factor, size, found->axes, found->count);
    for (size_t k = 0; k < found->count; k++)
        cblas_dscal(size, sqrt(fmax(doubt_of(classes, found->ratios[k] / typical) - elsewhere, 0)),
                    found->axes + k * size, 1);
    sc_add_gram(found->axes, found->count, size, 1, doubt);
}

/* Adds to `means` what each class differs from the least-squares `fitted` by, and to `doubt` the variance
 * of the outcome. Returns the degrees of freedom spent. */
static double shrink_classes(const sc_classes *classes, const double *scatter, const double *fitted,
                             double *means, double *doubt) {
    const double *counts = classes->sums->counts;
    size_t size = classes->size, seen = classes->basis.seen;
    double rank = (double)seen - classes->basis.rank, freedom = classes->rows - seen;
    if (rank < 1 || !enough_freedom(freedom, size))
        return 0;
    SC_SCOPED double *rows = class_means(classes);
    SC_SCOPED double *factor = noise_factor(classes, scatter, rows, freedom);
    for (size_t c = 0; c < classes->count; c++) {
        double root = sqrt(counts[c]);
        for (size_t at = c * size; at < (c + 1) * size; at++)
            rows[at] = (rows[at] - fitted[at]) * root;
    }
    sc_whiten(factor, size, rows, classes->count);
    SC_SCOPED signal *found = find_signal(rows, classes->count, size, rank, freedom);
    if (!found->count && found->elsewhere == 0)
        return 0;

    double typical = (classes->rows - sc_dot(counts, counts, classes->count) / classes->rows) / (seen - 1);
    if (sc_classes_skewed(classes->sums))
        limit_signal(found, most_skewed_ratio);
    for (size_t c = 0; c < classes->count; c++)
        shrink_row(found, counts[c] / typical, rows + c * size, size);
    sc_unwhiten(factor, size, rows, classes->count);
    for (size_t c = 0; c < classes->count; c++)
        if (counts[c] > 0)
            cblas_daxpy(size, 1 / sqrt(counts[c]), rows + c * size, 1, means + c * size, 1);
    add_doubt(classes, found, typical, factor, doubt);
    return rank * weight_of(found->elsewhere);
}

static void estimate_shrunk(const sc_classes *classes, const double *scatter, double *coefficients,
                            bool linear, sc_estimate *estimate) {
    size_t size = classes->size;
    SC_SCOPED double *fitted = sc_copy(estimate->means, classes->count * size * sizeof(double));
    SC_SCOPED double *doubt = SC_NEW(double, (size * size));
    double spent = shrink_linear_layers(classes, scatter, coefficients, estimate->means);
    if (!linear)
        spent += shrink_classes(classes, scatter, fitted, estimate->means, doubt);
    sc_classes_residual(classes, scatter, estimate->means, estimate->covariance);
    shrink_correlations(estimate->covariance, size, fmax(classes->rows - spent, 1));
    cblas_daxpy(size * size, 1, doubt, 1, estimate->covariance, 1);
    if (classes->rows - spent < 1) /* the means fit every row, so nothing is known of the noise */
        estimate->least_noise = 1;
}

sc_estimate *sc_estimate_new(const sc_classes *classes, bool linear, bool shrink) {
    size_t size = classes->size, mean_count = classes->count * size;
    sc_estimate *estimate = sc_alloc(1, sizeof *estimate + (mean_count + size * size) * sizeof(double));
    estimate->means = (double *)(estimate + 1);
    estimate->covariance = estimate->means + mean_count;
    estimate->least_noise = shrink ? least_shrunk_noise : least_textbook_noise;

    SC_SCOPED double *scatter = SC_NEW(double, (size + SC_BASIS_SIZE) * size);
    double *coefficients = scatter + size * size;
    sc_classes_scatter(classes, scatter);
    if (linear || shrink) {
        sc_basis_project(&classes->basis, classes->totals, classes->count, size, coefficients);
        expand(classes, coefficients, SC_BASIS_SIZE, estimate->means);
    } else {
        SC_SCOPED double *means = class_means(classes);
        memcpy(estimate->means, means, mean_count * sizeof *means);
    }
    if (shrink) {
        estimate_shrunk(classes, scatter, coefficients, linear, estimate);
        return estimate;
    }
    double freedom = classes->rows - (linear ? classes->basis.rank : classes->basis.seen);
    sc_classes_residual(classes, scatter, estimate->means, estimate->covariance);
    cblas_dscal(size * size, 1 / fmax(freedom, 1), estimate->covariance, 1);
    return estimate;
}
