/* Attack traces, cut down to what an attack reads, and the models that it reads them with. */
#ifndef SC_ATTACK_TRACES_H
#define SC_ATTACK_TRACES_H

#include "cipher/aes.h"
#include "cipher/target.h"
#include "model/model.h"

/* Each trace is one packed row: its windows side by side, the 16 bytes of its text (zeros for key-load),
 * and each window's `extra` of value = table[text ^ subkey] ^ extra. */
typedef struct {
    sc_target target;
    size_t count, length;   /* of windows */
    const uint32_t *sboxes; /* ascending; borrowed */
    sc_dtype type;
    bool extras; /* whether any `extra` can be other than 0 */
} sc_attack_layout;

/* Borrowed packed rows, aligned to their sample type. */
typedef struct {
    const uint8_t *data;
    size_t count, stride;
} sc_attack_rows;

/* How one window is scored. A window with no model holds 256 float log-likelihoods by value. */
typedef struct {
    const sc_model *model;
    bool silent; /* all its guesses score the same */
} sc_window_model;

static inline size_t sc_attack_text_offset(const sc_attack_layout *layout) {
    return layout->count * layout->length * sc_dtype_size(layout->type);
}

static inline size_t sc_attack_extra_offset(const sc_attack_layout *layout) {
    return sc_attack_text_offset(layout) + SC_AES_BLOCK;
}

static inline sc_attack_rows sc_attack_part(sc_attack_rows rows, size_t first, size_t count) {
    return (sc_attack_rows){rows.data + first * rows.stride, count, rows.stride};
}

static inline sc_samples sc_attack_window(const sc_attack_layout *layout, sc_attack_rows rows,
                                          size_t window) {
    return (sc_samples){rows.data + window * layout->length * sc_dtype_size(layout->type), layout->type,
                        rows.count, layout->length, rows.stride};
}

static inline const uint8_t *sc_attack_text(const sc_attack_layout *layout, sc_attack_rows rows, size_t row) {
    return rows.data + row * rows.stride + sc_attack_text_offset(layout);
}

static inline uint8_t sc_attack_extra(const sc_attack_layout *layout, sc_attack_rows rows, size_t row,
                                      size_t window) {
    return rows.data[row * rows.stride + sc_attack_extra_offset(layout) + window];
}

enum { SC_SCORED_ROWS = 128 }; /* at a time, so that their likelihoods stay in the cache */

/* The log-likelihoods by value of up to SC_SCORED_ROWS windows: in `scratch`, or where they lie. */
static inline sc_samples sc_window_likelihoods(const sc_model *model, sc_samples windows, float *scratch) {
    if (!model)
        return windows;
    sc_model_score(model, windows, scratch);
    return (sc_samples){scratch, SC_F32, windows.rows, SC_VALUES, SC_VALUES * sizeof *scratch};
}

#endif
