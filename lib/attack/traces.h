/* Attack traces, cut down to what an attack reads, and the models that it reads them with. */
#ifndef SC_ATTACK_TRACES_H
#define SC_ATTACK_TRACES_H

#include "cipher/aes.h"
#include "cipher/target.h"
#include "model/model.h"

/* Each trace has its windows side by side, and what is known of it: the 16 bytes of its text (zeros for
 * key-load), then each window's `extra` of value = table[text ^ subkey] ^ extra. */
typedef struct {
    sc_target target;
    size_t count, length;   /* of windows */
    const uint32_t *sboxes; /* ascending; borrowed */
    sc_dtype type;
    bool extras; /* whether any `extra` can be other than 0 */
} sc_attack_layout;

/* Borrowed. The windows are aligned to their sample type. */
typedef struct {
    size_t count;
    const uint8_t *windows, *known;
    size_t window_stride, known_stride;
} sc_attack_rows;

/* How one window is scored. A window with no model holds 256 float log-likelihoods by value. */
typedef struct {
    const sc_model *model;
    bool silent; /* all its guesses score the same */
} sc_window_model;

static inline size_t sc_attack_window_bytes(const sc_attack_layout *layout) {
    return layout->count * layout->length * sc_dtype_size(layout->type);
}

/* Rows in which what is known follows the windows. */
static inline sc_attack_rows sc_attack_packed(const sc_attack_layout *layout, const uint8_t *data,
                                              size_t count, size_t stride) {
    return (sc_attack_rows){count, data, data + sc_attack_window_bytes(layout), stride, stride};
}

static inline sc_attack_rows sc_attack_part(sc_attack_rows rows, size_t first, size_t count) {
    return (sc_attack_rows){count, rows.windows + first * rows.window_stride,
                            rows.known + first * rows.known_stride, rows.window_stride, rows.known_stride};
}

static inline sc_samples sc_attack_window(const sc_attack_layout *layout, sc_attack_rows rows,
                                          size_t window) {
    return (sc_samples){rows.windows + window * layout->length * sc_dtype_size(layout->type), layout->type,
                        rows.count, layout->length, rows.window_stride};
}

static inline const uint8_t *sc_attack_text(sc_attack_rows rows, size_t row) {
    return rows.known + row * rows.known_stride;
}

static inline uint8_t sc_attack_extra(sc_attack_rows rows, size_t row, size_t window) {
    return sc_attack_text(rows, row)[SC_AES_BLOCK + window];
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
