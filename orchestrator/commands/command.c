/* The command line. Flags become a YAML mapping, so they are read and checked as a stage's options are. */
#include "orchestrator/commands/command.h"

#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/pipeline/options.h"

#include <string.h>

#define SC_COMMAND(name) extern const sc_command sc_command_##name;
#include "orchestrator/commands/list.h"
#undef SC_COMMAND

#define SC_COMMAND(name) &sc_command_##name,
const sc_command *const sc_commands[] = {
#include "orchestrator/commands/list.h"
    NULL};

void sc_print_json(const json_t *result) {
    json_dumpf(result, stdout, SC_JSON_STYLE);
    putchar('\n');
}

char *sc_flag_name(const sc_option *flag) {
    char *name = sc_format("--%s", sc_option_name(flag));
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

typedef struct {
    const sc_command *command;
    sc_words rest, arguments;
    sc_yaml *flags;
} line;

static const sc_option *find_flag(const sc_command *command, const char *name, sc_error *err) {
    const sc_option *found = NULL;
    sc_words names = {0};
    for (const sc_option *flag = command->flags; flag && flag->field; flag = sc_option_next(flag))
        if (sc_same_word(name, *SC_APPEND(names.items, names.count) = sc_flag_name(flag)))
            found = flag;
    SC_SCOPED char *advice = sc_suggest(name, names);
    if (!found)
        sc_refuse(err, "%s has no flag %s; %s", command->name, name, advice);
    while (names.count)
        free((char *)names.items[--names.count]);
    free(names.items);
    return found;
}

static const char *take_word(line *in) {
    in->rest.count--;
    return *in->rest.items++;
}

/* A value that may be left out is not taken from a flag, nor from the last word that an argument needs. */
static const char *take_value(line *in, const sc_option *flag) {
    if (flag->type == SC_OPTION_BOOL)
        return "true";
    size_t plain_words = 0;
    for (size_t i = 0; i < in->rest.count && in->rest.items[i][0] != '-'; i++)
        plain_words++;
    if (flag->bare && (!plain_words || in->arguments.count + plain_words <= in->command->min_arguments))
        return flag->bare;
    return in->rest.count ? take_word(in) : NULL;
}

static bool read_flag(line *in, const char *word, sc_error *err) {
    const char *equals = strchr(word, '=');
    char *name = sc_format("%.*s", (int)strcspn(word, "="), word); /* kept, as the value's position */
    const sc_option *flag = find_flag(in->command, name, err);
    if (!flag)
        return false;
    const char *value = equals ? equals + 1 : take_value(in, flag);
    if (!value)
        return sc_refuse(err, "%s needs a value", name);
    sc_yaml *scalar = sc_yaml_scalar(value, (sc_position){name});
    sc_yaml *earlier = sc_yaml_child(in->flags, sc_option_name(flag));
    scalar->quoted = *value;
    if (flag->list)
        sc_yaml_append(
            earlier ? earlier
                    : sc_yaml_append(in->flags, sc_option_name(flag), sc_yaml_new(SC_YAML_LIST, scalar->at)),
            NULL, scalar);
    else if (earlier)
        sc_yaml_replace(earlier, scalar);
    else
        sc_yaml_append(in->flags, sc_option_name(flag), scalar);
    return true;
}

bool sc_command_main(const sc_command *command, sc_words words, sc_error *err) {
    line in = {command, words, .flags = sc_yaml_new(SC_YAML_MAP, (sc_position){"sidestream"})};
    for (bool flags_ended = false; in.rest.count;) {
        const char *word = take_word(&in);
        if (flags_ended || word[0] != '-' || !word[1]) {
            *SC_APPEND(in.arguments.items, in.arguments.count) = word;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            sc_command_help(command);
            return true;
        } else if (!(flags_ended = strcmp(word, "--") == 0) && !read_flag(&in, word, err)) {
            return false;
        }
    }
    if (in.arguments.count < command->min_arguments || in.arguments.count > command->max_arguments)
        return sc_refuse(err, "usage: sidestream %s %s; --help says more", command->name, command->arguments);

    sc_problems problems = {0};
    sc_option_target target = {command->flags, sc_alloc(1, command->flags_size)};
    if (sc_options_read(&(sc_option_reader){&problems}, in.flags, &target, 1))
        return command->run(target.values, in.arguments, err);
    sc_problems_print(&problems);
    return sc_refuse(err, "%s", "");
}
