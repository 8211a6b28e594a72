#include "leakage/jitter.h"

#include "align/match.h"
#include "base/memory.h"

#include <math.h>

enum { LEAST_LENGTH = 32, MOST_LENGTH = 4096 };

/* Noise alone matches somewhere, and a loop matches its other turns a little better or worse. So a shift
 * counts only if its match is beyond chance, and staying within a sample of the place is far worse. */
static bool clearly_better(double shifted, double staying, size_t length) {
    double deviations = sqrt((double)length);
    return shifted > 0.3 && shifted * deviations > 5 && staying < 0.75 * shifted &&
           (shifted - staying) * deviations > 3;
}

static void compare(sc_samples traces, sc_jitter *place) {
    sc_error flat;
    size_t length = sc_range_length(place->reference), span = sc_range_length(place->search);
    size_t expected = place->reference.first - place->search.first;
    sc_matcher *matcher =
        sc_matcher_new(sc_samples_at(traces, 0, place->reference.first), traces.type, length, span, &flat);
    SC_SCOPED void *scratch = matcher ? sc_matcher_scratch(matcher) : NULL;
    for (size_t row = 1; matcher && row < traces.rows; row++) {
        sc_match best = sc_matcher_find(matcher, sc_samples_at(traces, row, place->search.first), traces.type,
                                        span, expected, scratch);
        sc_match staying = sc_matcher_find(matcher, sc_samples_at(traces, row, place->reference.first - 1),
                                           traces.type, length + 2, 1, scratch);
        long shift = (long)best.offset - (long)expected;
        place->compared++;
        if (clearly_better(best.correlation, staying.correlation, length)) {
            place->shifted++;
            place->least = SC_MIN(place->least, shift);
            place->most = SC_MAX(place->most, shift);
        }
    }
    sc_matcher_free(matcher);
}

size_t sc_jitter_find(sc_samples traces, sc_jitter found[SC_JITTER_PLACES]) {
    size_t count = 0, step = traces.cols / (SC_JITTER_PLACES + 1), length = SC_MIN(step, (size_t)MOST_LENGTH);
    for (size_t i = 1; length >= LEAST_LENGTH && i <= SC_JITTER_PLACES; i++) {
        size_t first = i * step - length / 2;
        found[count] = (sc_jitter){{first, first + length},
                                   {first - SC_MIN(first, length), SC_MIN(first + 2 * length, traces.cols)}};
        compare(traces, &found[count]);
        count += found[count].shifted > 1 && 4 * found[count].shifted >= found[count].compared;
    }
    return count;
}
