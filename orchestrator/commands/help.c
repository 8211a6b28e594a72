/* --help, from the commands' tables. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/options.h"

#include <string.h>

void sc_program_help(FILE *out) {
    fputs("sidestream: " SC_PROGRAM_SUMMARY
          ".\n\nUsage: sidestream COMMAND [ARGUMENT...] [FLAG...]\n\nCommands:\n",
          out);
    for (const sc_command *const *command = sc_commands; *command; command++) {
        SC_SCOPED char *lead = sc_format("  %-10s", (*command)->name);
        sc_print_wrapped(out, lead, (*command)->summary);
    }
    fputs("\n'sidestream COMMAND --help' describes one, and --version gives the release.\n", out);
    sc_print_wrapped(out, "Exit status: ", SC_EXIT_STATUSES);
}

char *sc_flag_usage(const sc_option *flag) {
    SC_SCOPED char *name = sc_flag_name(flag);
    if (flag->type == SC_OPTION_BOOL)
        return sc_format("%s", name);
    return sc_format(flag->bare ? "%s [%s]" : "%s %s", name, flag->unit ? flag->unit : "VALUE");
}

char *sc_flag_help(const sc_option *flag) {
    SC_SCOPED char *takes = sc_option_takes(flag);
    SC_SCOPED char *choices = flag->type == SC_OPTION_CHOICE ? sc_format(" One of %s.", takes) : NULL;
    SC_SCOPED char *preset =
        flag->preset && flag->type != SC_OPTION_BOOL ? sc_format(" Default: %s.", flag->preset) : NULL;
    return sc_format("%s%s%s", flag->help, choices ? choices : "", preset ? preset : "");
}

static void print_flag(const sc_option *flag) {
    enum { WIDTH = 22 };
    SC_SCOPED char *usage = sc_flag_usage(flag), *help = sc_flag_help(flag);
    SC_SCOPED char *lead = sc_format("  %-*s  ", WIDTH, strlen(usage) > WIDTH ? "" : usage);
    if (strlen(usage) > WIDTH)
        printf("  %s\n", usage);
    sc_print_wrapped(stdout, lead, help);
}

void sc_command_help(const sc_command *command) {
    printf("Usage: sidestream %s %s%s\n\n", command->name, command->arguments,
           command->flags ? " [FLAG...]" : "");
    sc_print_wrapped(stdout, "", command->summary);
    if (command->details)
        sc_print_wrapped(stdout, "", command->details);
    if (command->flags)
        puts("\nFlags:");
    for (const sc_option *flag = command->flags; flag && flag->field; flag = sc_option_next(flag))
        print_flag(flag);
}
