/* A batch script: one job step for each replica, and the collector on the job's first node. */
#include "base/checksum.h"
#include "base/memory.h"
#include "orchestrator/deploy/deploy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const char body[] =
    "\n"
    "# Each job has ports of its own, below those that Linux gives to outgoing connections.\n"
    "port=${SIDESTREAM_PORT:-$((10000 + SLURM_JOB_ID % (20000 / ${#stages[@]}) * ${#stages[@]}))}\n"
    "cluster=(--pipeline \"$pipeline\" --keys \"$keys\" --port \"$port\")\n"
    "mapfile -t nodes < <(scontrol show hostnames \"$SLURM_JOB_NODELIST\")\n"
    "for i in \"${!stages[@]}\"; do\n"
    "    hosts[i]=${hosts[i]:-${nodes[i % ${#nodes[@]}]}}\n"
    "    address=$(sinfo --noheader --nodes=\"${hosts[i]}\" --Format=NodeAddr:255 | awk 'NR == 1 { print $1 "
    "}')\n"
    "    cluster+=(--host \"${stages[i]}=$address\")\n"
    "done\n"
    "\n"
    "\"$sidestream\" collect \"${cluster[@]}\" --out \"$out\" &\n"
    "collector=$!\n"
    "\n"
    "keep_running() {\n"
    "    local deaths=0\n"
    "    while ((deaths < 5)); do\n"
    "        SECONDS=0\n"
    "        srun --overlap --nodes=1 --ntasks=1 --nodelist=\"$2\" --job-name=\"$1\" \\\n"
    "            \"$sidestream\" stage \"${cluster[@]}\" --state \"$state\" -- \"$1\" && return\n"
    "        deaths=$((SECONDS > 60 ? 1 : deaths + 1))\n"
    "        sleep $((2 ** (deaths - 1)))\n"
    "    done\n"
    "    echo \"stage '$1' keeps dying on $2; giving up\" >&2\n"
    "    kill \"$collector\"\n"
    "}\n"
    "\n"
    "for i in \"${!stages[@]}\"; do\n"
    "    keep_running \"${stages[i]}\" \"${hosts[i]}\" &\n"
    "done\n"
    "wait \"$collector\"\n"
    "status=$?\n"
    "sleep 1 # the stages have been told to exit\n"
    "jobs -rp | xargs -r kill\n"
    "exit \"$status\"\n";

static void print_word(FILE *out, const char *text) {
    fputc('\'', out);
    for (; *text; text++)
        *text == '\'' ? fputs("'\\''", out) : fputc(*text, out);
    fputc('\'', out);
}

/* Takes over the value. */
static void assign(FILE *out, const char *variable, char *value) {
    fprintf(out, "%s=", variable);
    print_word(out, value);
    fputc('\n', out);
    free(value);
}

/* Directives are not quoted as the shell's words are, so only plain names go there. */
static bool is_plain(const char *name) {
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("._-", *letter))
            return false;
    return *name;
}

static bool print_directives(const sc_deployment *deployment, FILE *out, sc_error *err) {
    const sc_pipeline *pipeline = deployment->placement->pipeline;
    size_t named = 0;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++) {
        if (!node->host)
            continue;
        if (!is_plain(node->host))
            return sc_refuse(err, "stage '%s': its host '%s' cannot be a Slurm node", node->name, node->host);
        const sc_node *first = pipeline->nodes;
        while (!first->host || strcmp(first->host, node->host) != 0)
            first++;
        if (first == node)
            fprintf(out, "%s%s", named++ ? "," : "#SBATCH --nodelist=", node->host);
    }
    fprintf(out, "%s#SBATCH --nodes=%zu\n#SBATCH --exclusive\n#SBATCH --job-name=%s\n", named ? "\n" : "",
            SC_MAX(named, SC_MIN(deployment->nodes, deployment->placement->count)),
            is_plain(pipeline->name) ? pipeline->name : "sidestream");
    return true;
}

static void print_stages(const sc_placement *placement, FILE *out) {
    fputs("stages=(", out);
    for (size_t i = 0; i < placement->count; i++)
        fprintf(out, "%s%s", i ? " " : "", placement->places[i].name);
    fputs(")\nhosts=(", out);
    for (size_t i = 0; i < placement->count; i++)
        fprintf(out, "%s'%s'", i ? " " : "", placement->places[i].node->host ?: "");
    fputs(") # an empty one is dealt a node\n", out);
}

bool sc_deploy_slurm(const sc_deployment *deployment, FILE *out, sc_error *err) {
    const char *folder = deployment->folder, *name = deployment->placement->pipeline->name;
    SC_SCOPED char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return sc_fail(err, "cannot find this program's path: %s", strerror(errno));
    fputs("#!/bin/bash\n" SC_DEPLOY_STAMP ". Submit it with sbatch; submit it again to resume.\n", out);
    if (!print_directives(deployment, out, err))
        return false;
    fputs("set -u\n\n# Every node must see the first three, and the pipeline's input files.\n", out);
    assign(out, "sidestream", sc_format("%s", program));
    assign(out, "pipeline", sc_format("%s/" SC_DEPLOY_SECRETS "/%s.yaml", folder, name));
    assign(out, "keys", sc_format("%s/" SC_DEPLOY_SECRETS "/cluster.key", folder));
    assign(out, "out", sc_format("%s/runs/%s", folder, name));
    fprintf(out,
            "# On each node's own disk: LMDB does not work on a network file system.\n"
            "state=${SIDESTREAM_STATE:-/var/tmp/sidestream-$UID-%016" PRIx64 "}\n",
            sc_checksum(name, strlen(name), sc_checksum(folder, strlen(folder), 0)));
    print_stages(deployment->placement, out);
    fputs(body, out);
    return true;
}
