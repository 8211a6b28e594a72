#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/generate/generate.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/options.h"

static void print_text(const char *text) {
    fputs("\\&", stdout); /* so that a leading dot or quote is no request */
    for (; text && *text; text++) {
        if (*text == '\n')
            fputs("\n.br\n\\&", stdout);
        else if (*text == '-' || *text == '\\' || *text == '\'')
            fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_item(const char *term, const char *text) {
    puts(".TP\n.B");
    print_text(term);
    print_text(text);
}

static void print_command(const sc_command *command) {
    printf(".SS \"%s %s\"\n", command->name, command->arguments);
    print_text(command->summary);
    if (command->details)
        print_text(command->details);
    for (const sc_option *flag = command->flags; flag && flag->field; flag = sc_option_next(flag)) {
        SC_SCOPED char *usage = sc_flag_usage(flag), *help = sc_flag_help(flag);
        print_item(usage, help);
    }
}

void sc_generate_man(void) {
    puts(".TH SIDESTREAM 1 \"\" \"sidestream " SC_VERSION "\"\n.ad l\n"
         ".SH NAME\nsidestream \\- " SC_PROGRAM_SUMMARY "\n"
         ".SH SYNOPSIS\n.B sidestream\n.IR COMMAND \" [\" ARGUMENT \"...] [\" FLAG ...]\n"
         ".SH DESCRIPTION\n"
         "Aligns power or EM traces, profiles their leakage, attacks the key and estimates its rank.\n"
         "A pipeline is a YAML file of stages, each of which runs as a process.\n"
         ".B sidestream init\nwrites one to start from.\n.SH COMMANDS");
    for (const sc_command *const *command = sc_commands; *command; command++)
        print_command(*command);
    puts(".SH STAGE TYPES\n.BI \"sidestream stages \" TYPE\nlists the options of each.");
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++)
        print_item((*def)->name, (*def)->summary);
    puts(".SH ENVIRONMENT");
    print_item("SIDESTREAM_ISA", "base, avx2 or avx512: the widest instruction set that kernels may use.");
    print_item("SIDESTREAM_COMMIT_SECONDS",
               "A fixed time between checkpoints, in place of the automatic one.");
    puts(".SH EXIT STATUS");
    print_text(SC_EXIT_STATUSES);
    puts(".SH SEE ALSO\nThe manual, in\n.IR share/doc/sidestream .");
}
