#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/evaluate/draft.h"

#include <string.h>
#include <unistd.h>

#define FILE_NAME "pipeline.yaml"

typedef struct {
    sc_draft_flags draft;
    bool force;
} init_flags;

static const sc_option flag_table[] = {
    SC_DRAFT_FLAGS(init_flags),
    {SC_OPT_BOOL(init_flags, force), .help = "Replaces a " FILE_NAME " that is there."},
    {0},
};

static void advise(const sc_draft *draft) {
    if (draft->profiling.jitter_count) {
        SC_SCOPED char *step = sc_draft_step_text(draft->profiling.jitter);
        fprintf(stderr, "The traces look misaligned; add an aligner with steps such as %s.\n", step);
    }
    if (!draft->profiled && !draft->profiling.key_bytes)
        fprintf(
            stderr,
            "The profiling key is unknown, so it only runs CPA. For a profiled attack, run init again with "
            "--force and %s.\n",
            draft->profiling.files.path == draft->attacks[0].files.path ? "--key" : "--profiling-key");
}

static bool run(const void *values, sc_words arguments, sc_error *err) {
    const init_flags *flags = values;
    if (!flags->force && access(FILE_NAME, F_OK) == 0)
        return sc_refuse(err, FILE_NAME " is already here; move it away, or replace it with --force");
    const sc_draft_flags *given = &flags->draft;
    if (!arguments.count && (given->key.count || given->profiling_key.size || given->profiling_keys))
        return sc_refuse(err, "a key goes with trace files; name them");
    if (!arguments.count && (given->plaintexts.count || given->ciphertexts.count))
        return sc_refuse(err, "texts go with trace files; name them");
    SC_DRAFT sc_draft draft = {
        .target.intermediate = SC_MAX(flags->draft.target, 0), .profiled = true, .pooled = true};
    if (arguments.count &&
        !sc_draft_start(&draft, arguments.items, arguments.count, &flags->draft, false, err))
        return false;
    SC_SCOPED char *text = sc_draft_text(&draft);
    if (!sc_file_replace(FILE_NAME, text, strlen(text), err))
        return false;
    fputs("Wrote " FILE_NAME ". Run it with: sidestream run " FILE_NAME "\n", stderr);
    advise(&draft);
    return true;
}

const sc_command sc_command_init = {
    .name = "init",
    .arguments = "[FILE...]",
    .max_arguments = 1 + SC_DRAFT_MAX_ATTACKS,
    .summary = "Writes a commented " FILE_NAME " to start from.",
    .details = "The first file profiles and the others are attacked; one file is split in two. With none, "
               "the traces are simulated.",
    .flags = flag_table,
    .flags_size = sizeof(init_flags),
    .run = run,
};
