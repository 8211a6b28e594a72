#include "simulate/layout.h"

#include "base/memory.h"
#include "cipher/aes.h"

typedef struct {
    sc_spacing spacing;
    size_t together, samples;
} preset_shape;

static const preset_shape shapes[] = {
    [SC_PRESET_SEQUENTIAL] = {{110, 96, 50}, 1, 3000},
    [SC_PRESET_MASKED] = {{0, 0, 40}, 1, 3000},
    [SC_PRESET_PARALLEL] = {{200, 200, 40}, 4, 1100},
};
static const preset_shape key_load_shape = {{16, 4, 4}, 1, 0};

/* As in ASCAD, the masked software takes its bytes out of order and leaves the first two unmasked. */
static const size_t shuffled_starts[SC_AES_BLOCK] = {1160, 692,  2280, 1320, 2440, 1960, 1640, 1480,
                                                     840,  1800, 1000, 2120, 400,  548,  2612, 240};
enum { SHUFFLED_ROUND = 2560, UNMASKED_BYTES = 2 };

static int by_start(const void *left, const void *right) {
    const sc_layout_window *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : (int)a->sbox - (int)b->sbox;
}

sc_layout sc_layout_make(sc_preset preset, sc_cipher cipher, size_t sboxes, sc_spacing spacing) {
    const preset_shape *shape = cipher == SC_KEY_LOAD ? &key_load_shape : &shapes[preset];
    if (!spacing.stride)
        spacing = shape->spacing;
    sc_layout layout = {SC_NEW(sc_layout_window, sboxes), sboxes, spacing.length, .gap = SIZE_MAX};
    for (uint32_t sbox = 0; sbox < sboxes; sbox++) {
        size_t byte = sbox % SC_AES_BLOCK, start = spacing.start + sbox / shape->together * spacing.stride;
        bool masked = preset != SC_PRESET_SEQUENTIAL;
        if (!spacing.stride) {
            start = shuffled_starts[byte] + (size_t)(sbox / SC_AES_BLOCK) * SHUFFLED_ROUND;
            masked = byte >= UNMASKED_BYTES;
        }
        layout.windows[sbox] = (sc_layout_window){sbox, start, masked};
    }
    qsort(layout.windows, sboxes, sizeof *layout.windows, by_start);

    for (size_t i = 1; i < sboxes; i++) {
        size_t step = layout.windows[i].start - layout.windows[i - 1].start;
        if (step)
            layout.gap = SC_MIN(layout.gap, step - SC_MIN(step, layout.length));
    }
    if (layout.gap == SIZE_MAX)
        layout.gap = 0;
    layout.needed = layout.windows[sboxes - 1].start + layout.length;
    size_t padded = layout.needed + layout.windows[0].start;
    layout.samples = spacing.stride == shape->spacing.stride && spacing.start == shape->spacing.start
                         ? SC_MAX(shape->samples, padded)
                         : padded;
    return layout;
}
