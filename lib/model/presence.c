#include "model/presence.h"

#include "base/memory.h"
#include "model/points.h"

enum { PLENTY = 5 /* times the clarity that can be detected */ };

static bool quiet_ones_leak_together(const sc_classes *const *windows, size_t count,
                                     const sc_presence *presence) {
    SC_SCOPED sc_class_sums *merged = NULL;
    for (size_t w = 0; w < count; w++)
        if (presence[w] == SC_WINDOW_QUIET && merged)
            sc_class_sums_merge(merged, windows[w]->sums, 1);
        else if (presence[w] == SC_WINDOW_QUIET)
            merged = sc_class_sums_copy(windows[w]->sums);
    SC_SCOPED sc_classes *together = merged ? sc_classes_new(merged) : NULL;
    return together && sc_points_clarity(together) > 1;
}

void sc_find_presence(const sc_classes *const *windows, size_t count, sc_presence *presence) {
    bool plenty = false, faint = false;
    for (size_t w = 0; w < count; w++) {
        double clarity = sc_points_clarity(windows[w]);
        presence[w] = clarity > 1                         ? SC_WINDOW_USABLE
                      : sc_classes_vary(windows[w]->sums) ? SC_WINDOW_QUIET
                                                          : SC_WINDOW_UNVARIED;
        plenty |= clarity > PLENTY;
        faint |= clarity > 1 && clarity <= PLENTY;
    }
    /* Where some leakage is faint, or shows only in several windows together, more may be hidden. */
    faint = plenty && (faint || quiet_ones_leak_together(windows, count, presence));
    for (size_t w = 0; w < count; w++)
        if (!plenty || (faint && presence[w] == SC_WINDOW_QUIET))
            presence[w] = SC_WINDOW_USABLE;
}
