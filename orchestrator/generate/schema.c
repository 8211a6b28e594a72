/* A JSON Schema (draft 7, which editors know best) for pipelines. It checks names, types and limits; the
 * graph is left to `validate`. */
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/generate/generate.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/options.h"

static json_t *object_schema(const sc_option *const *tables, size_t count);

static json_t *number_schema(const sc_option *form) {
    bool whole = form->type == SC_OPTION_SIZE;
    return json_pack("{s:s, s:o*, s:o*}", "type", whole ? "integer" : "number", "minimum",
                     whole || form->min != 0 || form->max != 0 ? json_real(form->min) : NULL, "maximum",
                     form->max != 0 ? json_real(form->max) : NULL);
}

static json_t *value_schema(const sc_option *form) {
    switch (form->type) {
    case SC_OPTION_BOOL:
        return json_pack("{s:s}", "type", "boolean");
    case SC_OPTION_SIZE:
    case SC_OPTION_REAL:
        return number_schema(form);
    case SC_OPTION_RANGE:
        return json_pack("{s:s, s:{s:s, s:i}, s:i, s:i}", "type", "array", "items", "type", "integer",
                         "minimum", 0, "minItems", 2, "maxItems", 2);
    case SC_OPTION_GROUP:
        return object_schema(&form->group, 1);
    case SC_OPTION_CHOICE: {
        json_t *choices = json_array();
        for (const char *const *choice = form->choices; *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        return json_pack("{s:o}", "enum", choices);
    }
    default: /* an editor takes text that is all digits for a number */
        return json_pack("{s:[s, s]}", "type", "string", "number");
    }
}

static json_t *option_schema(const sc_option *option) {
    json_auto_t *forms = json_array();
    for (const sc_option *form = option; form < sc_option_next(option); form++) {
        if (form->list)
            json_array_append_new(forms,
                                  json_pack("{s:s, s:o}", "type", "array", "items", value_schema(form)));
        json_array_append_new(forms, value_schema(form));
    }
    json_t *schema = json_array_size(forms) == 1 ? json_incref(json_array_get(forms, 0))
                                                 : json_pack("{s:O}", "anyOf", forms);
    SC_SCOPED char *help = option->preset ? sc_format("%s Default: %s.", option->help, option->preset) : NULL;
    json_object_set_new(schema, "description", json_string(help ? help : option->help ? option->help : ""));
    return schema;
}

static json_t *object_schema(const sc_option *const *tables, size_t count) {
    json_t *properties = json_object(), *required = json_array();
    for (size_t i = 0; i < count; i++)
        for (const sc_option *option = tables[i]; option && option->field; option = sc_option_next(option)) {
            json_object_set_new(properties, sc_option_name(option), option_schema(option));
            if (option->required)
                json_array_append_new(required, json_string(sc_option_name(option)));
        }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

static json_t *stage_schema(void) {
    json_t *types = json_array(), *cases = json_array();
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++) {
        const sc_option *tables[] = {sc_common_options, (*def)->read ? sc_source_options : NULL,
                                     (*def)->options};
        json_array_append_new(types,
                              json_pack("{s:s, s:s}", "const", (*def)->name, "description", (*def)->summary));
        json_array_append_new(cases, json_pack("{s:{s:{s:{s:s}}, s:[s]}, s:o}", "if", "properties", "type",
                                               "const", (*def)->name, "required", "type", "then",
                                               object_schema(tables, SC_COUNT(tables))));
    }
    return json_pack("{s:s, s:[s], s:{s:{s:o}}, s:o}", "type", "object", "required", "type", "properties",
                     "type", "oneOf", types, "allOf", cases);
}

void sc_generate_schema(void) {
    json_auto_t *schema = json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#",
                                    "title", "A sidestream pipeline");
    json_object_update_new(schema, object_schema((const sc_option *[]){sc_pipeline_options}, 1));
    json_array_append_new(json_object_get(schema, "required"), json_string("stages"));
    json_object_set_new(json_object_get(schema, "properties"), "stages",
                        json_pack("{s:s, s:i, s:i, s:{s:s, s:{s:[s, s]}}, s:o}", "type", "object",
                                  "minProperties", 1, "maxProperties", SC_MAX_STAGES, "propertyNames",
                                  "pattern", "^[A-Za-z0-9_-]+$", "not", "enum", "state", "logs",
                                  "additionalProperties", stage_schema()));
    sc_print_json(schema);
}
