/* Opens ZeroMQ sockets with the options that every link needs. */
#ifndef SC_RUNTIME_SOCKET_H
#define SC_RUNTIME_SOCKET_H

#include "base/error.h"
#include "runtime/curve.h"

#include <stddef.h>

#define SC_MAX_REQUEST_BYTES ((size_t)64 << 20)
#define SC_MAX_REPLY_BYTES ((size_t)1 << 30)

typedef struct {
    const char *address;   /* ipc://PATH, private to the user, or tcp://HOST:PORT, always with CURVE */
    const char *interface; /* what the server binds, where that is not `address` */
    const sc_keys *keys;   /* tcp:// is refused without them; they must last as long as the process */
    bool in_process;       /* the address is inproc://NAME, which users cannot give */
} sc_endpoint;

/* Does the part of ZeroMQ's set-up that forks inherit, so that they need not each repeat it. */
void sc_sockets_warm_up(void);

/* The caller closes the socket with zmq_close(). The first call starts ZeroMQ's threads, after which
 * the process must not fork. Binding never replaces a file, or a socket that is being listened on. */
void *sc_socket_bind(const sc_endpoint *endpoint, sc_error *err);    /* a ROUTER */
void *sc_socket_connect(const sc_endpoint *endpoint, sc_error *err); /* a DEALER */

#endif
