/* The last word in a run's folder. */
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/page/page.h"
#include "orchestrator/run/collect.h"

#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

/* They would trip the tools that copy or archive the folder. */
static void remove_sockets(const char *state) {
    DIR *listing = opendir(state);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch("*.socket", entry->d_name, 0) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

json_t *sc_conclude(const sc_run_folder *folder, const sc_run_settings *settings, bool complete,
                    sc_error *err) {
    sc_error later;
    SC_SCOPED char *status = sc_format("%s/status.json", folder->state);
    sc_path_remove(status, &later);
    remove_sockets(folder->state);
    json_t *result = sc_json_load(folder->path, "result.json", &later);
    json_object_set_new(result, "status",
                        json_string(complete    ? "complete"
                                    : err->kind ? "failed"
                                                : "interrupted"));
    if (!complete)
        json_object_set_new(result, "lowest", json_null()); /* a verdict needs every attack */
    if (!complete && err->kind)
        json_object_set_new(result, "error", sc_json_text(err->message));
    if (result && complete && settings->finish)
        settings->finish(result, settings->context);
    bool written = result && sc_json_store(folder->path, "result.json", result, &later) &&
                   sc_report_write(folder->path, false, &later);
    if (complete && written)
        return result;
    if (complete)
        *err = later;
    json_decref(result);
    return NULL;
}
