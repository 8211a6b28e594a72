#include "rank/enumerate.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "rank/order.h"

#include <string.h>

/* Runs are queued and cut into tasks, which threads share. */
enum { MOST_RUNS = 1 << 16, MOST_TASKS = 1 << 9, TASK_KEYS = 1 << 16, BUFFER_KEYS = 512 };

typedef struct {
    size_t first_run, end_run;
    uint64_t tried; /* its keys; once it has found the key, those up to it */
    bool found;
    sc_key_block subkeys;
} task;

typedef struct {
    const sc_known_pair *pair;
    uint64_t unqueued; /* of the budget */
    sc_key_run runs[MOST_RUNS];
    task tasks[MOST_TASKS];
    size_t run_count, task_count;
    sc_enumeration *result;
    sc_key_order *order;
} search;

static bool try_buffer(const search *self, const sc_key_block *keys, size_t n, task *work) {
    size_t at = SC_KERNELS(sc_trial)->search(self->pair, keys, n);
    work->found = at < n;
    work->tried += at + work->found;
    if (work->found)
        work->subkeys = keys[at];
    return work->found;
}

static void run_task(void *context, size_t index, size_t worker) {
    (void)worker;
    search *self = context;
    task *work = &self->tasks[index];
    _Alignas(64) sc_key_block keys[BUFFER_KEYS] = {0};
    size_t filled = 0;
    work->tried = 0;
    for (size_t r = work->first_run; r < work->end_run; r++) {
        sc_key_run run = self->runs[r];
        while (run.count) {
            size_t n = SC_MIN(run.count, BUFFER_KEYS - filled);
#pragma GCC unroll 4
            for (size_t i = 0; i < n; i++)
                keys[filled + i] = run.prefix ^ run.parts[i];
            run.parts += n;
            run.count -= n;
            filled = (filled + n) % BUFFER_KEYS;
            if (!filled && try_buffer(self, keys, BUFFER_KEYS, work))
                return;
        }
    }
    try_buffer(self, keys, filled, work);
}

/* Returns whether the search goes on. */
static bool try_queue(search *self) {
    sc_enumeration *result = self->result;
    sc_parallel_for(self->task_count, run_task, self);
    for (size_t i = 0; i < self->task_count && !result->found; i++) {
        result->tried += self->tasks[i].tried;
        result->found = self->tasks[i].found;
        if (!result->found)
            continue;
        sc_key_block subkeys = self->tasks[i].subkeys;
        sc_target_master_key(self->pair->target, (const uint8_t *)&subkeys, SC_AES_BLOCK, result->key);
        result->position = sc_key_order_place(self->order, subkeys, result->tried);
    }
    self->run_count = self->task_count = 0;
    return !result->found && self->unqueued;
}

static bool queue_run(void *context, const sc_key_run *run) {
    search *self = context;
    if (!self->task_count || self->tasks[self->task_count - 1].tried >= TASK_KEYS)
        self->tasks[self->task_count++] = (task){.first_run = self->run_count};
    task *work = &self->tasks[self->task_count - 1];
    size_t count = SC_MIN(run->count, self->unqueued);
    self->runs[self->run_count++] = (sc_key_run){run->prefix, run->parts, count};
    work->end_run = self->run_count;
    work->tried += count;
    self->unqueued -= count;
    return (self->unqueued && self->run_count < MOST_RUNS && self->task_count < MOST_TASKS) ||
           try_queue(self);
}

bool sc_enumerate(sc_score_table table, const sc_known_pair *pair, uint64_t budget, sc_enumeration *result,
                  sc_error *err) {
    sc_row_survey rows[SC_AES_BLOCK];
    if (table.subkeys != SC_AES_BLOCK || table.values != 256)
        return sc_refuse(err, "enumeration needs the 16 x 256 scores of an AES-128 key, not %zu x %zu",
                         table.subkeys, table.values);
    if (!sc_table_survey(table, rows, err))
        return false;
    *result = (sc_enumeration){.key_bytes = SC_AES_BLOCK};
    SC_SCOPED search *self = SC_NEW(search, 1);
    self->pair = pair;
    self->unqueued = budget;
    self->result = result;
    self->order = sc_key_order_new(table, rows, budget);
    for (bool more = true; more;)
        more = sc_key_order_next(self->order, queue_run, self) && try_queue(self);
    sc_key_order_free(self->order);
    return true;
}

sc_enumeration sc_try_key(const sc_known_pair *pair, const uint8_t *subkeys) {
    sc_enumeration result = {.tried = 1, .position = 1, .key_bytes = sc_target_key_bytes(pair->target)};
    result.found = sc_subkeys_fit(pair, subkeys, result.key_bytes);
    sc_target_master_key(pair->target, subkeys, result.key_bytes, result.key);
    return result;
}
