/* Taking the best left out of a box leaves at most four boxes (Lawler, Management Science 18, 1972). So what
 * remains after the best are listed is a few boxes, from which lefts are drawn without rejection. */
#include "rank/aes256_lefts.h"

#include "base/memory.h"
#include "rank/sort.h"

#include <math.h>
#include <string.h>

/* Guesses are named by their place in their sorted row. Bytes before `open` are at `places`, byte `open` is
 * there or later, and the bytes after it are anywhere. */
typedef struct {
    uint8_t places[SC_COLUMN_BYTES];
    size_t open;
    double best;  /* the score at `places` */
    double total; /* the running total of the boxes' masses */
} box;

struct sc_lefts {
    double scores[SC_COLUMN_BYTES][SC_BYTE_VALUES];
    uint8_t sorted[SC_COLUMN_BYTES][SC_BYTE_VALUES];
    double tails[SC_COLUMN_BYTES][SC_BYTE_VALUES]; /* the sum of e^(delta * score) from each place on */
    size_t box_count;
    box *boxes;
};

/* Doubles of one sign sort as their bits do. The last of those make way for what has the score. */
static int64_t sort_key(double score, unsigned spare_bits) {
    int64_t bits;
    memcpy(&bits, &(double){fabs(score)}, sizeof bits);
    return bits >> spare_bits << spare_bits;
}

static void sort_row(sc_lefts *lefts, size_t i, const double *row) {
    double best = row[0];
    for (size_t v = 1; v < SC_BYTE_VALUES; v++)
        best = SC_MAX(best, row[v]);
    int64_t packed[2 * SC_BYTE_VALUES];
    for (size_t v = 0; v < SC_BYTE_VALUES; v++) {
        lefts->scores[i][v] = row[v] - best;
        packed[v] = sort_key(row[v] - best, 8) | (int64_t)v;
    }
    sc_sort_costs(packed, SC_BYTE_VALUES, packed + SC_BYTE_VALUES);
    for (size_t place = 0; place < SC_BYTE_VALUES; place++)
        lefts->sorted[i][place] = (uint8_t)packed[place];
}

static uint32_t left_at(const sc_lefts *lefts, const uint8_t *places) {
    uint32_t left = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        left |= (uint32_t)lefts->sorted[i][places[i]] << 8 * i;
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

sc_lefts *sc_lefts_new(const double *round_one, size_t column) {
    sc_lefts *lefts = SC_NEW(sc_lefts, 1);
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++)
        sort_row(lefts, i, round_one + sc_left_subkey(column, i) * SC_BYTE_VALUES);
    lefts->boxes = SC_NEW(box, 1);
    lefts->box_count = 1;
    return lefts;
}

void sc_lefts_free(sc_lefts *lefts) {
    if (lefts)
        free(lefts->boxes);
    free(lefts);
}

void sc_lefts_list(sc_lefts *lefts, size_t count, uint32_t *best) {
    lefts->boxes = sc_resize(lefts->boxes, lefts->box_count + (SC_COLUMN_BYTES - 1) * count, sizeof(box));
    for (size_t n = 0; n < count; n++)
        best[n] = take_best(lefts);
}

double sc_lefts_tilt(sc_lefts *lefts, double delta) {
    double terms[SC_COLUMN_BYTES][SC_BYTE_VALUES], total = 0;
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        double tail = 0;
        for (size_t at = SC_BYTE_VALUES; at--;) {
            double exponent = delta * lefts->scores[i][lefts->sorted[i][at]];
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

/* The last place from which the row's mass is still at least 1 - share of that from `first`. */
static uint8_t draw_place(const sc_lefts *lefts, size_t i, size_t first, double share) {
    const double *tails = lefts->tails[i];
    double threshold = tails[first] * (1 - share);
    size_t at = 0;
#pragma GCC unroll 8
    for (size_t half = SC_BYTE_VALUES / 2; half; half /= 2)
        at += half * (tails[at + half] >= threshold);
    return (uint8_t)at;
}

/* From one number in [0, 1) for each byte, and one for the box. */
static uint32_t left_at_point(const sc_lefts *lefts, const double *point) {
    double threshold = point[SC_COLUMN_BYTES] * lefts->boxes[lefts->box_count - 1].total;
    size_t at = 0;
    for (size_t left = lefts->box_count; left > 1; left -= left / 2)
        at += left / 2 * (lefts->boxes[at + left / 2 - 1].total <= threshold);
    const box *drawn = &lefts->boxes[at];
    uint32_t left = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SC_COLUMN_BYTES; i++) {
        uint8_t place = i < drawn->open ? drawn->places[i] : draw_place(lefts, i, drawn->places[i], point[i]);
        left |= (uint32_t)lefts->sorted[i][place] << 8 * i;
    }
    return left;
}

/* The points are a randomly shifted lattice. The rows are sorted, so even points give even scores. */
static void draw_evenly(const sc_lefts *lefts, sc_random *random, size_t count, uint32_t *drawn) {
    /* Found by a search for the least discrepancy of the first 4 to 256 points. */
    static const uint64_t steps[] = {0x4cfdec01, 0x30dd7bc7, 0xded58d93, 0x89131453, 0xa3ec241d};
    uint64_t starts[SC_COUNT(steps)];
    for (size_t axis = 0; axis < SC_COUNT(steps); axis++)
        starts[axis] = sc_random_bits(random);
    for (size_t n = 0; n < count; n++) {
        double point[SC_COUNT(steps)];
        for (size_t axis = 0; axis < SC_COUNT(steps); axis++)
            point[axis] = (double)(int64_t)((starts[axis] + (n * steps[axis] << 32)) >> 11) * 0x1p-53;
        drawn[n] = left_at_point(lefts, point);
    }
}

void sc_lefts_draw(const sc_lefts *lefts, uint64_t seed, size_t count, size_t candidates, uint32_t *drawn) {
    sc_random random = {.seed = seed};
    if (candidates == 1) {
        draw_evenly(lefts, &random, count, drawn);
        return;
    }
    size_t total = count * candidates;
    SC_SCOPED uint32_t *all = SC_NEW(uint32_t, total);
    SC_SCOPED int64_t *by_score = SC_NEW(int64_t, 2 * total);
    draw_evenly(lefts, &random, total, all);
    for (size_t n = 0; n < total; n++)
        by_score[n] = sort_key(sc_lefts_score(lefts, all[n]), 32) | all[n];
    sc_sort_costs(by_score, total, by_score + total);
    for (size_t n = 0; n < count; n++)
        drawn[n] = (uint32_t)by_score[n * candidates + sc_random_below(&random, candidates)];
}
