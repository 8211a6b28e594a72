/* The numbers of attack traces at which results are reported: 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, ... */
#ifndef SC_ATTACK_LADDER_H
#define SC_ATTACK_LADDER_H

#include <stddef.h>

/* The first rung above `traces`. */
static inline size_t sc_attack_rung(size_t traces) {
    static const size_t tenths[] = {10, 15, 20, 30, 50, 70};
    for (size_t decade = 1;; decade *= 10)
        for (size_t i = 0; i < sizeof tenths / sizeof *tenths; i++)
            if (decade * tenths[i] / 10 > traces)
                return decade * tenths[i] / 10;
}

#endif
