/* Dense linear algebra on packed, row-major doubles. */
#ifndef SC_MODEL_ALGEBRA_H
#define SC_MODEL_ALGEBRA_H

#include <stddef.h>

/* c (m x n) = a (m x k) b (k x n) + keep c. */
void sc_multiply(const double *a, const double *b, size_t m, size_t k, size_t n, double keep, double *c);

/* c (m x n) += weight a' b, for a of k x m and b of k x n. */
void sc_add_crossed(const double *a, const double *b, size_t m, size_t k, size_t n, double weight, double *c);

/* c (m x n) = a b', for a of m x k and b of n x k. */
void sc_multiply_rows(const double *a, const double *b, size_t m, size_t k, size_t n, double *c);

/* The caller frees it. */
double *sc_identity(size_t n);

/* gram (n x n, both triangles) += weight a' a, for a of rows x n. */
void sc_add_gram(const double *a, size_t rows, size_t n, double weight, double *gram);

/* The lower triangular L with L L' = covariance + least I, where `least` grows until that has one.
 * The caller frees it. */
double *sc_cholesky(const double *covariance, size_t n, double least);

/* Each replaces every row r of `rows` (count x n). */
void sc_whiten(const double *factor, size_t n, double *rows, size_t count);         /* by L^-1 r */
void sc_unwhiten(const double *factor, size_t n, double *rows, size_t count);       /* by L r */
void sc_whiten_weights(const double *factor, size_t n, double *rows, size_t count); /* by L'^-1 r */

/* Replaces L by the lower triangle of (L L')^-1, and returns ln det L. */
double sc_invert_factor(double *factor, size_t n);

/* The eigenvalues of a' a above `least` (>= 0), largest first and at most `most`, with their unit vectors
 * as rows of n. Returns how many. */
size_t sc_principal_axes(const double *a, size_t rows, size_t n, double least, size_t most, double *values,
                         double *vectors);

double sc_dot(const double *a, const double *b, size_t n);
void sc_scale(double *a, size_t n, double weight);
void sc_add_scaled(const double *a, size_t n, double weight, double *sum);

#endif
