/* Taking the best left out of a box leaves at most four boxes (Lawler, Management Science 18, 1972). So what
 * remains after the best are listed is a few boxes, from which lefts are drawn without rejection. */
#include "rank/aes256_lefts.h"

#include "base/memory.h"

#include <math.h>

/* Guesses are named by their place in their sorted row. Bytes before `open` are at `places`, byte `open` is
 * there or later, and the bytes after it are anywhere. */
typedef struct {
    uint8_t places[SC_COLUMN_BYTES];
    size_t open;
    double best;  /* the score at `places` */
    double total; /* the running total of the boxes' masses */
} box;

typedef struct {
    double score;
    uint8_t value;
} guess;

struct sc_lefts {
    double scores[SC_COLUMN_BYTES][SC_BYTE_VALUES];
    guess sorted[SC_COLUMN_BYTES][SC_BYTE_VALUES];
    double tails[SC_COLUMN_BYTES][SC_BYTE_VALUES]; /* the sum of e^(delta * score) from each place on */
    size_t box_count;
    box boxes[];
};

static int better_first(const void *a, const void *b) {
    const guess *x = a, *y = b;
    return x->score != y->score ? (x->score < y->score) - (x->score > y->score) : x->value - y->value;
}

static void sort_row(sc_lefts *lefts, size_t i, const double *row) {
    guess *sorted = lefts->sorted[i];
    for (size_t v = 0; v < SC_BYTE_VALUES; v++)
        sorted[v] = (guess){row[v], (uint8_t)v};
    qsort(sorted, SC_BYTE_VALUES, sizeof *sorted, better_first);
    double best = sorted[0].score;
    for (size_t place = 0; place < SC_BYTE_VALUES; place++)
        lefts->scores[i][sorted[place].value] = sorted[place].score -= best;
}

static uint32_t left_at(const sc_lefts *lefts, const uint8_t *places) {
    uint32_t left = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        left |= (uint32_t)lefts->sorted[i][places[i]].value << 8 * i;
    return left;
}

double sc_lefts_score(const sc_lefts *lefts, uint32_t left) {
    double sum = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sum += lefts->scores[i][sc_column_byte(left, i)];
    return sum;
}

static uint32_t take_best(sc_lefts *lefts) {
    size_t top = 0;
    for (size_t b = 1; b < lefts->box_count; b++)
        if (lefts->boxes[b].best > lefts->boxes[top].best)
            top = b;
    box taken = lefts->boxes[top];
    lefts->boxes[top] = lefts->boxes[--lefts->box_count];
    for (size_t i = taken.open; i < SC_COLUMN_BYTES; i++) {
        box rest = taken;
        rest.open = i;
        if (++rest.places[i] == 0)
            continue;
        rest.best = sc_lefts_score(lefts, left_at(lefts, rest.places));
        lefts->boxes[lefts->box_count++] = rest;
    }
    return left_at(lefts, taken.places);
}

sc_lefts *sc_lefts_new(const double *round_one, size_t column, size_t count, uint32_t *best) {
    sc_lefts *lefts = sc_alloc(1, sizeof *lefts + (1 + (SC_COLUMN_BYTES - 1) * count) * sizeof(box));
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sort_row(lefts, i, round_one + sc_left_subkey(column, i) * SC_BYTE_VALUES);
    lefts->box_count = 1;
    for (size_t n = 0; n < count; n++)
        best[n] = take_best(lefts);
    return lefts;
}

void sc_lefts_free(sc_lefts *lefts) {
    free(lefts);
}

double sc_lefts_tilt(sc_lefts *lefts, double delta) {
    double terms[SC_COLUMN_BYTES][SC_BYTE_VALUES], total = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        double tail = 0;
        for (size_t at = SC_BYTE_VALUES; at--;) {
            double exponent = delta * lefts->sorted[i][at].score;
            terms[i][at] = exponent > -700 ? exp(exponent) : 0;
            lefts->tails[i][at] = tail += terms[i][at];
        }
    }
    for (box *each = lefts->boxes; each < lefts->boxes + lefts->box_count; each++) {
        double mass = 1;
        for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
            mass *= (i < each->open ? terms : lefts->tails)[i][each->places[i]];
        each->total = total += mass;
    }
    return log(total);
}

/* The last place from which the row's mass is still at least a random share of that from `first`. */
static uint8_t draw_place(const sc_lefts *lefts, size_t i, size_t first, sc_random *random) {
    const double *tails = lefts->tails[i];
    double threshold = tails[first] * (1 - sc_random_unit(random));
    size_t at = 0;
    for (size_t half = SC_BYTE_VALUES / 2; half; half /= 2)
        at += half * (tails[at + half] >= threshold);
    return (uint8_t)at;
}

uint32_t sc_lefts_draw(const sc_lefts *lefts, sc_random *random) {
    double threshold = sc_random_unit(random) * lefts->boxes[lefts->box_count - 1].total;
    size_t at = 0;
    for (size_t left = lefts->box_count; left > 1; left -= left / 2)
        at += left / 2 * (lefts->boxes[at + left / 2 - 1].total <= threshold);
    box drawn = lefts->boxes[at];
    for (size_t i = drawn.open; i < SC_COLUMN_BYTES; i++)
        drawn.places[i] = draw_place(lefts, i, drawn.places[i], random);
    return left_at(lefts, drawn.places);
}
