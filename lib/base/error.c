#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sc_error_set(sc_error *err, sc_error_kind kind, const char *format, ...) {
    sc_error made = {.kind = kind}; /* a copy, since an argument may be the old message */
    va_list args;
    va_start(args, format);
    vsnprintf(made.message, sizeof made.message, format, args);
    va_end(args);
    *err = made;
}

void sc_error_prefix(sc_error *err, const char *format, ...) {
    if (err->placed)
        return;
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    sc_error_set(err, err->kind, "%s: %s", context, err->message);
}
