#include "rank/order.h"

#include "base/memory.h"
#include "rank/sort.h"

#include <math.h>

enum { ROWS = SC_AES_BLOCK, VALUES = 256, INDEX_BITS = 18, MOST_ENTRIES = 1 << INDEX_BITS, BAND_SHARE = 32 };

/* Partial keys over some rows, by ascending cost. The first costs nothing. */
typedef struct {
    int64_t *cost;
    sc_key_block *key;
    size_t size;
} key_list;

struct sc_key_order {
    key_list rows[ROWS];
    int64_t last; /* no wanted key costs more */

    key_list lists[ROWS]; /* between them they hold each row once, and every cost up to `reach` */
    size_t list_count;
    int64_t reach;

    int64_t next, step; /* the next band's least cost and its likely width */
    uint64_t visited;
};

static void list_free(key_list *list) {
    free(list->cost);
    free(list->key);
    *list = (key_list){0};
}

/* Sorts entries whose cost carries the index of their key in its low bits. `packed` has room for 2 n. */
static key_list sorted_list(int64_t *packed, const sc_key_block *keys, size_t n) {
    key_list list = {SC_NEW_ALIGNED(int64_t, n), SC_NEW_ALIGNED(sc_key_block, n), n};
    sc_sort_costs(packed, n, packed + n);
    for (size_t i = 0; i < n; i++) {
        list.cost[i] = packed[i] >> INDEX_BITS;
        list.key[i] = keys[packed[i] & (MOST_ENTRIES - 1)];
    }
    return list;
}

static key_list empty_key_list(void) {
    return sorted_list((int64_t[2]){0}, &(sc_key_block){0}, 1);
}

static size_t entries_within(const key_list *list, int64_t cost) {
    size_t low = 0, high = list->size;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->cost[middle] <= cost)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False, changing nothing, if the list would grow too long. */
static bool extend(key_list *list, const key_list *row, int64_t reach) {
    size_t n = 0, ends[VALUES];
    for (size_t r = 0; r < row->size; r++)
        n += ends[r] = entries_within(list, reach - row->cost[r]);
    if (n > MOST_ENTRIES)
        return false;
    SC_SCOPED int64_t *packed = SC_NEW_ALIGNED(int64_t, 2 * n);
    SC_SCOPED sc_key_block *keys = SC_NEW_ALIGNED(sc_key_block, n);
    for (size_t r = 0, at = 0; r < row->size; r++)
        for (size_t i = 0; i < ends[r]; i++, at++) {
            packed[at] = (list->cost[i] + row->cost[r]) << INDEX_BITS | (int64_t)at;
            keys[at] = list->key[i] ^ row->key[r];
        }
    list_free(list);
    *list = sorted_list(packed, keys, n);
    return true;
}

/* The widest rows go into the two lists that are swept; what does not fit there is looped over. */
static void build_lists(sc_key_order *order, int64_t reach) {
    for (size_t i = 0; i < order->list_count; i++)
        list_free(&order->lists[i]);
    order->reach = reach;
    key_list *lists = order->lists;
    lists[0] = empty_key_list();
    lists[1] = empty_key_list();
    order->list_count = 2;
    size_t widths[ROWS];
    for (size_t j = 0; j < ROWS; j++)
        widths[j] = entries_within(&order->rows[j], reach / 2);
    for (size_t placed = 0; placed < ROWS; placed++) {
        size_t widest = 0;
        for (size_t j = 1; j < ROWS; j++)
            widest = widths[j] > widths[widest] ? j : widest;
        widths[widest] = 0;
        const key_list *row = &order->rows[widest];
        if (extend(&lists[lists[1].size < lists[0].size], row, reach) ||
            extend(&lists[order->list_count - 1], row, reach))
            continue;
        lists[order->list_count] = empty_key_list();
        extend(&lists[order->list_count++], row, reach);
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

sc_key_order *sc_key_order_new(sc_score_table table, const sc_row_survey *rows, double wanted) {
    sc_key_order *order = SC_NEW(sc_key_order, 1);
    double span = ROWS * sufficient_gap(table, rows, wanted);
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
                packed[n++] = llround(ldexp(gap, SC_COST_BITS - exponent)) << INDEX_BITS | (int64_t)v;
        }
        order->rows[j] = sorted_list(packed, keys, n);
    }
    order->last = llround(ldexp(span, SC_COST_BITS - exponent)) + ROWS;
    order->reach = -1;
    return order;
}

void sc_key_order_free(sc_key_order *order) {
    for (size_t j = 0; j < ROWS; j++) {
        list_free(&order->rows[j]);
        list_free(&order->lists[j]);
    }
    free(order);
}

/* The keys that cost from `least` to `most`. With no visitor they are only counted, up to `enough`. */
typedef struct {
    int64_t least, most;
    sc_run_visitor *visit;
    void *context;
    uint64_t count, enough;
    int64_t after; /* the least cost above the band */
} band;

static bool sweep(const key_list *outer, const key_list *inner, int64_t spent, sc_key_block prefix,
                  band *self) {
    int64_t least = self->least - spent, most = self->most - spent, after = self->after - spent;
    size_t first = entries_within(inner, least - 1), end = entries_within(inner, most), i = 0;
    for (; i < outer->size && outer->cost[i] <= most; i++) {
        int64_t cost = outer->cost[i];
        while (inner->cost[end - 1] + cost > most)
            end--;
        while (first && inner->cost[first - 1] + cost >= least)
            first--;
        if (end < inner->size)
            after = SC_MIN(after, inner->cost[end] + cost);
        self->count += end - first;
        if (self->visit && end > first &&
            !self->visit(self->context,
                         &(sc_key_run){prefix ^ outer->key[i], inner->key + first, end - first}))
            return false;
    }
    self->after = spent + (i < outer->size ? SC_MIN(after, outer->cost[i]) : after);
    return self->visit || self->count <= self->enough;
}

static bool walk(const key_list *lists, size_t count, int64_t spent, sc_key_block prefix, band *self) {
    if (count == 2) {
        bool swap = lists[0].size > lists[1].size;
        return sweep(&lists[swap], &lists[!swap], spent, prefix, self);
    }
    const key_list *list = &lists[count - 1];
    for (size_t i = 0; i < list->size; i++) {
        if (spent + list->cost[i] > self->most) {
            self->after = SC_MIN(self->after, spent + list->cost[i]);
            break;
        }
        if (!walk(lists, count - 1, spent + list->cost[i], prefix ^ list->key[i], self))
            return false;
    }
    return true;
}

bool sc_key_order_next(sc_key_order *order, sc_run_visitor *visit, void *context) {
    if (order->next > order->last)
        return false;
    /* Sums within ROWS of each other may be ties that rounding split. */
    int64_t ties = order->next + ROWS, widest = order->next / 16 + order->last / 65536;
    int64_t most = ties + SC_MIN(order->step, widest);
    if (most > order->reach)
        build_lists(order, most + widest);

    band trial = {order->next, most, .enough = order->visited / BAND_SHARE + 1, .after = order->reach + 1};
    bool fits = walk(order->lists, order->list_count, 0, (sc_key_block){0}, &trial);
    int64_t step = most - ties;
    if (!fits)
        order->step = step / 2;
    else if (trial.count <= trial.enough / 2 + 1)
        order->step = step ? step + step / 2 + 1 : widest;

    band chosen = {order->next, fits ? most : ties, visit, context, .after = order->reach + 1};
    bool whole = walk(order->lists, order->list_count, 0, (sc_key_block){0}, &chosen);
    order->visited += chosen.count;
    order->next = chosen.after;
    return whole;
}
