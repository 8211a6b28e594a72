/* How fast all cores can add up bytes, as JSON: a limit that no pass over them can beat.
 *
 *     read_speed PATH     a cached file, by the better of read() and mmap()
 *     read_speed          what lies in each core's second-level cache
 */
#include "base/isa.h"
#include "base/memory.h"
#include "base/parallel.h"

#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 256, READ_BYTES = 256 << 10, MAP_BYTES = 32 << 20, CACHE_PASSES = 2000, REPEATS = 3 };

#define DEFINE_SUM(name, bytes, ...)                                                                         \
    __VA_ARGS__ static uint64_t name(const char *data, size_t size) {                                        \
        typedef uint64_t vector __attribute__((vector_size(bytes), may_alias));                              \
        vector even = {0}, odd = {0};                                                                        \
        for (const vector *at = (const vector *)data; (const char *)at < data + size; at += 4) {             \
            even += at[0] + at[2];                                                                           \
            odd += at[1] + at[3];                                                                            \
        }                                                                                                    \
        uint64_t sum = 0;                                                                                    \
        for (size_t lane = 0; lane < (bytes) / sizeof sum; lane++)                                           \
            sum += even[lane] + odd[lane];                                                                   \
        return sum;                                                                                          \
    }

DEFINE_SUM(sum_base, 16, )
#ifdef __x86_64__
DEFINE_SUM(sum_avx2, 32, __attribute__((target("avx2"))))
DEFINE_SUM(sum_avx512, 64, __attribute__((target("avx512f"))))
static uint64_t (*const sums[SC_ISA_COUNT])(const char *, size_t) = {sum_base, sum_avx2, sum_avx512};
#else
static uint64_t (*const sums[SC_ISA_COUNT])(const char *, size_t) = {sum_base};
#endif

typedef struct {
    int fd;
    size_t size; /* a multiple of STEP: of the file, or of each worker's buffer */
    char *buffers;
    _Atomic uint64_t sum;
} pass;

static void or_exit(bool ok, const char *what) {
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static void add_read(void *context, size_t index, size_t worker) {
    pass *all = context;
    size_t at = index * READ_BYTES, size = SC_MIN(all->size - at, (size_t)READ_BYTES);
    char *buffer = all->buffers + worker * READ_BYTES;
    or_exit(pread(all->fd, buffer, size, (off_t)at) == (ssize_t)size, "read");
    all->sum += sums[sc_isa_current()](buffer, size);
}

static void add_mapped(void *context, size_t index, size_t worker) {
    (void)worker;
    pass *all = context;
    size_t at = index * MAP_BYTES, size = SC_MIN(all->size - at, (size_t)MAP_BYTES);
    char *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, all->fd, (off_t)at);
    or_exit(mapping != MAP_FAILED, "mmap");
    all->sum += sums[sc_isa_current()](mapping, size);
    munmap(mapping, size);
}

static void add_cached(void *context, size_t index, size_t worker) {
    (void)worker;
    pass *all = context;
    for (size_t i = 0; i < CACHE_PASSES; i++)
        all->sum += sums[sc_isa_current()](all->buffers + index * all->size, all->size);
}

static double best_seconds(size_t jobs, sc_job *job, pass *all) {
    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = sc_now();
        all->sum = 0;
        sc_parallel_for(jobs, job, all);
        best = fmin(best, sc_now() - start);
    }
    return best;
}

static double file_speed(const char *path) {
    SC_SCOPED char *buffers = sc_alloc_aligned(sc_threads(), READ_BYTES);
    pass all = {open(path, O_RDONLY | O_CLOEXEC), .buffers = buffers};
    or_exit(all.fd >= 0, path);
    all.size = (size_t)lseek(all.fd, 0, SEEK_END) / STEP * STEP;
    double by_read = best_seconds((all.size + READ_BYTES - 1) / READ_BYTES, add_read, &all);
    uint64_t sum = all.sum;
    double by_mmap = best_seconds((all.size + MAP_BYTES - 1) / MAP_BYTES, add_mapped, &all);
    or_exit(all.sum == sum, "the two sums differ");
    close(all.fd);
    return (double)all.size / fmin(by_read, by_mmap);
}

static double cache_speed(void) {
    size_t size = (size_t)SC_MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10) / 2 / STEP * STEP;
    SC_SCOPED char *buffers = memset(sc_alloc_aligned(sc_threads(), size), 1, sc_threads() * size);
    pass all = {.size = size, .buffers = buffers};
    return (double)(sc_threads() * size * CACHE_PASSES) / best_seconds(sc_threads(), add_cached, &all);
}

int main(int count, char **words) {
    printf("{\"bytes_per_second\": %g}\n", count > 1 ? file_speed(words[1]) : cache_speed());
    return 0;
}
