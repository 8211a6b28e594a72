#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_exit(void *block) {
    if (!block) {
        fputs("sidestream: out of memory\n", stderr);
        _exit(SC_ERROR_RUN);
    }
    return block;
}

void *sc_alloc(size_t count, size_t size) {
    return or_exit(calloc(SC_MAX(count, 1), SC_MAX(size, 1)));
}

void *sc_alloc_aligned(size_t count, size_t size) {
    size_t bytes;
    void *block = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) || posix_memalign(&block, 64, SC_MAX(bytes, 1)))
        block = NULL;
    return or_exit(block);
}

enum { HUGE_PAGE = 2 << 20 };

void *sc_alloc_huge(size_t bytes) {
    char *block = sc_alloc_aligned(bytes, 1);
    size_t skip = -(uintptr_t)block % HUGE_PAGE;
    if (bytes > skip + HUGE_PAGE)
        madvise(block + skip, (bytes - skip) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

void sc_heap_use_huge_pages(void) {
    static void *volatile small_pages; /* kept, so that nothing else is put there */
    char *block = sc_alloc_huge(15 * (size_t)HUGE_PAGE);
    small_pages = realloc(block, -(uintptr_t)block % HUGE_PAGE + 1);
    (void)small_pages;
}

void *sc_resize(void *block, size_t count, size_t size) {
    return or_exit(reallocarray(block, SC_MAX(count, 1), SC_MAX(size, 1)));
}

void *sc_copy(const void *data, size_t size) {
    void *copy = sc_resize(NULL, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *sc_format(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_exit(length < 0 ? NULL : text);
}

void *sc_grow(void *array, size_t count, size_t size) {
    /* The capacity is the next power of two, so it needs no field of its own. */
    if (!array || (count & (count - 1)) == 0)
        array = sc_resize(array, 2 * count, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void sc_free_scoped(void *pointer_to_pointer) {
    void *block;
    memcpy(&block, pointer_to_pointer, sizeof block);
    free(block);
}

static double memory_limit(void) {
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), cgroup;
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (file) {
        if (fscanf(file, "%lf", &cgroup) == 1)
            limit = SC_MIN(limit, cgroup);
        fclose(file);
    }
    return limit;
}

bool sc_memory_fits(double bytes, const char *what, sc_error *err) {
    if (bytes < 64e6)
        return true;
    double limit = memory_limit();
    return bytes <= 0.8 * limit ||
           sc_refuse(err, "%s would need about %.1f GB of memory, and this machine has %.1f GB", what,
                     bytes / 1e9, limit / 1e9);
}
