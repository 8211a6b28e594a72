#include "orchestrator/process.h"

#include <cblas.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

/* What a command sets up lives as long as its process, which is no leak. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "detect_leaks=0";
}

static cpu_set_t processors;
static bool narrowed;

/* As it loads, OpenBLAS starts a spinning thread for every processor that it sees. This runs before any
 * library's constructor, and shows it one. */
static void hide_processors(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    narrowed = sched_getaffinity(0, sizeof processors, &processors) == 0 &&
               sched_setaffinity(0, sizeof one, &one) == 0;
}
__attribute__((section(".preinit_array"),
               used)) static void (*const before_libraries)(void) = hide_processors;

void sc_process_prepare(void) {
    if (narrowed)
        sched_setaffinity(0, sizeof processors, &processors);
    /* More threads would change the last bits of results; stages use the cores themselves. */
    openblas_set_num_threads(1);

    /* Batches are large and short-lived: keep their memory, and do not fault it in again each time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_ARENA_MAX, 1);

    signal(SIGXFSZ, SIG_IGN); /* a file that cannot grow is an error to report */

    /* Every call in flight has a socket. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
