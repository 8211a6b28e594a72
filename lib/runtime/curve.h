/* CURVE keys, their files, and the allow-lists that guard TCP listeners. */
#ifndef SC_RUNTIME_CURVE_H
#define SC_RUNTIME_CURVE_H

#include "base/error.h"

#include <stddef.h>

/* 32 bytes as Z85 text. */
typedef struct {
    char text[41];
} sc_curve_key;

/* All that one end of a link needs. Owns `peers`. */
typedef struct {
    sc_curve_key secret, public;
    sc_curve_key *peers; /* public keys: the clients that a server admits, or a client's one server */
    size_t peer_count;
} sc_keys;

/* A new pair, with no peers. */
bool sc_keys_generate(sc_keys *keys, sc_error *err);
void sc_keys_trust(sc_keys *keys, const sc_curve_key *peer);
void sc_keys_clear(sc_keys *keys);

/* A key file is JSON: {"version": 1, "secret": Z85, "public": Z85, "peers": [Z85, ...]}. It is written
 * private to the user. Errors never quote it. */
bool sc_keys_save(const sc_keys *keys, const char *path, sc_error *err);
bool sc_keys_load(sc_keys *keys, const char *path, sc_error *err);

/* Both go before the bind or connect. A server's keys must last as long as the process, and all
 * servers must be of one context. */
bool sc_curve_serve(void *context, void *socket, const sc_keys *keys, sc_error *err);
bool sc_curve_call(void *socket, const sc_keys *keys, sc_error *err);

#endif
