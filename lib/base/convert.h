/* Kernels that read samples of any type. */
#ifndef SC_BASE_CONVERT_H
#define SC_BASE_CONVERT_H

#include "base/isa.h"
#include "base/samples.h"

typedef struct {
    void (*to_f32)(const void *from, sc_dtype type, size_t n, float *to);
    void (*to_f64)(const void *from, sc_dtype type, size_t n, double *to);
    /* Whether none of n samples is NaN or infinite. */
    bool (*all_finite)(const void *from, sc_dtype type, size_t n);
} sc_convert_kernels;

SC_DECLARE_KERNELS(sc_convert);

#endif
