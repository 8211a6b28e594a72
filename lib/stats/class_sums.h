/* Sums of samples by class: all that SNR, SOST, correlation and the Gaussian models need of any number
 * of traces. An offset is taken from the samples first, so that a large mean costs no precision. Sums of
 * integers are exact below 2^53, and then the same for any split of the rows. */
#ifndef SC_STATS_CLASS_SUMS_H
#define SC_STATS_CLASS_SUMS_H

#include "base/samples.h"

/* The second moments that are kept. Products are samples x samples, of which [i][j <= i] is valid. */
typedef enum {
    SC_KEEP_SQUARES = 1 << 0,        /* of each class */
    SC_KEEP_PRODUCTS = 1 << 1,       /* of all classes together */
    SC_KEEP_CLASS_PRODUCTS = 1 << 2, /* of each class */
} sc_moments;

/* The arrays lie side by side in `values`, which is all there is to store or send. */
typedef struct {
    size_t classes, samples;
    unsigned moments; /* sc_moments bits; the arrays of the others are NULL */
    double *counts;   /* classes */
    double *offset;   /* samples; x below is a sample less this */
    double *sums;     /* classes x samples: of x */
    double *squares;  /* classes x samples: of x^2 */
    double *products; /* of x[i] x[j] */
    double *class_products;
    size_t value_count;
    double values[];
} sc_class_sums;

/* What sc_class_sums_new() would take. */
double sc_class_sums_bytes(size_t classes, size_t samples, unsigned moments);
/* All zero. At most 256 classes. The caller releases it with free(). */
sc_class_sums *sc_class_sums_new(size_t classes, size_t samples, unsigned moments);
sc_class_sums *sc_class_sums_copy(const sc_class_sums *sums);
void sc_class_sums_clear(sc_class_sums *sums);
double sc_class_sums_rows(const sc_class_sums *sums);

/* Which class each row is in. */
typedef struct {
    const uint8_t *classes; /* of row r: classes[r * stride] */
    size_t stride;
    const uint8_t *rejected; /* one flag a row, or NULL */
} sc_row_classes;

/* Adds the rows that are not rejected. The first row of empty sums becomes their offset. */
void sc_class_sums_add(sc_class_sums *sums, sc_samples rows, sc_row_classes classes);
/* The same, with `baseline` taken from each row. It may be NULL. */
void sc_class_sums_add_less(sc_class_sums *sums, sc_samples rows, const double *baseline,
                            sc_row_classes classes);

/* Adds sums of the same shape, whatever their offset; with a weight of -1, takes them out again. */
void sc_class_sums_merge(sc_class_sums *sums, const sc_class_sums *more, double weight);
/* The same, as if `baseline` had been taken from each row of `more`. It may be NULL. */
void sc_class_sums_merge_less(sc_class_sums *sums, const sc_class_sums *more, const double *baseline,
                              double weight);

/* As stats/separation.h defines them, one value a sample. Both need the squares. */
void sc_class_sums_snr(const sc_class_sums *sums, double *snr);
void sc_class_sums_sost(const sc_class_sums *sums, double *sost);

#endif
