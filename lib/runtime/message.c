#include "runtime/message.h"

#include "base/memory.h"

#include <string.h>

sc_bytes sc_message_pack(const void *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    sc_bytes bytes = {sc_resize(NULL, size, 1), size};
    protobuf_c_message_pack(message, bytes.data);
    return bytes;
}

void *sc_message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                        sc_error *err) {
    void *message = protobuf_c_message_unpack(type, NULL, size, data);
    if (!message)
        sc_fail(err, "a malformed %s message", type->short_name);
    return message;
}

void sc_message_free(void *message) {
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

void sc_message_free_scoped(void *pointer_to_pointer) {
    void *message;
    memcpy(&message, pointer_to_pointer, sizeof message);
    sc_message_free(message);
}
