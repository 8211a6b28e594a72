/* Opens ZeroMQ sockets with the options that every link needs. */
#ifndef SC_RUNTIME_SOCKET_H
#define SC_RUNTIME_SOCKET_H

#include "base/error.h"

#include <stddef.h>

#define SC_MAX_REQUEST_BYTES ((size_t)64 << 20)
#define SC_MAX_REPLY_BYTES ((size_t)1 << 30)

typedef struct {
    const char *address; /* ipc://PATH */
} sc_endpoint;

/* The caller closes the socket with zmq_close(). The first call starts ZeroMQ's threads, after which
 * the process must not fork. */
void *sc_socket_bind(const sc_endpoint *endpoint, sc_error *err);    /* a ROUTER */
void *sc_socket_connect(const sc_endpoint *endpoint, sc_error *err); /* a DEALER */

#endif
