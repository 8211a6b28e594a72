/* The kernels behind the class sums. */
#ifndef SC_STATS_SCATTER_H
#define SC_STATS_SCATTER_H

#include "base/isa.h"
#include "stats/class_sums.h"

typedef struct {
    /* Adds the rows numbered in `picked` to the counts, sums and squares, and their products to `products`
     * unless that is NULL. */
    void (*add)(sc_class_sums *sums, sc_samples rows, sc_row_classes classes, const uint32_t *picked,
                size_t count, double *products);
    /* to += weight * (from + scale * shift), for n values. */
    void (*add_shifted)(double *to, const double *from, double scale, const double *shift, double weight,
                        size_t n);
    /* Adds to out[s] the sum of totals[c][s]^2 / counts[c] over the classes that have rows. */
    void (*between)(const double *totals, const double *counts, size_t classes, size_t n, double *out);
} sc_scatter_kernels;

SC_DECLARE_KERNELS(sc_scatter);

#endif
