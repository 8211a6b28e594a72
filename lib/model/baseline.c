#include "model/baseline.h"

#include "base/memory.h"
#include "model/algebra.h"
#include "model/classes.h"
#include "stats/tails.h"

#include <math.h>

enum { BITS = 8 };
static const double false_alarm = 1e-3, least_noise = 1e-6 /* of a sample's variance */;

/* Sums around each window's own means, over all windows. */
typedef struct {
    double gram[BITS * BITS];
    double *slopes;  /* samples x BITS: first the products of the two, then the regression */
    double *squares; /* samples */
    double *noise;   /* samples: what the regression leaves of the squares */
} within;

/* A Hamming weight stands for all its bits. */
static double bit_of(size_t classes, size_t class, size_t bit) {
    return classes == SC_VALUES ? (double)(class >> bit & 1) : bit == 0 ? (double)class : 0;
}

/* Also writes the window's means: of its samples, and of its values' bits. */
static void add_window(const sc_class_sums *sums, within *all, double *means, double *bit_means) {
    SC_SCOPED sc_classes *classes = sc_classes_new(sums, NULL, sums->samples);
    size_t size = classes->size;
    double bits[BITS][SC_VALUES];
    SC_SCOPED double *products = SC_NEW(double, (BITS * size));
    for (size_t bit = 0; bit < BITS; bit++) {
        double *row = all->gram + bit * BITS;
        for (size_t c = 0; c < sums->classes; c++)
            bits[bit][c] = bit_of(sums->classes, c, bit);
        bit_means[bit] = sc_dot(bits[bit], sums->counts, sums->classes) / classes->rows;
        for (size_t c = 0; c < sums->classes; c++)
            bits[bit][c] -= bit_means[bit];
        for (size_t other = 0; other <= bit; other++) {
            for (size_t c = 0; c < sums->classes; c++)
                row[other] += sums->counts[c] * bits[bit][c] * bits[other][c];
            all->gram[other * BITS + bit] = row[other];
        }
        sc_multiply(bits[bit], classes->totals, 1, sums->classes, size, 0, products + bit * size);
    }
    for (size_t i = 0; i < size; i++) {
        double deviation = classes->scale[i] > 0 ? 1 / classes->scale[i] : 0;
        means[i] = sums->offset[i] + classes->mean[i];
        all->squares[i] += classes->rows * deviation * deviation;
        for (size_t bit = 0; bit < BITS; bit++)
            all->slopes[i * BITS + bit] += products[bit * size + i] * deviation;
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
static bool differ(sc_class_sums *const *sums, size_t count, const double *baselines, const double *noise) {
    size_t size = sums[0]->samples, varied = 0;
    SC_SCOPED size_t *windows = SC_NEW(size_t, count);
    for (size_t w = 0; w < count; w++)
        if (sc_classes_vary(sums[w]))
            windows[varied++] = w;
    double rows = sc_class_sums_rows(sums[0]), freedom = (rows - 1) * (double)count - BITS;
    if (varied < 2 || freedom < 1)
        return false;
    double most = sc_f_threshold(false_alarm / (double)size, varied - 1.0, freedom);
    for (size_t i = 0; i < size; i++) {
        double total = 0, squares = 0;
        for (size_t k = 0; k < varied; k++) {
            double gap = baselines[windows[k] * size + i] - baselines[windows[0] * size + i];
            total += gap;
            squares += gap * gap;
        }
        if (rows * (squares - total * total / varied) / (varied - 1.0) > most * noise[i] / freedom)
            return true;
    }
    return false;
}

bool sc_find_baselines(sc_class_sums *const *sums, size_t count, double *baselines) {
    if (count < 2 || sc_class_sums_rows(sums[0]) < 2)
        return false;
    size_t size = sums[0]->samples;
    SC_SCOPED double *room = SC_NEW(double, (BITS + 2) * size);
    SC_SCOPED double *bit_means = SC_NEW(double, (count * BITS));
    within all = {.slopes = room, .squares = room + BITS * size, .noise = room + (BITS + 1) * size};
    double usual[BITS] = {0};
    for (size_t w = 0; w < count; w++)
        add_window(sums[w], &all, baselines + w * size, bit_means + w * BITS);
    regress(&all, size);
    for (size_t at = 0; at < count * BITS; at++)
        usual[at % BITS] += bit_means[at] / (double)count;
    for (size_t w = 0; w < count; w++)
        for (size_t i = 0; i < size; i++)
            for (size_t bit = 0; bit < BITS; bit++)
                baselines[w * size + i] -=
                    all.slopes[i * BITS + bit] * (bit_means[w * BITS + bit] - usual[bit]);
    return differ(sums, count, baselines, all.noise);
}
