#include "leakage/windows.h"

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
    MARGIN = 4, /* samples without leakage help a model to cancel correlated noise */
};

/* The chance of finding a window in pure noise; and that for each S-box, once most others have one. */
#define FALSE_ALARM 1e-3
#define FALSE_ALARM_AMONG_OTHERS 2e-2

typedef struct {
    size_t sample;
    float height;
} place;

/* One S-box that leaks, and the places where its window might be centred, highest first. */
typedef struct {
    const float *curve;
    size_t samples;
    place places[MOST_PLACES];
    size_t place_count;
} leak;

size_t sc_curves_peak(sc_curves curves, size_t row) {
    const float *curve = curves.values + row * curves.samples;
    size_t peak = 0;
    for (size_t s = 1; s < curves.samples; s++)
        if (fabsf(curve[s]) > fabsf(curve[peak]))
            peak = s;
    return peak;
}

static void list_places(leak *one, float least) {
    for (size_t s = 0; s < one->samples; s++) {
        float height = fabsf(one->curve[s]);
        if (height < least ||
            (one->place_count == MOST_PLACES && height <= one->places[MOST_PLACES - 1].height))
            continue;
        one->place_count += one->place_count < MOST_PLACES;
        size_t at = one->place_count - 1;
        for (; at && one->places[at - 1].height < height; at--)
            one->places[at] = one->places[at - 1];
        one->places[at] = (place){s, height};
    }
}

/* The curve around a sample; zero beyond the ends of the trace. */
static void cut(const leak *one, size_t centre, float shape[WIDTH]) {
    size_t first = SC_MAX(centre, (size_t)REACH) - REACH, end = SC_MIN(centre + REACH + 1, one->samples);
    memset(shape, 0, WIDTH * sizeof *shape);
    memcpy(shape + first + REACH - centre, one->curve + first, (end - first) * sizeof *shape);
}

static double product(const float a[WIDTH], const float b[WIDTH]) {
    double sum = 0;
    for (size_t i = 0; i < WIDTH; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The place where the curve is nearest to the shape, in squares. */
static size_t best_match(const leak *one, const float shape[WIDTH]) {
    size_t best = 0;
    double least = INFINITY;
    for (size_t i = 0; i < one->place_count; i++) {
        float piece[WIDTH];
        cut(one, one->places[i].sample, piece);
        double distance = product(piece, piece) - 2 * product(piece, shape);
        if (distance < least) {
            least = distance;
            best = one->places[i].sample;
        }
    }
    return best;
}

/* Matches every curve to the shape and makes the shape their mean, in turns. */
static void settle(const leak *leaks, size_t count, float shape[WIDTH], size_t *centres) {
    for (size_t round = 0; round < ROUNDS; round++) {
        float mean[WIDTH] = {0}, piece[WIDTH];
        for (size_t i = 0; i < count; i++) {
            cut(&leaks[i], centres[i] = best_match(&leaks[i], shape), piece);
            for (size_t at = 0; at < WIDTH; at++)
                mean[at] += piece[at] / (float)count;
        }
        memcpy(shape, mean, sizeof mean);
    }
}

/* Whether no higher place is near, so that this one stands for an operation of its own. */
static bool stands_alone(const leak *one, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (labs((long)one->places[i].sample - (long)one->places[index].sample) <= REACH / 2)
            return false;
    return true;
}

/* Tries the highest peaks as the common shape. Unlike shapes cancel, so the strongest mean wins. */
static void find_shape(const leak *leaks, size_t count, float best[WIDTH], size_t *best_centres) {
    SC_SCOPED size_t *centres = SC_NEW(size_t, count);
    double most = -1;
    for (const leak *one = leaks; one < leaks + SC_MIN(count, (size_t)SEED_SBOXES); one++)
        for (size_t i = 0, seeds = 0; i < one->place_count && seeds < SEEDS_EACH; i++) {
            if (!stands_alone(one, i))
                continue;
            seeds++;
            float shape[WIDTH];
            cut(one, one->places[i].sample, shape);
            settle(leaks, count, shape, centres);
            if (product(shape, shape) > most) {
                most = product(shape, shape);
                memcpy(best, shape, sizeof shape);
                memcpy(best_centres, centres, count * sizeof *centres);
            }
        }
}

/* The part of the shape that leaks, with a margin. `noise` is the deviation of its values. */
static sc_range extent(const float shape[WIDTH], double noise) {
    size_t peak = sc_curves_peak((sc_curves){shape, 1, WIDTH}, 0);
    double least = fmax(4 * noise, 0.2 * fabsf(shape[peak]));
    sc_range range = {REACH, REACH + 1};
    for (size_t at = 0; at < WIDTH; at++)
        if (fabsf(shape[at]) >= least)
            range = (sc_range){SC_MIN(range.first, at), SC_MAX(range.end, at + 1)};
    return (sc_range){SC_MAX(range.first, (size_t)MARGIN) - MARGIN,
                      SC_MIN(range.end + MARGIN, (size_t)WIDTH)};
}

/* Turns the centres in `starts` into windows. Near an end of the trace all lose the same samples, so that
 * they stay alike; where that would cost over half, as when all S-boxes share a short trace, they slide. */
static void place_windows(sc_found_windows *found, sc_range wanted, size_t samples) {
    sc_range fits = wanted;
    for (size_t i = 0; i < found->count; i++) {
        fits.first = SC_MAX(fits.first, REACH - SC_MIN(found->starts[i], (size_t)REACH));
        fits.end = SC_MIN(fits.end, REACH + samples - found->starts[i]);
    }
    sc_range range = 2 * sc_range_length(fits) >= sc_range_length(wanted) ? fits : wanted;
    found->length = SC_MIN(sc_range_length(range), samples);
    for (size_t i = 0; i < found->count; i++) {
        size_t start = SC_MAX(found->starts[i] + range.first, (size_t)REACH) - REACH;
        found->starts[i] = SC_MIN(start, samples - found->length);
    }
}

static double choose_threshold(sc_curves curves, const float *heights) {
    double traces = (double)curves.traces,
           strict = sc_r_threshold(FALSE_ALARM / curves.rows / curves.samples, traces);
    size_t clear = 0;
    for (size_t row = 0; row < curves.rows; row++)
        clear += heights[row] > strict;
    return 2 * clear > curves.rows ? sc_r_threshold(FALSE_ALARM_AMONG_OTHERS / curves.samples, traces)
                                   : strict;
}

sc_found_windows sc_windows_find(sc_curves correlations) {
    size_t rows = correlations.rows, samples = correlations.samples;
    sc_found_windows found = {.sboxes = SC_NEW(uint32_t, rows), .starts = SC_NEW(size_t, rows), .weakest = 1};
    SC_SCOPED float *heights = SC_NEW(float, rows);
    SC_SCOPED leak *leaks = SC_NEW(leak, rows);
    for (size_t row = 0; row < rows; row++) {
        heights[row] = fabsf(correlations.values[row * samples + sc_curves_peak(correlations, row)]);
        found.weakest = fmin(found.weakest, heights[row]);
    }
    found.threshold = choose_threshold(correlations, heights);
    for (size_t row = 0; row < rows; row++)
        if (heights[row] > found.threshold) {
            leaks[found.count] = (leak){correlations.values + row * samples, samples};
            list_places(&leaks[found.count], heights[row] / 2);
            found.sboxes[found.count++] = (uint32_t)row;
        }
    if (found.count) {
        float shape[WIDTH] = {0};
        find_shape(leaks, found.count, shape, found.starts);
        place_windows(&found, extent(shape, 1 / sqrt((double)correlations.traces * found.count)), samples);
    }
    return found;
}
