#include "orchestrator/run/run.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/page/page.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/summary.h"

typedef struct {
    const char *out, *serve;
    sc_words set;
    bool fresh, detach, json;
} run_flags;

static const sc_option flag_table[] = {
    {SC_OPT_PATH(run_flags, out), .unit = "DIR",
     .help = "The run's folder; runs/ plus the pipeline's name by default."},
    {SC_FLAG_SET(run_flags)},
    {SC_OPT_BOOL(run_flags, fresh),
     .help = "Discards the folder's earlier work, live traces included, and starts again."},
    {SC_FLAG_SERVE(run_flags)},
    {SC_OPT_BOOL(run_flags, detach), .help = "Goes on in the background; see 'status' and 'stop'."},
    {SC_OPT_BOOL(run_flags, json), .help = "Prints result.json in place of the summary."},
    {0},
};

static bool run(const void *values, sc_words arguments, sc_error *err) {
    const run_flags *flags = values;
    const sc_pipeline *pipeline =
        sc_pipeline_load(arguments.items[0], flags->set.items, flags->set.count, err);
    if (!pipeline)
        return false;
    SC_SCOPED char *folder = sc_run_folder_path(pipeline, flags->out);
    sc_run_settings settings = {.folder = folder, .fresh = flags->fresh, .serve = flags->serve};
    if (flags->detach)
        return sc_run_detached(pipeline, &settings, err);
    json_auto_t *result = sc_run(pipeline, &settings, err);
    if (result && flags->json) {
        sc_print_json(result);
    } else if (result) {
        sc_summary_print(stdout, result);
        printf("The report is %s/report.html, and the figures are in result.json beside it.\n", folder);
    }
    return result;
}

const sc_command sc_command_run = {
    .name = "run",
    .arguments = "PIPELINE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Runs a pipeline, with one process for each stage.",
    .details = "The same command again resumes the run's folder, keeping all work that is still valid.",
    .flags = flag_table,
    .flags_size = sizeof(run_flags),
    .run = run,
};
