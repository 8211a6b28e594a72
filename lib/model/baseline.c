#include "model/baseline.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "stats/tails.h"

#include <math.h>

enum { BITS = SC_SLOPES };
static const double false_alarm = 1e-3, least_noise = 1e-6 /* of a sample's variance */;

/* Sums around each window's own means, over all windows. */
typedef struct {
    double gram[BITS * BITS];
    double *slopes;  /* samples x BITS: first the products of the two, then the regression */
    double *squares; /* samples */
    double *noise;   /* samples: what the regression leaves of the squares */
} within;

/* Also writes the window's means: of its samples, and of the functions of its values. */
static void add_window(const sc_classes *classes, within *all, double *means, double *bit_means) {
    const sc_basis *basis = &classes->basis;
    size_t size = classes->size;
    SC_SCOPED double *moments = SC_NEW(double, (SC_BASIS_SIZE * size));
    sc_basis_moments(basis, classes->sums->sums, size, moments);
    for (size_t bit = 0; bit < BITS; bit++) {
        bit_means[bit] = basis->gram[0][bit + 1] / classes->rows;
        for (size_t other = 0; other < BITS; other++)
            all->gram[bit * BITS + other] +=
                basis->gram[bit + 1][other + 1] - bit_means[bit] * basis->gram[0][other + 1];
    }
    for (size_t i = 0; i < size; i++) {
        means[i] = classes->sums->offset[i] + classes->mean[i];
        if (classes->scale[i] == 0)
            continue;
        all->squares[i] += classes->rows / (classes->scale[i] * classes->scale[i]);
        for (size_t bit = 0; bit < BITS; bit++)
            all->slopes[i * BITS + bit] += moments[(bit + 1) * size + i] - bit_means[bit] * moments[i];
    }
}

static void regress(within *all, size_t size) {
    SC_SCOPED double *factor = sc_cholesky(all->gram, BITS, 1e-6);
    sc_whiten(factor, BITS, all->slopes, size);
    for (size_t i = 0; i < size; i++) {
        double explained = sc_dot(all->slopes + i * BITS, all->slopes + i * BITS, BITS);
        all->noise[i] = fmax(all->squares[i] - explained, least_noise * all->squares[i]);
    }
    sc_whiten_weights(factor, BITS, all->slopes, size);
}

/* An F-test of each sample. Only windows whose values vary can tell a baseline from leakage: under one loaded
 * key, the windows' means are all the leakage there is. */
static bool differ(const sc_classes *const *windows, size_t count, const double *baselines,
                   const double *noise) {
    size_t size = windows[0]->size, varied = 0;
    SC_SCOPED size_t *numbers = SC_NEW(size_t, count);
    for (size_t w = 0; w < count; w++)
        if (sc_classes_vary(windows[w]->sums))
            numbers[varied++] = w;
    double rows = windows[0]->rows, freedom = (rows - 1) * (double)count - BITS;
    if (varied < 2 || freedom < 1)
        return false;
    double most = sc_f_threshold(false_alarm / (double)size, varied - 1.0, freedom);
    for (size_t i = 0; i < size; i++) {
        double total = 0, squares = 0;
        for (size_t k = 0; k < varied; k++) {
            double gap = baselines[numbers[k] * size + i] - baselines[numbers[0] * size + i];
            total += gap;
            squares += gap * gap;
        }
        if (rows * (squares - total * total / varied) / (varied - 1.0) > most * noise[i] / freedom)
            return true;
    }
    return false;
}

bool sc_find_baselines(const sc_classes *const *windows, size_t count, double *baselines) {
    if (count < 2 || windows[0]->rows < 2)
        return false;
    size_t size = windows[0]->size;
    SC_SCOPED double *room = SC_NEW(double, (BITS + 2) * size);
    SC_SCOPED double *bit_means = SC_NEW(double, (count * BITS));
    within all = {.slopes = room, .squares = room + BITS * size, .noise = room + (BITS + 1) * size};
    double usual[BITS] = {0};
    for (size_t w = 0; w < count; w++)
        add_window(windows[w], &all, baselines + w * size, bit_means + w * BITS);
    regress(&all, size);
    for (size_t at = 0; at < count * BITS; at++)
        usual[at % BITS] += bit_means[at] / (double)count;
    for (size_t w = 0; w < count; w++)
        for (size_t i = 0; i < size; i++)
            for (size_t bit = 0; bit < BITS; bit++)
                baselines[w * size + i] -=
                    all.slopes[i * BITS + bit] * (bit_means[w * BITS + bit] - usual[bit]);
    return differ(windows, count, baselines, all.noise);
}
