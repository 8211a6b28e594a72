/* Builds the tree from libyaml's events, which is what lets it bound the depth and refuse aliases. */
#include "base/memory.h"
#include "orchestrator/pipeline/tree.h"

#include <string.h>
#include <yaml.h>

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text, *origin;
    size_t size;
    bool is_file;
    sc_problems *problems;
} reader;

static sc_position position_of(const reader *in, yaml_mark_t mark) {
    return (sc_position){in->origin, in->is_file ? mark.line + 1 : 0, mark.column + 1};
}

static void report_syntax(reader *in) {
    const yaml_parser_t *parser = &in->parser;
    yaml_mark_t mark = parser->problem_mark;
    const char *advice = "check the indentation, and put text with ':', '#' or '\\' in single quotes";
    if (parser->error == YAML_READER_ERROR) {
        mark = (yaml_mark_t){0};
        for (size_t i = 0; i < SC_MIN(parser->problem_offset, in->size); i++) {
            mark.line += in->text[i] == '\n';
            mark.column = in->text[i] == '\n' ? 0 : mark.column + 1;
        }
        advice = "save the file as UTF-8 text";
    } else if (parser->unread && *parser->buffer.pointer == '\t') {
        advice = "YAML is indented with spaces, not tabs";
    }
    sc_problem_add(in->problems, position_of(in, mark), "not valid YAML: %s%s%s; %s", parser->problem,
                   parser->context ? " " : "", parser->context ? parser->context : "", advice);
}

static bool advance(reader *in) {
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event))
        return true;
    report_syntax(in);
    return false;
}

static sc_yaml *read_node(reader *in, size_t depth);

static bool read_member(reader *in, sc_yaml *map, size_t depth) {
    sc_yaml *key = read_node(in, depth);
    sc_yaml *value = key && advance(in) ? read_node(in, depth) : NULL;
    bool read = value, fits = map->count < SC_YAML_MAX_MEMBERS;
    const sc_yaml *earlier = read && key->text ? sc_yaml_child(map, key->text) : NULL;
    if (read && !fits) {
        sc_problem_add(in->problems, key->at, "more than %d names in one mapping", SC_YAML_MAX_MEMBERS);
    } else if (read && !key->text) {
        sc_problem_add(in->problems, key->at, "a name must be plain text");
    } else if (earlier && strcmp(earlier->name, key->text) == 0) {
        sc_problem_add(in->problems, key->at, "'%s' is given twice, first on line %zu; remove or rename one",
                       key->text, earlier->name_at.line);
    } else if (read) {
        sc_yaml_append(map, key->text, value)->name_at = key->at;
        value = NULL;
    }
    sc_yaml_free(key);
    sc_yaml_free(value);
    return read && fits;
}

static bool read_items(reader *in, sc_yaml *node, size_t depth) {
    while (advance(in)) {
        if (in->event.type == YAML_SEQUENCE_END_EVENT || in->event.type == YAML_MAPPING_END_EVENT)
            return true;
        sc_yaml *item = NULL;
        if (node->kind == SC_YAML_MAP ? !read_member(in, node, depth) : !(item = read_node(in, depth)))
            return false;
        if (item)
            sc_yaml_append(node, NULL, item);
    }
    return false;
}

static sc_yaml *read_node(reader *in, size_t depth) {
    sc_position at = position_of(in, in->event.start_mark);
    if (in->event.type == YAML_SCALAR_EVENT) {
        sc_yaml *scalar = sc_yaml_scalar((const char *)in->event.data.scalar.value, at);
        scalar->quoted = in->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
        if (strlen(scalar->text) != in->event.data.scalar.length)
            sc_problem_add(in->problems, at, "a NUL character in text; use single quotes around backslashes");
        return scalar;
    }
    if (in->event.type == YAML_ALIAS_EVENT) {
        sc_problem_add(in->problems, at,
                       "YAML aliases are not supported; write the value out, or quote the '*'");
        return NULL;
    }
    if (depth == SC_YAML_MAX_DEPTH) {
        sc_problem_add(in->problems, at, "nested more than %d deep", SC_YAML_MAX_DEPTH);
        return NULL;
    }
    sc_yaml *node = sc_yaml_new(in->event.type == YAML_MAPPING_START_EVENT ? SC_YAML_MAP : SC_YAML_LIST, at);
    if (read_items(in, node, depth + 1))
        return node;
    sc_yaml_free(node);
    return NULL;
}

static sc_yaml *read_document(reader *in) {
    sc_yaml *root = NULL;
    while (advance(in)) {
        yaml_event_type_t type = in->event.type;
        sc_position at = position_of(in, in->event.start_mark);
        if (type == YAML_STREAM_END_EVENT)
            return root ? root : sc_yaml_scalar("", at);
        bool empty = type == YAML_SCALAR_EVENT && in->event.start_mark.index == in->event.end_mark.index;
        if (empty || type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
            type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (root) {
            sc_problem_add(in->problems, at, "a second YAML document; keep one pipeline to a file");
            break;
        }
        root = read_node(in, 0);
        if (!root)
            break;
    }
    sc_yaml_free(root);
    return NULL;
}

sc_yaml *sc_yaml_parse(const char *text, size_t size, const char *origin, bool is_file,
                       sc_problems *problems) {
    reader in = {.text = text, .size = size, .origin = origin, .is_file = is_file, .problems = problems};
    yaml_parser_initialize(&in.parser);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, size);
    sc_yaml *root = read_document(&in);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    return root;
}
