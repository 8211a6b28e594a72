#include "rank/exact.h"

#include "base/memory.h"
#include "rank/sort.h"

#include <math.h>

/* Sorting carries an entry's index along in the low bits of its cost. */
enum { INDEX_BITS = 62 - SC_COST_BITS, STEPS_PER_LIST = 16 };
_Static_assert(SC_EXACT_MOST_WORK <= 1 << INDEX_BITS, "an index must fit beside a cost");

typedef struct {
    int64_t *cost; /* distinct, ascending */
    double *count;
    size_t size;
} sums;

typedef struct {
    int64_t most;      /* costs above this are dropped */
    size_t room, work; /* entries in one list, and in all that are still to be made */
    int64_t *packed, *scratch;
    double *counts;
} workspace;

static void sums_free(sums *list) {
    free(list->cost);
    free(list->count);
}

static void put(workspace *space, size_t index, int64_t cost, double count) {
    space->packed[index] = cost << INDEX_BITS | (int64_t)index;
    space->counts[index] = count;
}

/* Replaces the list by the n entries that were put, with equal costs merged. */
static void collect(workspace *space, size_t n, sums *list) {
    sc_sort_costs(space->packed, n, space->scratch);
    *list = (sums){sc_resize(list->cost, n, sizeof *list->cost), sc_resize(list->count, n, sizeof(double))};
    for (size_t i = 0; i < n; i++) {
        int64_t cost = space->packed[i] >> INDEX_BITS;
        if (!list->size || list->cost[list->size - 1] != cost) {
            list->cost[list->size] = cost;
            list->count[list->size++] = 0;
        }
        list->count[list->size - 1] += space->counts[space->packed[i] & ((1 << INDEX_BITS) - 1)];
    }
}

static bool extend(workspace *space, sums *list, const sums *row) {
    size_t n = 0, room = SC_MIN(space->room, space->work);
    for (size_t r = 0; r < row->size; r++)
        for (size_t i = 0; i < list->size && list->cost[i] + row->cost[r] <= space->most; i++) {
            if (n == room)
                return false;
            put(space, n++, list->cost[i] + row->cost[r], list->count[i] * row->count[r]);
        }
    space->work -= n;
    collect(space, n, list);
    return true;
}

static void join(const sc_costs *costs, const sums *left, const sums *right, double *ahead, double *tied) {
    size_t next = 0;
    double below = 0;
    *ahead = *tied = 0;
    for (size_t i = left->size; i--;) {
        int64_t rest = costs->limit - left->cost[i];
        for (; next < right->size && right->cost[next] < rest - costs->slack; next++)
            below += right->count[next];
        *ahead += left->count[i] * below;
        for (size_t k = next; k < right->size && right->cost[k] <= rest + costs->slack; k++)
            *tied += left->count[i] * right->count[k];
    }
}

bool sc_count_exactly(const sc_costs *costs, size_t work, double *ahead, double *tied) {
    size_t room = SC_MAX(work, costs->stride);
    SC_SCOPED int64_t *packed = SC_NEW_ALIGNED(int64_t, 2 * room);
    SC_SCOPED double *counts = SC_NEW_ALIGNED(double, room);
    workspace space = {
        costs->limit + costs->slack, room, STEPS_PER_LIST * room, packed, packed + room, counts};
    SC_CLEANUP(sums_free) sums left = {0}, right = {0}, row = {0};
    put(&space, 0, 0, 1);
    collect(&space, 1, &left);
    put(&space, 0, 0, 1);
    collect(&space, 1, &right);
    for (size_t j = 0; j < costs->rows; j++) {
        for (size_t i = 0; i < costs->counts[j]; i++)
            put(&space, i, costs->cost[j * costs->stride + i], 1);
        collect(&space, costs->counts[j], &row);
        if (!extend(&space, left.size <= right.size ? &left : &right, &row))
            return false;
    }
    join(costs, &left, &right, ahead, tied);
    return isfinite(*ahead + *tied);
}
