/* One error convention: return false or NULL and fill an sc_error. Only the top prints or exits. */
#ifndef SC_BASE_ERROR_H
#define SC_BASE_ERROR_H

#include <stdbool.h>

#define SC_PRINTF(format_at) __attribute__((format(printf, format_at, format_at + 1)))

/* The values are the command's exit statuses. */
typedef enum { SC_ERROR_NONE = 0, SC_ERROR_RUN = 1, SC_ERROR_INPUT = 2 } sc_error_kind;

typedef struct {
    sc_error_kind kind;
    bool placed; /* already names the stage where it arose, so sc_wrap() leaves it alone */
    char message[1024];
} sc_error;

void sc_error_set(sc_error *err, sc_error_kind kind, const char *format, ...) SC_PRINTF(3);
void sc_error_prefix(sc_error *err, const char *format, ...) SC_PRINTF(2);

static inline bool sc_false(void) {
    return false;
}

/* All three yield false. They are macros so that the compiler and the linter can see that. */

/* Something went wrong while running: a full disk, a failed fit. */
#define sc_fail(err, ...) (sc_error_set(err, SC_ERROR_RUN, __VA_ARGS__), sc_false())
/* The user's command, pipeline or file is at fault. */
#define sc_refuse(err, ...) (sc_error_set(err, SC_ERROR_INPUT, __VA_ARGS__), sc_false())
/* Puts "context: " before the message and keeps its kind. */
#define sc_wrap(err, ...) (sc_error_prefix(err, __VA_ARGS__), sc_false())

#endif
