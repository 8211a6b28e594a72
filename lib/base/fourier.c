#include "base/fourier.h"

#include "base/memory.h"

#include <pthread.h>

sc_fourier sc_fourier_plans(size_t length) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static sc_fourier *known;
    static size_t count;
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (at < count && known[at].length != length)
        at++;
    if (at == count) {
        SC_SCOPED double *bins = SC_NEW_ALIGNED(double, length);
        SC_SCOPED fftw_complex *spectrum = SC_NEW_ALIGNED(fftw_complex, length / 2 + 1);
        *SC_APPEND(known, count) =
            (sc_fourier){length, fftw_plan_dft_r2c_1d((int)length, bins, spectrum, FFTW_ESTIMATE),
                         fftw_plan_dft_c2r_1d((int)length, spectrum, bins, FFTW_ESTIMATE)};
    }
    sc_fourier found = known[at];
    pthread_mutex_unlock(&lock);
    return found;
}
