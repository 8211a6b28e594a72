#include "cipher/aes.h"
#include "simulate/capture.h"
#include "simulate/signal.h"
#include "unit.h"

static sc_device *device_of(sc_preset preset) {
    return sc_device_new(&(sc_device_settings){.preset = preset, .sboxes = 16});
}

static sc_capture capture_with(double noise) {
    return (sc_capture){.seed = 7, .key_bytes = 16, .noise = noise, .gain = 1, .type = SC_F32};
}

/* The caller frees the traces. */
static void *whole_traces(const sc_device *device, const sc_capture *capture, size_t rows) {
    void *samples = sc_alloc(rows * device->samples, sc_dtype_size(capture->type));
    sc_capture_traces(device, capture, (sc_range){0, rows}, &(sc_range){0, device->samples}, 1,
                      (sc_capture_output){samples});
    return samples;
}

static double correlation_at(const float *x, size_t n, size_t lag) {
    double product = 0, square = 0;
    for (size_t i = 0; i + lag < n; i++) {
        product += x[i] * x[i + lag];
        square += x[i] * x[i];
    }
    return product / square;
}

static void noise_is_normal_into_the_tails_and_white(void **state) {
    (void)state;
    enum { N = 1 << 22 };
    SC_SCOPED float *x = SC_NEW(float, N);
    SC_KERNELS(sc_signal)->noise(sc_seed(1, 2), 0, N / SC_NOISE_BLOCK, 1, x);
    for (int halves = -8; halves <= 8; halves++) {
        size_t below = 0;
        for (size_t i = 0; i < N; i++)
            below += x[i] < halves / 2.0;
        double p = erfc(-halves / 2.0 / M_SQRT2) / 2;
        assert_near((double)below, N * p, 4 * sqrt(N * p * (1 - p)));
    }
    for (size_t lag = 1; lag <= 32; lag *= 2)
        assert_near(correlation_at(x, N, lag), 0, 4 / sqrt(N));
}

static void coloured_noise_keeps_its_deviation(void **state) {
    (void)state;
    sc_device *device =
        sc_device_new(&(sc_device_settings){.leakage = SC_LEAKS_NOTHING, .sboxes = 16, .samples = 1 << 20});
    sc_capture capture = capture_with(2);
    capture.colour = 0.8;
    SC_SCOPED float *x = whole_traces(device, &capture, 1);
    double square = 0;
    for (size_t i = 0; i < device->samples; i++) {
        x[i] -= device->idle[i];
        square += x[i] * x[i];
    }
    assert_near(sqrt(square / device->samples), 2, 0.02);
    for (size_t lag = 1; lag < 8; lag++)
        assert_near(correlation_at(x, device->samples, lag), pow(0.8, lag), 0.01);
    sc_device_free(device);
}

static void any_spans_are_cut_from_the_same_trace_on_every_processor(void **state) {
    (void)state;
    enum { ROWS = 6, SPANS = 12 };
    sc_random random = {.seed = 3};
    for (size_t trial = 0; trial < 84; trial++) {
        sc_device *device = device_of(trial % 3);
        sc_capture capture = capture_with(1.5);
        capture.type = trial % SC_DTYPE_COUNT;
        capture.colour = trial % 4 * 0.3;
        capture.shift = trial % 5 * 20;
        capture.jitter = trial % 2 * device->layout.gap / 2;
        SC_SCOPED char *whole = whole_traces(device, &capture, ROWS);
        size_t size = sc_dtype_size(capture.type), room = device->samples / SPANS;
        sc_range spans[SPANS];
        for (size_t i = 0; i < SPANS; i++) {
            size_t first = i * room + sc_random_below(&random, room / 2);
            spans[i] = (sc_range){first, first + 1 + sc_random_below(&random, room / 2)};
        }
        FOR_EACH_ISA() {
            SC_SCOPED char *part = sc_alloc(ROWS * device->samples, size);
            sc_capture_traces(device, &capture, (sc_range){2, ROWS}, spans, SPANS, (sc_capture_output){part});
            const char *got = part;
            for (size_t row = 2; row < ROWS; row++)
                for (size_t i = 0; i < SPANS; got += sc_range_length(spans[i++]) * size)
                    assert_memory_equal(got, whole + (row * device->samples + spans[i].first) * size,
                                        sc_range_length(spans[i]) * size);
        }
        sc_device_free(device);
    }
}

static void masked_windows_leak_the_weights_of_both_shares(void **state) {
    (void)state;
    sc_device *device = device_of(SC_PRESET_MASKED);
    sc_capture capture = capture_with(0);
    uint8_t plaintext[16], key[16], masks[16];
    SC_SCOPED float *x = SC_NEW(float, device->samples);
    sc_capture_output output = {
        x, {[SC_FIELD_PLAINTEXT] = plaintext, [SC_FIELD_KEY] = key, [SC_FIELD_MASK] = masks}};
    sc_capture_traces(device, &capture, (sc_range){5, 6}, &(sc_range){0, device->samples}, 1, output);
    for (size_t i = 0; i < 16; i++) {
        size_t sbox = device->layout.windows[i].sbox, start = device->layout.windows[i].start;
        const float *idle = device->idle + start;
        uint8_t value = sc_aes_sbox[plaintext[sbox] ^ key[sbox]];
        if (sbox < 2) {
            assert_int_equal(masks[sbox], 0);
            assert_near(x[start + 9] - idle[9], __builtin_popcount(value) - 4, 1e-5);
            continue;
        }
        assert_near(x[start + 8] - idle[8], __builtin_popcount(masks[sbox]) - 4, 1e-5);
        assert_near(x[start + 24] - idle[24], __builtin_popcount(value ^ masks[sbox]) - 4, 1e-5);
    }
    sc_device_free(device);
}

/* By how many samples the waveform around `start` is late. */
static int delay_at(const sc_device *device, const float *trace, size_t start) {
    for (int delay = -40; delay <= 40; delay++)
        if (memcmp((const void *)(trace + start - 48 + delay), (const void *)(device->idle + start - 48),
                   48 * sizeof(float)) == 0)
            return delay;
    fail_msg("the pattern before sample %zu is lost", start);
    return 0;
}

static void jitter_grows_along_the_trace_and_spares_the_first(void **state) {
    (void)state;
    enum { ROWS = 500 };
    sc_device *device = device_of(SC_PRESET_PARALLEL);
    sc_capture capture = capture_with(0);
    capture.jitter = 6;
    SC_SCOPED float *x = whole_traces(device, &capture, ROWS);
    for (size_t group = 0; group < 4; group++) {
        size_t start = 200 + 200 * group;
        assert_int_equal(delay_at(device, x, start), 0);
        double square = 0;
        for (size_t row = 0; row < ROWS; row++)
            square += pow(delay_at(device, x + row * device->samples, start), 2);
        double variance = 14.0 * (group + 1); /* of a sum of draws from -6 to 6 */
        assert_near(square / ROWS, variance, 0.2 * variance);
    }
    sc_device_free(device);
}

static void the_converter_rounds_and_clips(void **state) {
    (void)state;
    sc_device *device = device_of(SC_PRESET_SEQUENTIAL);
    sc_capture capture = capture_with(3);
    SC_SCOPED float *exact = whole_traces(device, &capture, 1);
    capture.type = SC_U8;
    capture.bits = 6;
    capture.full_scale = 16;
    capture.gain = 2;
    capture.offset = -4;
    SC_SCOPED uint8_t *codes = whole_traces(device, &capture, 1);
    for (size_t i = 0; i < device->samples; i++)
        assert_int_equal(codes[i], (int)fmin(fmax(rint(4.0 * exact[i] - 8), -32), 31) + 32);
    assert_non_null(memchr(codes, 0, device->samples));
    assert_non_null(memchr(codes, 63, device->samples));
    sc_device_free(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_is_normal_into_the_tails_and_white),
        cmocka_unit_test(coloured_noise_keeps_its_deviation),
        cmocka_unit_test(any_spans_are_cut_from_the_same_trace_on_every_processor),
        cmocka_unit_test(masked_windows_leak_the_weights_of_both_shares),
        cmocka_unit_test(jitter_grows_along_the_trace_and_spares_the_first),
        cmocka_unit_test(the_converter_rounds_and_clips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
