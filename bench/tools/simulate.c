/* simulate TRACES SAMPLES DTYPE: times the simulator on one core, and prints the seconds and how well the
 * strongest sample of S-box 0 correlates with its Hamming weight. */
#include "base/memory.h"
#include "base/parallel.h"
#include "cipher/aes.h"
#include "simulate/capture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 32 };

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    size_t traces = strtoul(argv[1], NULL, 10) / BLOCK * BLOCK, samples = strtoul(argv[2], NULL, 10);
    sc_capture capture = {.seed = 1, .key_bytes = SC_AES_BLOCK, .noise = 3, .gain = 1};
    capture.type = strcmp(argv[3], "int8") == 0 ? SC_I8 : SC_F32;
    size_t size = sc_dtype_size(capture.type), stride = samples / SC_AES_BLOCK;

    double start = sc_now(), x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    sc_device *device = sc_device_new(
        &(sc_device_settings){.sboxes = SC_AES_BLOCK, .spacing = {0, stride, stride}, .samples = samples});
    SC_SCOPED char *block = sc_alloc(BLOCK * samples, size);
    uint8_t texts[BLOCK][SC_AES_BLOCK], keys[BLOCK][SC_AES_BLOCK];
    sc_capture_output output = {block, {[SC_FIELD_PLAINTEXT] = *texts, [SC_FIELD_KEY] = *keys}};
    for (size_t first = 0; first < traces; first += BLOCK) {
        sc_capture_traces(device, &capture, (sc_range){first, first + BLOCK}, &(sc_range){0, samples}, 1,
                          output);
        for (size_t row = 0; row < BLOCK; row++) {
            double sample, weight = __builtin_popcount(sc_aes_sbox[texts[row][0] ^ keys[row][0]]);
            sc_to_f64(block + (row * samples + device->leaks->leaks->sample) * size, capture.type, 1,
                      &sample);
            x += sample, y += weight, xx += sample * sample, yy += weight * weight, xy += sample * weight;
        }
    }
    double n = (double)traces;
    printf("%g %g\n", sc_now() - start, (n * xy - x * y) / sqrt((n * xx - x * x) * (n * yy - y * y)));
    sc_device_free(device);
    return 0;
}
