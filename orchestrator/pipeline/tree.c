#include "orchestrator/pipeline/tree.h"

#include "base/memory.h"

#include <string.h>

sc_yaml *sc_yaml_new(sc_yaml_kind kind, sc_position at) {
    sc_yaml *node = SC_NEW(sc_yaml, 1);
    *node = (sc_yaml){.kind = kind, .at = at, .name_at = at};
    return node;
}

sc_yaml *sc_yaml_scalar(const char *text, sc_position at) {
    sc_yaml *node = sc_yaml_new(SC_YAML_SCALAR, at);
    sc_yaml_set_text(&node->text, text);
    return node;
}

void sc_yaml_free(sc_yaml *node) {
    if (!node)
        return;
    for (size_t i = 0; i < node->count; i++)
        sc_yaml_free(node->items[i]);
    free(node->items);
    free(node->name);
    free(node->text);
    free(node->parsed);
    free(node);
}

void sc_yaml_set_text(char **field, const char *text) {
    char *copy = text ? sc_format("%s", text) : NULL;
    free(*field);
    *field = copy;
}

sc_yaml *sc_yaml_child(const sc_yaml *node, const char *name) {
    if (node && node->kind == SC_YAML_LIST) {
        char *end;
        size_t index = strtoul(name, &end, 10);
        return *name && !*end && index < node->count ? node->items[index] : NULL;
    }
    sc_yaml *alike = NULL;
    for (size_t i = 0; node && i < node->count; i++) {
        if (strcmp(node->items[i]->name, name) == 0)
            return node->items[i];
        if (!alike && sc_same_word(node->items[i]->name, name))
            alike = node->items[i];
    }
    return alike;
}

sc_yaml *sc_yaml_find(const sc_yaml *node, const char *path) {
    SC_SCOPED char *copy = sc_format("%s", path);
    for (char *rest = copy; node && rest;)
        node = sc_yaml_child(node, strsep(&rest, "."));
    return (sc_yaml *)node;
}

bool sc_yaml_is_null(const sc_yaml *node) {
    return node->text && !node->quoted && (sc_same_word(node->text, "null") || sc_same_word(node->text, "~"));
}

void sc_yaml_drop_nulls(sc_yaml *node) {
    size_t kept = 0;
    for (size_t i = 0; i < node->count; i++) {
        if (sc_yaml_is_null(node->items[i]))
            sc_yaml_free(node->items[i]);
        else
            node->items[kept++] = node->items[i];
    }
    node->count = kept;
}

sc_yaml *sc_yaml_append(sc_yaml *node, const char *name, sc_yaml *value) {
    sc_yaml_set_text(&value->name, name);
    return *SC_APPEND(node->items, node->count) = value;
}

void sc_yaml_replace(sc_yaml *node, sc_yaml *value) {
    sc_yaml old = *node;
    free(value->name);
    *node = *value;
    node->name = old.name;
    node->name_at = old.name_at;
    *value = old;
    value->name = NULL;
    sc_yaml_free(value);
}
