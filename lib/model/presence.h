/* Which windows of a profile show leakage. A window is quiet only where leakage like that of the others could
 * not have been missed; model/faint.h deals with those. */
#ifndef SC_MODEL_PRESENCE_H
#define SC_MODEL_PRESENCE_H

#include "model/classes.h"

/* In the order in which they serve to fit a model. */
typedef enum {
    SC_WINDOW_USABLE,
    SC_WINDOW_UNVARIED, /* its value hardly changes from trace to trace, so it cannot show leakage */
    SC_WINDOW_QUIET,    /* no clear leakage, neither alone nor with the like of it */
} sc_presence;

/* From each window's sums. All are usable unless one shows plenty of leakage. */
void sc_find_presence(const sc_classes *const *windows, size_t count, sc_presence *presence);

#endif
