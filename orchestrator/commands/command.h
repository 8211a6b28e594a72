/* A command is one file in this folder and one line in list.h. */
#ifndef SC_COMMANDS_COMMAND_H
#define SC_COMMANDS_COMMAND_H

#include "orchestrator/pipeline/problems.h"

#include <jansson.h>
#include <stdio.h>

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

/* Table entries for flags that several commands take; `flags` is the struct, with a field of that name. */
#define SC_FLAG_SET(flags)                                                                                   \
    SC_OPT_LIST(SC_OPTION_TEXT, flags, set),                                                                 \
        .unit = "STAGE.OPTION=VALUE",                                                                        \
        .help = "Changes the pipeline: a dotted path and a YAML value. May be repeated."

extern const sc_command *const sc_commands[]; /* ends with NULL */

#define SC_PROGRAM_SUMMARY "side-channel evaluation as a streaming pipeline, from traces to a key rank"
#define SC_EXIT_STATUSES                                                                                     \
    "0 finished, 1 failed while running, 2 bad usage, pipeline or input file, 128 + the signal when "        \
    "interrupted."

/* "--out"; "--out DIR"; the help with choices and default. The caller frees each. */
char *sc_flag_name(const sc_option *flag);
char *sc_flag_usage(const sc_option *flag);
char *sc_flag_help(const sc_option *flag);

/* Reads a command's flags and arguments and runs it, or prints its help. */
bool sc_command_main(const sc_command *command, sc_words words, sc_error *err);

void sc_command_help(const sc_command *command);
void sc_program_help(FILE *out);

/* The flag of the commands that run a pipeline; its default is in page/page.h. */
#define SC_FLAG_SERVE(type)                                                                                  \
    SC_OPT_TEXT(type, serve),                                                                                \
        .bare = SC_DASHBOARD_ADDRESS, .unit = "ADDRESS",                                                     \
        .help = "Shows a live dashboard at PORT or HOST:PORT; by default on a free port of this machine."

/* Writes a result to stdout, as --json promises. */
void sc_print_json(const json_t *result);

#endif
