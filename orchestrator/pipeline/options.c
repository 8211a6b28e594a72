#include "orchestrator/pipeline/options.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/hex.h"
#include "base/memory.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* An option's place among the groups: "windows.length". */
typedef struct {
    sc_option_reader *reader;
    const char *path;
    const sc_option *option;
    bool neutral;
} context;

static bool read_map(sc_option_reader *reader, const char *prefix, bool neutral, sc_yaml *map,
                     const sc_option_target *targets, size_t count);

static bool complain(const context *in, sc_position at, const char *cause) {
    if (in->reader->owner)
        sc_problem_add(in->reader->problems, at, "%s: '%s' %s", in->reader->owner, in->path, cause);
    else
        sc_problem_add(in->reader->problems, at, "%s", cause);
    return false;
}

/* Long runs of hex digits may be a key under the wrong name. */
static bool may_be_key(const char *text) {
    return strlen(text) >= 24 && strspn(text, "0123456789abcdefABCDEFx :,") == strlen(text);
}

static bool wrong_value(const context *in, const sc_yaml *node) {
    SC_SCOPED char *takes = sc_option_takes(in->option);
    SC_SCOPED char *found = node->kind == SC_YAML_MAP    ? sc_format("is a mapping")
                            : node->kind == SC_YAML_LIST ? sc_format("is a list of %zu", node->count)
                            : !*node->text               ? sc_format("has no value")
                            : may_be_key(node->text)     ? sc_format("is a long hex string")
                                                         : sc_format("is '%.60s'", node->text);
    bool only_choice = in->option->type == SC_OPTION_CHOICE && sc_option_next(in->option) == in->option + 1;
    SC_SCOPED char *advice = only_choice && node->text
                                 ? sc_suggest(node->text, sc_words_of(in->option->choices))
                                 : sc_format("give %s", takes);
    SC_SCOPED char *cause = sc_format("%s; %s", found, advice);
    return complain(in, node->at, cause);
}

static int index_of(const char *text, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (sc_same_word(text, words[i]))
            return i;
    return -1;
}

static bool parse_bool(const char *text, bool *value) {
    int index = index_of(text, (const char *[]){"false", "true", "no", "yes", "off", "on", NULL});
    *value = index % 2 == 1;
    return index >= 0;
}

static bool parse_real(const char *text, double *value) {
    SC_SCOPED char *digits = sc_format("%s", text);
    char *end = digits;
    for (const char *c = text; *c; c++)
        if (*c != '_')
            *end++ = *c;
    *end = '\0';
    *value = strtod(digits, &end);
    return end != digits && !*end && isfinite(*value);
}

static bool parse_size(const char *text, size_t *value) {
    if (text && *text && !text[strspn(text, "0123456789")]) {
        errno = 0;
        *value = strtoull(text, NULL, 10);
        return errno == 0;
    }
    double real;
    bool whole = text && parse_real(text, &real) && real >= 0 && real <= 0x1p53 && real == floor(real);
    *value = whole ? (size_t)real : 0;
    return whole;
}

static bool within_limits(const sc_option *form, double value) {
    return form->max != 0 ? value >= form->min && value <= form->max : form->min == 0 || value >= form->min;
}

/* Reads a value of one of the types that need nothing but the node; false if it is not of that type. */
static bool parse_plain(const sc_option *form, const sc_yaml *node, void *value) {
    if (form->type == SC_OPTION_RANGE) {
        sc_range *range = value;
        return node->kind == SC_YAML_LIST && node->count == 2 &&
               parse_size(node->items[0]->text, &range->first) &&
               parse_size(node->items[1]->text, &range->end);
    }
    if (form->type == SC_OPTION_GROUP)
        return node->kind == SC_YAML_MAP;
    if (!node->text || (!*node->text && !node->quoted))
        return false;
    switch (form->type) {
    case SC_OPTION_BOOL:
        return parse_bool(node->text, value);
    case SC_OPTION_SIZE:
        return parse_size(node->text, value) && within_limits(form, (double)*(size_t *)value);
    case SC_OPTION_REAL:
        return parse_real(node->text, value) && within_limits(form, *(double *)value);
    case SC_OPTION_CHOICE:
        return (*(int *)value = index_of(node->text, form->choices)) >= 0;
    default:
        return true;
    }
}

static bool fits(const sc_option *form, const sc_yaml *node) {
    sc_range scratch;
    return parse_plain(form, node, &scratch);
}

static bool read_key(const context *in, sc_yaml *node, sc_bytes *key) {
    sc_error err;
    size_t length = strlen(node->text);
    key->data = node->parsed = SC_NEW(uint8_t, length);
    node->secret = node->quoted = true;
    if (sc_hex_parse(node->text, length, key->data, length, &key->size, &err) &&
        (key->size || sc_refuse(&err, "it is empty")))
        return true;
    SC_SCOPED char *cause = sc_format("is not a key in hex: %s", err.message);
    return complain(in, node->at, cause);
}

static void read_text(const context *in, const sc_option *form, sc_yaml *node, const char **text) {
    if (form->type == SC_OPTION_PATH && in->reader->folder && !strstr(node->text, "://")) {
        SC_SCOPED char *absolute = sc_path_absolute(in->reader->folder, node->text);
        sc_yaml_set_text(&node->text, absolute);
    }
    *text = node->text;
}

static void mix(const context *in, const void *data, size_t size) {
    if (!in->neutral)
        in->reader->hash = sc_checksum(data, size, sc_checksum(in->path, strlen(in->path), in->reader->hash));
}

static bool read_value(const context *in, const sc_option *form, sc_yaml *node, void *value) {
    if (!parse_plain(form, node, value))
        return wrong_value(in, node);
    sc_bytes hashed = {value, form->size};
    if (form->type == SC_OPTION_GROUP) {
        SC_SCOPED char *prefix = sc_format("%s.", in->path);
        return read_map(in->reader, prefix, in->neutral, node, &(sc_option_target){form->group, value}, 1);
    }
    if (form->type == SC_OPTION_KEY) {
        if (!read_key(in, node, value))
            return false;
        hashed = *(sc_bytes *)value;
    } else if (form->type == SC_OPTION_TEXT || form->type == SC_OPTION_PATH) {
        read_text(in, form, node, value);
        hashed = (sc_bytes){(uint8_t *)node->text, strlen(node->text)};
    } else if (form->type == SC_OPTION_CHOICE) {
        sc_yaml_set_text(&node->text, form->choices[*(int *)value]);
        hashed = (sc_bytes){(uint8_t *)node->text, strlen(node->text)};
    } else if (form->type == SC_OPTION_RANGE && ((sc_range *)value)->first >= ((sc_range *)value)->end) {
        return complain(in, node->at,
                        "is empty; a range [first, end] leaves out its end, so make that larger");
    }
    mix(in, hashed.data, hashed.size);
    return true;
}

static bool read_list(const context *in, const sc_option *form, sc_yaml *node, void *field) {
    bool lone = fits(form, node);
    if (!lone && node->kind != SC_YAML_LIST)
        return wrong_value(in, node);
    SC_LIST(char) list = {.count = lone ? 1 : node->count};
    list.items = node->parsed = sc_alloc(list.count, form->size);
    bool ok = true;
    for (size_t i = 0; i < list.count; i++) {
        mix(in, &i, sizeof i); /* so that `pois: [3]` is not `pois: 3`, and groups do not run together */
        ok &= read_value(in, form, lone ? node : node->items[i], list.items + i * form->size);
    }
    list.count *= ok;
    memcpy(field, &list, sizeof list);
    return ok;
}

/* A form that takes the node as it is comes before a list that would take it as its one item. */
static const sc_option *choose_form(const sc_option *option, const sc_yaml *node) {
    const sc_option *list = NULL;
    for (const sc_option *form = option, *end = sc_option_next(option); form < end; form++) {
        if (!form->list && fits(form, node))
            return form;
        if (form->list && !list && (node->kind == SC_YAML_LIST || fits(form, node)))
            list = form;
    }
    return list ? list : option;
}

static void mark_unset(const sc_option *table, char *values) {
    for (const sc_option *form = table; form->field; form++) {
        if (form->list)
            continue;
        if (form->type == SC_OPTION_CHOICE)
            *(int *)(values + form->offset) = -1;
        else if (form->type == SC_OPTION_REAL)
            *(double *)(values + form->offset) = NAN;
        else if (form->type == SC_OPTION_GROUP)
            mark_unset(form->group, values + form->offset);
    }
}

static void mark_preset(sc_yaml *node, sc_position at) {
    node->preset = true;
    node->at = node->name_at = at;
    for (size_t i = 0; i < node->count; i++)
        mark_preset(node->items[i], at);
}

/* Writing a preset out changes nothing, so that the pipeline in a run's folder is valid too. */
static bool says_only(const sc_yaml *node, const char *preset) {
    if (node->kind == SC_YAML_MAP) {
        size_t presets = 0;
        for (size_t i = 0; i < node->count; i++)
            presets += node->items[i]->preset;
        return presets == node->count;
    }
    if (node->text)
        return strcmp(node->text, preset) == 0;
    SC_SCOPED char *text = sc_yaml_text(node, true), *line = sc_format("%s\n", preset);
    return text && strcmp(text, line) == 0;
}

static bool read_option(const context *in, sc_yaml *map, char *values) {
    const sc_option *option = in->option;
    sc_yaml *node = sc_yaml_child(map, sc_option_name(option));
    if ((!node || sc_yaml_is_null(node)) && option->preset) {
        sc_yaml *preset =
            sc_yaml_parse(option->preset, strlen(option->preset), "", false, in->reader->problems);
        mark_preset(preset, map->name_at);
        if (node)
            sc_yaml_replace(node, preset);
        else
            node = sc_yaml_append(map, sc_option_name(option), preset);
    }
    if (!node || sc_yaml_is_null(node)) {
        if (!option->required)
            return true;
        SC_SCOPED char *takes = sc_option_takes(option);
        SC_SCOPED char *cause = in->reader->owner ? sc_format("is missing; give %s", takes)
                                                  : sc_format("--%s is missing; give %s", in->path, takes);
        return complain(in, map->name_at, cause);
    }
    sc_yaml_set_text(&node->name, sc_option_name(option));
    const sc_option *form = choose_form(option, node);
    uint64_t hash = in->reader->hash;
    bool ok = (form->list ? read_list : read_value)(in, form, node, values + form->offset);
    node->preset |= option->preset && says_only(node, option->preset);
    if (node->preset) /* so that an option added by a later release leaves stored work valid */
        in->reader->hash = hash;
    return ok;
}

static bool check_names(sc_option_reader *reader, const char *prefix, const sc_yaml *map, sc_words known) {
    size_t before = reader->problems->count;
    for (size_t i = 0; i < map->count; i++) {
        const sc_yaml *member = map->items[i];
        size_t at = 0;
        while (at < known.count && !sc_same_word(member->name, known.items[at]))
            at++;
        if (at == known.count) {
            SC_SCOPED char *advice = sc_suggest(member->name, known);
            /* `key:00ff...` without its space reads as one long name. */
            int shown = (int)SC_MIN(strcspn(member->name, ":= "), 40);
            sc_problem_add(reader->problems, member->name_at, "%s has no option '%s%.*s'; %s", reader->owner,
                           prefix, shown, member->name,
                           member->name[shown] ? "write each option as 'name: value'" : advice);
        } else if (sc_yaml_child(map, known.items[at]) != member) {
            sc_problem_add(reader->problems, member->name_at, "%s: '%s%s' is given twice; remove one",
                           reader->owner, prefix, known.items[at]);
        }
    }
    return reader->problems->count == before;
}

static bool read_map(sc_option_reader *reader, const char *prefix, bool neutral, sc_yaml *map,
                     const sc_option_target *targets, size_t count) {
    sc_words known = {0};
    if (reader->ignored && !*prefix)
        *SC_APPEND(known.items, known.count) = reader->ignored;
    for (size_t i = 0; i < count; i++)
        for (const sc_option *option = targets[i].table; option && option->field;
             option = sc_option_next(option))
            *SC_APPEND(known.items, known.count) = sc_option_name(option);
    bool ok = check_names(reader, prefix, map, known);
    free(known.items);

    for (size_t i = 0; i < count; i++) {
        if (!targets[i].table)
            continue;
        mark_unset(targets[i].table, targets[i].values);
        for (const sc_option *option = targets[i].table; option->field; option = sc_option_next(option)) {
            SC_SCOPED char *path = sc_format("%s%s", prefix, sc_option_name(option));
            ok &= read_option(&(context){reader, path, option, neutral || option->neutral}, map,
                              targets[i].values);
        }
    }
    return ok;
}

bool sc_options_read(sc_option_reader *reader, sc_yaml *map, const sc_option_target *targets, size_t count) {
    return read_map(reader, "", false, map, targets, count);
}
