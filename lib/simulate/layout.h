/* Where a simulated device computes each S-box. */
#ifndef SC_SIMULATE_LAYOUT_H
#define SC_SIMULATE_LAYOUT_H

#include "cipher/target.h"

/* After the three devices of Zhou and Standaert's paper on S-box pooling, section 4. */
typedef enum { SC_PRESET_SEQUENTIAL, SC_PRESET_MASKED, SC_PRESET_PARALLEL } sc_preset;

/* Evenly spaced windows. A stride of 0 stands for the preset's own. */
typedef struct {
    size_t start, stride, length;
} sc_spacing;

typedef struct {
    uint32_t sbox; /* numbered as in sc_target_sboxes() */
    size_t start;
    bool masked;
} sc_layout_window;

typedef struct {
    sc_layout_window *windows; /* owned; by start, and S-boxes that run together share one */
    size_t count, length;
    size_t gap;     /* the fewest samples between one window and the next */
    size_t needed;  /* the end of the last window */
    size_t samples; /* the preset's length of a trace, or more if the windows need it */
} sc_layout;

/* For S-boxes 0 to sboxes - 1. The caller frees its windows. */
sc_layout sc_layout_make(sc_preset preset, sc_cipher cipher, size_t sboxes, sc_spacing spacing);

#endif
