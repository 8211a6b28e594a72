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

    size_t count, size; /* windows, and samples in each */
    double rows;        /* of each window */
    double *bit_means;  /* windows x BITS */
    bool *varied;       /* by window */
} within;

static within new_within(size_t count, size_t size, double rows) {
    double *room = SC_NEW(double, (BITS + 2) * size + count * BITS);
    return (within){.slopes = room,
                    room + BITS * size,
                    room + (BITS + 1) * size,
                    count,
                    size,
                    rows,
                    room + (BITS + 2) * size,
                    SC_NEW(bool, count)};
}

static void clear_within(within *all) {
    free(all->slopes);
    free(all->varied);
}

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
static bool differ(const within *all, const double *baselines) {
    size_t count = all->count, size = all->size, varied = 0;
    SC_SCOPED size_t *numbers = SC_NEW(size_t, count);
    for (size_t w = 0; w < count; w++)
        if (all->varied[w])
            numbers[varied++] = w;
    double rows = all->rows, freedom = (rows - 1) * (double)count - BITS;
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
        if (rows * (squares - total * total / varied) / (varied - 1.0) > most * all->noise[i] / freedom)
            return true;
    }
    return false;
}

/* Turns the windows' means into their baselines. */
static bool take_off_leakage(within *all, double *baselines) {
    double usual[BITS] = {0};
    regress(all, all->size);
    for (size_t at = 0; at < all->count * BITS; at++)
        usual[at % BITS] += all->bit_means[at] / (double)all->count;
    for (size_t w = 0; w < all->count; w++)
        for (size_t i = 0; i < all->size; i++)
            for (size_t bit = 0; bit < BITS; bit++)
                baselines[w * all->size + i] -=
                    all->slopes[i * BITS + bit] * (all->bit_means[w * BITS + bit] - usual[bit]);
    return differ(all, baselines);
}

bool sc_find_baselines(const sc_classes *const *windows, size_t count, double *baselines) {
    if (count < 2 || windows[0]->rows < 2)
        return false;
    SC_CLEANUP(clear_within) within all = new_within(count, windows[0]->size, windows[0]->rows);
    for (size_t w = 0; w < count; w++) {
        add_window(windows[w], &all, baselines + w * all.size, all.bit_means + w * BITS);
        all.varied[w] = sc_classes_vary(windows[w]->sums);
    }
    return take_off_leakage(&all, baselines);
}

/* Takes out of sums around the pool's means what one window's own means add to them. */
static void remove_between(within *all, const double *gaps, const double *bit_gaps) {
    for (size_t bit = 0; bit < BITS; bit++)
        for (size_t other = 0; other < BITS; other++)
            all->gram[bit * BITS + other] -= all->rows * bit_gaps[bit] * bit_gaps[other];
    for (size_t i = 0; i < all->size; i++) {
        all->squares[i] -= all->rows * gaps[i] * gaps[i];
        for (size_t bit = 0; bit < BITS; bit++)
            all->slopes[i * BITS + bit] -= all->rows * gaps[i] * bit_gaps[bit];
    }
}

bool sc_find_pooled_baselines(sc_pooled_sums sums, double *baselines) {
    size_t count = sc_pooled_windows(sums), size = sums.classes->samples;
    SC_CLEANUP(clear_within) within all = new_within(count, size, sums.totals->counts[0]);
    if (count < 2 || all.rows < 2)
        return false;
    SC_SCOPED sc_classes *pool = sc_classes_new(sums.classes);
    SC_SCOPED double *means = SC_NEW(double, 3 * size);
    double *gaps = means + size, *rounding = gaps + size, bit_means[BITS], bit_gaps[BITS];
    add_window(pool, &all, means, bit_means);
    for (size_t i = 0; i < size; i++)
        rounding[i] = 1e-12 * all.squares[i];
    for (size_t w = 0; w < count; w++) {
        for (size_t i = 0, at = w * size; i < size; i++, at++) {
            baselines[at] = sums.totals->offset[at] + sums.totals->sums[at] / all.rows;
            gaps[i] = baselines[at] - means[i];
        }
        sc_basis_means(sums.classes->classes, sums.bits->sums + w * SC_VALUE_BITS, all.rows,
                       all.bit_means + w * BITS);
        for (size_t bit = 0; bit < BITS; bit++)
            bit_gaps[bit] = all.bit_means[w * BITS + bit] - bit_means[bit];
        remove_between(&all, gaps, bit_gaps);
        all.varied[w] = sc_pooled_window_varies(sums, w);
    }
    for (size_t i = 0; i < size; i++)
        all.squares[i] = fmax(all.squares[i], rounding[i]);
    return take_off_leakage(&all, baselines);
}
