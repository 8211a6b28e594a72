#include "simulate/device.h"

#include "base/memory.h"
#include "base/random.h"

#include <math.h>

const float sc_pulse[SC_PULSE_SAMPLES] = {1, 0.6f, 0.3f, 0.1f};

/* One moment at which a window handles a byte. A strength of 0 ends a list. */
typedef struct {
    size_t percent; /* of the window's length */
    sc_share share;
    double strength;
} moment;

static const moment key_load[SC_MAX_LEAKS] = {{0, SC_SHARE_VALUE, 1}};
static const moment unmasked[SC_MAX_LEAKS] = {
    {24, SC_SHARE_VALUE, 1}, {48, SC_SHARE_VALUE, 0.7}, {72, SC_SHARE_VALUE, 0.5}};
static const moment masked_software[SC_MAX_LEAKS] = {
    {0, SC_SHARE_MASK, 0.6},          {10, SC_SHARE_MASK, 0.8},         {20, SC_SHARE_MASK, 1},
    {30, SC_SHARE_MASK, 0.7},         {50, SC_SHARE_MASKED_VALUE, 0.6}, {60, SC_SHARE_MASKED_VALUE, 1},
    {70, SC_SHARE_MASKED_VALUE, 0.8}, {80, SC_SHARE_MASKED_VALUE, 0.7}};
/* Glitches let a little of the unmasked value through. */
static const moment masked_hardware[SC_MAX_LEAKS] = {{20, SC_SHARE_MASK, 1},
                                                     {30, SC_SHARE_MASK, 0.7},
                                                     {50, SC_SHARE_VALUE, 0.1},
                                                     {60, SC_SHARE_MASKED_VALUE, 1},
                                                     {80, SC_SHARE_MASKED_VALUE, 0.7}};

static const moment *moments_of(const sc_device_settings *settings, const sc_layout_window *window) {
    if (settings->target.cipher == SC_KEY_LOAD)
        return key_load;
    if (!window->masked)
        return unmasked;
    return settings->preset == SC_PRESET_PARALLEL ? masked_hardware : masked_software;
}

/* Nearly normal, by arithmetic alone: a maths library may round differently on another machine. */
static double draw_weight(sc_random *random) {
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += sc_random_unit(random);
    return sum;
}

static void weigh_bits(const sc_device_settings *settings, double strength, sc_random *common, sc_random *own,
                       sc_leak *leak) {
    double d = settings->differences;
    for (unsigned bit = 0; bit < 8; bit++) {
        double weight = settings->leakage == SC_LEAKS_IDENTITY  ? 1u << bit
                        : settings->leakage == SC_LEAKS_PER_BIT ? 1 + 0.4 * draw_weight(common)
                                                                : 1;
        weight = strength * (sqrt(1 - d * d) * weight + d * fabs(weight) * draw_weight(own));
        float *table = bit < 4 ? leak->low : leak->high;
        for (unsigned nibble = 0; nibble < 16; nibble++)
            table[nibble] += (float)(weight * ((nibble >> bit % 4 & 1) - 0.5));
    }
}

static sc_window_leaks leaks_of(const sc_device_settings *settings, const sc_layout_window *window,
                                size_t length) {
    sc_random common = {.seed = sc_seed_named(settings->number, "weights")};
    sc_random own = {.seed = sc_seed(sc_seed_named(settings->number, "differences"), window->sbox)};
    const moment *moments = moments_of(settings, window);
    sc_window_leaks made = {0};
    for (; settings->leakage != SC_LEAKS_NOTHING && made.count < SC_MAX_LEAKS; made.count++) {
        moment now = moments[made.count];
        if (now.strength == 0)
            break;
        sc_leak *leak = &made.leaks[made.count];
        leak->sample = window->start + now.percent * length / 100;
        leak->share = now.share;
        weigh_bits(settings, now.strength, &common, &own, leak);
    }
    return made;
}

static double largest_leak(const sc_window_leaks *window) {
    double largest = 0;
    for (size_t i = 0; i < window->count; i++) {
        float low = 0, high = 0;
        for (size_t nibble = 0; nibble < 16; nibble++) {
            low = fmaxf(low, window->leaks[i].low[nibble]);
            high = fmaxf(high, window->leaks[i].high[nibble]);
        }
        largest = fmax(largest, low + high);
    }
    return largest;
}

/* A stretch of the program: a loop of instructions, each of which draws its own current. */
typedef struct {
    uint64_t code;
    size_t cycles; /* of the loop */
    double least, spread;
} routine;

enum { IDLE_PEAK = 40, IDLE_OFFSET = 10, ROUTINE_SAMPLES = 240, HARDWARE_LEAD_IN = 48 };

static void run_routine(sc_device *device, routine program, sc_range samples, size_t clock_edge) {
    for (size_t i = samples.first; i < SC_MIN(samples.end, device->samples); i++) {
        sc_random random = {.seed = program.code,
                            .drawn = (i - samples.first) / SC_PULSE_SAMPLES % program.cycles};
        double load = sc_random_unit(&random), height = program.least + program.spread * load * load;
        device->idle[i] = (float)(height * sc_pulse[(i - clock_edge) % SC_PULSE_SAMPLES] - IDLE_OFFSET);
    }
}

/* Software runs one routine after another. A co-processor rests, and is busy just before each group of
 * S-boxes, differently each time. Every window has the same waveform, as pooling assumes. */
static void draw_idle(const sc_device_settings *settings, sc_device *device) {
    const sc_layout *layout = &device->layout;
    bool hardware = settings->preset == SC_PRESET_PARALLEL;
    sc_random random = {.seed = sc_seed_named(settings->number, "program")};
    size_t edge = layout->windows[0].start;
    routine sbox = {sc_random_bits(&random), SIZE_MAX, 14, 36};
    for (size_t first = 0; first < device->samples; first += ROUTINE_SAMPLES) {
        routine other = {sc_random_bits(&random), first ? 3 + sc_random_below(&random, 9) : SIZE_MAX, 10,
                         first ? 10 + 20 * sc_random_unit(&random) : 36};
        if (hardware)
            other.spread = 2;
        run_routine(device, other, (sc_range){first, first + ROUTINE_SAMPLES}, edge);
    }
    for (size_t i = 0; i < layout->count; i++) {
        size_t start = layout->windows[i].start, end = start + layout->length;
        sc_random lead_in = {.seed = sc_seed(sbox.code, start)};
        routine before = {sc_random_bits(&lead_in), SIZE_MAX, 6, 44};
        size_t lead = SC_MIN(SC_MIN(start, layout->gap), HARDWARE_LEAD_IN);
        if (hardware)
            run_routine(device, before, (sc_range){start - lead, start}, start);
        run_routine(device, sbox, (sc_range){start, end}, start);
        if (!hardware)
            run_routine(device, (routine){~sbox.code, SIZE_MAX, 10, 14}, (sc_range){end, end + layout->gap},
                        start);
    }
}

sc_device *sc_device_new(const sc_device_settings *settings) {
    sc_device *device = SC_NEW(sc_device, 1);
    sc_layout layout =
        sc_layout_make(settings->preset, settings->target.cipher, settings->sboxes, settings->spacing);
    *device = (sc_device){settings->target, layout, settings->samples ? settings->samples : layout.samples};
    device->idle = SC_NEW(float, device->samples);
    draw_idle(settings, device);

    device->leaks = SC_NEW(sc_window_leaks, layout.count);
    double together = 0;
    for (size_t i = 0; i < layout.count; i++) {
        device->leaks[i] = leaks_of(settings, &layout.windows[i], layout.length);
        bool same_window = i && layout.windows[i].start == layout.windows[i - 1].start;
        together = (same_window ? together : 0) + largest_leak(&device->leaks[i]);
        device->peak = fmax(device->peak, IDLE_PEAK + together);
    }
    return device;
}

void sc_device_free(sc_device *device) {
    if (!device)
        return;
    free(device->layout.windows);
    free(device->leaks);
    free(device->idle);
    free(device);
}
