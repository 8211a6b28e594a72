/* Welch's t-test between two groups of traces, at orders 1 and 2, from sums of four powers:
 *     t = (m0 - m1) / sqrt(v0/n0 + v1/n1)
 * with each group's mean m, unbiased variance v and count n. At order 1 they are those of a sample, at
 * order 2 those of its squared deviation from the group's mean (Schneider and Moradi, CHES 2015). */
#ifndef SC_LEAKAGE_TTEST_H
#define SC_LEAKAGE_TTEST_H

#include "leakage/tile.h"

enum { SC_TTEST_ORDERS = 2 };

typedef struct sc_ttest sc_ttest;

double sc_ttest_bytes(size_t samples);
/* The caller releases the result with sc_ttest_free(), which accepts NULL. */
sc_ttest *sc_ttest_new(size_t samples);
void sc_ttest_free(sc_ttest *test);
void sc_ttest_state(sc_ttest *test, sc_state_visitor *visit, void *context);

/* Adds each row whose group is 0 or 1, on all threads. Their number changes no bit. */
void sc_ttest_add(sc_ttest *test, sc_samples samples, const uint8_t *groups);
/* The same for samples that may be NaN or infinite. Unless it is sure that none is, it changes nothing and
 * gives false. */
bool sc_ttest_try_add(sc_ttest *test, sc_samples samples, const uint8_t *groups);
size_t sc_ttest_count(const sc_ttest *test, size_t group);

/* Writes t[(order - 1) * stride + sample]: 0 where nothing varies, or while a group has under two traces. */
void sc_ttest_result(const sc_ttest *test, float *t, size_t stride);

/* The |t| that Gaussian noise exceeds at one sample with at most that probability. Both counts are at
 * least 2. */
double sc_ttest_threshold(double probability, size_t order, const size_t counts[2]);

/* Writes the row that occurs most often in a field, of those not rejected, and gives its count. */
size_t sc_most_frequent_row(sc_field field, const uint8_t *rejected, size_t rows, uint8_t *row);

#endif
