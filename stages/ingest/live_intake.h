/* What the parts of a live source share: the spool, the newest rank, and the way to the end.
 *
 * A run's processes go as soon as its sources have ended, and a client cannot tell that from a restart.
 * So a source ends in two steps: it takes no more traces, and then, once the clients have heard of that,
 * it tells the other stages. The spool's seal records both. */
#ifndef SC_INGEST_LIVE_INTAKE_H
#define SC_INGEST_LIVE_INTAKE_H

#include "proto/live.pb-c.h"
#include "runtime/spool.h"
#include "stages/ingest/live.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum {
    SC_STILL_OPEN,
    SC_ENDED_BY_COUNT,
    SC_ENDED_BY_RANK,
    SC_ENDED_BY_CLIENT,
    SC_ENDED_BY_USER
} sc_ending;

typedef struct {
    uint64_t id;
    double expected_until; /* it is taken to be gone if it has not called again by then */
    bool informed;         /* of the end, or it has left */
} sc_visitor;

typedef struct {
    sc_stage *stage;
    const sc_live_options *options;
    sc_spool *spool;
    pthread_mutex_t taking; /* held while traces are checked and stored */
    atomic_bool stop_asked;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    sc_ending ending;
    bool released; /* the other stages may know of the end */
    SC_LIST(sc_visitor) visitors;
    Sc__LiveRank rank;
    uint64_t version; /* of the rank; never 0 */
    bool ranked;
} sc_intake;

/* live_intake.c */

/* Opens the stage's spool. The intake lives as long as the process. */
sc_intake *sc_intake_open(sc_stage *stage, sc_error *err);
/* Takes up where the spool left off, once the stage can report. */
bool sc_intake_start(sc_intake *intake, sc_error *err);
/* Checks the traces, and stores those that are new and wanted. */
bool sc_intake_add(sc_intake *intake, const sc_spool_traces *traces, sc_error *err);
/* The first reason counts. Failing to record it fails the stage. */
void sc_intake_end(sc_intake *intake, sc_ending reason);
/* Notes a client's call. */
void sc_intake_greet(sc_intake *intake, uint64_t client, bool leaving);
/* With the lock held: the time until which some client is to be waited for; 0 if none is. */
double sc_intake_expected_until(const sc_intake *intake);
/* Tells a client how things stand. */
void sc_intake_answer(sc_intake *intake, uint64_t client, sc_reply *reply);

/* live_admit.c */

/* Decides the fields and the key from the source's first traces. */
bool sc_live_settle(sc_stage *stage, const sc_spool_traces *first, sc_error *err);
/* Where the source has one key, refuses traces that say otherwise. */
bool sc_live_check_keys(sc_stage *stage, const sc_spool_traces *traces, size_t position, sc_error *err);
/* With `taking` held: whichever of the two is due. */
bool sc_live_admit(sc_intake *intake, const sc_spool_traces *traces, sc_error *err);

/* live_listen.c, live_follow.c, live_rank.c: each goes on in threads of its own. */
bool sc_live_listen(sc_intake *intake, sc_error *err);
bool sc_live_follow(sc_intake *intake, sc_error *err);
bool sc_live_watch_ranks(sc_intake *intake, sc_error *err);

#endif
