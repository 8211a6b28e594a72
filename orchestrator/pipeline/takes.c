/* Says what an option takes, for error messages, --help and the reference alike. */
#include "base/memory.h"
#include "orchestrator/pipeline/options.h"

#include <stdio.h>
#include <string.h>

const sc_option *sc_option_next(const sc_option *option) {
    const sc_option *next = option + 1;
    while (next->field && strcmp(sc_option_name(next), sc_option_name(option)) == 0)
        next++;
    return next;
}

static void write_limits(FILE *out, const sc_option *form) {
    if (form->max != 0)
        fprintf(out, " from %.10g to %.10g", form->min, form->max);
    else if (form->min != 0)
        fprintf(out, " from %.10g", form->min);
}

static void write_form(FILE *out, const sc_option *form) {
    static const char *const one[] = {
        "true or false", "a whole number",       "a number", "text", "a path", "",
        "a key in hex",  "a range [first, end]", ""};
    static const char *const many[] = {
        "true or false", "whole numbers",       "numbers", "names", "paths", "",
        "keys in hex",   "ranges [first, end]", ""};
    fprintf(out, "%s%s", form->list ? "a list of " : "", (form->list ? many : one)[form->type]);
    if (form->type == SC_OPTION_SIZE || form->type == SC_OPTION_REAL)
        write_limits(out, form);
    for (size_t i = 0; form->type == SC_OPTION_CHOICE && form->choices[i]; i++)
        fprintf(out, "%s%s", !i ? "" : form->choices[i + 1] ? ", " : " or ", form->choices[i]);
    if (form->type != SC_OPTION_GROUP)
        return;
    for (const sc_option *member = form->group; member->field; member = sc_option_next(member))
        fprintf(out, "%s%s", member == form->group ? "{" : ", ", sc_option_name(member));
    fputc('}', out);
}

char *sc_option_takes(const sc_option *option) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const sc_option *form = option, *end = sc_option_next(option); form < end; form++) {
        fputs(form == option ? "" : ", or ", out);
        write_form(out, form);
    }
    fclose(out);
    return text;
}
