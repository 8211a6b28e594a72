#include "orchestrator/run/folder.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* state/written/STAGE/NAME is an empty file for each STAGE/NAME that a run wrote. */
static const char lock_name[] = "state/lock", stop_name[] = "state/stop", written_name[] = "state/written";

static bool exists(const char *folder, const char *name) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static bool remove_in(const char *folder, const char *name, sc_error *err) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    return sc_path_remove(path, err);
}

static bool write_in(const char *folder, const char *name, const void *data, size_t size, sc_error *err) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    SC_SCOPED char *parent = sc_format("%.*s", (int)(strrchr(path, '/') - path), path);
    return sc_folder_make(parent, err) && sc_file_replace(path, data, size, err);
}

static int open_lock(const char *folder, int flags) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, lock_name);
    return open(path, flags | O_CLOEXEC, 0600);
}

bool sc_run_folder_claim(const char *path, sc_error *err) {
    static const char *const names[] = {"pipeline.yaml", "result.json", "report.html", "logs"};
    if (exists(path, lock_name))
        return true;
    for (size_t i = 0; i < SC_COUNT(names); i++)
        if (exists(path, names[i]))
            return sc_refuse(err,
                             "%s is not a run's folder, and a run would replace its %s; choose another --out",
                             path, names[i]);
    SC_SCOPED char *state = sc_format("%s/state", path);
    bool ours = !sc_folder_has_entries(path);
    if (!sc_folder_make(state, err))
        return false;
    if (ours)
        chmod(path, 0700);
    int lock = open_lock(path, O_WRONLY | O_CREAT);
    return (lock >= 0 && close(lock) == 0) || sc_fail(err, "cannot write in %s: %s", state, strerror(errno));
}

bool sc_run_folder_in_use(const char *path) {
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open_lock(path, O_RDONLY);
    bool held = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (fd >= 0)
        close(fd);
    return held;
}

bool sc_run_folder_stop(const char *path, sc_error *err) {
    /* A run that is just starting removes the file, taking it for an old one. */
    for (; sc_run_folder_in_use(path); usleep(10000))
        if (!exists(path, stop_name) && !write_in(path, stop_name, "", 0, err))
            return false;
    return true;
}

bool sc_run_folder_told_to_stop(const sc_run_folder *folder) {
    return exists(folder->path, stop_name);
}

static bool take_lock(sc_run_folder *folder, sc_error *err) {
    folder->lock = open_lock(folder->path, O_RDWR);
    if (folder->lock < 0)
        return sc_fail(err, "cannot lock %s: %s", folder->path, strerror(errno));
    /* The stages of a run that was just killed take a moment to follow it. */
    for (int tries = 0; tries < 100; tries++, usleep(10000))
        if (fcntl(folder->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return true;
    return sc_refuse(err, "%s is in use by another run; see 'sidestream status', or choose another --out",
                     folder->path);
}

/* Calls act() with each name that matches the pattern inside `inside`, a subfolder of the run. */
static bool for_each_match(const sc_run_folder *folder, const char *inside, const char *pattern,
                           bool (*act)(const char *folder, const char *name, sc_error *), sc_error *err) {
    SC_SCOPED char *base = sc_format("%s/%s", folder->path, inside);
    int fd = open(base, O_PATH | O_DIRECTORY | O_CLOEXEC); /* so that the user's path is no pattern */
    SC_SCOPED char *prefix = sc_format("/proc/self/fd/%d/", fd), *full = sc_format("%s%s", prefix, pattern);
    glob_t found = {0};
    bool ok = true;
    if (fd >= 0 && glob(full, 0, NULL, &found) == 0)
        for (size_t i = 0; ok && i < found.gl_pathc; i++)
            ok = act(folder->path, found.gl_pathv[i] + strlen(prefix), err);
    globfree(&found);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool remove_if_empty(const char *folder, const char *name, sc_error *err) {
    (void)err;
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    rmdir(path);
    return true;
}

/* A saved model, say, may be among the results that are about to be cleared. Paths are absolute by now. */
static bool check_inputs_stay(const char *real_folder, const sc_yaml *node, sc_error *err) {
    for (size_t i = 0; i < node->count; i++)
        if (!check_inputs_stay(real_folder, node->items[i], err))
            return false;
    size_t length = strlen(real_folder);
    SC_SCOPED char *real = node->text && *node->text == '/' ? realpath(node->text, NULL) : NULL;
    if (!real || strncmp(real, real_folder, length) != 0 || real[length] != '/')
        return true;
    SC_SCOPED char *mark = sc_format("%s%s", written_name, real + length);
    return !exists(real_folder, mark) || sc_refuse(err,
                                                   "%s is a result of this run's folder, which a run clears; "
                                                   "copy it elsewhere, or choose another --out",
                                                   real);
}

/* Stages that keep their work hand their files in again, so none is left over from another pipeline. */
static bool clear_results(const sc_run_folder *folder, const sc_pipeline *pipeline, sc_error *err) {
    SC_SCOPED char *real = realpath(folder->path, NULL);
    return (!real || check_inputs_stay(real, pipeline->yaml, err)) &&
           remove_in(folder->path, stop_name, err) && remove_in(folder->path, "report.html", err) &&
           remove_in(folder->state, "status.json", err) &&
           for_each_match(folder, written_name, "*/*", remove_in, err) &&
           for_each_match(folder, written_name, "*", remove_if_empty, err) &&
           remove_in(folder->path, written_name, err);
}

char *sc_run_folder_path(const sc_pipeline *pipeline, const char *given) {
    return given ? sc_format("%s", given) : sc_format("runs/%s", pipeline->name);
}

bool sc_run_folder_open(sc_run_folder *folder, const sc_pipeline *pipeline, const char *path, bool fresh,
                        sc_error *err) {
    *folder = (sc_run_folder){sc_run_folder_path(pipeline, path), .lock = -1};
    folder->state = sc_format("%s/state", folder->path);
    SC_SCOPED char *logs = sc_format("%s/logs", folder->path), *text = sc_pipeline_text(pipeline, true);
    json_auto_t *running = json_pack("{s:s, s:n, s:{}}", "status", "running", "lowest", "stages");
    bool ok = (text || sc_refuse(err, "a path in the pipeline is not UTF-8; rename its folder")) &&
              sc_run_folder_claim(folder->path, err) && take_lock(folder, err) &&
              clear_results(folder, pipeline, err) &&
              (!fresh ||
               (sc_path_remove(logs, err) && for_each_match(folder, ".", "state/*.stage", remove_in, err))) &&
              sc_folder_make(logs, err) && sc_json_store(folder->path, "result.json", running, err) &&
              write_in(folder->path, "pipeline.yaml", text, strlen(text), err);
    if (!ok)
        sc_run_folder_close(folder);
    return ok;
}

void sc_run_folder_close(sc_run_folder *folder) {
    if (folder->lock >= 0)
        close(folder->lock);
    free(folder->path);
    free(folder->state);
    *folder = (sc_run_folder){.lock = -1};
}

bool sc_run_folder_write(const sc_run_folder *folder, const char *stage, const char *name, const void *data,
                         size_t size, sc_error *err) {
    if (!*name || *name == '.' || strchr(name, '/'))
        return sc_fail(err, "stage '%s' sent a file whose name is not allowed", stage);
    SC_SCOPED char *path = sc_format("%s/%s", stage, name), *mark = sc_format("%s/%s", written_name, path);
    return (exists(folder->path, mark) || write_in(folder->path, mark, "", 0, err)) &&
           write_in(folder->path, path, data, size, err);
}

json_t *sc_result_load(const char *folder, sc_error *err) {
    bool in_use = sc_run_folder_in_use(folder); /* asked first: the run may end at any moment */
    json_t *result = sc_json_load(folder, "result.json", err);
    if (!result)
        sc_wrap(err, "no run in %s", folder);
    const char *status = json_string_value(json_object_get(result, "status"));
    if (status && strcmp(status, "running") == 0 && !in_use)
        json_object_set_new(result, "status", json_string("interrupted"));
    return result;
}
