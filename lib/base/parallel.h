/* Threads within one process. OpenBLAS is kept to one thread, so this is how a stage uses more cores. */
#ifndef SC_BASE_PARALLEL_H
#define SC_BASE_PARALLEL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* How many threads this process should keep busy: its processors, unless it was given fewer. */
size_t sc_threads(void);
void sc_threads_set(size_t threads);

/* `worker` is below sc_threads() and unique among the calls in progress: index scratch space by it. */
typedef void sc_job(void *context, size_t index, size_t worker);

/* Calls job() for each index below `count`, starting them in order, and returns when all are done.
 * A thread costs some 20 microseconds. Nested calls run on the calling thread, as worker 0. */
void sc_parallel_for(size_t count, sc_job *job, void *context);

/* Starts a thread that nobody waits for. */
void sc_thread_start(void *(*function)(void *), void *argument);

/* Seconds on a clock that never steps. For progress and time-outs: results must not depend on it. */
double sc_now(void);

/* What all threads of this process have used so far. */
double sc_processor_seconds(void);

/* Waits for a condition. False once the deadline, of sc_now(), has passed. */
bool sc_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline);

#endif
