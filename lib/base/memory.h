/* Allocation. Running out of memory ends the process, which a run recovers from like any crash, so
 * these never return NULL. Check sizes that come from users first, with sc_memory_fits(). */
#ifndef SC_BASE_MEMORY_H
#define SC_BASE_MEMORY_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define SC_COUNT(array) (sizeof(array) / sizeof *(array))
#define SC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SC_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The caller owns every result here and releases it with free(). Large blocks that come and go should
 * not be aligned: glibc often cannot fit the next aligned block where the last one was, and the heap grows.
 */
void *sc_alloc(size_t count, size_t size) __attribute__((returns_nonnull));         /* zeroed */
void *sc_alloc_aligned(size_t count, size_t size) __attribute__((returns_nonnull)); /* 64; not zeroed */
/* The same, in huge pages where it is large enough, which spare most page faults. */
void *sc_alloc_huge(size_t bytes) __attribute__((returns_nonnull));
/* Puts the next 28 MB of the heap in huge pages. For the start of a process that will not fork. */
void sc_heap_use_huge_pages(void);
void *sc_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *sc_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *sc_format(const char *format, ...) SC_PRINTF(1) __attribute__((returns_nonnull));

#define SC_NEW(type, count) ((type *)sc_alloc(count, sizeof(type)))
#define SC_NEW_ALIGNED(type, count) ((type *)sc_alloc_aligned(count, sizeof(type)))

/* A heap array with its length. */
#define SC_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
    }

/* Adds one zeroed element to a heap array (NULL while empty) and yields a pointer to it. */
#define SC_APPEND(array, count) ((array) = sc_grow(array, count, sizeof *(array)), &(array)[(count)++])
void *sc_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* `SC_SCOPED double *x = SC_NEW(double, n);` is freed when it goes out of scope. */
#define SC_CLEANUP(function) __attribute__((cleanup(function)))
#define SC_SCOPED SC_CLEANUP(sc_free_scoped)
void sc_free_scoped(void *pointer_to_pointer);

/* Refuses, with the estimate, when `what` needs more bytes than this machine or its cgroup has. */
bool sc_memory_fits(double bytes, const char *what, sc_error *err);

#endif
