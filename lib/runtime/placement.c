#include "runtime/placement.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

sc_placement *sc_placement_new(const sc_pipeline *pipeline) {
    sc_placement *placement = SC_NEW(sc_placement, 1);
    placement->pipeline = pipeline;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        for (size_t replica = 0; replica < node->replicas; replica++) {
            char *name = replica ? sc_format("%s.%zu", node->name, replica) : sc_format("%s", node->name);
            *SC_APPEND(placement->places, placement->count) =
                (sc_place){.node = node, .replica = replica, .name = name};
        }
    return placement;
}

sc_placement *sc_placement_local(const sc_pipeline *pipeline, const char *state_folder, sc_error *err) {
    /* A socket's path holds 107 bytes; by way of a descriptor, the folder's may be of any length. */
    int folder = open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        sc_fail(err, "%s: %s", state_folder, strerror(errno));
        return NULL;
    }
    sc_placement *placement = sc_placement_new(pipeline);
    placement->one_machine = true;
    placement->socket_folder = folder;
    for (sc_place *place = placement->places; place < placement->places + placement->count; place++)
        place->endpoint.address = sc_format("ipc:///proc/self/fd/%d/%s.socket", folder, place->name);
    return placement;
}

sc_placement *sc_placement_inside(const sc_pipeline *pipeline) {
    sc_placement *placement = sc_placement_new(pipeline);
    placement->one_machine = placement->one_process = true;
    for (sc_place *place = placement->places; place < placement->places + placement->count; place++)
        place->endpoint = (sc_endpoint){sc_format("inproc://%s", place->name), .in_process = true};
    return placement;
}

void sc_placement_free(sc_placement *placement) {
    for (size_t i = 0; i < placement->count; i++) {
        free(placement->places[i].name);
        free((char *)placement->places[i].endpoint.address);
    }
    if (placement->one_machine && !placement->one_process)
        close(placement->socket_folder);
    free(placement->places);
    free(placement);
}

const sc_place *sc_placement_find(const sc_placement *placement, const sc_node *node, size_t replica) {
    for (size_t i = 0; i < placement->count; i++)
        if (placement->places[i].node == node && placement->places[i].replica == replica)
            return &placement->places[i];
    return NULL;
}
