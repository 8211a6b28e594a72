#include "orchestrator/deploy/cluster.h"

#include "base/memory.h"
#include "orchestrator/pipeline/load.h"

#include <arpa/inet.h>
#include <string.h>

char *sc_cluster_host(const sc_place *place) {
    return place->replica ? sc_format("%s-%zu", place->node->name, place->replica)
                          : sc_format("%s", place->node->name);
}

/* The HOST of "NAME=HOST" if it is about this replica, else NULL. */
static const char *host_in(const char *setting, const sc_place *place) {
    size_t length = strlen(place->name);
    return strncmp(setting, place->name, length) == 0 && setting[length] == '=' ? setting + length + 1 : NULL;
}

static bool check_hosts(const sc_cluster_flags *flags, const sc_placement *placement, sc_error *err) {
    for (size_t i = 0; i < flags->host.count; i++) {
        const char *host = NULL;
        for (size_t at = 0; !host && at < placement->count; at++)
            host = host_in(flags->host.items[i], &placement->places[at]);
        if (!host || !*host)
            return sc_refuse(err, "--host %s: give one of the pipeline's stages, '=' and a host",
                             flags->host.items[i]);
    }
    return flags->port + placement->count <= 65536 ||
           sc_refuse(err, "--port %zu leaves no room for %zu ports", flags->port, placement->count);
}

/* ZeroMQ cannot bind to a name, so a server that is known by one listens on all its interfaces. */
static sc_endpoint endpoint_at(const char *host, size_t port, const sc_keys *keys) {
    struct in6_addr number;
    if (inet_pton(AF_INET6, host, &number) == 1)
        return (sc_endpoint){sc_format("tcp://[%s]:%zu", host, port), NULL, keys};
    bool named = inet_pton(AF_INET, host, &number) != 1;
    return (sc_endpoint){sc_format("tcp://%s:%zu", host, port), named ? sc_format("tcp://*:%zu", port) : NULL,
                         keys};
}

sc_placement *sc_cluster_placement(const sc_cluster_flags *flags, sc_error *err) {
    static sc_keys keys;
    static sc_placement *placement;
    const sc_pipeline *pipeline = sc_pipeline_load(flags->pipeline, NULL, 0, err);
    if (!pipeline || !sc_keys_load(&keys, flags->keys, err))
        return NULL;
    if (keys.peer_count != 1 || strcmp(keys.peers[0].text, keys.public.text) != 0) {
        sc_refuse(err, "%s is for live acquisition; give the cluster.key that `deploy` made", flags->keys);
        return NULL;
    }
    placement = sc_placement_new(pipeline);
    placement->one_machine = false;
    for (size_t at = 0; at < placement->count; at++) {
        sc_place *place = &placement->places[at];
        SC_SCOPED char *usual = sc_cluster_host(place);
        const char *host = NULL;
        for (size_t i = flags->host.count; !host && i-- > 0;)
            host = host_in(flags->host.items[i], place);
        place->endpoint = endpoint_at(host ? host : usual, flags->port + at, &keys);
    }
    return check_hosts(flags, placement, err) ? placement : NULL;
}
