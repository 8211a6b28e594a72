#include "runtime/push.h"

#include <string.h>

bool sc_push_traces(const Sc__Push *push, sc_bytes samples, sc_spool_traces *traces, sc_error *err) {
    sc_dtype type = 0;
    while (type < SC_DTYPE_COUNT && strcmp(push->dtype, sc_dtype_names[type]) != 0)
        type++;
    if (type == SC_DTYPE_COUNT)
        return sc_refuse(err, "a push's dtype is int8, uint8, int16, uint16, int32, float32 or float64");
    if (!push->traces || !push->samples || push->samples > SC_MAX_SAMPLES)
        return sc_refuse(err, "a push has one trace or more, of 1 to %zu samples", SC_MAX_SAMPLES);
    size_t stride = push->samples * sc_dtype_size(type);
    if (samples.size != push->traces * stride)
        return sc_refuse(err, "%u traces of %u %s samples take %zu bytes, but %zu came", push->traces,
                         push->samples, push->dtype, push->traces * stride, samples.size);
    *traces = (sc_spool_traces){{push->client, push->first},
                                {samples.data, type, push->traces, push->samples, stride}};

    const ProtobufCBinaryData fields[SC_FIELD_COUNT] = {
        [SC_FIELD_PLAINTEXT] = push->plaintexts,
        [SC_FIELD_CIPHERTEXT] = push->ciphertexts,
        [SC_FIELD_KEY] = push->keys,
        [SC_FIELD_LABEL] = push->labels,
        [SC_FIELD_MASK] = push->masks,
        [SC_FIELD_GROUP] = push->groups,
    };
    for (sc_field_id id = 0; id < SC_FIELD_COUNT; id++) {
        if (fields[id].len % push->traces)
            return sc_refuse(err, "%zu bytes of %s do not divide among %u traces", fields[id].len,
                             sc_field_names[id], push->traces);
        traces->fields[id] = (sc_field){fields[id].data, fields[id].len / push->traces};
    }
    return true;
}
