#include "format/pool.h"

#include <string.h>

struct sc_owned {
    void *thing;
    void (*release)(void *);
};

void *sc_pool_own(sc_pool *pool, void *thing, void (*release)(void *)) {
    *SC_APPEND(pool->owned, pool->count) = (struct sc_owned){thing, release};
    return thing;
}

char *sc_pool_text(sc_pool *pool, const char *text) {
    return sc_pool_own(pool, sc_copy(text, strlen(text) + 1), free);
}

void sc_pool_clear(sc_pool *pool) {
    for (size_t i = pool->count; i-- > 0;)
        pool->owned[i].release(pool->owned[i].thing);
    free(pool->owned);
    *pool = (sc_pool){0};
}
