#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/load.h"

typedef struct {
    sc_words set;
} validate_flags;

static const sc_option flag_table[] = {{SC_FLAG_SET(validate_flags)}, {0}};

static bool validate(const void *values, sc_words arguments, sc_error *err) {
    const validate_flags *flags = values;
    const sc_pipeline *pipeline =
        sc_pipeline_load(arguments.items[0], flags->set.items, flags->set.count, err);
    if (pipeline)
        printf("%s is valid: %zu stages.\n", arguments.items[0], pipeline->node_count);
    return pipeline;
}

const sc_command sc_command_validate = {
    .name = "validate",
    .arguments = "PIPELINE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Checks a pipeline, and tells all its problems at once.",
    .details = "It opens no trace file, since those may be on other machines; 'inspect' checks one.",
    .flags = flag_table,
    .flags_size = sizeof(validate_flags),
    .run = validate,
};
