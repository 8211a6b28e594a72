#include "base/parallel.h"

#include "base/memory.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static atomic_size_t thread_limit;
static _Thread_local bool inside_job;

size_t sc_threads(void) {
    cpu_set_t allowed;
    if (!thread_limit)
        thread_limit = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    return thread_limit;
}

void sc_threads_set(size_t threads) {
    thread_limit = threads;
}

typedef struct {
    sc_job *job;
    void *context;
    size_t count;
    atomic_size_t next_index, next_worker;
} loop;

static void *work(void *argument) {
    loop *shared = argument;
    size_t worker = shared->next_worker++;
    bool was_inside = inside_job;
    inside_job = was_inside || shared->count > 1;
    for (size_t index; (index = shared->next_index++) < shared->count;)
        shared->job(shared->context, index, worker);
    inside_job = was_inside;
    return NULL;
}

void sc_parallel_for(size_t count, sc_job *job, void *context) {
    loop shared = {.job = job, .context = context, .count = count};
    size_t wanted = inside_job ? 1 : SC_MIN(count, sc_threads()), started = 0;
    SC_SCOPED pthread_t *threads = SC_NEW(pthread_t, wanted);
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &shared) == 0)
        started++;
    work(&shared);
    while (started)
        pthread_join(threads[--started], NULL);
}

void sc_thread_start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0) {
        fputs("sidestream: cannot start a thread\n", stderr);
        _exit(SC_ERROR_RUN);
    }
    pthread_detach(thread);
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double sc_now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

double sc_processor_seconds(void) {
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

bool sc_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline) {
    struct timespec until = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    return sc_now() < deadline && pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) == 0;
}
