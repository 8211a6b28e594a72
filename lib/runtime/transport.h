/* Calls between processes, over ZeroMQ (proto/transport.proto). A call is repeated until it is answered,
 * so start order, restarts and partitions only delay it, and every method must bear repeating. */
#ifndef SC_RUNTIME_TRANSPORT_H
#define SC_RUNTIME_TRANSPORT_H

#include "runtime/message.h"
#include "runtime/socket.h"

/* Answers one call, on a thread of its own. The request's parts are borrowed; the body may be misaligned. */
typedef bool sc_handler(void *context, const char *method, sc_bytes message, sc_bytes body, sc_reply *reply,
                        sc_error *err);

/* Binds, and serves until the process ends. */
bool sc_serve(const sc_endpoint *endpoint, sc_handler *handler, void *context, sc_error *err);

typedef struct sc_call sc_call;

/* Sends a request (NULL for an empty one) and returns at once. The endpoint must outlive the process's
 * calls. A call belongs to one thread at a time; sc_call_free() abandons it if unanswered. */
sc_call *sc_call_start(const sc_endpoint *endpoint, const char *method, const void *request);
void sc_call_free(sc_call *call);

/* Whether the answer came within that time; a negative one waits for ever. */
bool sc_call_wait(sc_call *call, double seconds);

/* Waits for the answer. The caller releases it with sc_message_free(). Fails with the handler's error. */
void *sc_call_reply(sc_call *call, const ProtobufCMessageDescriptor *type, sc_error *err);

/* The answer's frame of samples, borrowed from the call. It may be misaligned. */
sc_bytes sc_call_body(sc_call *call);

/* Start, reply and free in one. */
void *sc_call_once(const sc_endpoint *endpoint, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *type, sc_error *err);

#endif
