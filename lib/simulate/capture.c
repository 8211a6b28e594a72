#include "simulate/capture.h"

#include "base/memory.h"
#include "base/random.h"
#include "cipher/aes.h"
#include "simulate/signal.h"

#include <math.h>
#include <string.h>

/* Each has random numbers of its own, so that an option for one changes none of the others. */
enum { DRAW_PLAINTEXT, DRAW_KEY, DRAW_GROUP, DRAW_MASKS, DRAW_DELAYS, DRAW_NOISE };

/* Coloured noise is a first-order autoregression, as the product of the filters 1 + c^d z^d for
 * d = 1, 2, 4, ..., so that a sample depends on a few neighbours and not on the whole trace before it. */
typedef struct {
    float weights[8], deviation;
    size_t passes, reach;
} colouring;

typedef struct {
    const sc_device *device;
    const sc_capture *capture;
    const sc_signal_kernels *kernels;
    colouring colouring;
    sc_converter converter;
    ptrdiff_t latest; /* no delay is larger */
    float *scratch;

    /* Of the trace in hand. */
    uint64_t seed;
    uint8_t plaintext[SC_AES_BLOCK], ciphertext[SC_AES_BLOCK], group, key[SC_MAX_KEY_BYTES];
    sc_aes_key expanded;
    uint8_t values[SC_MAX_KEY_BYTES], masks[SC_MAX_KEY_BYTES]; /* by S-box */
    uint32_t sboxes[SC_MAX_KEY_BYTES];
    int32_t delays[SC_MAX_KEY_BYTES]; /* by window */
} recorder;

static colouring colouring_of(const sc_capture *capture) {
    colouring made = {0};
    double variance = 1, weight = capture->colour;
    while (weight > 0.005 && made.passes < SC_COUNT(made.weights)) {
        made.weights[made.passes++] = (float)weight;
        variance *= 1 + weight * weight;
        weight *= weight;
    }
    made.reach = ((size_t)1 << made.passes) - 1;
    made.deviation = (float)(capture->noise / sqrt(variance));
    return made;
}

static sc_converter converter_of(const sc_device *device, const sc_capture *capture) {
    bool is_float = sc_dtype_is_float(capture->type);
    size_t bits = capture->bits || is_float ? capture->bits : SC_MIN(16, 8 * sc_dtype_size(capture->type));
    if (!bits) {
        float limit = capture->full_scale > 0 ? (float)capture->full_scale : INFINITY;
        return (sc_converter){capture->gain, capture->offset, -limit, limit, 1, 0, false, capture->type};
    }
    double full_scale = capture->full_scale > 0 ? capture->full_scale : device->peak + 5 * capture->noise;
    double half = 1u << (bits - 1), step = full_scale / half;
    return (sc_converter){.gain = capture->gain / step,
                          .offset = capture->offset / step,
                          .low = -half,
                          .high = half - 1,
                          .step = is_float ? step : 1,
                          .zero = capture->type == SC_U8 || capture->type == SC_U16 ? half : 0,
                          .rounds = true,
                          .type = capture->type};
}

size_t sc_capture_field_width(const sc_device *device, const sc_capture *capture, sc_field_id field) {
    switch (field) {
    case SC_FIELD_PLAINTEXT:
    case SC_FIELD_CIPHERTEXT:
        return device->target.cipher == SC_KEY_LOAD ? 0 : SC_AES_BLOCK;
    case SC_FIELD_KEY:
        return capture->key_bytes;
    case SC_FIELD_MASK:
        return device->layout.count;
    case SC_FIELD_GROUP:
        return capture->fixed_plaintext != NULL;
    default:
        return 0;
    }
}

static sc_random draw(const recorder *rec, int what) {
    return (sc_random){.seed = sc_seed(rec->seed, what)};
}

static void draw_bytes(const recorder *rec, int what, uint8_t *bytes, size_t n) {
    sc_random random = draw(rec, what);
    sc_random_bytes(&random, bytes, n);
}

static void run_cipher(recorder *rec) {
    const sc_capture *capture = rec->capture;
    const sc_layout *layout = &rec->device->layout;
    sc_target target = rec->device->target;
    if (!capture->key)
        draw_bytes(rec, DRAW_KEY, rec->key, capture->key_bytes);
    sc_field text = {0};
    if (target.cipher != SC_KEY_LOAD) {
        draw_bytes(rec, DRAW_PLAINTEXT, rec->plaintext, SC_AES_BLOCK);
        rec->group = draw(rec, DRAW_GROUP).seed & 1;
        if (capture->fixed_plaintext && rec->group == 0)
            memcpy(rec->plaintext, capture->fixed_plaintext, SC_AES_BLOCK);
        if (!capture->key || !rec->expanded.rounds)
            sc_aes_expand(rec->key, capture->key_bytes, &rec->expanded);
        sc_aes_encrypt(&rec->expanded, rec->plaintext, rec->ciphertext);
        bool from_plaintext = sc_target_text_field(target) == SC_FIELD_PLAINTEXT;
        text = (sc_field){from_plaintext ? rec->plaintext : rec->ciphertext, SC_AES_BLOCK};
    }
    sc_target_values(target, text, (sc_field){rec->key, capture->key_bytes}, 1, rec->sboxes, layout->count,
                     rec->values);
    draw_bytes(rec, DRAW_MASKS, rec->masks, layout->count);
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->windows[i].masked)
            rec->masks[layout->windows[i].sbox] = 0;
}

static int32_t draw_within(sc_random *random, size_t limit) {
    return (int32_t)sc_random_below(random, 2 * limit + 1) - (int32_t)limit;
}

static void draw_delays(recorder *rec, bool on_time) {
    const sc_layout *layout = &rec->device->layout;
    sc_random random = draw(rec, DRAW_DELAYS);
    int32_t delay = draw_within(&random, rec->capture->shift);
    for (size_t i = 0; i < layout->count; i++) {
        if (!i || layout->windows[i].start != layout->windows[i - 1].start)
            delay += draw_within(&random, rec->capture->jitter);
        rec->delays[i] = on_time ? 0 : delay;
    }
}

/* Returns where in the scratch space the span starts. */
static float *make_noise(recorder *rec, sc_range span) {
    const colouring *colour = &rec->colouring;
    size_t first = span.first / SC_NOISE_BLOCK, end = (span.end + colour->reach - 1) / SC_NOISE_BLOCK + 1;
    float *blocks = rec->scratch + SC_NOISE_BLOCK, *x = blocks + span.first % SC_NOISE_BLOCK;
    rec->kernels->noise(draw(rec, DRAW_NOISE).seed, first, end - first, colour->deviation, blocks);
    size_t n = sc_range_length(span) + colour->reach;
    for (size_t pass = 0; pass < colour->passes; pass++) {
        size_t distance = (size_t)1 << pass;
        n -= distance;
        rec->kernels->add(x, x + distance, colour->weights[pass], n);
    }
    return x;
}

/* A window's delay holds from the middle of the gap before it. `window` is not past the span's own. */
static void add_idle(const recorder *rec, sc_range span, size_t window, float *x) {
    const sc_layout *layout = &rec->device->layout;
    ptrdiff_t samples = (ptrdiff_t)rec->device->samples, end = (ptrdiff_t)span.end;
    for (ptrdiff_t at = (ptrdiff_t)span.first; at < end;) {
        ptrdiff_t until = end;
        if (rec->capture->jitter && window + 1 < layout->count) {
            ptrdiff_t middle = (ptrdiff_t)layout->windows[window + 1].start - (ptrdiff_t)(layout->gap / 2);
            until = SC_MIN(end, middle + rec->delays[window + 1]);
        }
        if (until <= at) {
            window++;
            continue;
        }
        ptrdiff_t from = at - rec->delays[window];
        if (from < 0 || from >= samples)
            from = (from % samples + samples) % samples;
        ptrdiff_t n = SC_MIN(until - at, samples - from);
        rec->kernels->add(x + (at - (ptrdiff_t)span.first), rec->device->idle + from, 1, n);
        at += n;
    }
}

/* Pulses that straddle an end of the span run over into the scratch space's margins. */
static void add_leaks(const recorder *rec, sc_range span, size_t window, float *x) {
    const sc_layout *layout = &rec->device->layout;
    ptrdiff_t length = (ptrdiff_t)sc_range_length(span);
    for (; window < layout->count && layout->windows[window].start < span.end + rec->latest; window++) {
        uint32_t sbox = layout->windows[window].sbox;
        uint8_t value = rec->values[sbox], mask = rec->masks[sbox], shares[] = {value, mask, value ^ mask};
        const sc_window_leaks *leaks = &rec->device->leaks[window];
        for (const sc_leak *leak = leaks->leaks; leak < leaks->leaks + leaks->count; leak++) {
            ptrdiff_t at = (ptrdiff_t)leak->sample + rec->delays[window] - (ptrdiff_t)span.first;
            if (at <= -SC_PULSE_SAMPLES || at >= length)
                continue;
            float height = leak->low[shares[leak->share] & 15] + leak->high[shares[leak->share] >> 4];
            for (ptrdiff_t i = 0; i < SC_PULSE_SAMPLES; i++)
                x[at + i] += height * sc_pulse[i];
        }
    }
}

static char *write_samples(recorder *rec, const sc_range *spans, size_t span_count, char *to) {
    const sc_layout *layout = &rec->device->layout;
    size_t window = 0, reach = layout->length + SC_PULSE_SAMPLES + rec->latest;
    for (const sc_range *span = spans; span < spans + span_count; span++) {
        /* Stays one behind the first window that can touch the span, since its delay may still hold. */
        while (window + 1 < layout->count && layout->windows[window + 1].start + reach <= span->first)
            window++;
        float *x = make_noise(rec, *span);
        add_idle(rec, *span, window, x);
        add_leaks(rec, *span, window, x);
        rec->kernels->convert(&rec->converter, x, sc_range_length(*span), to);
        to += sc_range_length(*span) * sc_dtype_size(rec->capture->type);
    }
    return to;
}

static void write_fields(const recorder *rec, size_t row, uint8_t *const *fields) {
    const uint8_t *made[SC_FIELD_COUNT] = {[SC_FIELD_PLAINTEXT] = rec->plaintext,
                                           [SC_FIELD_CIPHERTEXT] = rec->ciphertext,
                                           [SC_FIELD_KEY] = rec->key,
                                           [SC_FIELD_MASK] = rec->masks,
                                           [SC_FIELD_GROUP] = &rec->group};
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        size_t width = sc_capture_field_width(rec->device, rec->capture, field);
        if (fields[field] && made[field])
            memcpy(fields[field] + row * width, made[field], width);
    }
}

void sc_capture_traces(const sc_device *device, const sc_capture *capture, sc_range traces,
                       const sc_range *spans, size_t span_count, sc_capture_output output) {
    SC_SCOPED recorder *rec = SC_NEW(recorder, 1);
    rec->device = device;
    rec->capture = capture;
    rec->kernels = SC_KERNELS(sc_signal);
    rec->colouring = colouring_of(capture);
    rec->converter = converter_of(device, capture);
    rec->latest = (ptrdiff_t)(capture->shift + capture->jitter * device->layout.count);
    if (capture->key)
        memcpy(rec->key, capture->key, capture->key_bytes);
    for (uint32_t sbox = 0; sbox < device->layout.count; sbox++)
        rec->sboxes[sbox] = sbox;
    size_t longest = 0;
    for (size_t i = 0; i < span_count; i++)
        longest = SC_MAX(longest, sc_range_length(spans[i]));
    SC_SCOPED float *scratch = SC_NEW(float, longest + rec->colouring.reach + 4 * SC_NOISE_BLOCK);
    rec->scratch = scratch;

    for (size_t trace = traces.first; trace < traces.end; trace++) {
        rec->seed = sc_seed(capture->seed, trace);
        run_cipher(rec);
        write_fields(rec, trace - traces.first, output.fields);
        if (rec->latest)
            draw_delays(rec, trace == 0);
        if (output.samples)
            output.samples = write_samples(rec, spans, span_count, output.samples);
    }
}
