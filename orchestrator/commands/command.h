/* A command is one file in this folder and one line in list.h. */
#ifndef SC_COMMANDS_COMMAND_H
#define SC_COMMANDS_COMMAND_H

#include "orchestrator/pipeline/problems.h"

#include <jansson.h>

typedef struct {
    const char *name;
    const char *arguments; /* for the usage line: "PROFILING [ATTACK...]" */
    size_t min_arguments, max_arguments;
    const char *summary; /* one line */
    const char *details; /* for --help and the man page; may be NULL */

    /* Field `min_gain` is the flag --min-gain. A bool takes no value; a list's flag may be repeated. */
    const sc_option *flags;
    size_t flags_size;

    /* On failure main() prints the message, unless it is empty, and exits with its kind. */
    bool (*run)(const void *flags, sc_words arguments, sc_error *err);
} sc_command;

extern const sc_command *const sc_commands[]; /* ends with NULL */

/* Writes a result to stdout, as --json promises. */
void sc_print_json(const json_t *result);

#endif
