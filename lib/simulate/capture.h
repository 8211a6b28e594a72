/* Traces of a simulated device. Every byte and sample is a function of the settings, the trace's number
 * and the sample's number alone, so any part can be made at any time, by any number of threads. */
#ifndef SC_SIMULATE_CAPTURE_H
#define SC_SIMULATE_CAPTURE_H

#include "simulate/device.h"

typedef struct {
    uint64_t seed;
    size_t key_bytes;
    const uint8_t *key; /* borrowed; NULL for a random one in each trace */
    const uint8_t
        *fixed_plaintext; /* borrowed; if not NULL, a coin gives it to a trace (group 0) or not (1) */

    double noise;  /* standard deviation */
    double colour; /* correlation of the noise between neighbouring samples, at most 0.95 */
    /* A trace is late by up to +-shift samples, and by up to +-jitter more before each window; jitter is at
     * most half the layout's gap. Trace 0 is on time, so that aligning to it restores the layout. */
    size_t shift, jitter;

    /* The probe gives gain * x + offset. The converter maps +-full_scale to its 2^bits codes and clips the
     * rest. Integer types hold the codes; floats hold their values. 0 bits: up to 16 for integers, and no
     * rounding for floats. A full scale of 0: room for the signal and 5 deviations of noise at gain 1. */
    double gain, offset, full_scale;
    size_t bits;
    sc_dtype type;
} sc_capture;

/* The bytes that a trace has of a field, or 0. Masks come one for each S-box, in the order of their numbers.
 */
size_t sc_capture_field_width(const sc_device *device, const sc_capture *capture, sc_field_id field);

/* Where traces go: packed rows. What is NULL is not wanted. */
typedef struct {
    void *samples; /* the spans side by side */
    uint8_t *fields[SC_FIELD_COUNT];
} sc_capture_output;

/* The spans are in order, apart and inside the trace. */
void sc_capture_traces(const sc_device *device, const sc_capture *capture, sc_range traces,
                       const sc_range *spans, size_t span_count, sc_capture_output output);

#endif
