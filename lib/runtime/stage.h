/* All that a stage type sees of the runtime. A stage is one of three things:
 *
 *   a source    describe + read              makes traces at any position, on demand
 *   a filter    describe + needs + process   turns its inputs' traces into others, on demand
 *   a consumer  run                          pulls traces or records, keeps state, publishes records
 *
 * Every process may be killed at any moment and is never asked to clean up. What a callback returns
 * must depend only on the pipeline, the seed and the traces. Calls to other stages wait, through their
 * restarts, until there is an answer; they fail only with that stage's error. */
#ifndef SC_RUNTIME_STAGE_H
#define SC_RUNTIME_STAGE_H

#include "runtime/batch.h"
#include "runtime/message.h"
#include "runtime/option.h"

#include <jansson.h>

typedef struct sc_stage sc_stage;

/* A call that other stages can make. Handlers run on their own threads, several at once, and may wait.
 * The same request can come again. A handler answers with sc_reply_set(), or fails. */
typedef struct {
    const char *name; /* NULL ends a table */
    const ProtobufCMessageDescriptor *request;
    bool (*handle)(sc_stage *stage, const void *request, sc_reply *reply, sc_error *err);
} sc_method;

/* How far a live source has come. */
typedef struct {
    size_t traces;
    bool sealed; /* no more will come */
} sc_extent;

typedef SC_LIST(sc_range) sc_ranges;

struct sc_stage_def {
    const char *name, *summary;
    const sc_option *options;
    size_t options_size;
    size_t data_size; /* of the zeroed struct that sc_stage_data() gives */

    unsigned accepts;     /* sc_kind bits; 0 for a source */
    unsigned produces;    /* one sc_kind, or 0 */
    unsigned roles;       /* 1 << sc_role for each role of source that it reads; 0 for both */
    bool ends_pipeline;   /* it has a result of its own, so it need feed nothing */
    bool replicable;      /* takes `replicas` */
    bool reads_reference; /* a filter whose every stream depends on sc_node_reference_source() */

    /* Reports what the option table cannot. Runs in graph order, once the options are valid and the
     * routes known, and opens no file. */
    void (*check)(sc_node *node, sc_problems *problems);

    /* Mixes whatever outside the pipeline the results depend on (files' sizes and times) into *hash.
     * Stored state is kept only while that, the options and all upstream are the same. Runs first. */
    bool (*identify)(sc_stage *stage, uint64_t *hash, sc_error *err);

    /* Fails if that is no longer what identify() found. Runs now and then, and before a run completes. */
    bool (*verify)(sc_stage *stage, sc_error *err);

    /* Runs in each replica, with its state loaded, before anything below. It may read its inputs. */
    bool (*open)(sc_stage *stage, sc_error *err);

    /* Runs once for each source, maybe at the same time. A filter finds its input's description in
     * `stream`. What it points to must live as long as the stage. It may wait. */
    bool (*describe)(sc_stage *stage, sc_stream *stream, sc_error *err);

    /* A source's traces. Up to sc_threads() calls run at once. */
    bool (*read)(sc_stage *stage, const sc_request *request, sc_output *out, sc_error *err);
    /* A live source waits until it has `traces`, is sealed, or `seconds` have passed. */
    sc_extent (*await)(sc_stage *stage, size_t traces, double seconds);
    /* The one key of a source's traces, borrowed from the stage; none if it is unknown or varies. */
    sc_bytes (*key)(sc_stage *stage);

    /* A filter appends the ranges of its input that it needs (SC_APPEND), and is then given them in
     * `in`. Up to sc_threads() calls run at once. A filter without these two only describes: its
     * readers fetch the samples straight from its input. */
    void (*needs)(sc_stage *stage, const sc_request *request, sc_ranges *ranges);
    bool (*process)(sc_stage *stage, const sc_request *request, const sc_batch *in, sc_output *out,
                    sc_error *err);

    /* A consumer's whole work, from wherever its last commit left it. Runs in replica 0 only, and not
     * again once it has succeeded; the runtime then commits. Methods are served before, during and after. */
    bool (*run)(sc_stage *stage, sc_error *err);
    const sc_method *methods;
};

/* The stage itself. All results are borrowed. */

const sc_node *sc_stage_node(const sc_stage *stage);
const void *sc_stage_options(const sc_stage *stage);
void *sc_stage_data(sc_stage *stage);
size_t sc_stage_replica(const sc_stage *stage);
sc_target sc_stage_target(const sc_stage *stage);
/* The pipeline's seed, made particular to a name: a source's, usually. */
uint64_t sc_stage_seed(const sc_stage *stage, const char *name);
/* A private folder for files of its own. Unlike its state, it is emptied by --fresh alone. */
const char *sc_stage_folder(const sc_stage *stage);

/* Reading traces. Safe from any thread; each reader belongs to one. */

/* A source as it arrives at this stage. Waits for a live source's first trace. */
const sc_stream *sc_stage_input(sc_stage *stage, const sc_node *source, sc_error *err);

/* Asks a source for its key. The caller frees key->data, which is NULL if the key is unknown. */
bool sc_stage_source_key(sc_stage *stage, const sc_node *source, sc_bytes *key, sc_error *err);

typedef struct {
    const sc_stream *stream;
    const sc_range *ranges; /* of samples, in any order, overlaps allowed; copied */
    size_t range_count;
    bool windows;       /* in place of ranges: each of the stream's windows */
    sc_range positions; /* an end of SIZE_MAX, or past the stream's, reads to the stream's end */
    size_t block;       /* batches end at multiples of this; 0 for sc_read_block() */
    bool eager;         /* of a live source: return within 0.1 s with what there is, maybe no rows */
    bool part;          /* the ranges are one pass of several, so zeros in them do not make a trace blank */
    bool trusting;      /* samples may be NaN or infinite until sc_reader_screen(), which spares a read */
} sc_read;

/* The default block: a power of two that makes a few megabytes. It depends on the shape alone. */
size_t sc_read_block(const sc_read *read);

/* A reader fetches a bounded number of bytes ahead, from all replicas. Unless it is eager, its batches
 * are the same whatever the timing and the size of messages. */
typedef struct sc_reader sc_reader;
sc_reader *sc_reader_new(sc_stage *stage, const sc_read *read);
void sc_reader_free(sc_reader *reader);
/* Whether every batch has been returned. */
bool sc_reader_done(const sc_reader *reader);
/* The batch is the reader's, until the next call. */
const sc_batch *sc_reader_next(sc_reader *reader, sc_error *err);
/* Makes a trusting reader's batch what any other reader would have given. */
void sc_reader_screen(sc_reader *reader);

/* State. One thread changes and commits it; any may load. Nothing is durable before a commit, which
 * stores the values, positions, records, report and files all or not at all. */

/* Enters the next traces of a source in the ledger (&batch->ledger), which moves its position on. */
void sc_stage_consume(sc_stage *stage, const sc_node *source, const sc_ledger *ledger);
/* The account of all consumed so far; its `traces` is the position to read on from. */
const sc_ledger *sc_stage_ledger(const sc_stage *stage, const sc_node *source);
/* Fails, with the reasons, if all or nearly all that was consumed of the source was rejected. */
bool sc_stage_enough_left(const sc_stage *stage, const sc_node *source, sc_error *err);

/* Names are the stage's own and do not start with '.'. The data are copied. */
void sc_stage_save(sc_stage *stage, const char *name, const void *data, size_t size);
void sc_stage_forget(sc_stage *stage, const char *name);
/* The caller frees value->data, which is NULL if nothing has that name. */
bool sc_stage_load(sc_stage *stage, const char *name, sc_bytes *value, sc_error *err);

/* After a second, or 25 times the last commit's duration, or once 32 MB of saved values are waiting.
 * When it is due, save whatever matches the positions and commit. */
bool sc_stage_commit_due(const sc_stage *stage);
bool sc_stage_commit(sc_stage *stage, sc_error *err);

/* For open(): has run() go again although it succeeded before, since something that it made is gone. */
void sc_stage_run_again(sc_stage *stage);

/* Records: named, numbered, replayable streams of messages, such as models and scores. Readers see a
 * record at once; after a crash the stage must publish the same ones again from sc_stage_published(). */

void sc_stage_publish(sc_stage *stage, const char *name, const void *message, bool last);
size_t sc_stage_published(const sc_stage *stage, const char *name);
/* For provisional values: the stream holds only this record, under a higher index, and is not stored. */
void sc_stage_show(sc_stage *stage, const char *name, const void *message);

#define SC_FOREVER (-1.0)

typedef struct {
    const sc_node *from;
    const char *stream;
    const ProtobufCMessageDescriptor *type;
    size_t index;
    bool newest;    /* the newest record, if its index is at least `index` */
    double seconds; /* to wait for it: 0, some, or SC_FOREVER */
} sc_record_query;

typedef struct {
    void *message; /* NULL if it is not there yet; the caller releases it with sc_message_free() */
    size_t index;
    bool last;
} sc_record;

bool sc_stage_record(sc_stage *stage, const sc_record_query *query, sc_record *record, sc_error *err);

/* Calls a method of one replica of any stage. Safe from any thread. The caller releases the reply
 * with sc_message_free(). */
void *sc_stage_call(sc_stage *stage, const sc_node *node, size_t replica, const char *method,
                    const void *request, const ProtobufCMessageDescriptor *reply, sc_error *err);
/* The same, and appends the reply's body to *body, which starts as {0} and which the caller frees. */
void *sc_stage_call_with_body(sc_stage *stage, const sc_node *node, size_t replica, const char *method,
                              const void *request, const ProtobufCMessageDescriptor *reply, sc_bytes *body,
                              sc_error *err);

/* Telling the user. Safe from any thread. No keys in notes or activities. */

/* Sets one member of the stage's entry in result.json, taking over the value. */
void sc_stage_report(sc_stage *stage, const char *member, json_t *value);
/* A copy of what was reported or committed under that name, or NULL. The caller releases it. */
json_t *sc_stage_reported(sc_stage *stage, const char *member);
/* A sentence that an evaluator must see, for the summary and the entry's "notes". Repeats are dropped. */
void sc_stage_note(sc_stage *stage, const char *format, ...) SC_PRINTF(2);
/* A few words for the progress display: "epoch 3 of 50, loss 5.41". */
void sc_stage_activity(sc_stage *stage, const char *format, ...) SC_PRINTF(2);
/* Fails the stage, and so the run, from a thread of its own. */
void sc_stage_abort(sc_stage *stage, sc_error *err);
/* Has the orchestrator write DIR/STAGE/name, replacing any before. Takes over the bytes. */
void sc_stage_file(sc_stage *stage, const char *name, sc_bytes content);

#endif
