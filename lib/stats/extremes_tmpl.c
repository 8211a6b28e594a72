#include "stats/extremes.h"

#include "base/vector.h"

#include <string.h>

enum { ROWS = 8 /* at a time */, NARROW_BYTES = 16 };

/* In fixed steps, the last of which overlaps the one before. */
#define WIDEN_IN_STEPS(ctype, step)                                                                          \
    for (size_t next = span.first; next < span.end; next += (step)) {                                        \
        size_t at = next + (step) > span.end ? span.end - (step) : next;                                     \
        _Pragma("GCC ivdep") _Pragma("GCC unroll 1") for (size_t i = 0; i < (step); i++) {                   \
            ctype least = ((ctype *)low)[at + i], most = ((ctype *)high)[at + i];                            \
            _Pragma("GCC unroll 8") for (size_t r = 0; r < ROWS; r++) {                                      \
                ctype x = ((const ctype *)rows[r])[at + i];                                                  \
                least = x < least ? x : least;                                                               \
                most = x > most ? x : most;                                                                  \
            }                                                                                                \
            ((ctype *)low)[at + i] = least;                                                                  \
            ((ctype *)high)[at + i] = most;                                                                  \
        }                                                                                                    \
    }

#define WIDEN(id, ctype, name)                                                                               \
    case id:                                                                                                 \
        if (sc_range_length(span) >= SC_LANES(ctype))                                                        \
            WIDEN_IN_STEPS(ctype, SC_LANES(ctype))                                                           \
        else if (sc_range_length(span) >= NARROW_BYTES / sizeof(ctype))                                      \
            WIDEN_IN_STEPS(ctype, NARROW_BYTES / sizeof(ctype))                                              \
        else                                                                                                 \
            WIDEN_IN_STEPS(ctype, 1)                                                                         \
        break;

SC_INLINE void widen(const void *const *restrict rows, sc_dtype type, sc_range span, void *restrict low,
                     void *restrict high) {
    switch ((int)type) { SC_DTYPES(WIDEN) }
}

/* The processor sees the rest of a long span coming by itself. */
SC_INLINE void prefetch(const char *span, size_t bytes) {
    for (size_t at = 0; at < bytes && at < 256; at += 64)
        __builtin_prefetch(span + at);
    __builtin_prefetch(span + bytes - 1);
}

static bool find(sc_samples samples, const uint8_t *rejected, const sc_range *spans, size_t span_count,
                 void *low, void *high) {
    size_t size = sc_dtype_size(samples.type);
    bool begun = false;
    for (size_t row = 0;; begun = true) {
        const void *rows[ROWS];
        size_t count = 0;
        for (; row < samples.rows && count < ROWS; row++)
            if (!rejected || !rejected[row])
                rows[count++] = sc_samples_at(samples, row, 0);
        if (!count)
            return begun;
        while (count < ROWS)
            rows[count++] = rows[0];
        for (const sc_range *span = spans; span < spans + span_count; span++) {
            size_t at = span->first * size, bytes = sc_range_length(*span) * size;
            for (size_t r = row; r < row + ROWS && r < samples.rows; r++)
                prefetch(sc_samples_at(samples, r, span->first), bytes);
            if (!begun)
                memcpy((char *)high + at, memcpy((char *)low + at, (const char *)rows[0] + at, bytes), bytes);
            widen(rows, samples.type, *span, low, high);
        }
    }
}

SC_DEFINE_KERNELS(sc_extremes) = {.find = find};
