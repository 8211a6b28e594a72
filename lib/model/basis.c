#include "model/basis.h"

#include "model/algebra.h"
#include "model/model.h"

#include <math.h>
#include <pthread.h>

enum { WEIGHTS = 9 };

static double of_values[SC_BASIS_SIZE * SC_VALUES], of_weights[SC_BASIS_SIZE * WEIGHTS];

static void tabulate(void) {
    for (size_t value = 0; value < SC_VALUES; value++) {
        of_values[value] = 1;
        of_values[SC_VALUES + value] = __builtin_popcountl(value) - 4;
        for (size_t f = 2; f < SC_BASIS_SIZE; f++)
            of_values[f * SC_VALUES + value] = (double)(value >> (f - 2) & 1) - 0.5;
    }
    for (size_t weight = 0; weight < WEIGHTS; weight++) {
        of_weights[weight] = 1;
        of_weights[WEIGHTS + weight] = (double)weight - 4;
    }
}

/* 9 x classes, each but the first around 0. */
static const double *plain_functions(size_t classes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate);
    return classes == SC_VALUES ? of_values : of_weights;
}

/* Gram and Schmidt's method, on the functions' products. */
static void orthonormalise(sc_basis *basis) {
    double least_norm = 1e-6 + 1e-12 * basis->gram[0][0];
    for (size_t f = 0; f < SC_BASIS_SIZE; f++) {
        double *recipe = basis->recipes[f], norm = basis->gram[f][f];
        recipe[f] = 1;
        for (size_t earlier = 0; earlier < f; earlier++) {
            double along = 0;
            for (size_t k = 0; k <= earlier; k++)
                along += basis->recipes[earlier][k] * basis->gram[f][k];
            for (size_t k = 0; k <= earlier; k++)
                recipe[k] -= along * basis->recipes[earlier][k];
            norm -= along * along;
        }
        double scale = norm > least_norm ? 1 / sqrt(norm) : 0;
        for (size_t k = 0; k <= f; k++)
            recipe[k] *= scale;
        basis->rank += scale > 0;
        basis->bit_rank += scale > 0 && f > 1;
    }
}

void sc_basis_make(const double *counts, size_t classes, sc_basis *basis) {
    const double *functions = plain_functions(classes);
    double weighted[SC_VALUES * SC_BASIS_SIZE];
    *basis = (sc_basis){classes};
    for (size_t c = 0; c < classes; c++) {
        basis->seen += counts[c] > 0;
#pragma GCC unroll 9
        for (size_t f = 0; f < SC_BASIS_SIZE; f++)
            weighted[c * SC_BASIS_SIZE + f] = counts[c] * functions[f * classes + c];
    }
    sc_basis_moments(basis, weighted, SC_BASIS_SIZE, (double *)basis->gram);
    orthonormalise(basis);
}

void sc_basis_moments(const sc_basis *basis, const double *totals, size_t n, double *moments) {
    sc_multiply(plain_functions(basis->classes), totals, SC_BASIS_SIZE, basis->classes, n, 0, moments);
}

void sc_basis_slopes(const sc_basis *basis, const double *moments, size_t n, double *slopes) {
    sc_multiply((const double *)(basis->recipes + 1), moments, SC_SLOPES, SC_BASIS_SIZE, n, 0, slopes);
}

void sc_basis_evaluate(const sc_basis *basis, size_t count, double *values) {
    sc_multiply((const double *)(basis->recipes + 1), plain_functions(basis->classes), count, SC_BASIS_SIZE,
                basis->classes, 0, values);
}

void sc_basis_means(size_t classes, const double *ones, double rows, double *means) {
    means[0] = -4;
    for (size_t bit = 0; bit < SC_SLOPES; bit++)
        means[0] += ones[bit] / rows;
    for (size_t f = 1; f < SC_SLOPES; f++)
        means[f] = classes == SC_VALUES ? ones[f - 1] / rows - 0.5 : 0;
}
