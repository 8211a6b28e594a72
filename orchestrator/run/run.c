#include "orchestrator/run/run.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/page/page.h"
#include "orchestrator/run/collect.h"
#include "orchestrator/run/supervise.h"
#include "runtime/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static json_t *run_in(const sc_pipeline *pipeline, const sc_run_folder *folder,
                      const sc_run_settings *settings, sc_error *err) {
    int signal_number = 0;
    sc_dashboard *dashboard = settings->serve ? sc_dashboard_start(folder->path, settings->serve, err) : NULL;
    bool complete = (dashboard || !settings->serve) &&
                    sc_supervise(pipeline, folder, settings->quiet, &signal_number, err);
    json_t *result = sc_conclude(folder, settings, complete, err);
    sc_dashboard_stop(dashboard, signal_number != 0);
    if (signal_number) {
        fprintf(stderr, "%ssidestream: interrupted; the same command resumes %s\n",
                isatty(STDERR_FILENO) ? "\r\033[J" : "", folder->path);
        _exit(128 + signal_number);
    }
    return result;
}

json_t *sc_run(const sc_pipeline *pipeline, const sc_run_settings *settings, sc_error *err) {
    sc_run_folder folder;
    if (!sc_run_folder_open(&folder, pipeline, settings->folder, settings->fresh, err))
        return NULL;
    json_t *result = run_in(pipeline, &folder, settings, err);
    sc_run_folder_close(&folder);
    return result;
}

/* Once they are, a live source is listening and a bad file has been refused. */
static bool sources_started(const sc_pipeline *pipeline, const sc_run_folder *folder) {
    sc_error absent;
    json_auto_t *status = sc_json_load(folder->state, "status.json", &absent);
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++) {
        const char *state = json_string_value(sc_json_at(status, "stages", node->name, "state", NULL));
        if (!state || (node->def->read && strcmp(state, "starting") == 0))
            return false;
    }
    return true;
}

static void become_daemon(const sc_pipeline *pipeline, const sc_run_folder *folder,
                          const sc_run_settings *settings, int log) {
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    sc_error err;
    if (run_in(pipeline, folder, settings, &err))
        _exit(0);
    fprintf(stderr, "sidestream: %s\n", err.message);
    _exit(err.kind);
}

static bool detach(const sc_pipeline *pipeline, const sc_run_folder *folder, const sc_run_settings *settings,
                   sc_error *err) {
    SC_SCOPED char *log_path = sc_format("%s/logs/sidestream.run.log", folder->path);
    int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600), status = 0;
    fflush(NULL);
    pid_t daemon = log < 0 ? -1 : fork();
    if (daemon < 0)
        return sc_fail(err, "cannot detach: %s", strerror(errno));
    if (daemon == 0)
        become_daemon(pipeline, folder, settings, log);
    close(log);
    while (waitpid(daemon, &status, WNOHANG) == 0 && !sources_started(pipeline, folder))
        usleep(10000);

    size_t size;
    SC_SCOPED char *said = sc_file_read(log_path, 1 << 20, &size, err);
    fputs(said ? said : "", stderr);
    sc_error_set(err, WEXITSTATUS(status) == SC_ERROR_INPUT ? SC_ERROR_INPUT : SC_ERROR_RUN, "%s", "");
    if (status == 0)
        fprintf(stderr, "Detached. 'sidestream status %s' follows the run, and 'sidestream stop' ends it.\n",
                folder->path);
    return status == 0;
}

bool sc_run_detached(const sc_pipeline *pipeline, const sc_run_settings *settings, sc_error *err) {
    sc_run_folder folder;
    if (!sc_run_folder_open(&folder, pipeline, settings->folder, settings->fresh, err))
        return false;
    bool ok = detach(pipeline, &folder, settings, err);
    sc_run_folder_close(&folder);
    return ok;
}
