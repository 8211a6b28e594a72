/* What arrives on a socket: frames, their envelope, and the messages in which counts meet bytes. The first
 * byte says where the second frame starts, counting from the end. */
#include "base/memory.h"
#include "runtime/frames.h"
#include "runtime/piece.h"
#include "runtime/push.h"

#include <string.h>

static void read_push(sc_bytes message, sc_bytes body) {
    sc_error err;
    sc_spool_traces traces;
    SC_MESSAGE Sc__Push *push = sc_message_unpack(&sc__push__descriptor, message.data, message.size, &err);
    if (!push || !sc_push_traces(push, body, &traces, &err))
        return;
    sc_samples samples = traces.samples;
    free(sc_copy(sc_samples_at(samples, samples.rows - 1, 0), samples.cols * sc_dtype_size(samples.type)));
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++)
        free(sc_copy(traces.fields[id].data, samples.rows * traces.fields[id].width));
}

static void read_batch(sc_bytes message, sc_bytes body) {
    static const sc_node source = {.name = "source"};
    static const sc_stream stream = {&source, "", SC_F32, 20, .field_widths = {[SC_FIELD_PLAINTEXT] = 1}};
    static const sc_range spans[] = {{1, 4}, {10, 16}};
    const sc_request request = {&stream, {0, 2}, spans, SC_COUNT(spans), 9};
    sc_error err;
    Sc__Batch *batch = sc_message_unpack(&sc__batch__descriptor, message.data, message.size, &err);
    if (!batch)
        return;
    sc_piece piece;
    float samples[2][9];
    if (sc_piece_open(&piece, &request, batch, body, false, &err)) {
        sc_piece_screen(&piece, &request, SC_ROW_BLANK | SC_ROW_NOT_FINITE, (sc_bytes){0});
        sc_piece_gather(&piece, &request, samples);
    }
    sc_piece_close(&piece);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void *sender, *receiver;
    if (!sender) {
        void *context = zmq_ctx_new();
        zmq_bind(receiver = zmq_socket(context, ZMQ_ROUTER), "inproc://fuzz");
        zmq_connect(sender = zmq_socket(context, ZMQ_DEALER), "inproc://fuzz");
    }
    if (!size || data[0] >= size)
        return 0;
    size_t body_size = data[0];
    zmq_send(sender, data + 1, size - 1 - body_size, body_size ? ZMQ_SNDMORE : 0);
    if (body_size)
        zmq_send(sender, data + size - body_size, body_size, 0);
    sc_frames *frames = sc_frames_receive(receiver, true, 2048);
    if (!frames)
        abort();
    if (frames->envelope) {
        sc_bytes message = {frames->envelope->message.data, frames->envelope->message.len};
        /* A copy of the exact size, where the sanitizer sees a read past the end. */
        SC_SCOPED uint8_t *body = sc_copy(zmq_msg_data(&frames->body), body_size);
        read_push(message, (sc_bytes){body, body_size});
        read_batch(message, (sc_bytes){body, body_size});
    }
    sc_frames_free(frames);
    return 0;
}
