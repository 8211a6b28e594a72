/* Where the processes of a run are, and how one is started. */
#ifndef SC_RUNTIME_PLACEMENT_H
#define SC_RUNTIME_PLACEMENT_H

#include "runtime/pipeline.h"
#include "runtime/socket.h"

/* One replica of one stage. */
typedef struct {
    const sc_node *node;
    size_t replica;
    char *name; /* the stage's, with ".N" after it for replicas past the first */
    sc_endpoint endpoint;
} sc_place;

typedef struct {
    const sc_pipeline *pipeline;
    sc_place *places; /* in the order of the nodes, replicas together */
    size_t count;
    bool one_machine;  /* all see the same files, so a batch may refer to one */
    bool one_process;  /* the stages are its threads, and share its heap and sc_threads() */
    int socket_folder; /* a descriptor, for several processes on one machine */
} sc_placement;

/* Every place, with no endpoint yet. */
sc_placement *sc_placement_new(const sc_pipeline *pipeline);
/* Every place on this machine, with its socket in the run's private state folder. */
sc_placement *sc_placement_local(const sc_pipeline *pipeline, const char *state_folder, sc_error *err);
/* Every place in this process. Its stages must open one at a time, since LMDB's checks and FFTW's planner
 * bear no more. */
sc_placement *sc_placement_inside(const sc_pipeline *pipeline);
/* Only for a process that has made no call: connections outlive calls. */
void sc_placement_free(sc_placement *placement);

const sc_place *sc_placement_find(const sc_placement *placement, const sc_node *node, size_t replica);

/* Becomes that replica, with its state under `state_folder`, and serves until told to quit or killed.
 * A stage that fails stays to report its error; this returns only if it cannot even listen. */
bool sc_stage_main(const sc_placement *placement, const sc_place *place, const char *state_folder,
                   size_t restarts, sc_error *err);

#endif
