/* Owns everything that belongs to one open file, so that no reader has clean-up paths of its own. */
#ifndef SC_FORMAT_POOL_H
#define SC_FORMAT_POOL_H

#include "base/memory.h"

/* Starts as {0}. One thread at a time. */
typedef struct {
    struct sc_owned *owned;
    size_t count;
} sc_pool;

/* Takes over `thing` and returns it. */
void *sc_pool_own(sc_pool *pool, void *thing, void (*release)(void *)) __attribute__((returns_nonnull));
/* A copy. */
char *sc_pool_text(sc_pool *pool, const char *text);
/* Releases all, the newest first. */
void sc_pool_clear(sc_pool *pool);

#define SC_POOL SC_CLEANUP(sc_pool_clear) sc_pool
#define SC_POOL_NEW(pool, type, count) ((type *)sc_pool_own(pool, SC_NEW(type, count), free))
#define sc_pool_format(pool, ...) ((char *)sc_pool_own(pool, sc_format(__VA_ARGS__), free))

#endif
