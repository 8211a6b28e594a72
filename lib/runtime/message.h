/* Protobuf messages as bytes. A `void *message` points to any generated message struct. */
#ifndef SC_RUNTIME_MESSAGE_H
#define SC_RUNTIME_MESSAGE_H

#include "base/bytes.h"
#include "base/error.h"

#include <protobuf-c/protobuf-c.h>

/* The caller frees the bytes. */
sc_bytes sc_message_pack(const void *message);

/* Checks the encoding alone: the caller checks every field, and releases it with sc_message_free(). */
void *sc_message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size, sc_error *err);
void sc_message_free(void *message); /* accepts NULL */

/* `SC_MESSAGE Sc__Model *model = ...;` is released when it goes out of scope. */
#define SC_MESSAGE __attribute__((cleanup(sc_message_free_scoped)))
void sc_message_free_scoped(void *pointer_to_pointer);

/* The answer to a call, being made. It owns both parts. */
typedef struct {
    sc_bytes message;
    sc_bytes body; /* samples, sent as a frame of their own without a copy */
} sc_reply;

static inline void sc_reply_set(sc_reply *reply, const void *message) {
    reply->message = sc_message_pack(message);
}

#endif
