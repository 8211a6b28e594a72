/* sidestream study pooling PIPELINE */
#include "orchestrator/study/study.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/page/page.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/run/folder.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *out;
    sc_words set;
    double tolerance;
    bool fresh, json;
} study_flags;

static const sc_option flag_table[] = {
    {SC_OPT_TEXT(study_flags, out), .unit = "DIR", .help = "The study's folder; by default runs/NAME-study."},
    {SC_FLAG_SET(study_flags)},
    {SC_OPT_REAL(study_flags, tolerance), .preset = "0.2", .min = 0.001, .max = 10, .unit = "SHARE",
     .help = "How many more attack traces than the baseline N_min may need. The ratios get half of it."},
    {SC_OPT_BOOL(study_flags, fresh), .help = "Discard the folder's earlier work."},
    {SC_OPT_BOOL(study_flags, json), .help = "Print the result as JSON."},
    {0},
};

static void print_cells(json_t *cells, const size_t *widths) {
    size_t i;
    json_t *cell;
    json_array_foreach (cells, i, cell)
        printf("%-*s", i + 1 < json_array_size(cells) ? (int)widths[i] + 2 : 0, json_string_value(cell));
    putchar('\n');
}

/* The report's first section, whose cells are all plain text, and the findings. */
static void print_summary(json_t *result) {
    json_t *section = json_array_get(json_object_get(result, "sections"), 0),
           *table = json_object_get(section, "table");
    json_t *lines = json_pack("[O]", json_object_get(table, "columns")), *line, *cell;
    json_array_extend(lines, json_object_get(table, "rows"));
    SC_SCOPED size_t *widths = SC_NEW(size_t, json_array_size(json_array_get(lines, 0)));
    size_t row, column;
    json_array_foreach (lines, row, line)
        json_array_foreach (line, column, cell)
            widths[column] = SC_MAX(widths[column], json_string_length(cell));
    json_array_foreach (lines, row, line)
        print_cells(line, widths);
    json_decref(lines);
    putchar('\n');
    json_array_foreach (json_object_get(result, "findings"), row, line)
        sc_print_wrapped(stdout, "", json_string_value(line));
    putchar('\n');
    sc_print_wrapped(stdout, "", json_string_value(json_object_get(section, "text")));
}

static bool conclude(const sc_study *studies, size_t count, bool json, sc_error *err) {
    const char *folder = studies->settings->folder;
    json_auto_t *result = sc_study_result(studies, count);
    SC_SCOPED char *path = sc_format("%s/curves.csv", folder), *curves = sc_study_curves(studies, count);
    if (!sc_file_replace(path, curves, strlen(curves), err) ||
        !sc_json_store(folder, "result.json", result, err) || !sc_report_write(folder, false, err))
        return false;
    if (json)
        sc_print_json(result);
    else
        print_summary(result);
    fprintf(stderr, "Report: %s/report.html\n", folder);
    return true;
}

static void record_failure(const char *folder, const sc_error *err) {
    json_auto_t *result = json_pack("{ss so}", "status", "failed", "error", sc_json_text(err->message));
    sc_json_store(folder, "result.json", result, &(sc_error){0});
}

/* The sets' processes die with this one, and keep nothing that a kill can harm. */
static void leave(int number) {
    static const char words[] = "sidestream: interrupted; the same command resumes\n";
    (void)!write(STDERR_FILENO, words, sizeof words - 1);
    _exit(128 + number);
}

static void leave_on_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < SC_COUNT(numbers); i++)
        if (signal(numbers[i], leave) == SIG_IGN && numbers[i] == SIGHUP) /* as under nohup */
            signal(SIGHUP, SIG_IGN);
}

/* Returns how many profilers there are, or 0 if any cannot be studied. */
static size_t find_branches(const sc_pipeline *pipeline, const sc_study_settings *settings, sc_study *studies,
                            sc_error *err) {
    size_t count = 0;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++) {
        if (!sc_node_is(node, "profiler"))
            continue;
        studies[count] = (sc_study){settings};
        if (!sc_branch_find(node, &studies[count++].branch, err))
            return sc_wrap(err, "profiler '%s'", node->name);
    }
    return count ? count : sc_refuse(err, "there is no profiler, so there is nothing to pool");
}

static bool run(const void *given, sc_words arguments, sc_error *err) {
    const study_flags *flags = given;
    if (strcmp(arguments.items[0], "pooling") != 0)
        return sc_refuse(err, "there is no study '%s'; try 'sidestream study pooling PIPELINE'",
                         arguments.items[0]);
    const sc_pipeline *pipeline =
        sc_pipeline_load(arguments.items[1], flags->set.items, flags->set.count, err);
    if (!pipeline)
        return false;
    SC_SCOPED char *usual = sc_format("runs/%s-study", pipeline->name);
    sc_study_settings settings = {flags->out ? flags->out : usual, flags->tolerance, flags->fresh};
    SC_SCOPED sc_study *studies = SC_NEW(sc_study, pipeline->node_count);
    size_t count = find_branches(pipeline, &settings, studies, err);
    if (!count)
        return sc_wrap(err, "%s", arguments.items[1]);
    sc_run_folder folder;
    if (!sc_run_folder_open(&folder, pipeline, settings.folder, false, err))
        return false;
    leave_on_signals();
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = sc_study_run(&studies[i], err);
    ok = ok && conclude(studies, count, flags->json, err);
    if (!ok)
        record_failure(settings.folder, err);
    for (size_t i = 0; i < count; i++)
        sc_study_clear(&studies[i]);
    sc_run_folder_close(&folder);
    return ok;
}

const sc_command sc_command_study = {
    .name = "study",
    .arguments = "pooling PIPELINE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Measures how many profiling traces S-box pooling saves on this device.",
    .details = "For each profiler: attack with one model for each S-box, search for the fewest profiling "
               "traces that do as "
               "well, then compare pooled and unpooled models on fractions of those. The same command again "
               "resumes.",
    .flags = flag_table,
    .flags_size = sizeof(study_flags),
    .run = run,
};
