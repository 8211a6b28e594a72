#include "base/isa.h"

#include <stdlib.h>
#include <string.h>

const char *const sc_isa_names[SC_ISA_COUNT] = {"base", "avx2", "avx512"};

static sc_isa current;

static sc_isa best_supported(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
        __builtin_cpu_supports("aes")) {
        bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
        return wide ? SC_ISA_AVX512 : SC_ISA_AVX2;
    }
#endif
    return SC_ISA_BASE;
}

__attribute__((constructor)) static void choose(void) {
    const char *wanted = getenv("SIDESTREAM_ISA");
    current = best_supported();
    for (sc_isa isa = 0; wanted && isa < SC_ISA_COUNT; isa++)
        if (strcmp(wanted, sc_isa_names[isa]) == 0)
            sc_isa_use(isa);
}

sc_isa sc_isa_current(void) {
    return current;
}

bool sc_isa_use(sc_isa isa) {
    if (isa > best_supported())
        return false;
    current = isa;
    return true;
}
