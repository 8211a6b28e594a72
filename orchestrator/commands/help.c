/* --help, from the commands' tables. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/options.h"

#include <string.h>

void sc_program_help(FILE *out) {
    fputs("sidestream: side-channel evaluation as a streaming pipeline, from traces to a key rank.\n\n"
          "Usage: sidestream COMMAND [ARGUMENT...] [FLAG...]\n\nCommands:\n",
          out);
    for (const sc_command *const *command = sc_commands; *command; command++) {
        SC_SCOPED char *lead = sc_format("  %-10s", (*command)->name);
        sc_print_wrapped(out, lead, (*command)->summary);
    }
    fputs("\n'sidestream COMMAND --help' describes one, and --version gives the release.\n"
          "Exit status: 0 finished, 1 failed while running, 2 bad usage, pipeline or input file,\n"
          "128 + the signal when interrupted.\n",
          out);
}

static void print_flag(const sc_option *flag) {
    SC_SCOPED char *name = sc_flag_name(flag), *takes = sc_option_takes(flag);
    const char *value = flag->unit ? flag->unit : "VALUE";
    SC_SCOPED char *usage = flag->type == SC_OPTION_BOOL ? sc_format("%s", name)
                            : flag->bare                 ? sc_format("%s [%s]", name, value)
                                                         : sc_format("%s %s", name, value);
    bool with_preset = flag->preset && flag->type != SC_OPTION_BOOL, choice = flag->type == SC_OPTION_CHOICE;
    SC_SCOPED char *text = sc_format("%s%s%s%s%s%s%s", flag->help, choice ? " One of " : "", choice ? takes : "",
                                     choice ? "." : "", with_preset ? " Default: " : "",
                                     with_preset ? flag->preset : "", with_preset ? "." : "");
    SC_SCOPED char *lead = sc_format("  %-22s  ", strlen(usage) > 22 ? "" : usage);
    if (strlen(usage) > 22)
        printf("  %s\n", usage);
    sc_print_wrapped(stdout, lead, text);
}

void sc_command_help(const sc_command *command) {
    printf("Usage: sidestream %s %s%s\n\n", command->name, command->arguments, command->flags ? " [FLAG...]" : "");
    sc_print_wrapped(stdout, "", command->summary);
    if (command->details)
        sc_print_wrapped(stdout, "", command->details);
    if (command->flags)
        puts("\nFlags:");
    for (const sc_option *flag = command->flags; flag && flag->field; flag = sc_option_next(flag))
        print_flag(flag);
}
