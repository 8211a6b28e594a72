#include "runtime/frames.h"

#include "base/memory.h"

enum { PROTOCOL = 1 };

sc_bytes sc_frame_bytes(zmq_msg_t *frame) {
    return (sc_bytes){zmq_msg_data(frame), zmq_msg_size(frame)};
}

sc_frames *sc_frames_receive(void *socket, bool routed, size_t limit) {
    sc_frames *frames = SC_NEW(sc_frames, 1);
    zmq_msg_t header, surplus;
    zmq_msg_t *parts[] = {&frames->peer, &header, &frames->body, &surplus};
    for (size_t i = 0; i < SC_COUNT(parts); i++)
        zmq_msg_init(parts[i]);

    size_t first = !routed, next = first;
    for (bool more = true; more; next++) {
        zmq_msg_t *part = parts[SC_MIN(next, SC_COUNT(parts) - 1)];
        if (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
            break;
        more = zmq_msg_more(part);
    }
    sc_error ignored;
    if (next >= 2 && next < SC_COUNT(parts) && zmq_msg_size(&header) <= limit)
        frames->envelope = sc_message_unpack(&sc__envelope__descriptor, zmq_msg_data(&header),
                                             zmq_msg_size(&header), &ignored);
    if (frames->envelope && frames->envelope->protocol != PROTOCOL) {
        sc_message_free(frames->envelope);
        frames->envelope = NULL;
    }
    zmq_msg_close(&header);
    zmq_msg_close(&surplus);
    if (next > first)
        return frames;
    sc_frames_free(frames);
    return NULL;
}

void sc_frames_free(sc_frames *frames) {
    if (!frames)
        return;
    sc_message_free(frames->envelope);
    zmq_msg_close(&frames->peer);
    zmq_msg_close(&frames->body);
    free(frames);
}

static void release(void *data, void *hint) {
    (void)hint;
    free(data);
}

static bool send_owned(void *socket, sc_bytes bytes, int flags) {
    zmq_msg_t frame;
    zmq_msg_init_data(&frame, bytes.data, bytes.size, release, NULL);
    return zmq_msg_send(&frame, socket, flags | ZMQ_DONTWAIT) >= 0 || zmq_msg_close(&frame) != 0;
}

void sc_frames_send(void *socket, sc_bytes peer, Sc__Envelope envelope, sc_bytes body) {
    envelope.protocol = PROTOCOL;
    bool sent = (!peer.size || zmq_send(socket, peer.data, peer.size, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0) &&
                send_owned(socket, sc_message_pack(&envelope), body.size ? ZMQ_SNDMORE : 0);
    if (sent && body.size)
        send_owned(socket, body, 0);
    else
        free(body.data);
}
