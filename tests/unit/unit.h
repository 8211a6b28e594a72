/* What every unit test includes. */
#ifndef SC_TESTS_UNIT_H
#define SC_TESTS_UNIT_H

#include "base/error.h"
#include "base/isa.h"
#include "base/memory.h"
#include "base/random.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static inline double sc_random_normal(sc_random *random) {
    double radius = sqrt(-2 * log(1 - sc_random_unit(random)));
    return radius * cos(2 * M_PI * sc_random_unit(random));
}

/* Runs the statement after it once for each instruction set that this processor has, ending on the best. */
#define FOR_EACH_ISA() for (sc_isa isa = SC_ISA_BASE; isa < SC_ISA_COUNT && sc_isa_use(isa); isa++)

#define assert_ok(call, err)                                                                                 \
    do {                                                                                                     \
        if (!(call)) {                                                                                       \
            fail_msg("%s", (err).message);                                                                   \
            abort(); /* not reached; tells the linter so */                                                  \
        }                                                                                                    \
    } while (0)

#define assert_refused(call, err, words)                                                                     \
    do {                                                                                                     \
        assert_false(call);                                                                                  \
        if (!strstr((err).message, words))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", (err).message, words);                                           \
    } while (0)

#define assert_near(got, want, tolerance)                                                                    \
    do {                                                                                                     \
        double got_ = (got), want_ = (want);                                                                 \
        if (!(fabs(got_ - want_) <= (tolerance)))                                                            \
            fail_msg("%s is %.12g, not %.12g", #got, got_, want_);                                           \
    } while (0)

#endif
