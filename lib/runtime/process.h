/* The inside of a stage's process, shared by the files that implement stage.h. */
#ifndef SC_RUNTIME_PROCESS_H
#define SC_RUNTIME_PROCESS_H

#include "proto/stage.pb-c.h"
#include "runtime/placement.h"
#include "runtime/stage.h"
#include "runtime/store.h"
#include "runtime/transport.h"

#include <pthread.h>
#include <semaphore.h>

/* A waiting caller is answered at least this often, so that handlers outlive no caller for long. */
#define SC_LONGEST_WAIT 5.0

/* What a stage knows of one source. */
typedef struct {
    uint64_t fingerprint;
    const sc_stream *input; /* as it arrives */
    sc_stream output;       /* as this stage hands it on */
    bool described;
    sc_ledger consumed;
    size_t total;
} sc_lane;

typedef struct {
    char *name;
    size_t count; /* one more than the newest index */
    bool ended;
    sc_bytes shown; /* the only record of a provisional stream */
} sc_record_stream;

struct sc_stage {
    const sc_placement *placement;
    const sc_place *place;
    const sc_node *node;
    void *data;
    char *folder;
    size_t restarts;
    uint64_t incarnation;
    sem_t cores; /* held while making traces */

    sc_store *store;
    double next_commit;
    bool finished; /* by the stored state */

    /* The lock guards what follows; `changed` tells of any change that someone may wait for. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Sc__Phase phase;
    sc_error error;
    bool identified, opened;
    uint64_t fingerprint, *input_fingerprints;
    sc_lane *lanes; /* one for each node of the pipeline; those of sources are used */
    SC_LIST(sc_record_stream) streams;
    SC_LIST(Sc__File *) files;
    json_t *report;
    uint64_t report_version, commits;
    char activity[160];
    char *resumption;
};

static inline sc_lane *sc_stage_lane(const sc_stage *stage, const sc_node *source) {
    return &stage->lanes[source - stage->node->pipeline->nodes];
}

static inline const sc_endpoint *sc_stage_endpoint(const sc_stage *stage, const sc_node *node,
                                                   size_t replica) {
    return &sc_placement_find(stage->placement, node, replica)->endpoint;
}

/* stage.c */

/* Waits for a flag that the lock guards. Fails, with the stage's error, if the stage does first. */
bool sc_stage_wait_for(sc_stage *stage, const bool *flag, sc_error *err);
/* Sets such a flag. */
void sc_stage_announce(sc_stage *stage, bool *flag);
bool sc_stage_is_open(sc_stage *stage);
/* Fails the stage, once it is open, if its input files have changed. */
void sc_stage_verify(sc_stage *stage);
/* Calls a method whose request is a Name. */
void *sc_stage_ask(sc_stage *stage, const sc_node *node, const char *method, const char *name,
                   const ProtobufCMessageDescriptor *reply, sc_error *err);
/* The route of a source that a request names. */
const sc_route *sc_stage_named_route(const sc_stage *stage, const char *source, sc_error *err);

/* fingerprint.c: a hash of all that the stage's results depend on, upstream included. */
bool sc_stage_identify(sc_stage *stage, sc_error *err);
extern const sc_method sc_fingerprint_methods[];

/* state.c: loads the last commit, if it is whole and for the same fingerprint. */
bool sc_stage_restore(sc_stage *stage, const char *path, sc_error *err);
bool sc_stage_commit_finished(sc_stage *stage, sc_error *err);
/* With the lock held. The caller releases the list with sc_progress_free(). */
Sc__Progress **sc_stage_progress(const sc_stage *stage);
void sc_progress_free(Sc__Progress **progress, size_t count);

/* records.c; the lock must be held. */
sc_record_stream *sc_stage_record_stream(sc_stage *stage, const char *name);
extern const sc_method sc_record_methods[];

/* status.c; the lock must be held. */
void sc_stage_list_file(sc_stage *stage, const char *name, uint64_t checksum);
extern const sc_method sc_status_methods[];

/* stream.c */
bool sc_stage_describe(sc_stage *stage, const sc_node *source, sc_error *err);
/* What the stage hands on of the source that a request names, once it has described it. */
const sc_stream *sc_stage_output(sc_stage *stage, const char *source, sc_error *err);
/* A field's width as it leaves the stage: nothing that tells an attack's key does. */
size_t sc_stream_sent_width(const sc_stream *stream, sc_field_id field);
/* Brings the total of a live source up to date; does nothing in any other stage. */
void sc_stage_count_live_traces(sc_stage *stage);
extern const sc_method sc_stream_methods[];

/* reader.c: how many rows of `cols` samples, with their fields, fit in that many bytes; at least one. */
#define SC_MESSAGE_BYTES ((size_t)16 << 20)
/* A source on the same machine is asked for larger blocks whole, so that a mapped one is never copied. */
#define SC_LOCAL_MESSAGE_BYTES ((size_t)80 << 20)
size_t sc_rows_in_message(const sc_stream *stream, size_t cols, size_t bytes);

/* producer.c */
extern const sc_method sc_producer_methods[];

#endif
