#include "orchestrator/pipeline/change.h"

#include "base/memory.h"
#include "orchestrator/pipeline/load.h"

#include <string.h>

static bool is_setting(const char *name) {
    const sc_option *option = sc_pipeline_options;
    while (option->field && !sc_same_word(name, option->field))
        option++;
    return option->field;
}

static sc_yaml *starting_point(sc_yaml *root, const char *path, sc_position at, sc_problems *problems) {
    sc_yaml *stages = sc_yaml_child(root, "stages");
    SC_SCOPED char *first = sc_format("%.*s", (int)strcspn(path, "."), path);
    if (!stages || stages->kind != SC_YAML_MAP || (!strchr(path, '.') && is_setting(first)))
        return root;
    if (sc_yaml_child(stages, first))
        return stages;
    if (!strchr(path, '.') || strcmp(first, "stages") == 0)
        return root;
    sc_words names = {0};
    for (size_t i = 0; i < stages->count; i++)
        *SC_APPEND(names.items, names.count) = stages->items[i]->name;
    SC_SCOPED char *advice = sc_suggest(first, names);
    sc_problem_add(problems, at, "there is no stage '%s'; %s", first, advice);
    free(names.items);
    return NULL;
}

/* The node at the path, made if need be. */
static sc_yaml *reach(sc_yaml *node, char *path, sc_position at, sc_problems *problems) {
    for (size_t depth = 0; node && path; depth++) {
        const char *name = strsep(&path, ".");
        if (node->kind == SC_YAML_SCALAR)
            sc_yaml_replace(node, sc_yaml_new(SC_YAML_MAP, at));
        sc_yaml *child = sc_yaml_child(node, name);
        if (depth == SC_YAML_MAX_DEPTH)
            sc_problem_add(problems, at, "nested more than %d deep", SC_YAML_MAX_DEPTH);
        else if (!child && node->kind == SC_YAML_LIST)
            sc_problem_add(problems, at, "a list of %zu has no item '%s'; they count from 0", node->count,
                           name);
        else if (!child)
            child = sc_yaml_append(node, name, sc_yaml_new(SC_YAML_MAP, at));
        node = depth == SC_YAML_MAX_DEPTH ? NULL : child;
    }
    return node;
}

void sc_pipeline_change(sc_yaml *root, const char *change, sc_problems *problems) {
    const char *equals = strchr(change, '=');
    if (!equals || equals == change) {
        sc_problem_add(problems, (sc_position){"--set"}, "write it as STAGE.OPTION=VALUE");
        return;
    }
    SC_SCOPED char *path = sc_format("%.*s", (int)(equals - change), change);
    sc_position at = {change};
    sc_yaml *value = sc_yaml_parse(equals + 1, strlen(equals + 1), change, false, problems);
    sc_yaml *node = value ? reach(starting_point(root, path, at, problems), path, at, problems) : NULL;
    if (node)
        sc_yaml_replace(node, value);
    else
        sc_yaml_free(value);
}
