/* A Compose file that is also a Swarm stack: a service for each replica, and one that collects. */
#include "base/memory.h"
#include "orchestrator/deploy/cluster.h"
#include "orchestrator/deploy/deploy.h"
#include "stages/ingest/live.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#define CLUSTER_FLAGS "--pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster"

static const char preamble[] = SC_DEPLOY_STAMP " for Compose and Swarm. See docs/machines.md.\n"
                                               "version: \"3.8\"\n"
                                               "\n"
                                               "x-process: &process\n"
                                               "  image: ${SIDESTREAM_IMAGE:-sidestream}\n"
                                               "  user: ${SIDESTREAM_USER:-65532:65532}\n"
                                               "  init: true\n"
                                               "  cap_drop: [ALL]\n"
                                               "  secrets: [pipeline, cluster]\n"
                                               "\n"
                                               "services:\n";

/* As a YAML string in which Compose expands nothing. */
static bool print_text(FILE *out, const char *text, sc_error *err) {
    json_auto_t *string = json_string(text);
    SC_SCOPED char *quoted = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    for (const char *letter = quoted; letter && *letter; letter++)
        *letter == '$' ? fputs("$$", out) : fputc(*letter, out);
    return quoted || sc_refuse(err, "'%s' is not UTF-8, which a Compose file must be", text);
}

static bool print_mount(FILE *out, const char *source, const char *target, bool writable, sc_error *err) {
    fputs("      - {type: bind, source: ", out);
    bool printed = print_text(out, source, err);
    fputs(", target: ", out);
    printed = printed && print_text(out, target, err);
    fputs(writable ? "}\n" : ", read_only: true}\n", out);
    return printed;
}

typedef struct {
    char *path;
    bool writable;
} mount;
typedef SC_LIST(mount) mounts;

/* Takes over the path. */
static void add_mount(mounts *list, char *path, bool writable) {
    for (mount *known = list->items; known < list->items + list->count; known++)
        if (strcmp(known->path, path) == 0) {
            known->writable |= writable;
            free(path);
            return;
        }
    *SC_APPEND(list->items, list->count) = (mount){path, writable};
}

/* A file brings its folder, since many formats keep parts beside it; a glob brings the folder above it. */
static char *folder_to_mount(const char *path) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    char *folder = sc_format("%.*s", (int)strcspn(path, exists ? "" : "*?["), path);
    char *slash = strrchr(folder, '/');
    if (!(exists && S_ISDIR(status.st_mode)) && slash != folder)
        *slash = '\0';
    return folder;
}

static void find_mounts(const sc_node *node, const sc_option *table, const char *values, mounts *list) {
    const sc_live_options *live = sc_live_options_of(node);
    for (const sc_option *option = table; option && option->field; option++) {
        SC_LIST(const char) items = {values + option->offset, 1};
        if (option->list)
            memcpy(&items, values + option->offset, sizeof items);
        for (const char *item = items.items; items.count--; item += option->size) {
            if (option->type == SC_OPTION_GROUP)
                find_mounts(node, option->group, item, list);
            const char *path = option->type == SC_OPTION_PATH ? *(const char *const *)item : NULL;
            if (path && live && path == live->listen)
                path = sc_live_socket_path(live);
            if (!path)
                continue;
            if (live && path == live->listen_keys) /* alone: clients' keys may lie beside it */
                add_mount(list, sc_format("%s", path), false);
            else
                add_mount(list, folder_to_mount(path), node->input_count || (live && live->listen));
        }
    }
}

static bool print_volumes(FILE *out, const sc_node *node, const char *service, sc_error *err) {
    mounts list = {0};
    bool printed = true;
    find_mounts(node, node->def->options, node->options, &list);
    fprintf(out, "    volumes:\n      - %s-state:/state\n", service);
    for (mount *each = list.items; each < list.items + list.count; each++) {
        printed = printed && print_mount(out, each->path, each->path, each->writable, err);
        free(each->path);
    }
    free(list.items);
    return printed;
}

static bool print_ports(FILE *out, const sc_node *node, sc_error *err) {
    const sc_live_options *live = sc_live_options_of(node);
    if (!live || !live->listen || sc_live_socket_path(live))
        return true;
    char port[6];
    if (sscanf(live->listen, "tcp://0.0.0.0:%5[0-9]", port) != 1 &&
        sscanf(live->listen, "tcp://*:%5[0-9]", port) != 1)
        return sc_refuse(err, "a container cannot listen on %s; use a socket's path, or tcp://0.0.0.0:PORT",
                         live->listen);
    fprintf(out, "    ports: [\"%s:%s\"]\n", port, port);
    return true;
}

static bool print_constraint(FILE *out, const sc_node *node, sc_error *err) {
    if (!node->host)
        return true;
    SC_SCOPED char *constraint = sc_format("node.hostname == %s", node->host);
    fputs("      placement: {constraints: [", out);
    bool printed = print_text(out, constraint, err);
    fputs("]}\n", out);
    return printed;
}

static bool print_stage(FILE *out, const sc_place *place, sc_error *err) {
    SC_SCOPED char *service = sc_cluster_host(place);
    fprintf(out,
            "  \"%s\":\n"
            "    <<: *process\n"
            "    command: [stage, \"%s\", " CLUSTER_FLAGS ", --state, /state/private]\n"
            "    healthcheck:\n"
            "      test: [CMD, /usr/bin/sidestream, stage, \"%s\", " CLUSTER_FLAGS ",\n"
            "             --host, %s=127.0.0.1, --check]\n"
            "      interval: 15s\n"
            "      retries: 4\n"
            "    restart: on-failure\n"
            "    deploy:\n"
            "      restart_policy: {condition: on-failure}\n",
            service, place->name, place->name, place->name);
    return (print_constraint(out, place->node, err) && print_ports(out, place->node, err) &&
            print_volumes(out, place->node, service, err)) ||
           sc_wrap(err, "stage '%s'", place->node->name);
}

/* Services are found by name, and DNS ignores case. */
static bool check_service_name(const sc_placement *placement, const sc_place *place, sc_error *err) {
    SC_SCOPED char *service = sc_cluster_host(place);
    bool usable = isalpha((unsigned char)*service) && strlen(service) < 64 &&
                  strcasecmp(service, "collector") != 0 && strcasecmp(service, "localhost") != 0;
    for (const sc_place *other = placement->places; usable && other < place; other++) {
        SC_SCOPED char *taken = sc_cluster_host(other);
        usable = strcasecmp(taken, service) != 0;
    }
    return usable ||
           sc_refuse(err,
                     "stage '%s': the service name '%s' is taken, too long, or does not start with a "
                     "letter; rename the stage",
                     place->node->name, service);
}

bool sc_deploy_compose(const sc_deployment *deployment, FILE *out, sc_error *err) {
    const sc_placement *placement = deployment->placement;
    const sc_place *end = placement->places + placement->count;
    SC_SCOPED char *run = sc_format("./runs/%s", placement->pipeline->name);
    SC_SCOPED char *pipeline = sc_format("./" SC_DEPLOY_SECRETS "/%s.yaml", placement->pipeline->name);
    fputs(preamble, out);
    for (const sc_place *place = placement->places; place < end; place++)
        if (!check_service_name(placement, place, err) || !print_stage(out, place, err))
            return false;
    fputs("  collector:\n"
          "    <<: *process\n"
          "    command: [collect, " CLUSTER_FLAGS ", --out, /results]\n"
          "    deploy:\n"
          "      restart_policy: {condition: none}\n"
          "      placement: {constraints: [node.role == manager]}\n"
          "    volumes:\n",
          out);
    if (!print_mount(out, run, "/results", true, err))
        return false;
    fputs("\nvolumes:\n", out);
    for (const sc_place *place = placement->places; place < end; place++) {
        SC_SCOPED char *service = sc_cluster_host(place);
        fprintf(out, "  %s-state:\n", service);
    }
    fputs("\nsecrets:\n  cluster:\n    file: ./" SC_DEPLOY_SECRETS "/cluster.key\n  pipeline:\n    file: ",
          out);
    return print_text(out, pipeline, err) && fputc('\n', out);
}
