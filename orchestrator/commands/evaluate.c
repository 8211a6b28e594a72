#include "base/json.h"
#include "orchestrator/evaluate/evaluation.h"
#include "orchestrator/page/page.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/summary.h"

typedef struct {
    sc_draft_flags draft;
    const char *out, *serve;
    bool json;
} evaluate_flags;

static const sc_option flag_table[] = {
    SC_DRAFT_FLAGS(evaluate_flags),
    {SC_OPT_PATH(evaluate_flags, out), .unit = "DIR",
     .help = "The run's folder; runs/evaluation by default."},
    {SC_FLAG_SERVE(evaluate_flags)},
    {SC_OPT_BOOL(evaluate_flags, json), .help = "Prints result.json in place of the summary."},
    {0},
};

static json_t *run_draft(sc_evaluation *evaluation, sc_error *err) {
    SC_SCOPED char *text = sc_draft_text(&evaluation->draft);
    sc_run_settings settings = {.folder = evaluation->folder,
                                .serve = evaluation->serve,
                                .finish = sc_evaluation_conclude,
                                .context = evaluation};
    return sc_evaluation_run(text, &settings, err);
}

static json_t *evaluate(sc_evaluation *evaluation, sc_error *err) {
    if (sc_run_folder_in_use(evaluation->folder)) {
        sc_error_set(err, SC_ERROR_INPUT, "%s is in use by another run; wait for it, or choose another --out",
                     evaluation->folder);
        return NULL;
    }
    if (!sc_run_folder_claim(evaluation->folder, err) || !sc_evaluation_probe(evaluation, err))
        return NULL;
    json_t *result = run_draft(evaluation, err);
    if (!json_is_true(sc_json_at(result, "stages", "profile", "pooling_hurts", NULL)))
        return result;
    json_decref(result);
    evaluation->draft.pooled = false;
    return run_draft(evaluation, err);
}

static bool run(const void *values, sc_words arguments, sc_error *err) {
    const evaluate_flags *flags = values;
    sc_evaluation evaluation = {.folder = flags->out ? flags->out : "runs/evaluation",
                                .serve = flags->serve,
                                .target_given = flags->draft.target >= 0};
    bool started =
        sc_draft_start(&evaluation.draft, arguments.items, arguments.count, &flags->draft, true, err);
    json_auto_t *result = started ? evaluate(&evaluation, err) : NULL;
    if (result && flags->json) {
        sc_print_json(result);
    } else if (result) {
        sc_summary_print(stdout, result);
        printf("The report is %s/report.html. To go further, edit pipeline.yaml beside it, then:\n"
               "  sidestream run %s/pipeline.yaml --out %s\n",
               evaluation.folder, evaluation.folder, evaluation.folder);
    }
    sc_draft_clear(&evaluation.draft);
    return result;
}

const sc_command sc_command_evaluate = {
    .name = "evaluate",
    .arguments = "PROFILING [ATTACK...]",
    .min_arguments = 1,
    .max_arguments = 1 + SC_DRAFT_MAX_ATTACKS,
    .summary = "Goes from trace files to a report, with no pipeline to write.",
    .details =
        "It finds the windows, checks the alignment and whether the S-boxes can be pooled, runs a profiled "
        "attack "
        "and CPA, and gives the lowest rank. One file is split in two. Without --target, the last round is "
        "tried if the first does not leak; without a profiling key, CPA looks for it.",
    .flags = flag_table,
    .flags_size = sizeof(evaluate_flags),
    .run = run,
};
