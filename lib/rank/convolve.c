#include "rank/convolve.h"

#include "base/fourier.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <float.h>
#include <math.h>
#include <string.h>

size_t sc_convolve_length(size_t n) {
    size_t length = 64;
    while (length < n)
        length *= 2;
    return length / 4 * 3 >= n ? length / 4 * 3 : length;
}

/* Flushes what can no longer matter, since denormal products are slow. */
static void multiply(fftw_complex *product, fftw_complex *factor, size_t n) {
    for (size_t i = 0; i < n; i++) {
        double re = product[i][0] * factor[i][0] - product[i][1] * factor[i][1];
        double im = product[i][0] * factor[i][1] + product[i][1] * factor[i][0];
        bool kept = fabs(re) + fabs(im) > 1e-100;
        product[i][0] = kept ? re : 0;
        product[i][1] = kept ? im : 0;
    }
}

enum { GROUPS = 8 };

typedef struct {
    sc_fourier plans;
    size_t count, groups;
    sc_histogram_filler *fill;
    const void *context;
    fftw_complex *products[GROUPS];
} convolution;

static void transform_group(void *context, size_t group, size_t worker) {
    (void)worker;
    convolution *self = context;
    size_t length = self->plans.length, frequencies = length / 2 + 1;
    SC_SCOPED double *bins = SC_NEW_ALIGNED(double, length);
    SC_SCOPED fftw_complex *spectrum = SC_NEW_ALIGNED(fftw_complex, frequencies);
    fftw_complex *product = self->products[group] = SC_NEW_ALIGNED(fftw_complex, frequencies);
    for (size_t index = group; index < self->count; index += self->groups) {
        memset(bins, 0, length * sizeof *bins);
        self->fill(self->context, index, bins, length);
        fftw_execute_dft_r2c(self->plans.forward, bins, index == group ? product : spectrum);
        if (index != group)
            multiply(product, spectrum, frequencies);
    }
}

double *sc_convolve(size_t count, size_t length, sc_histogram_filler *fill, const void *context) {
    size_t groups = count * length >= 1 << 20 ? SC_MIN(count, GROUPS) : 1;
    convolution self = {sc_fourier_plans(length), count, groups, fill, context};
    sc_parallel_for(groups, transform_group, &self);
    for (size_t group = 1; group < groups; group++) {
        multiply(self.products[0], self.products[group], length / 2 + 1);
        free(self.products[group]);
    }
    double *bins = SC_NEW_ALIGNED(double, length), scale = 1 / (double)length;
    fftw_execute_dft_c2r(self.plans.backward, self.products[0], bins);
    free(self.products[0]);
    for (size_t i = 0; i < length; i++)
        bins[i] *= scale;
    return bins;
}

/* Each transform errs by under 8 log2(length) roundings of its norm (Higham, Accuracy and Stability of
 * Numerical Algorithms, theorem 24.2), and no norm exceeds 1. */
double sc_convolve_error(size_t count, size_t length) {
    return (double)(count + 1) * 8 * log2((double)length) * DBL_EPSILON;
}
