#include "rank/order.h"

#include "base/memory.h"
#include "rank/sort.h"

#include <math.h>
#include <string.h>

enum {
    ROWS = SC_AES_BLOCK,
    VALUES = 256,
    INDEX_BITS = 19,
    MOST_ENTRIES = 1 << INDEX_BITS,
    GROWTH = 3,
    LEAST_GROWTH = 64,
    ROUGH_SAMPLE = 256
};

/* Sums this near to each other may be ties that rounding split. */
enum { ROUNDING = ROWS };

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
    uint64_t visited, wanted;

    int64_t band_least; /* of the band that was visited last, */
    uint64_t before;    /* the keys before it, */
    bool all_tie;       /* and whether its keys are ties, which may be too many to count */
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

/* How many entries cost no more than `cost`, given that `most` or fewer do. Fastest if it is near that. */
static size_t step_back(const key_list *list, size_t most, int64_t cost) {
    size_t span = 1;
    for (; span <= most && list->cost[most - span] > cost; span *= 2)
        most -= span;
    size_t least = span <= most ? most - span + 1 : 0;
    for (span = most - least; span; span /= 2)
        least += list->cost[least + span / 2] <= cost ? span - span / 2 : 0;
    return least;
}

static size_t entries_within(const key_list *list, int64_t cost) {
    return step_back(list, list->size, cost);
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
                packed[n++] = llround(ldexp(gap, SC_COST_BITS - exponent)) << INDEX_BITS | (int64_t)v;
        }
        order->rows[j] = sorted_list(packed, keys, n);
    }
    order->last = llround(ldexp(span, SC_COST_BITS - exponent)) + ROUNDING;
    order->reach = -1;
    order->wanted = wanted;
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
    bool rough;    /* the lists that are looped over are only sampled */
    int64_t after; /* the least cost above the band */
} band;

/* Pairs the first `outers` entries of one list with the entries of the other from `skipped` on. */
static bool sweep(const key_list *outer, size_t outers, const key_list *inner, size_t skipped, int64_t spent,
                  sc_key_block prefix, band *self) {
    size_t first = inner->size, end = inner->size;
    for (size_t i = 0; i < outers; i++) {
        int64_t cost = spent + outer->cost[i];
        end = step_back(inner, end, self->most - cost);
        first = step_back(inner, SC_MIN(first, end), self->least - cost - 1);
        size_t from = SC_MAX(first, skipped), to = SC_MAX(end, skipped);
        if (to < inner->size)
            self->after = SC_MIN(self->after, cost + inner->cost[to]);
        self->count += to - from;
        sc_key_run run = {prefix ^ outer->key[i], inner->key + from, to - from};
        if (self->visit && run.count && !self->visit(self->context, &run))
            return false;
    }
    return self->visit || self->count <= self->enough;
}

/* In every key of the band one of the two parts costs at most half. Such parts are few, so looping over
 * them makes long runs. */
static bool pair_up(const key_list *a, const key_list *b, int64_t spent, sc_key_block prefix, band *self) {
    int64_t left = self->most - spent;
    size_t cheap_a = entries_within(a, left / 2), cheap_b = entries_within(b, left - left / 2 - 1);
    if (cheap_a < a->size && cheap_b < b->size)
        self->after = SC_MIN(self->after, spent + a->cost[cheap_a] + b->cost[cheap_b]);
    return sweep(a, cheap_a, b, 0, spent, prefix, self) && sweep(b, cheap_b, a, cheap_a, spent, prefix, self);
}

static bool walk(const key_list *lists, size_t count, int64_t spent, sc_key_block prefix, band *self) {
    if (count == 2)
        return pair_up(&lists[0], &lists[1], spent, prefix, self);
    const key_list *list = &lists[count - 1];
    key_list rest[ROWS];
    memcpy(rest, lists, (count - 1) * sizeof *rest);
    for (size_t i = 0, stride; i < list->size; i += stride) {
        stride = self->rough ? 1 + i / ROUGH_SAMPLE : 1;
        uint64_t before = self->count;
        if (spent + list->cost[i] > self->most) {
            self->after = SC_MIN(self->after, spent + list->cost[i]);
            break;
        }
        /* Ever less of the other lists is in reach. One entry past that tells where the next band starts. */
        for (key_list *other = rest; other < rest + count - 1; other++)
            other->size = 1 + step_back(other, other->size - 1, self->most - spent - list->cost[i]);
        if (!walk(rest, count - 1, spent + list->cost[i], prefix ^ list->key[i], self))
            return false;
        self->count += (self->count - before) * (stride - 1);
    }
    return true;
}

static bool walk_all(const sc_key_order *order, band *self) {
    self->after = order->reach + 1;
    return walk(order->lists, order->list_count, 0, (sc_key_block){0}, self);
}

/* Bands shrink towards the last wanted key, so that no better key is left out for a worse. */
static uint64_t band_room(const sc_key_order *order) {
    uint64_t left = order->wanted - SC_MIN(order->visited, order->wanted);
    return 1 + SC_MAX(SC_MIN(order->visited / GROWTH, left), order->visited / LEAST_GROWTH);
}

bool sc_key_order_next(sc_key_order *order, sc_run_visitor *visit, void *context) {
    if (order->next > order->last)
        return false;
    int64_t ties = order->next + ROUNDING, widest = order->next / 16 + order->last / 65536;
    int64_t step = order->step ? SC_MIN(order->step, widest) : widest;
    if (ties + step + ROUNDING > order->reach)
        build_lists(order, ties + step + ROUNDING + widest);

    band trial = {order->next, ties + step, .enough = band_room(order), .rough = true};
    order->all_tie = !walk_all(order, &trial);
    double room = 0.75 * (double)trial.enough / (double)SC_MAX(trial.count, 1);
    order->step = 1 + (int64_t)((double)step * (order->all_tie ? 0.5 : fmin(room, 2)));

    band chosen = {order->next, order->all_tie ? ties : ties + step, visit, context};
    order->band_least = order->next;
    order->before = order->visited;
    bool whole = walk_all(order, &chosen);
    order->visited += chosen.count;
    order->next = chosen.after;
    return whole;
}

uint64_t sc_key_order_place(const sc_key_order *order, sc_key_block key, uint64_t visited) {
    if (order->all_tie)
        return visited;
    int64_t cost = 0;
    for (size_t j = 0; j < ROWS; j++)
        for (size_t i = 0; i < order->rows[j].size; i++)
            cost += order->rows[j].key[i][j] == key[j] ? order->rows[j].cost[i] : 0;
    band ahead = {order->band_least, cost - ROUNDING - 1, .enough = UINT64_MAX};
    band with_ties = {order->band_least, cost + ROUNDING, .enough = UINT64_MAX};
    if (ahead.most >= ahead.least)
        walk_all(order, &ahead);
    walk_all(order, &with_ties);
    return order->before + (ahead.count + with_ties.count + 1) / 2;
}
