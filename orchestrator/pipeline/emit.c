/* Writes the tree back as YAML. */
#include "orchestrator/pipeline/tree.h"

#include <stdio.h>
#include <yaml.h>

static int add_scalar(yaml_document_t *document, const char *text, bool quoted) {
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

/* Returns the node's number in the document, or 0. Stages and their options get lines of their own. */
static int add_node(yaml_document_t *document, const sc_yaml *node, bool secrets, size_t depth) {
    if (node->secret && !secrets)
        return add_scalar(document, "hidden", false);
    if (node->kind == SC_YAML_SCALAR)
        return add_scalar(document, node->text, node->quoted);
    bool map = node->kind == SC_YAML_MAP,
         of_maps = !map && node->count && node->items[0]->kind == SC_YAML_MAP;
    int id = map ? yaml_document_add_mapping(document, NULL,
                                             depth < 3 ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE)
                 : yaml_document_add_sequence(document, NULL,
                                              of_maps ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE);
    for (size_t i = 0; id && i < node->count; i++) {
        int name = map ? add_scalar(document, node->items[i]->name, false) : -1;
        int value = name ? add_node(document, node->items[i], secrets, depth + 1) : 0;
        if (!value || !(map ? yaml_document_append_mapping_pair(document, id, name, value)
                            : yaml_document_append_sequence_item(document, id, value)))
            return 0;
    }
    return id;
}

char *sc_yaml_text(const sc_yaml *node, bool secrets) {
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    if (!add_node(&document, node, secrets, 0)) {
        yaml_document_delete(&document);
        return NULL;
    }
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &document); /* which also deletes the document */
    yaml_emitter_delete(&emitter);
    fclose(out);
    return text;
}
