#include "orchestrator/study/set.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "orchestrator/run/collect.h"
#include "orchestrator/study/study.h"
#include "proto/stage.pb-c.h"
#include "runtime/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_AT_ONCE = 4 /* each takes the memory of a run */, MOST_DEATHS = 3 };

typedef struct {
    const sc_placement *placement;
    const sc_place *place;
    const sc_run_folder *folder;
} stage_start;

static void *be_stage(void *argument) {
    const stage_start *start = argument;
    sc_error err;
    sc_stage_main(start->placement, start->place, start->folder->state, 0, &err);
    fprintf(stderr, "%s\n", err.message);
    _exit(SC_ERROR_RUN);
}

static void log_as(const sc_run_folder *folder, const sc_place *place) {
    SC_SCOPED char *path = sc_format("%s/logs/%s.log", folder->path, place->name);
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dup2(log, STDERR_FILENO);
    close(log);
}

/* Returns once the stage has done its own work, and says whether it could. It goes on serving. */
static bool run_stage(stage_start start) {
    log_as(start.folder, start.place);
    sc_thread_start(be_stage, &start);
    Sc__StatusRequest request = SC__STATUS_REQUEST__INIT;
    request.known_phase = SC__PHASE__RUNNING;
    request.seconds = INFINITY;
    for (sc_error err;;) {
        SC_MESSAGE Sc__Status *status =
            sc_call_once(&start.place->endpoint, "status", &request, &sc__status__descriptor, &err);
        if (!status || status->phase > SC__PHASE__RUNNING)
            return status && status->phase == SC__PHASE__FINISHED;
    }
}

/* Replica 0 goes last, since it calls the others. */
static bool run_node(const sc_placement *placement, const sc_node *node, const sc_run_folder *folder) {
    bool ok = true;
    for (size_t replica = node->replicas; ok && replica--;)
        ok = run_stage((stage_start){placement, sc_placement_find(placement, node, replica), folder});
    return ok;
}

/* Of the profiler and all upstream of it. */
static json_t *settings_mark(const sc_node *profiler) {
    const sc_node *nodes = profiler->pipeline->nodes;
    SC_SCOPED bool *upstream = sc_upstream_of(profiler);
    uint64_t mark = 0;
    for (const sc_node *node = nodes; node <= profiler; node++)
        mark = upstream[node - nodes] ? sc_seed(mark, node->settings_hash) : mark;
    return json_integer((json_int_t)(mark >> 1));
}

/* A fit that an earlier study finished is found again at no cost, so its time is kept beside it. One that was
 * cut short starts afresh, since nobody knows what it has cost so far. */
static bool run_here(sc_set *set, sc_error *err) {
    const sc_pipeline *pipeline = set->pipeline;
    json_auto_t *earlier = sc_json_load(set->folder, "cost.json", &(sc_error){0}),
                *mark = settings_mark(set->profiler);
    bool fresh = set->fresh || !json_equal(mark, json_object_get(earlier, "settings"));
    SC_SCOPED char *cost_path = sc_format("%s/cost.json", set->folder);
    static sc_run_folder folder; /* the stages' threads outlive this call */
    if (!sc_run_folder_open(&folder, pipeline, set->folder, fresh, err) ||
        (fresh && !sc_path_remove(cost_path, err)))
        return false;
    set->fresh = false; /* for another try, should this process die */
    if (set->head_starts.folder)
        sc_head_starts_use(&set->head_starts);
    const sc_placement *placement = sc_placement_inside(pipeline);
    bool ok = true;
    for (const sc_node *node = pipeline->nodes; ok && node < pipeline->nodes + pipeline->node_count; node++) {
        double start = sc_processor_seconds();
        ok = run_node(placement, node, &folder);
        if (node != set->profiler)
            continue;
        set->seconds =
            sc_processor_seconds() - start + (double)set->head_starts.skipped * set->head_starts.pace;
        set->seconds = fmax(set->seconds, fresh ? 0 : sc_json_number(earlier, "seconds"));
        json_auto_t *cost = json_pack("{sO sf}", "settings", mark, "seconds", set->seconds);
        if (ok && !sc_json_store(set->folder, "cost.json", cost, err))
            return false;
    }
    bool complete = sc_collect(placement, &folder, true, (sc_collect_hooks){0}, err);
    return sc_conclude(&folder, &(sc_run_settings){0}, complete, err);
}

/* Shared with the process that runs it. */
typedef struct {
    sc_set set;
    bool concluded;
    pid_t pid;
    size_t deaths;
} attempt;

static bool start(attempt *one, size_t threads) {
    pid_t parent = getpid(), pid = fork();
    if (pid) {
        one->pid = pid;
        return pid > 0 || sc_fail(&one->set.error, "cannot start a process: %s", strerror(errno));
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(SC_ERROR_RUN);
    signal(SIGINT, SIG_IGN); /* the terminal signals every process, and only the study should act on it */
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    sc_heap_use_huge_pages();
    sc_threads_set(SC_MIN(threads, one->set.profiler->threads ?: threads));
    sc_error err = {0};
    if (!run_here(&one->set, &err))
        one->set.error = err;
    one->concluded = true;
    _exit(0);
}

static bool wants_another_try(attempt *one, int status) {
    if (one->concluded || ++one->deaths < MOST_DEATHS)
        return !one->concluded;
    return sc_fail(&one->set.error,
                   "the run in %s keeps failing (%s). Its logs are there; a process that is killed has often "
                   "run out of memory",
                   one->set.folder, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exits");
}

/* Of so few traces that two ratios leave the same number, two sets are one. */
static bool folder_is_busy(const attempt *all, size_t count, const char *folder) {
    for (size_t i = 0; i < count; i++)
        if (all[i].pid > 0 && strcmp(all[i].set.folder, folder) == 0)
            return true;
    return false;
}

/* Waits for a process to end, and returns how many sets are over with that. */
static size_t reap(attempt *all, size_t count, size_t threads) {
    int status;
    pid_t ended = wait(&status);
    for (attempt *one = all; ended > 0 && one < all + count; one++)
        if (one->pid == ended) {
            one->pid = 0;
            return !(wants_another_try(one, status) && start(one, threads));
        }
    return 0;
}

void sc_sets_run(sc_set *sets, size_t count) {
    size_t at_once = SC_MIN(SC_MIN(count, sc_threads()), MOST_AT_ONCE), threads = sc_threads() / at_once;
    attempt *all = mmap(NULL, count * sizeof *all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED) {
        for (size_t i = 0; i < count; i++)
            sc_fail(&sets[i].error, "out of memory");
        return;
    }
    signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    for (size_t next = 0, running = 0; next < count || running;)
        if (next < count && running < at_once && !folder_is_busy(all, next, sets[next].folder)) {
            all[next].set = sets[next];
            running += start(&all[next], next + 1 < count ? threads : sc_threads()); /* soon alone */
            next++;
        } else {
            running -= reap(all, next, threads);
        }
    for (size_t i = 0; i < count; i++)
        sets[i] = all[i].set;
    munmap(all, count * sizeof *all);
}
