#include "rank/order.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "rank/key_list.h"
#include "rank/sort.h"

#include <math.h>
#include <stdatomic.h>

enum {
    ROWS = SC_AES_BLOCK,
    VALUES = 256,
    GROWTH = 3,
    LEAST_GROWTH = 64,
    SLICES = 64,          /* for each list */
    ROUGH_FROM = 1 << 22, /* keys, after which the size of a band is only estimated, */
    ROUGH_SAMPLE = 32     /* from entries that are this share of their number apart */
};

/* Sums this near to each other may be ties that rounding split. */
enum { ROUNDING = ROWS };

/* The keys that cost from `least` to `most`, and what a walk finds of them. */
typedef struct {
    int64_t least, most;
    uint64_t count, tied; /* the second are those within ROUNDING of most - ROUNDING */
    int64_t after;        /* the least cost above the band */
} band;

struct sc_key_order {
    sc_key_list rows[ROWS];
    int64_t last; /* no wanted key costs more */

    sc_key_list lists[ROWS]; /* between them they hold each row once, and every cost up to `reach` */
    size_t list_count;
    int64_t reach;

    int64_t step;            /* the next band's likely width */
    uint64_t before, wanted; /* keys before the latest band, and in all */

    band slices[ROWS * SLICES]; /* of the latest band */
    size_t slice_count;
    bool all_tie; /* its keys are ties, which may be too many to count */
};

/* The widest rows go into the first two lists, and what does not fit there into as few more as it takes. */
static void build_lists(sc_key_order *order, int64_t reach) {
    for (size_t i = 0; i < order->list_count; i++)
        sc_key_list_free(&order->lists[i]);
    order->reach = reach;
    sc_key_list *lists = order->lists;
    lists[0] = sc_key_list_of_no_rows();
    lists[1] = sc_key_list_of_no_rows();
    order->list_count = 2;
    size_t widths[ROWS];
    for (size_t j = 0; j < ROWS; j++)
        widths[j] = sc_key_list_within(&order->rows[j], reach / 2);
    for (size_t placed = 0; placed < ROWS; placed++) {
        size_t widest = 0;
        for (size_t j = 1; j < ROWS; j++)
            widest = widths[j] > widths[widest] ? j : widest;
        widths[widest] = 0;
        const sc_key_list *row = &order->rows[widest];
        if (sc_key_list_extend(&lists[lists[1].size < lists[0].size], row, reach) ||
            sc_key_list_extend(&lists[order->list_count - 1], row, reach))
            continue;
        lists[order->list_count] = sc_key_list_of_no_rows();
        sc_key_list_extend(&lists[order->list_count++], row, reach);
    }
}

/* A gap such that `wanted` keys have no subkey further than it from the best of its row. */
static double sufficient_gap(sc_score_table table, const sc_row_survey *rows, double wanted) {
    /* Doubles that are not negative sort as their bits do. */
    union {
        double gap[2 * ROWS * VALUES];
        int64_t bits[2 * ROWS * VALUES];
    } all;
    size_t n = 0;
    for (size_t i = 0; i < ROWS * VALUES; i++)
        if (sc_guess_possible(&rows[i / VALUES], table.scores[i]))
            all.gap[n++] = fabs(rows[i / VALUES].best - table.scores[i]);
    sc_sort_costs(all.bits, n, all.bits + n);
    size_t low = 0, high = n - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        double keys = 1;
        for (size_t j = 0; j < ROWS; j++) {
            size_t within = 0;
            for (size_t v = 0; v < VALUES; v++)
                within += rows[j].best - table.scores[j * VALUES + v] <= all.gap[middle];
            keys *= (double)within;
        }
        if (keys < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return all.gap[low];
}

sc_key_order *sc_key_order_new(sc_score_table table, const sc_row_survey *rows, uint64_t wanted) {
    sc_key_order *order = SC_NEW(sc_key_order, 1);
    double span = ROWS * sufficient_gap(table, rows, (double)wanted);
    int exponent;
    frexp(span, &exponent);
    for (size_t j = 0; j < ROWS; j++) {
        int64_t packed[2 * VALUES];
        sc_key_block keys[VALUES] = {0};
        size_t n = 0;
        for (size_t v = 0; v < VALUES; v++) {
            double score = table.scores[j * VALUES + v], gap = rows[j].best - score;
            keys[v][j] = (uint8_t)v;
            if (gap <= span && sc_guess_possible(&rows[j], score))
                packed[n++] = llround(ldexp(gap, SC_COST_BITS - exponent)) << SC_KEY_LIST_BITS | (int64_t)v;
        }
        order->rows[j] = sc_key_list_new(packed, keys, n);
    }
    order->last = llround(ldexp(span, SC_COST_BITS - exponent)) + ROUNDING;
    order->reach = -1;
    order->wanted = wanted;
    return order;
}

void sc_key_order_free(sc_key_order *order) {
    for (size_t j = 0; j < ROWS; j++) {
        sc_key_list_free(&order->rows[j]);
        sc_key_list_free(&order->lists[j]);
    }
    free(order);
}

/* Goes through the keys of a band whose costliest part is in the list `inner`; of equal parts, the first
 * counts as that. Their other parts are cheap, and cheap parts are few, so looping over those makes long
 * runs. */
typedef struct {
    const sc_key_list *inner, *end; /* `end` is past the last list */
    band keys;
    sc_run_visitor *visit; /* with none, the keys are only counted, up to `enough` */
    void *context;
    uint64_t enough;
    bool rough; /* the lists that are looped over are only sampled */
} sweep;

/* The other parts that are chosen so far. */
typedef struct {
    sc_key_block prefix;
    int64_t spent;
    size_t costliest; /* from this entry on, the inner list has the key's costliest part */
} choice;

static bool take_run(sweep *self, choice made) {
    const sc_key_list *inner = self->inner;
    band *keys = &self->keys;
    size_t first = sc_key_list_within(inner, keys->least - made.spent - 1);
    first = SC_MAX(first, made.costliest);
    size_t end = sc_key_list_within(inner, keys->most - made.spent), count = end - first;
    keys->after = SC_MIN(keys->after, made.spent + inner->cost[end]);
    keys->count += count;
    if (self->visit)
        return !count || self->visit(self->context, &(sc_key_run){made.prefix, inner->key + first, count});
    int64_t ahead = keys->most - 2 * ROUNDING - 1 - made.spent;
    if (inner->cost[end - 1] > ahead)
        keys->tied += SC_MIN(count, end - sc_key_list_within(inner, ahead));
    return keys->count <= self->enough;
}

/* Chooses a part from `list`, among its entries start, start + stride, ..., and any from each later list. */
static bool walk(sweep *self, const sc_key_list *list, size_t start, size_t stride, choice made) {
    const sc_key_list *inner = self->inner, *later = list + 1 + (list + 1 == inner);
    band *keys = &self->keys;
    for (size_t i = start; i < list->size; i += stride) {
        size_t costlier = sc_key_list_within(inner, list->cost[i] - (list > inner));
        choice next = {made.prefix ^ list->key[i], made.spent + list->cost[i],
                       SC_MAX(made.costliest, costlier)};
        int64_t cheapest = next.spent + inner->cost[next.costliest];
        if (cheapest > keys->most) {
            keys->after = SC_MIN(keys->after, cheapest);
            break;
        }
        uint64_t before = keys->count;
        if (!(later == self->end ? take_run(self, next) : walk(self, later, 0, 1, next)))
            return false;
        if (self->rough) {
            stride = 1 + i / ROUGH_SAMPLE;
            keys->count += (keys->count - before) * (stride - 1);
        }
    }
    return true;
}

static bool walk_list(const sc_key_order *order, size_t inner, size_t start, size_t stride, sweep *self) {
    self->inner = &order->lists[inner];
    self->end = order->lists + order->list_count;
    return walk(self, order->lists + (inner == 0), start, stride, (choice){0});
}

static band walk_slice(const sc_key_order *order, size_t slice, sweep self) {
    walk_list(order, slice % order->list_count, slice / order->list_count, SLICES, &self);
    return self.keys;
}

void sc_key_order_visit(sc_key_order *order, size_t slice, sc_run_visitor *visit, void *context) {
    order->slices[slice] = walk_slice(order, slice, (sweep){.keys = order->slices[slice], visit, context});
}

/* Bands shrink towards the last wanted key, so that no better key is left out for a worse. */
static uint64_t band_room(const sc_key_order *order) {
    uint64_t left = order->wanted - SC_MIN(order->before, order->wanted);
    return SC_MAX(SC_MIN(1 + order->before / GROWTH, left), 1 + order->before / LEAST_GROWTH);
}

/* Of the band that starts at `least`. It holds the ties with that cost, and more if there is room. */
static int64_t choose_most(sc_key_order *order, int64_t least) {
    int64_t ties = least + ROUNDING, widest = least / 16 + order->last / 65536;
    int64_t step = order->step ? SC_MIN(order->step, widest) : widest;
    if (ties + step + ROUNDING > order->reach)
        build_lists(order, ties + step + ROUNDING + widest);
    sweep trial = {
        .keys = {least, ties + step}, .enough = band_room(order), .rough = order->before > ROUGH_FROM};
    order->all_tie = false;
    for (size_t inner = 0; inner < order->list_count && !order->all_tie; inner++)
        order->all_tie = !walk_list(order, inner, 0, 1, &trial);
    double room = 0.75 * (double)trial.enough / (double)SC_MAX(trial.keys.count, 1);
    order->step = 1 + (int64_t)((double)step * (order->all_tie ? 0.5 : fmin(room, 2)));
    return order->all_tie ? ties : ties + step;
}

size_t sc_key_order_next(sc_key_order *order) {
    int64_t least = order->reach + 1;
    for (const band *slice = order->slices; slice < order->slices + order->slice_count; slice++) {
        order->before += slice->count;
        least = SC_MIN(least, slice->after);
    }
    if (least > order->last)
        return order->slice_count = 0;
    int64_t most = choose_most(order, least);
    order->slice_count = order->list_count * SLICES;
    for (size_t slice = 0; slice < order->slice_count; slice++)
        order->slices[slice] = (band){least, most, .after = order->reach + 1};
    return order->slice_count;
}

/* Of the latest band's keys up to the ties with one cost. */
typedef struct {
    const sc_key_order *order;
    int64_t cost;
    atomic_uint_fast64_t count, tied;
} census;

static void count_slice(void *context, size_t slice, size_t worker) {
    (void)worker;
    census *self = context;
    sweep counting = {.keys = {self->order->slices[slice].least, self->cost + ROUNDING},
                      .enough = UINT64_MAX};
    band keys = walk_slice(self->order, slice, counting);
    self->count += keys.count;
    self->tied += keys.tied;
}

uint64_t sc_key_order_place(const sc_key_order *order, sc_key_block key, uint64_t visited) {
    if (order->all_tie)
        return visited;
    census keys = {order};
    for (size_t j = 0; j < ROWS; j++)
        for (size_t i = 0; i < order->rows[j].size; i++)
            keys.cost += order->rows[j].key[i][j] == key[j] ? order->rows[j].cost[i] : 0;
    sc_parallel_for(order->slice_count, count_slice, &keys);
    return order->before + keys.count - keys.tied / 2;
}
