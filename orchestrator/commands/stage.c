#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/deploy/cluster.h"
#include "proto/stage.pb-c.h"
#include "runtime/transport.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHECK_SECONDS = 5 };

typedef struct {
    sc_cluster_flags cluster;
    const char *state;
    bool check;
} stage_flags;

static const sc_option flag_table[] = {
    SC_CLUSTER_FLAGS,
    {SC_OPT_PATH(stage_flags, state), .unit = "DIR",
     .help = "A private folder on a local disk, for its work."},
    {SC_OPT_BOOL(stage_flags, check),
     .help = "Starts nothing, and succeeds if the stage answers: a health check."},
    {0},
};

static const sc_place *find_place(const sc_placement *placement, const char *name, sc_error *err) {
    SC_SCOPED const char **names = SC_NEW(const char *, placement->count);
    for (size_t i = 0; i < placement->count; i++)
        if (strcmp(names[i] = placement->places[i].name, name) == 0)
            return &placement->places[i];
    SC_SCOPED char *advice = sc_suggest(name, (sc_words){names, placement->count});
    sc_refuse(err, "the pipeline has no stage '%s'; %s", name, advice);
    return NULL;
}

static bool check_health(const sc_place *place, sc_error *err) {
    sc_call *call = sc_call_start(&place->endpoint, "status", NULL);
    bool answered = sc_call_wait(call, CHECK_SECONDS) ||
                    sc_fail(err, "stage '%s' does not answer at %s", place->name, place->endpoint.address);
    SC_MESSAGE void *status = answered ? sc_call_reply(call, &sc__status__descriptor, err) : NULL;
    sc_call_free(call);
    return status;
}

/* On a shared machine, someone else may have made the folder first. */
static bool make_state_folder(const char *path, sc_error *err) {
    struct stat status;
    if (!path)
        return sc_refuse(err, "a stage needs --state DIR");
    return sc_folder_make(path, err) &&
           ((lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
             !(status.st_mode & (S_IWGRP | S_IWOTH))) ||
            sc_refuse(err, "%s must be a folder of your own that no one else can write in", path));
}

static bool run_stage(const void *values, sc_words arguments, sc_error *err) {
    const stage_flags *flags = values;
    const sc_placement *placement = sc_cluster_placement(&flags->cluster, err);
    const sc_place *place = placement ? find_place(placement, arguments.items[0], err) : NULL;
    if (!place)
        return false;
    if (flags->check)
        return check_health(place, err);
    return make_state_folder(flags->state, err) && sc_stage_main(placement, place, flags->state, 0, err);
}

const sc_command sc_command_stage = {
    .name = "stage",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Runs one stage alone, as Compose or Slurm starts it.",
    .details =
        "NAME.1 is a stage's second replica. It serves the others over TCP until 'collect' has the results.",
    .flags = flag_table,
    .flags_size = sizeof(stage_flags),
    .run = run_stage,
};
