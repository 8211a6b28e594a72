/* YAML as a small tree whose nodes know where they came from. */
#ifndef SC_PIPELINE_TREE_H
#define SC_PIPELINE_TREE_H

#include "orchestrator/pipeline/problems.h"

enum { SC_YAML_MAX_BYTES = 1 << 20, SC_YAML_MAX_DEPTH = 16, SC_YAML_MAX_MEMBERS = 1024 };

typedef enum { SC_YAML_SCALAR, SC_YAML_LIST, SC_YAML_MAP } sc_yaml_kind;

/* A node owns its strings and its items. */
struct sc_yaml {
    sc_yaml_kind kind;
    sc_position at;
    char *name; /* in a map */
    sc_position name_at;
    char *text; /* of a scalar */
    sc_yaml **items;
    size_t count;
    void *parsed; /* the items or bytes that an option made of it points to */
    bool quoted;
    bool preset; /* not the user's */
    bool secret;
};

/* NULL after a syntax error. Aliases and repeated names are problems too. `origin` is borrowed; unless it
 * is a file, positions have no line. */
sc_yaml *sc_yaml_parse(const char *text, size_t size, const char *origin, bool is_file,
                       sc_problems *problems);
sc_yaml *sc_yaml_new(sc_yaml_kind kind, sc_position at);
sc_yaml *sc_yaml_scalar(const char *text, sc_position at);
void sc_yaml_free(sc_yaml *node);

/* A map's member by name, or else by sc_same_word(); a list's item by its number. NULL if absent. */
sc_yaml *sc_yaml_child(const sc_yaml *node, const char *name);
/* The same along a dotted path. */
sc_yaml *sc_yaml_find(const sc_yaml *node, const char *path);

/* `null` or `~`, which stands for an option that is not given. */
bool sc_yaml_is_null(const sc_yaml *node);
void sc_yaml_drop_nulls(sc_yaml *node);

/* Takes over `value` as the last item; in a map, under that name. */
sc_yaml *sc_yaml_append(sc_yaml *node, const char *name, sc_yaml *value);
/* Gives `node` the content of `value`, which it takes over. */
void sc_yaml_replace(sc_yaml *node, sc_yaml *value);
void sc_yaml_set_text(char **field, const char *text);

/* Without `secrets`, each is replaced by a word that says so. The caller frees the text. NULL if some
 * text is not UTF-8. */
char *sc_yaml_text(const sc_yaml *node, bool secrets);

#endif
