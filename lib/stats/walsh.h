/* The Walsh-Hadamard transform over a byte. It turns a sum over texts of f[text ^ guess] g[text], for all
 * 256 guesses, into a product: transform f and g, multiply, transform again and divide by 256. */
#ifndef SC_STATS_WALSH_H
#define SC_STATS_WALSH_H

#include "base/isa.h"

#include <stddef.h>

typedef struct {
    void (*transform)(double *rows, size_t width);
} sc_walsh_kernels;

SC_DECLARE_KERNELS(sc_walsh);

/* Transforms each column of 256 packed rows, in place and without scaling. */
static inline void sc_walsh(double *rows, size_t width) {
    SC_KERNELS(sc_walsh)->transform(rows, width);
}

#endif
