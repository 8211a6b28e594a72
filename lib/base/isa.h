/* Kernels are written once, in a file named *_tmpl.c, which the build compiles per instruction set.
 *
 *     typedef struct { void (*add)(...); } sc_sum_kernels;    in the header
 *     SC_DECLARE_KERNELS(sc_sum);
 *     SC_DEFINE_KERNELS(sc_sum) = {.add = add};               in sum_tmpl.c
 *     SC_KERNELS(sc_sum)->add(...);                           in the caller
 */
#ifndef SC_BASE_ISA_H
#define SC_BASE_ISA_H

#include <stdbool.h>

/* AVX2 includes FMA, F16C, BMI2 and AES-NI; AVX-512 is F, BW, DQ and VL. */
typedef enum { SC_ISA_BASE, SC_ISA_AVX2, SC_ISA_AVX512, SC_ISA_COUNT } sc_isa;

extern const char *const sc_isa_names[SC_ISA_COUNT];

/* The best that this processor has, or the one that SIDESTREAM_ISA names if that is lower. */
sc_isa sc_isa_current(void);
/* Switches every kernel, for tests. False if this processor lacks the set. */
bool sc_isa_use(sc_isa isa);

#define SC_JOIN_(a, b) a##_##b
#define SC_JOIN(a, b) SC_JOIN_(a, b)
#define SC_DECLARE_KERNELS(name) extern const name##_kernels name##_base, name##_avx2, name##_avx512
#define SC_DEFINE_KERNELS(name) const name##_kernels SC_JOIN(name, SC_ISA)
#define SC_KERNELS(name)                                                                                     \
    ((const name##_kernels *[]){&name##_base, &name##_avx2, &name##_avx512}[sc_isa_current()])

#endif
