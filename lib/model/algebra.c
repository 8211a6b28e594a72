#include "model/algebra.h"

#include "base/memory.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* LAPACK reads columns, so a row-major lower triangle is its upper one. */

void sc_multiply(const double *a, const double *b, size_t m, size_t k, size_t n, double keep, double *c) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, SC_MAX(k, 1), b, n, keep, c, n);
}

void sc_add_crossed(const double *a, const double *b, size_t m, size_t k, size_t n, double weight,
                    double *c) {
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, m, n, k, weight, a, SC_MAX(m, 1), b, n, 1, c, n);
}

void sc_multiply_rows(const double *a, const double *b, size_t m, size_t k, size_t n, double *c) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 0, c, SC_MAX(n, 1));
}

double *sc_identity(size_t n) {
    double *identity = SC_NEW(double, (n * n));
    for (size_t i = 0; i < n; i++)
        identity[i * n + i] = 1;
    return identity;
}

void sc_add_gram(const double *a, size_t rows, size_t n, double weight, double *gram) {
    sc_add_crossed(a, a, n, rows, n, weight, gram);
}

double *sc_cholesky(const double *covariance, size_t n, double least) {
    enum { ATTEMPTS = 12 };
    double *factor = SC_NEW(double, (n * n));
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, least *= 100) {
        for (size_t i = 0; i < n; i++) {
            memcpy(factor + i * n, covariance + i * n, (i + 1) * sizeof *factor);
            factor[i * n + i] += least;
        }
        if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, factor, n) == 0)
            break;
    }
    return factor;
}

/* rows = rows / factor, or / factor'. OpenBLAS multiplies small matrices several times faster than it
 * solves them, so many rows are multiplied by the inverse. */
static void divide(const double *factor, size_t n, CBLAS_TRANSPOSE transpose, double *rows, size_t count) {
    if (count < 2 * n || !n) {
        cblas_dtrsm(CblasRowMajor, CblasRight, CblasLower, transpose, CblasNonUnit, count, n, 1, factor, n,
                    rows, n);
        return;
    }
    SC_SCOPED double *inverse = sc_identity(n), *before = sc_copy(rows, count * n * sizeof *rows);
    divide(factor, n, transpose, inverse, n);
    sc_multiply(before, inverse, count, n, n, 0, rows);
}

void sc_whiten(const double *factor, size_t n, double *rows, size_t count) {
    divide(factor, n, CblasTrans, rows, count);
}

void sc_unwhiten(const double *factor, size_t n, double *rows, size_t count) {
    cblas_dtrmm(CblasRowMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, count, n, 1, factor, n, rows,
                n);
}

void sc_whiten_weights(const double *factor, size_t n, double *rows, size_t count) {
    divide(factor, n, CblasNoTrans, rows, count);
}

double sc_invert_factor(double *factor, size_t n) {
    double log_determinant = 0;
    for (size_t i = 0; i < n; i++)
        log_determinant += log(factor[i * n + i]);
    LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'U', n, factor, n);
    return log_determinant;
}

/* Whether bound I - gram has a Cholesky factor, which takes a tenth of the time of finding eigenvalues. */
static bool all_below(const double *gram, size_t n, double bound, double *room) {
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++)
            room[i * n + j] = -gram[i * n + j];
        if ((room[i * n + i] += bound) <= 0)
            return false;
    }
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, room, n) == 0;
}

size_t sc_principal_axes(const double *a, size_t rows, size_t n, double least, size_t most, double *values,
                         double *vectors) {
    /* a a' has the same eigenvalues, and may be much smaller. */
    size_t side = SC_MIN(rows, n);
    bool wide = rows < n;
    SC_SCOPED double *gram = SC_NEW(double, (2 * side + 1) * side);
    SC_SCOPED lapack_int *support = SC_NEW(lapack_int, 2 * side);
    double *found_vectors = gram + side * side, *found_values = found_vectors + side * side;
    cblas_dsyrk(CblasRowMajor, CblasLower, wide ? CblasNoTrans : CblasTrans, side, wide ? n : rows, 1, a, n,
                0, gram, side);
    if (all_below(gram, side, least, found_vectors))
        return 0;
    lapack_int found = 0;
    if (LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', most < side ? 'I' : 'V', 'U', side, gram, side, least, INFINITY,
                       side - SC_MIN(most, side) + 1, side, 1e-7 * least, &found, found_values, found_vectors,
                       side, support))
        return 0;
    size_t count = 0;
    for (; found-- > 0 && found_values[found] > least; count++) {
        const double *vector = found_vectors + found * side;
        values[count] = found_values[found];
        if (wide)
            cblas_dgemv(CblasRowMajor, CblasTrans, rows, n, 1 / sqrt(values[count]), a, n, vector, 1, 0,
                        vectors + count * n, 1);
        else
            memcpy(vectors + count * n, vector, n * sizeof *vectors);
    }
    return count;
}

double sc_dot(const double *a, const double *b, size_t n) {
    return cblas_ddot(n, a, 1, b, 1);
}

void sc_scale(double *a, size_t n, double weight) {
    cblas_dscal(n, weight, a, 1);
}

void sc_add_scaled(const double *a, size_t n, double weight, double *sum) {
    cblas_daxpy(n, weight, a, 1, sum, 1);
}
