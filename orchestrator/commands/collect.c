#include "orchestrator/run/collect.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/deploy/cluster.h"
#include "orchestrator/run/summary.h"
#include "runtime/transport.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

enum { QUIT_SECONDS = 5 };

typedef struct {
    sc_cluster_flags cluster;
    const char *out;
} collect_flags;

static const sc_option flag_table[] = {
    SC_CLUSTER_FLAGS,
    {SC_OPT_PATH(collect_flags, out), .unit = "DIR", .help = "The run's folder, as for 'run'."},
    {0},
};

static atomic_int caught;

static void on_signal(int number) {
    caught = number;
}

static void on_stop(void *context) {
    (void)context;
    caught = SIGTERM;
}

static void on_silence(void *context, size_t place) {
    const sc_place *silent = &((const sc_placement *)context)->places[place];
    fprintf(stderr, "waiting for stage '%s' at %s\n", silent->name, silent->endpoint.address);
}

static void dismiss_stages(const sc_placement *placement) {
    SC_SCOPED sc_call **calls = SC_NEW(sc_call *, placement->count);
    for (size_t i = 0; i < placement->count; i++)
        calls[i] = sc_call_start(&placement->places[i].endpoint, "quit", NULL);
    double deadline = sc_now() + QUIT_SECONDS;
    for (size_t i = 0; i < placement->count; i++) {
        sc_call_wait(calls[i], fmax(0, deadline - sc_now()));
        sc_call_free(calls[i]);
    }
}

static bool run_collect(const void *values, sc_words arguments, sc_error *err) {
    (void)arguments;
    static sc_run_folder folder; /* the collector's threads outlive this call */
    const collect_flags *flags = values;
    sc_placement *placement = sc_cluster_placement(&flags->cluster, err);
    if (!placement || !sc_run_folder_open(&folder, placement->pipeline, flags->out, false, err))
        return false;
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    sc_collect_hooks hooks = {
        .on_silence = on_silence, .on_stop = on_stop, .context = placement, .leave = &caught};
    bool complete = sc_collect(placement, &folder, false, hooks, err);
    bool interrupted = !complete && !err->kind;
    json_auto_t *result = sc_conclude(&folder, &(sc_run_settings){0}, complete, err);
    dismiss_stages(placement);
    if (interrupted)
        _exit(128 + caught);
    if (result)
        sc_summary_print(stdout, result);
    return result;
}

const sc_command sc_command_collect = {
    .name = "collect",
    .arguments = "",
    .summary = "Fills a run's folder from stages that Compose or Slurm started.",
    .details =
        "Starts nothing. When the run completes, fails or is interrupted, it tells every stage to exit.",
    .flags = flag_table,
    .flags_size = sizeof(collect_flags),
    .run = run_collect,
};
