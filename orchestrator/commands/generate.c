#include "orchestrator/generate/generate.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"

static const char *const names[] = {"schema", "man", "bash", "zsh", "fish", NULL};
static void (*const makers[])(void) = {sc_generate_schema, sc_generate_man, sc_generate_bash, sc_generate_zsh,
                                       sc_generate_fish};

static bool generate(const void *flags, sc_words arguments, sc_error *err) {
    (void)flags;
    for (size_t i = 0; names[i]; i++)
        if (sc_same_word(arguments.items[0], names[i])) {
            makers[i]();
            return true;
        }
    SC_SCOPED char *advice = sc_suggest(arguments.items[0], sc_words_of(names));
    return sc_refuse(err, "cannot generate '%s'; %s", arguments.items[0], advice);
}

const sc_command sc_command_generate = {
    .name = "generate",
    .arguments = "schema|man|bash|zsh|fish",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Prints the JSON Schema of pipelines, the man page, or a shell's completions.",
    .run = generate,
};
