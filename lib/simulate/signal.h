/* Kernels that make samples. They give the same bits on every instruction set. */
#ifndef SC_SIMULATE_SIGNAL_H
#define SC_SIMULATE_SIGNAL_H

#include "base/isa.h"
#include "base/samples.h"

enum { SC_NOISE_BLOCK = 32 };

/* From the analogue x to a sample: y = x * gain + offset, clipped to [low, high], rounded to a whole
 * number if `rounds` (then |y| must stay under 2^22), and stored as y * step + zero. */
typedef struct {
    float gain, offset, low, high, step, zero;
    bool rounds;
    sc_dtype type;
} sc_converter;

typedef struct {
    /* Blocks [first, first + count) of the endless normal sequence that `key` names, times `deviation`. */
    void (*noise)(uint64_t key, size_t first, size_t count, float deviation, float *to);
    /* x[i] += weight * y[i] for i below n, in order; y may lie ahead of x in the same array. */
    void (*add)(float *x, const float *y, float weight, size_t n);
    void (*convert)(const sc_converter *converter, const float *x, size_t n, void *to);
} sc_signal_kernels;

SC_DECLARE_KERNELS(sc_signal);

#endif
