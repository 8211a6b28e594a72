#include "base/json.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/summary.h"

#include <string.h>

typedef struct {
    bool json;
} stop_flags;

static const sc_option flag_table[] = {
    {SC_OPT_BOOL(stop_flags, json), .help = "Prints result.json in place of the summary."},
    {0},
};

static bool run_stop(const void *values, sc_words arguments, sc_error *err) {
    const char *folder = arguments.items[0];
    if (sc_run_folder_in_use(folder) && !sc_run_folder_stop(folder, err))
        return false;
    json_auto_t *result = sc_result_load(folder, err);
    if (!result)
        return false;
    const char *status = sc_json_string(result, "status");
    if (((const stop_flags *)values)->json)
        sc_print_json(result);
    else if (strcmp(status, "complete") == 0)
        sc_summary_print(stdout, result);
    if (strcmp(status, "interrupted") == 0)
        fprintf(stderr, "%s is interrupted, with no final result. The command that started it resumes it.\n",
                folder);
    return strcmp(status, "failed") != 0 ||
           sc_fail(err, "the run failed: %s", sc_json_string(result, "error"));
}

const sc_command sc_command_stop = {
    .name = "stop",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Ends a run's live sources, and waits for its result.",
    .details = "The traces in hand are evaluated, and the run ends complete. A run with no live source is "
               "interrupted instead, and can be resumed.",
    .flags = flag_table,
    .flags_size = sizeof(stop_flags),
    .run = run_stop,
};
