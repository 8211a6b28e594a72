/* The option reference, for the terminal or as docs/reference.md. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/graph.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/options.h"

typedef struct {
    bool markdown;
} stages_flags;

static const sc_option flag_table[] = {
    {SC_OPT_BOOL(stages_flags, markdown),
     .help = "Prints the reference of every type as one page of Markdown."},
    {0},
};

static void print_cell(const char *text) {
    for (putchar(' '); *text; text++)
        printf(*text == '|' || *text == '<' || *text == '*' ? "\\%c" : "%c", *text == '\n' ? ' ' : *text);
    fputs(" |", stdout);
}

static void print_option(const sc_option *option, const char *name, bool markdown) {
    SC_SCOPED char *forms = sc_option_takes(option);
    SC_SCOPED char *takes = option->unit ? sc_format("%s (%s)", forms, option->unit) : sc_format("%s", forms);
    if (markdown) {
        printf("| `%s` |", name);
        print_cell(takes);
        printf(option->preset ? " `%s` |" : " %s |", option->preset     ? option->preset
                                                     : option->required ? "required"
                                                                        : "");
        print_cell(option->help ? option->help : "");
        putchar('\n');
        return;
    }
    SC_SCOPED char *head = sc_format("%s: %s%s%s", name, takes,
                                     option->preset     ? "; default "
                                     : option->required ? "; required"
                                                        : "",
                                     option->preset ? option->preset : "");
    sc_print_wrapped(stdout, "  ", head);
    sc_print_wrapped(stdout, "      ", option->help);
}

static void print_options(const sc_option *table, const char *prefix, bool markdown) {
    if (markdown && !*prefix && table && table->field)
        puts("\n| Option | Takes | Default | Meaning |\n| --- | --- | --- | --- |");
    for (const sc_option *option = table; option && option->field; option = sc_option_next(option)) {
        SC_SCOPED char *name = sc_format("%s%s", prefix, sc_option_name(option));
        print_option(option, name, markdown);
        for (const sc_option *form = option; form < sc_option_next(option); form++) {
            SC_SCOPED char *inner = sc_format(form->list ? "%s.N." : "%s.", name);
            print_options(form->group, inner, markdown);
        }
    }
}

static void print_section(const char *title, const char *text, const sc_option *table, bool markdown) {
    printf(markdown ? "\n## %s\n\n" : "\n%s\n", title);
    if (markdown)
        puts(text);
    else
        sc_print_wrapped(stdout, "", text);
    print_options(table, "", markdown);
}

static void print_type(const sc_stage_def *def, bool markdown) {
    SC_SCOPED char *takes = sc_kinds_text(def->accepts), *gives = sc_kinds_text(def->produces);
    SC_SCOPED char *text = sc_format("%s Takes %s; gives %s.%s", def->summary, takes, gives,
                                     def->replicable ? " Can have replicas." : "");
    print_section(def->name, text, def->options, markdown);
}

static void print_shared(bool markdown) {
    print_section("The pipeline",
                  "These stand beside `stages:`, which maps each stage's name to its options.",
                  sc_pipeline_options, markdown);
    print_section("Every stage", "Every stage takes these.", sc_common_options, markdown);
    print_section("Every source", "Stages that bring traces in take these too.", sc_source_options, markdown);
}

static void print_page(void) {
    puts("# Pipeline reference\n\n"
         "`sidestream stages --markdown` makes this page from the tables that check a pipeline;\n"
         "`make docs` updates it. [Pipelines](pipelines.md) explains the file as a whole.");
    print_shared(true);
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++)
        print_type(*def, true);
}

static void print_overview(void) {
    puts("Stage types ('sidestream stages TYPE' gives the options of one)");
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++) {
        SC_SCOPED char *lead = sc_format("  %-13s", (*def)->name);
        sc_print_wrapped(stdout, lead, (*def)->summary);
    }
    print_shared(false);
}

static bool stages(const void *values, sc_words arguments, sc_error *err) {
    const stages_flags *flags = values;
    if (!arguments.count) {
        (flags->markdown ? print_page : print_overview)();
        return true;
    }
    SC_SCOPED char *advice = NULL;
    const sc_stage_def *def = sc_stage_def_find(arguments.items[0], &advice);
    if (!def)
        return sc_refuse(err, "there is no stage type '%s'; %s", arguments.items[0], advice);
    print_type(def, flags->markdown);
    if (def->read && !flags->markdown)
        print_options(sc_source_options, "", false);
    return true;
}

const sc_command sc_command_stages = {
    .name = "stages",
    .arguments = "[TYPE]",
    .max_arguments = 1,
    .summary = "Lists the stage types, or the options of one.",
    .flags = flag_table,
    .flags_size = sizeof(stages_flags),
    .run = stages,
};
