/* Named values in LMDB, each with a format version and a checksum. Changes wait in memory for a commit.
 * One process owns a store; its threads may share it. */
#ifndef SC_RUNTIME_STORE_H
#define SC_RUNTIME_STORE_H

#include "base/bytes.h"
#include "base/error.h"

typedef struct sc_store sc_store;

/* The file is made by the first commit. If it exists, every value in it is checked; a damaged file is
 * discarded and `damage` says why. A file from a later release is refused. */
sc_store *sc_store_open(const char *path, sc_error *damage, sc_error *err);
void sc_store_close(sc_store *store);

/* Takes over the value. One without data removes the name. */
void sc_store_put(sc_store *store, const char *name, sc_bytes value);
/* The caller frees value->data, which is NULL if there is no such name. Sees uncommitted changes. */
bool sc_store_get(sc_store *store, const char *name, sc_bytes *value, sc_error *err);

size_t sc_store_uncommitted_bytes(sc_store *store);
/* Makes all changes durable, or none. After a failure the store is fit only to be closed. */
bool sc_store_commit(sc_store *store, sc_error *err);

/* Removes all that is committed. */
bool sc_store_discard(sc_store *store, sc_error *err);

#endif
