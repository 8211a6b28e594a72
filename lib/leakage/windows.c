#include "leakage/windows.h"

#include "base/sorting.h"
#include "stats/tails.h"

#include <math.h>
#include <string.h>

enum {
    REACH = 40, /* of a shape, either side of its centre */
    WIDTH = 2 * REACH + 1,
    MOST_PLACES = 128,
    SEED_SBOXES = 16,
    SEEDS_EACH = 3,
    ROUNDS = 3,

    MARGIN = 28, /* samples without leakage help a model to cancel correlated noise */
};

/* The chance of finding a window in pure noise; and that for each S-box, once most others have one. */
#define FALSE_ALARM 1e-3
#define FALSE_ALARM_AMONG_OTHERS 2e-2

typedef struct {
    size_t sample;
    float shape[WIDTH], scene[WIDTH]; /* the curve and the mean trace around it */
} place;

/* One S-box that leaks, and the places where its window might be centred, highest first. */
typedef struct {
    place *places;
    size_t place_count;
} leak;

size_t sc_curves_peak(sc_curves curves, size_t row) {
    const float *curve = curves.values + row * curves.samples;
    size_t peak = 0;
    float highest = 0;
    for (size_t s = 0; s < curves.samples; s++)
        if (__builtin_expect_with_probability(fabsf(curve[s]) > highest, 0, 0.999))
            highest = fabsf(curve[peak = s]);
    return peak;
}

/* The curve around a sample; zero beyond the ends of the trace. */
static void cut(const float *curve, size_t samples, size_t centre, float shape[WIDTH]) {
    size_t first = SC_MAX(centre, (size_t)REACH) - REACH, end = SC_MIN(centre + REACH + 1, samples);
    memset(shape, 0, WIDTH * sizeof *shape);
    memcpy(shape + first + REACH - centre, curve + first, (end - first) * sizeof *shape);
}

/* The mean trace around a sample, less its own mean and of length 1: the look of the code that runs there. */
static void cut_scene(const double *means, size_t samples, size_t centre, float scene[WIDTH]) {
    double values[WIDTH], mean = 0, squares = 0;
    for (size_t at = 0; at < WIDTH; at++) {
        values[at] = means[SC_MIN(SC_MAX(centre + at, (size_t)REACH) - REACH, samples - 1)];
        mean += values[at] / WIDTH;
    }
    for (size_t at = 0; at < WIDTH; at++)
        squares += (values[at] - mean) * (values[at] - mean);
    for (size_t at = 0; at < WIDTH; at++)
        scene[at] = squares > 0 ? (float)((values[at] - mean) / sqrt(squares)) : 0;
}

static leak list_places(const float *curve, const double *means, size_t samples, float least) {
    size_t highest[MOST_PLACES], count = 0;
    for (size_t s = 0; s < samples; s++) {
        float height = fabsf(curve[s]);
        if (height < least || (count == MOST_PLACES && height <= fabsf(curve[highest[count - 1]])))
            continue;
        count += count < MOST_PLACES;
        size_t at = count - 1;
        for (; at && fabsf(curve[highest[at - 1]]) < height; at--)
            highest[at] = highest[at - 1];
        highest[at] = s;
    }
    leak one = {SC_NEW(place, count), count};
    for (size_t i = 0; i < count; i++) {
        one.places[i].sample = highest[i];
        cut(curve, samples, highest[i], one.places[i].shape);
        cut_scene(means, samples, highest[i], one.places[i].scene);
    }
    return one;
}

/* Whether two places belong to one operation. */
static bool near(const leak *one, size_t a, size_t b) {
    return labs((long)one->places[a].sample - (long)one->places[b].sample) <= REACH / 2;
}

/* In several partial sums, which the compiler can keep in a vector. */
static double squared_gap(const float a[WIDTH], const float b[WIDTH]) {
    enum { PARTS = 8 };
    _Static_assert(WIDTH % PARTS == 1, "one value is left over");
    float parts[PARTS] = {0}, last = a[WIDTH - 1] - b[WIDTH - 1];
    for (size_t at = 0; at + PARTS < WIDTH; at += PARTS)
#pragma GCC unroll 8
        for (size_t i = 0; i < PARTS; i++)
            parts[i] += (a[at + i] - b[at + i]) * (a[at + i] - b[at + i]);
    double sum = last * last;
    for (size_t i = 0; i < PARTS; i++)
        sum += parts[i];
    return sum;
}

/* A later operation on the same byte, or an earlier one on its text, can have nearly the same curve. But the
 * S-boxes also run the same code, and close together. So there are three ways to be far from the others. */
enum { BY_CURVE, BY_SCENE, BY_TIME, WAYS };

typedef struct {
    float shape[WIDTH], scene[WIDTH];
    double middle;
    double weights[WAYS]; /* one over the usual distance; 0 while that is unknown */
} consensus;

static double distance(const place *one, const consensus *all, int way) {
    return way == BY_TIME    ? fabs((double)one->sample - all->middle)
           : way == BY_CURVE ? squared_gap(one->shape, all->shape)
                             : squared_gap(one->scene, all->scene);
}

/* The curve alone gives the exact sample within an operation; all three ways choose among operations. */
static const place *best_match(const leak *one, const consensus *all) {
    double by_curve[MOST_PLACES], least = INFINITY;
    for (size_t i = 0; i < one->place_count; i++)
        by_curve[i] = distance(&one->places[i], all, BY_CURVE);
    const place *best = one->places;
    for (size_t i = 0; i < one->place_count; i++) {
        bool beaten = false;
        for (size_t other = 0; other < one->place_count && !beaten; other++)
            beaten = by_curve[other] < by_curve[i] && near(one, i, other);
        double cost = beaten ? INFINITY : 0;
        for (int way = 0; way < WAYS && !beaten; way++)
            cost += all->weights[way] * distance(&one->places[i], all, way);
        if (cost < least) {
            least = cost;
            best = &one->places[i];
        }
    }
    return best;
}

static double median(double *values, size_t count) {
    sc_sort_doubles(values, count);
    return values[count / 2];
}

static consensus agree(const place *const *centres, size_t count) {
    consensus all = {0};
    SC_SCOPED double *values = SC_NEW(double, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < WIDTH; at++) {
            all.shape[at] += centres[i]->shape[at] / (float)count;
            all.scene[at] += centres[i]->scene[at] / (float)count;
        }
        values[i] = (double)centres[i]->sample;
    }
    all.middle = median(values, count);
    static const double least_usual[WAYS] = {1e-4, 0.02, REACH}, trust[WAYS] = {1, 1, 0.5};
    for (int way = 0; way < WAYS; way++) {
        for (size_t i = 0; i < count; i++)
            values[i] = distance(centres[i], &all, way);
        all.weights[way] = trust[way] / fmax(median(values, count), least_usual[way]);
    }
    return all;
}

/* Matches every S-box to the consensus and forms it anew, in turns, starting from a shape alone. */
static void settle(const leak *leaks, size_t count, float shape[WIDTH], const place **centres) {
    consensus all = {.weights[BY_CURVE] = 1};
    memcpy(all.shape, shape, sizeof all.shape);
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < count; i++)
            centres[i] = best_match(&leaks[i], &all);
        all = agree(centres, count);
    }
    memcpy(shape, all.shape, sizeof all.shape);
}

/* Whether no higher place is near, so that this one stands for an operation of its own. */
static bool stands_alone(const leak *one, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (near(one, i, index))
            return false;
    return true;
}

/* Tries the highest peaks as the common shape. Unlike shapes cancel, so the strongest mean wins. */
static void find_shape(const leak *leaks, size_t count, float best[WIDTH], size_t *best_centres) {
    static const float flat[WIDTH];
    SC_SCOPED const place **centres = SC_NEW(const place *, count);
    double most = -1;
    for (const leak *one = leaks; one < leaks + SC_MIN(count, (size_t)SEED_SBOXES); one++)
        for (size_t i = 0, seeds = 0; i < one->place_count && seeds < SEEDS_EACH; i++) {
            if (!stands_alone(one, i))
                continue;
            seeds++;
            float shape[WIDTH];
            memcpy(shape, one->places[i].shape, sizeof shape);
            settle(leaks, count, shape, centres);
            double strength = squared_gap(shape, flat);
            if (strength > most) {
                most = strength;
                memcpy(best, shape, sizeof shape);
                for (size_t sbox = 0; sbox < count; sbox++)
                    best_centres[sbox] = centres[sbox]->sample;
            }
        }
}

/* The part of the shape that leaks. `noise` is the deviation of its values. */
static sc_range extent(const float shape[WIDTH], double noise) {
    size_t peak = sc_curves_peak((sc_curves){shape, 1, WIDTH}, 0);
    double least = fmax(4 * noise, 0.2 * fabsf(shape[peak]));
    sc_range range = {REACH, REACH + 1};
    for (size_t at = 0; at < WIDTH; at++)
        if (fabsf(shape[at]) >= least)
            range = (sc_range){SC_MIN(range.first, at), SC_MAX(range.end, at + 1)};
    return range;
}

/* Turns the centres in `starts` into windows. Near an end of the trace all lose the same samples, so that
 * they stay alike; where that would cost half of the core, as when all S-boxes share a short trace, they
 * slide. */
static void place_windows(sc_found_windows *found, sc_range core, size_t samples) {
    size_t before = REACH - core.first, after = core.end - REACH;
    size_t room_before = before + MARGIN, room_after = after + MARGIN;
    for (size_t i = 0; i < found->count; i++) {
        room_before = SC_MIN(room_before, found->starts[i]);
        room_after = SC_MIN(room_after, samples - found->starts[i]);
    }
    if (2 * (SC_MIN(before, room_before) + SC_MIN(after, room_after)) >= before + after) {
        before = room_before;
        after = room_after;
    }
    found->length = SC_MIN(before + after, samples);
    for (size_t i = 0; i < found->count; i++)
        found->starts[i] = SC_MIN(SC_MAX(found->starts[i], before) - before, samples - found->length);
}

static float height_of(sc_curves curves, size_t row) {
    return fabsf(curves.values[row * curves.samples + sc_curves_peak(curves, row)]);
}

static double choose_threshold(sc_curves curves) {
    double traces = (double)curves.traces,
           strict = sc_r_threshold(FALSE_ALARM / curves.rows / curves.samples, traces);
    size_t clear = 0;
    for (size_t row = 0; row < curves.rows; row++)
        clear += height_of(curves, row) > strict;
    return 2 * clear > curves.rows ? sc_r_threshold(FALSE_ALARM_AMONG_OTHERS / curves.samples, traces)
                                   : strict;
}

double sc_windows_margin(sc_curves correlations) {
    double weakest = 1;
    for (size_t row = 0; row < correlations.rows; row++)
        weakest = fmin(weakest, height_of(correlations, row));
    return weakest / choose_threshold(correlations);
}

sc_found_windows sc_windows_find(sc_curves correlations, const double *means) {
    size_t rows = correlations.rows, samples = correlations.samples;
    sc_found_windows found = {.sboxes = SC_NEW(uint32_t, rows),
                              .starts = SC_NEW(size_t, rows),
                              .threshold = choose_threshold(correlations)};
    SC_SCOPED leak *leaks = SC_NEW(leak, rows);
    for (size_t row = 0; row < rows; row++) {
        float height = height_of(correlations, row);
        if (height > found.threshold) {
            leaks[found.count] = list_places(correlations.values + row * samples, means, samples, height / 2);
            found.sboxes[found.count++] = (uint32_t)row;
        }
    }
    if (found.count) {
        float shape[WIDTH] = {0};
        find_shape(leaks, found.count, shape, found.starts);
        place_windows(&found, extent(shape, 1 / sqrt((double)correlations.traces * found.count)), samples);
    }
    for (size_t i = 0; i < found.count; i++)
        free(leaks[i].places);
    return found;
}
