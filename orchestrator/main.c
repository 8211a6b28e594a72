#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/process.h"

#include <errno.h>
#include <string.h>

static const sc_command *find_command(const char *name, sc_error *err) {
    sc_words names = {0};
    const sc_command *found = NULL;
    for (const sc_command *const *command = sc_commands; *command; command++) {
        *SC_APPEND(names.items, names.count) = (*command)->name;
        found = strcmp(name, (*command)->name) == 0 ? *command : found;
    }
    SC_SCOPED char *advice = sc_suggest(name, names);
    free(names.items);
    if (!found)
        sc_refuse(err, "there is no command '%s'; %s", name, advice);
    return found;
}

static bool dispatch(sc_words words, sc_error *err) {
    if (!words.count) {
        sc_program_help(stderr);
        return sc_refuse(err, "%s", "");
    }
    const char *first = words.items[0];
    bool help = strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0;
    if (strcmp(first, "--version") == 0) {
        puts("sidestream " SC_VERSION);
        return true;
    }
    if (help && words.count == 1) {
        sc_program_help(stdout);
        return true;
    }
    const sc_command *command = find_command(words.items[help], err);
    if (command && help)
        sc_command_help(command);
    return command && (help || sc_command_main(command, (sc_words){words.items + 1, words.count - 1}, err));
}

int main(int argc, const char **argv) {
    sc_process_prepare();
    sc_error err = {0};
    if (dispatch((sc_words){argv + 1, (size_t)argc - 1}, &err) &&
        (fflush(stdout) == 0 || sc_fail(&err, "cannot write the output: %s", strerror(errno))))
        return 0;
    if (*err.message)
        fprintf(stderr, "sidestream: %s\n", err.message);
    return err.kind ? (int)err.kind : SC_ERROR_RUN;
}
