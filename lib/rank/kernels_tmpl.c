#include "base/vector.h"
#include "rank/alias.h"
#include "rank/kernels.h"

#include <math.h>
#include <string.h>

/* Sums keep one partial for each 64 bytes' lane, whatever the vector width, so their order is fixed. */
enum { PARTS = 64 / SC_VEC_BYTES, FLOATS = 16, DOUBLES = 8 };

SC_INLINE sc_vf64 select64(sc_vi64 mask, sc_vf64 yes, sc_vf64 no) {
    return (sc_vf64)((mask & (sc_vi64)yes) | (~mask & (sc_vi64)no));
}

/* Reads -inf past the end. */
SC_INLINE sc_vf64 load_scores(const double *scores, size_t at, size_t n) {
    if (at + SC_LANES(double) <= n)
        return *(const sc_vf64 *)(scores + at);
    sc_vf64 x = sc_vsplat64(-INFINITY);
    for (size_t i = at; i < n; i++)
        x[i - at] = scores[i];
    return x;
}

static bool find_best(const double *scores, size_t n, double *best) {
    sc_vf64 top = sc_vsplat64(-INFINITY);
    sc_vi64 valid = ~(sc_vi64){0};
    for (size_t i = 0; i < n; i += SC_LANES(double)) {
        sc_vf64 x = load_scores(scores, i, n);
        valid &= x < INFINITY;
        top = select64(x > top, x, top);
    }
    *best = -INFINITY;
    for (size_t i = 0; i < SC_LANES(double); i++) {
        if (!valid[i])
            return false;
        *best = top[i] > *best ? top[i] : *best;
    }
    return *best > -INFINITY;
}

static bool survey(const double *scores, size_t n, sc_row_survey *row) {
    double best;
    if (!find_best(scores, n, &best))
        return false;
    sc_vf64 sum[PARTS] = {0}, squares[PARTS] = {0}, bottom = sc_vsplat64(best);
    sc_vi64 count = {0};
    for (size_t i = 0; i < n; i += DOUBLES)
        for (size_t part = 0; part < PARTS; part++) {
            sc_vf64 x = load_scores(scores, i + part * SC_LANES(double), n), gap = best - x;
            sc_vi64 possible = gap < SC_IMPOSSIBLE_GAP;
            gap = (sc_vf64)(possible & (sc_vi64)gap);
            bottom = select64(possible & (x < bottom), x, bottom);
            count -= possible;
            sum[part] += gap;
            squares[part] += gap * gap;
        }
    *row = (sc_row_survey){.best = best, .worst = best};
    for (size_t i = 0; i < SC_LANES(double); i++) {
        row->worst = bottom[i] < row->worst ? bottom[i] : row->worst;
        row->possible += (size_t)count[i];
    }
    for (size_t i = 0; i < DOUBLES; i++) {
        row->mean += sum[i / SC_LANES(double)][i % SC_LANES(double)];
        row->variance += squares[i / SC_LANES(double)][i % SC_LANES(double)];
    }
    row->mean /= (double)row->possible;
    row->variance = row->variance / (double)row->possible - row->mean * row->mean;
    return true;
}

static size_t twice_ahead(const double *scores, size_t n, double own) {
    size_t count = 0;
    for (size_t i = 0; i < n; i++)
        count += (size_t)(scores[i] > own) + (size_t)(scores[i] >= own);
    return count;
}

/* Tiny weights become 0, so that no product is denormal. */
SC_INLINE sc_vf32 weight(sc_vf32 x, float theta, float origin) {
    sc_vi32 present = x < SC_NO_COST;
    sc_vf32 power = sc_vselect(present, (origin - x) * theta, sc_vsplat(0));
    return sc_vselect(present & (power > -60), sc_vexp(power), sc_vsplat(0));
}

static double total(const sc_vf32 *parts) {
    float x[FLOATS];
    memcpy(x, parts, sizeof x);
    for (size_t half = FLOATS / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            x[i] += x[i + half];
    return x[0];
}

static void moments(const float *x, size_t n, float theta, float origin, double sums[3]) {
    enum { CHUNK = 256 }; /* floats hold the sum of this many well enough */
    sums[0] = sums[1] = sums[2] = 0;
    for (size_t first = 0; first < n; first += CHUNK) {
        sc_vf32 zeroth[PARTS] = {0}, once[PARTS] = {0}, twice[PARTS] = {0};
        for (size_t i = first; i < n && i < first + CHUNK; i += FLOATS)
            for (size_t part = 0; part < PARTS; part++) {
                sc_vf32 cost = ((const sc_vf32 *)(x + i))[part], w = weight(cost, theta, origin);
                zeroth[part] += w;
                once[part] += w * cost;
                twice[part] += w * cost * cost;
            }
        sums[0] += total(zeroth);
        sums[1] += total(once);
        sums[2] += total(twice);
    }
}

static void weights(const float *x, size_t n, float theta, float *w) {
    for (size_t i = 0; i < n; i += SC_LANES(float))
        *(sc_vf32 *)(w + i) = weight(*(const sc_vf32 *)(x + i), theta, 0);
}

static void draw(const uint32_t *restrict alias, uint32_t mask, const int64_t *restrict cost, uint64_t seed,
                 size_t n, int64_t *restrict sums) {
    enum { CHUNK = 256 };
    uint32_t drawn[CHUNK];
    for (size_t first = 0; first < n; first += CHUNK) {
        size_t count = n - first < CHUNK ? n - first : CHUNK;
        for (size_t i = 0; i < count; i += SC_LANES(uint32_t))
            *(sc_vu32 *)(drawn + i) = sc_vrandom(seed, sc_viota() + (uint32_t)(first + i));
        for (size_t i = 0; i < count; i++)
            drawn[i] = sc_alias_draw(alias, mask, drawn[i]);
        for (size_t i = 0; i < count; i++)
            sums[first + i] += cost[drawn[i]];
    }
}

static void weighted_sums(const float *w, const uint16_t *count, size_t n, double sums[2]) {
    double once[FLOATS] = {0}, twice[FLOATS] = {0};
    size_t whole = n / FLOATS * FLOATS;
    for (size_t first = 0; first < whole; first += FLOATS)
        for (size_t i = 0; i < FLOATS; i++) {
            double weight = w[first + i], all = weight * count[first + i];
            once[i] += all;
            twice[i] += all * weight;
        }
    sums[0] = sums[1] = 0;
    for (size_t i = 0; i < FLOATS; i++) {
        double weight = whole + i < n ? w[whole + i] : 0, all = whole + i < n ? weight * count[whole + i] : 0;
        sums[0] += once[i] + all;
        sums[1] += twice[i] + all * weight;
    }
}

SC_DEFINE_KERNELS(sc_rank) = {.survey = survey,
                              .twice_ahead = twice_ahead,
                              .moments = moments,
                              .weights = weights,
                              .draw = draw,
                              .weighted_sums = weighted_sums};
