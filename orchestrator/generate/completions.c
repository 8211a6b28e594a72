/* Shell completions: commands, flags and the values of choices. Anything else completes as a file. */
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/generate/generate.h"
#include "orchestrator/pipeline/options.h"

#define FOR_EACH_COMMAND(command) for (const sc_command *const *command = sc_commands; *command; command++)
#define FOR_EACH_FLAG(flag, command)                                                                         \
    for (const sc_option *flag = (command)->flags; flag && flag->field; flag = sc_option_next(flag))

static char *choices_of(const sc_option *flag) {
    return flag->type == SC_OPTION_CHOICE ? sc_words_join(sc_words_of(flag->choices), " ") : NULL;
}

/* The body of a `case` on "COMMAND,PREVIOUS WORD,THIS WORD" that sets $offer; bash and zsh read it alike. */
static void print_cases(void) {
    fputs("        ,*) offer='--help --version", stdout);
    FOR_EACH_COMMAND (command)
        printf(" %s", (*command)->name);
    puts("' ;;");
    FOR_EACH_COMMAND (command) {
        FOR_EACH_FLAG (flag, *command) {
            SC_SCOPED char *name = sc_flag_name(flag), *choices = choices_of(flag);
            if (choices)
                printf("        %s,%s,*) offer='%s' ;;\n", (*command)->name, name, choices);
        }
        printf("        %s,*,-*) offer='--help", (*command)->name);
        FOR_EACH_FLAG (flag, *command) {
            SC_SCOPED char *name = sc_flag_name(flag);
            printf(" %s", name);
        }
        puts("' ;;");
    }
}

void sc_generate_bash(void) {
    puts("# bash completion for sidestream\n"
         "_sidestream() {\n"
         "    local offer= command=\n"
         "    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}\n"
         "    case $command,$3,$2 in");
    print_cases();
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$offer\" -- \"$2\")\n"
         "}\n"
         "complete -o default -F _sidestream sidestream");
}

void sc_generate_zsh(void) {
    puts("#compdef sidestream\n"
         "local offer= command=\n"
         "((CURRENT > 2)) && command=$words[2]\n"
         "case $command,$words[CURRENT-1],$words[CURRENT] in");
    print_cases();
    puts("esac\n"
         "if [[ -n $offer ]]; then compadd -- ${=offer}; else _files; fi");
}

static void print_fish_description(const char *text) {
    fputs(" -d '", stdout);
    for (; *text && !(text[0] == '.' && (!text[1] || text[1] == ' ')); text++)
        printf(*text == '\'' || *text == '\\' ? "\\%c" : "%c", *text);
    puts("'");
}

void sc_generate_fish(void) {
    FOR_EACH_COMMAND (command) {
        printf("complete -c sidestream -f -n __fish_use_subcommand -a %s", (*command)->name);
        print_fish_description((*command)->summary);
        FOR_EACH_FLAG (flag, *command) {
            SC_SCOPED char *name = sc_flag_name(flag), *choices = choices_of(flag);
            printf("complete -c sidestream -n '__fish_seen_subcommand_from %s' -l %s", (*command)->name,
                   name + 2);
            if (choices)
                printf(" -x -a '%s'", choices);
            else if (flag->type != SC_OPTION_BOOL && !flag->bare)
                fputs(" -r", stdout);
            print_fish_description(flag->help);
        }
    }
}
