/* FFTW's plans for real doubles, which are kept, since making one takes longer than using it. */
#ifndef SC_BASE_FOURIER_H
#define SC_BASE_FOURIER_H

#include <fftw3.h>

/* For fftw_execute_dft_r2c() and _c2r(), between two arrays from SC_NEW_ALIGNED(). */
typedef struct {
    size_t length;
    fftw_plan forward, backward;
} sc_fourier;

/* Safe from any thread. */
sc_fourier sc_fourier_plans(size_t length);

#endif
