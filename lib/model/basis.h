/* The stochastic model's basis, as functions of the class: 1, the Hamming weight, then seven single bits.
 * Of 9 classes, only the first two are not 0. */
#ifndef SC_MODEL_BASIS_H
#define SC_MODEL_BASIS_H

#include <stddef.h>

enum { SC_BASIS_SIZE = 9, SC_SLOPES = SC_BASIS_SIZE - 1 };

/* Made orthonormal over some rows, in that order. A function that the rows cannot tell from earlier ones
 * becomes 0. The slopes are all but the constant. */
typedef struct {
    size_t classes, seen;  /* all, and those that have rows */
    size_t rank, bit_rank; /* functions that are not 0: all, and those after the Hamming weight */
    double gram[SC_BASIS_SIZE][SC_BASIS_SIZE];    /* of the plain functions, over the rows */
    double recipes[SC_BASIS_SIZE][SC_BASIS_SIZE]; /* each orthonormal function, from the plain ones */
} sc_basis;

void sc_basis_make(const double *counts, size_t classes, sc_basis *basis);

/* Writes the sums (9 x n) of n values times each plain function, from each class's sums (classes x n). */
void sc_basis_moments(const sc_basis *basis, const double *totals, size_t n, double *moments);
/* From those, the least-squares coefficients (8 x n) of the slopes. */
void sc_basis_slopes(const sc_basis *basis, const double *moments, size_t n, double *slopes);

/* Writes the means of the 8 plain slopes over some rows, from how many of them have each bit set. */
void sc_basis_means(size_t classes, const double *ones, double rows, double *means);

/* Writes the values (count x classes) of the first `count` slopes' functions. */
void sc_basis_evaluate(const sc_basis *basis, size_t count, double *values);

#endif
