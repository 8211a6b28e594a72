/* This process stays single-threaded and opens no socket, so it can fork at any time. A fork without
 * an exec starts a stage in a fraction of the time that loading the libraries again would take. */
#include "orchestrator/run/supervise.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "orchestrator/run/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process is given up on after this many deaths in a row, none after a long life or a commit anywhere. */
enum { MOST_DEATHS = 8, LONG_LIFE_SECONDS = 600 };
static const double first_pause = 0.02;

typedef struct {
    _Atomic pid_t pid; /* 0 while it waits to start */
    atomic_bool hung;
    double due, started;
    size_t restarts, deaths, commits_seen;
} child;

/* Shared with the children. The last child is the collector. */
typedef struct {
    atomic_size_t commits;
    atomic_bool collected;
    sc_error outcome; /* the collector's, or that of a stage that could not listen */
    child children[];
} board;

typedef struct {
    const sc_placement *placement;
    const sc_run_folder *folder;
    bool quiet;
    board *shared;
    size_t count;
    sigset_t usual_mask;
} supervisor;

static void kill_silent(void *context, size_t place) {
    child *silent = &((board *)context)->children[place];
    pid_t pid = silent->pid;
    silent->hung = pid != 0;
    if (pid)
        kill(pid, SIGKILL);
}

static void count_commit(void *context) {
    ((board *)context)->commits++;
}

static void interrupt(void *context) {
    (void)context;
    kill(getppid(), SIGTERM);
}

static int open_log(const supervisor *self, const sc_place *place) {
    SC_SCOPED char *path = sc_format("%s/logs/%s.log", self->folder->path, place->name);
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static void become_child(const supervisor *self, size_t index, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(SC_ERROR_RUN);
    /* The terminal signals every process, and only the supervisor should act on it. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigprocmask(SIG_SETMASK, &self->usual_mask, NULL);

    sc_error err = {0};
    if (index == self->placement->count) {
        sc_collect_hooks hooks = {kill_silent, count_commit, interrupt, self->shared};
        if (sc_collect(self->placement, self->folder, self->quiet, hooks, &err))
            err.kind = SC_ERROR_NONE;
    } else {
        const sc_place *place = &self->placement->places[index];
        int log = open_log(self, place);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        sc_stage_main(self->placement, place, self->folder->state, self->shared->children[index].restarts,
                      &err);
    }
    self->shared->outcome = err;
    self->shared->collected = true;
    kill(parent, SIGCHLD); /* sooner than this process can be taken down */
    _exit(err.kind);
}

static bool start(const supervisor *self, size_t index, sc_error *err) {
    child *one = &self->shared->children[index];
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return sc_fail(err, "cannot start a process: %s", strerror(errno));
    if (pid == 0)
        become_child(self, index, parent);
    one->pid = pid;
    one->started = sc_now();
    return true;
}

static bool schedule_restart(const supervisor *self, size_t index, int status, sc_error *err) {
    child *one = &self->shared->children[index];
    const sc_place *place = index < self->placement->count ? &self->placement->places[index] : NULL;
    bool got_further =
        self->shared->commits != one->commits_seen || sc_now() - one->started > LONG_LIFE_SECONDS;
    one->deaths = got_further ? 1 : one->deaths + 1;
    one->commits_seen = self->shared->commits;
    one->due = sc_now() + ldexp(first_pause, (int)one->deaths - 1);
    one->restarts++;
    one->pid = 0;

    SC_SCOPED char *who =
        place ? sc_format("stage '%s'", place->name) : sc_format("the collector of results");
    SC_SCOPED char *how = atomic_exchange(&one->hung, false) ? sc_format("stopped answering")
                          : WIFSIGNALED(status) ? sc_format("died (%s)", strsignal(WTERMSIG(status)))
                                                : sc_format("exited with status %d", WEXITSTATUS(status));
    if (one->deaths >= MOST_DEATHS)
        return sc_fail(err,
                       "%s keeps failing: it %s, %d times in a row without getting further. Its log is in "
                       "%s/logs; a process that is killed has often run out of memory",
                       who, how, MOST_DEATHS, self->folder->path);
    if (!self->quiet)
        fprintf(stderr, "%s%s %s; restarting it\n", isatty(STDERR_FILENO) ? "\033[J" : "", who, how);
    return true;
}

/* Starts what is due and reaps what has died. Returns false to give up; *pause is the time to the next start.
 */
static bool tend(const supervisor *self, double *pause, sc_error *err) {
    *pause = 3600;
    for (size_t i = 0; i < self->count && !self->shared->collected; i++) {
        child *one = &self->shared->children[i];
        int status;
        if (one->pid && waitpid(one->pid, &status, WNOHANG) == one->pid) {
            one->pid = 0;
            if (!self->shared->collected && !schedule_restart(self, i, status, err))
                return false;
        }
        if (!one->pid && one->due > sc_now())
            *pause = fmin(*pause, fmax(0, one->due - sc_now()));
        else if (!one->pid && !self->shared->collected && !start(self, i, err))
            return false;
    }
    return true;
}

/* Stages keep nothing that a kill can harm, so they are not asked. */
static void end_all(const supervisor *self) {
    for (size_t i = self->count; i--;)
        if (self->shared->children[i].pid)
            kill(self->shared->children[i].pid, SIGKILL);
    for (size_t i = 0; i < self->count; i++)
        if (self->shared->children[i].pid)
            waitpid(self->shared->children[i].pid, NULL, 0);
}

static bool keep_alive(const supervisor *self, const sigset_t *signals, int *signal_number, sc_error *err) {
    for (double pause; tend(self, &pause, err);) {
        if (self->shared->collected) {
            *err = self->shared->outcome;
            return !err->kind;
        }
        struct timespec wait = {(time_t)pause, (long)(1e9 * (pause - floor(pause)))};
        int caught = sigtimedwait(signals, NULL, &wait);
        if (caught > 0 && caught != SIGCHLD) {
            *signal_number = caught;
            err->kind = SC_ERROR_NONE;
            break;
        }
    }
    return false;
}

bool sc_supervise(const sc_pipeline *pipeline, const sc_run_folder *folder, bool quiet, int *signal_number,
                  sc_error *err) {
    sc_placement *placement = sc_placement_local(pipeline, folder->state, err);
    if (!placement)
        return false;
    supervisor self = {placement, folder, quiet, .count = placement->count + 1};
    size_t size = sizeof(board) + self.count * sizeof(child);
    self.shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self.shared == MAP_FAILED)
        return sc_fail(err, "out of memory");

    sigset_t signals;
    struct sigaction hangup;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &self.usual_mask);
    fflush(NULL);
    sc_sockets_warm_up();

    bool complete = keep_alive(&self, &signals, signal_number, err);
    end_all(&self);
    sigprocmask(SIG_SETMASK, &self.usual_mask, NULL);
    munmap(self.shared, size);
    sc_placement_free(placement);
    return complete;
}
