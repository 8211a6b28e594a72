#include "orchestrator/deploy/deploy.h"

#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/commands/command.h"
#include "orchestrator/pipeline/load.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20 };

typedef struct {
    const char *out;
    sc_words set;
    size_t nodes;
} deploy_flags;

static const sc_option flag_table[] = {
    {SC_OPT_TEXT(deploy_flags, out), .preset = ".", .unit = "DIR", .help = "Where to write the files."},
    {SC_FLAG_SET(deploy_flags)},
    {SC_OPT_SIZE(deploy_flags, nodes), .min = 1, .preset = "2", .unit = "N",
     .help = "For Slurm: how many nodes to spread the stages over."},
    {0},
};

static bool write_text(const char *folder, const char *name, const char *text, sc_error *err) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    return sc_file_replace(path, text, strlen(text), err);
}

static bool check_replaceable(const char *folder, const char *name, sc_error *err) {
    size_t size;
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    if (access(path, F_OK) != 0)
        return true;
    SC_SCOPED char *text = sc_file_read(path, LARGEST_FILE, &size, err);
    return text &&
           (strstr(text, SC_DEPLOY_STAMP) ||
            sc_refuse(err, "%s was not written by sidestream; move it, or choose another --out", path));
}

/* All processes of a run share one pair and admit only it. A key that exists is kept: they may be running. */
static bool make_cluster_key(const char *path, sc_error *err) {
    SC_CLEANUP(sc_keys_clear) sc_keys keys = {0};
    if (access(path, F_OK) == 0)
        return sc_keys_load(&keys, path, err);
    if (!sc_keys_generate(&keys, err))
        return false;
    sc_keys_trust(&keys, &keys.public);
    return sc_keys_save(&keys, path, err);
}

static bool give_to_image_user(const char *path, sc_error *err) {
    return chown(path, SC_IMAGE_USER, SC_IMAGE_USER) == 0 ||
           sc_fail(err, "cannot give %s to the containers' user: %s", path, strerror(errno));
}

/* Compose mounts the secrets and the run folder as they are, so the containers must be their owner: the
 * user who deploys, unless that is root. */
static bool arrange_container_user(const sc_deployment *deployment, const char *key, const char *pipeline,
                                   sc_error *err) {
    SC_SCOPED char *run = sc_format("%s/runs/%s", deployment->folder, deployment->placement->pipeline->name);
    if (!sc_folder_make(run, err))
        return false;
    if (geteuid() == 0)
        return give_to_image_user(key, err) && give_to_image_user(pipeline, err) &&
               give_to_image_user(run, err);
    SC_SCOPED char *setting = sc_format("SIDESTREAM_USER=%u:%u\n", geteuid(), getegid());
    SC_SCOPED char *text = sc_format(SC_DEPLOY_STAMP ".\n%s", setting);
    if (check_replaceable(deployment->folder, ".env", err))
        return write_text(deployment->folder, ".env", text, err);
    fprintf(stderr, "%s/.env is left as it is. It needs the line %s", deployment->folder, setting);
    return true;
}

static bool write_secrets(const sc_deployment *deployment, bool compose, sc_error *err) {
    const sc_pipeline *pipeline = deployment->placement->pipeline;
    SC_SCOPED char *folder = sc_format("%s/" SC_DEPLOY_SECRETS, deployment->folder);
    SC_SCOPED char *key = sc_format("%s/cluster.key", folder);
    SC_SCOPED char *copy = sc_format("%s/%s.yaml", folder, pipeline->name);
    SC_SCOPED char *text = sc_pipeline_text(pipeline, true);
    if (!text)
        return sc_refuse(err, "a path in the pipeline is not UTF-8; rename its folder");
    return sc_folder_make(folder, err) && write_text(folder, ".gitignore", "*\n", err) &&
           make_cluster_key(key, err) && sc_file_replace(copy, text, strlen(text), err) &&
           (!compose || arrange_container_user(deployment, key, copy, err));
}

static bool write_files(const sc_deployment *deployment, bool compose, const char *name, sc_error *err) {
    SC_SCOPED char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return sc_fail(err, "%s", strerror(errno));
    bool made = (compose ? sc_deploy_compose : sc_deploy_slurm)(deployment, out, err);
    fclose(out);
    return made && check_replaceable(deployment->folder, name, err) &&
           write_secrets(deployment, compose, err) && write_text(deployment->folder, name, text, err);
}

static bool run_deploy(const void *given, sc_words arguments, sc_error *err) {
    static sc_deployment deployment;
    const deploy_flags *flags = given;
    bool compose = strcmp(arguments.items[0], "compose") == 0;
    if (!compose && strcmp(arguments.items[0], "slurm") != 0)
        return sc_refuse(err, "no engine '%s'; choose compose (also for Swarm) or slurm", arguments.items[0]);
    const sc_pipeline *pipeline =
        sc_pipeline_load(arguments.items[1], flags->set.items, flags->set.count, err);
    if (!pipeline || !sc_folder_make(flags->out, err))
        return false;
    deployment = (sc_deployment){sc_placement_new(pipeline), realpath(flags->out, NULL), flags->nodes};
    if (!deployment.folder)
        return sc_refuse(err, "%s: %s", flags->out, strerror(errno));
    SC_SCOPED char *name = compose ? sc_format("docker-compose.yml") : sc_format("%s.sbatch", pipeline->name);
    if (!write_files(&deployment, compose, name, err))
        return false;
    fprintf(stderr,
            "Wrote %s in %s, and the private " SC_DEPLOY_SECRETS "/ beside it.\n"
            "Start it there with `%s%s`. The results go to runs/%s.\n",
            name, deployment.folder, compose ? "docker compose up" : "sbatch ", compose ? "" : name,
            pipeline->name);
    return true;
}

const sc_command sc_command_deploy = {
    .name = "deploy",
    .arguments = "compose|slurm PIPELINE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Writes the files that run a pipeline under Compose, Swarm or Slurm.",
    .details =
        "Writes docker-compose.yml or NAME.sbatch, and a private folder with the pipeline and the key of "
        "the links between stages. Starts nothing. Deploy again after changing the pipeline.",
    .flags = flag_table,
    .flags_size = sizeof(deploy_flags),
    .run = run_deploy,
};
