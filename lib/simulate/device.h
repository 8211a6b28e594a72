/* A simulated chip: the power that it draws whatever the data, and what each S-box adds.
 * The unit is what one bit adds at the strongest sample (with identity leakage, one step of the value). */
#ifndef SC_SIMULATE_DEVICE_H
#define SC_SIMULATE_DEVICE_H

#include "simulate/layout.h"

typedef enum { SC_LEAKS_WEIGHT, SC_LEAKS_PER_BIT, SC_LEAKS_IDENTITY, SC_LEAKS_NOTHING } sc_leakage_shape;

/* Equal settings give the same chip. */
typedef struct {
    sc_target target;
    sc_preset preset;
    sc_leakage_shape leakage;
    /* d, from 0 to 1: a bit's weight is sqrt(1 - d^2) w + d |w| z, with z normal and each S-box's own. */
    double differences;
    uint64_t number; /* chooses the weights and the idle waveform */
    size_t sboxes;
    sc_spacing spacing;
    size_t samples; /* 0 for the layout's */
} sc_device_settings;

typedef enum { SC_SHARE_VALUE, SC_SHARE_MASK, SC_SHARE_MASKED_VALUE } sc_share;

enum { SC_PULSE_SAMPLES = 4, SC_MAX_LEAKS = 8 };

/* How the current decays over a clock cycle. */
extern const float sc_pulse[SC_PULSE_SAMPLES];

/* A byte x draws a pulse of height low[x & 15] + high[x >> 4], which is 0 on average. */
typedef struct {
    size_t sample;
    sc_share share;
    float low[16], high[16];
} sc_leak;

typedef struct {
    sc_leak leaks[SC_MAX_LEAKS];
    size_t count;
} sc_window_leaks;

typedef struct {
    sc_target target;
    sc_layout layout;
    size_t samples;
    sc_window_leaks *leaks; /* for each window of the layout */
    float *idle;            /* for each sample; a delayed trace reads it round and round */
    double peak;            /* no sample of a noiseless trace is much further from 0 */
} sc_device;

/* The trace must hold the layout. The caller releases the result with sc_device_free(). */
sc_device *sc_device_new(const sc_device_settings *settings);
void sc_device_free(sc_device *device);

#endif
