#include "base/json.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/progress.h"
#include "orchestrator/run/summary.h"

#include <string.h>

typedef struct {
    bool json;
} status_flags;

static const sc_option flag_table[] = {
    {SC_OPT_BOOL(status_flags, json),
     .help = "Prints result.json, with each live stage's pids and progress added."},
    {0},
};

static bool status(const void *values, sc_words arguments, sc_error *err) {
    const status_flags *flags = values;
    const char *folder = arguments.items[0], *name;
    json_auto_t *result = sc_result_load(folder, err);
    if (!result)
        return false;
    const char *state = sc_json_string(result, "status");
    json_auto_t *live = strcmp(state, "running") == 0 ? sc_json_load(folder, "state/status.json", err) : NULL;
    if (flags->json) {
        json_t *stage;
        json_object_foreach (json_object_get(result, "stages"), name, stage)
            json_object_update_missing(stage, sc_json_at(live, "stages", name, NULL));
        sc_print_json(result);
        return true;
    }
    printf("%s: %s\n", folder, state);
    if (strcmp(state, "complete") == 0)
        sc_summary_print(stdout, result);
    else if (strcmp(state, "running") == 0)
        sc_progress_table(stdout, live);
    else
        printf("%s%sThe command that started it resumes it.\n", sc_json_string(result, "error"),
               json_object_get(result, "error") ? "\n" : "");
    return true;
}

const sc_command sc_command_status = {
    .name = "status",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Shows how far a run is, or its summary once it is complete.",
    .flags = flag_table,
    .flags_size = sizeof(status_flags),
    .run = status,
};
