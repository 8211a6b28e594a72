/* One message on a ZeroMQ socket: an envelope, and maybe a body. Shared by the two ends of a call. */
#ifndef SC_RUNTIME_FRAMES_H
#define SC_RUNTIME_FRAMES_H

#include "proto/transport.pb-c.h"
#include "runtime/message.h"

#include <zmq.h>

typedef struct {
    Sc__Envelope *envelope; /* NULL if the message was malformed */
    zmq_msg_t peer, body;
} sc_frames;

/* Takes a waiting message, if there is one; then sc_frames_free() releases it. A ROUTER's messages are
 * `routed`. An envelope larger than `limit` is malformed. */
sc_frames *sc_frames_receive(void *socket, bool routed, size_t limit);
void sc_frames_free(sc_frames *frames);

sc_bytes sc_frame_bytes(zmq_msg_t *frame);

/* Sends without waiting, to `peer` if that has any bytes, and takes over the body. What cannot be sent is
 * dropped: the caller's next probe finds that out. */
void sc_frames_send(void *socket, sc_bytes peer, Sc__Envelope envelope, sc_bytes body);

#endif
