/* Where a reference fits best in a stretch of samples, by Pearson's correlation with every segment of its
 * length (Zhou and Standaert, "S-box Pooling", 2022, section 4.4). */
#ifndef SC_ALIGN_MATCH_H
#define SC_ALIGN_MATCH_H

#include "base/error.h"
#include "base/samples.h"

typedef struct sc_matcher sc_matcher;

/* For stretches of up to `longest` samples. Copies the reference; refuses a flat one. The caller releases
 * the result with sc_matcher_free(), which accepts NULL. FFTW's planner allows one thread at a time in
 * these two. */
sc_matcher *sc_matcher_new(const void *reference, sc_dtype type, size_t length, size_t longest,
                           sc_error *err);
void sc_matcher_free(sc_matcher *matcher);

/* Room for one thread's searches. The caller frees it. */
void *sc_matcher_scratch(const sc_matcher *matcher);

typedef struct {
    size_t offset;
    double correlation; /* NaN if there is no segment, or all are flat */
} sc_match;

/* Of equally good offsets, gives the nearest to `expected`. The samples must be finite. The answer has
 * the same bits on every processor. */
sc_match sc_matcher_find(const sc_matcher *matcher, const void *samples, sc_dtype type, size_t count,
                         size_t expected, void *scratch);

#endif
