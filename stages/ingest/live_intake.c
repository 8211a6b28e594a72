#include "stages/ingest/live_intake.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "stages/ingest/ingest.h"

#include <inttypes.h>
#include <math.h>

/* A client calls at least once a second, and reconnects within a fraction of one. */
static const double absence_seconds = 3, reconnect_seconds = 1;

/* A seal is the ending, this flag, and above them a hash of the stop conditions at the time. */
enum { ENDING_BITS = 7, RELEASED = 8 };

static const char *const ending_texts[ENDING_BITS + 1] = {
    [SC_ENDED_BY_COUNT] = "it has the traces that 'stop' asks for",
    [SC_ENDED_BY_RANK] = "the rank is below the threshold",
    [SC_ENDED_BY_CLIENT] = "a client finished it",
    [SC_ENDED_BY_USER] = "it was stopped",
};

static uint64_t conditions_hash(const sc_intake *intake) {
    return sc_checksum(&intake->options->stop, sizeof intake->options->stop, 0) << 4;
}

static size_t trace_limit(const sc_intake *intake) {
    return intake->options->stop.traces ?: SIZE_MAX;
}

/* What was copied from files holds for the options that they were read with, and whatever the others are. */
static uint64_t reading_hash(sc_traceset_options files) {
    const sc_raw_layout *raw = &files.raw;
    uint64_t numbers[] = {files.attack, files.orientation, files.unsought, files.key_known, raw->type,
                          raw->samples, raw->big_endian,   raw->header,    raw->before,     raw->after};
    uint64_t hash = sc_seed_named(sc_checksum(numbers, sizeof numbers, 0), files.path);
    hash = sc_seed_named(hash, files.dataset ?: "");
    for (const sc_field_place *place = files.fields; place < files.fields + SC_FIELD_COUNT; place++) {
        hash = sc_seed_named(sc_seed_named(hash, place->path ?: ""), place->name ?: "");
        hash = sc_checksum(&place->bytes, sizeof place->bytes, hash);
    }
    return hash;
}

sc_intake *sc_intake_open(sc_stage *stage, sc_error *err) {
    const sc_node *node = sc_stage_node(stage);
    SC_SCOPED char *path =
        sc_live_options_of(node)->follow
            ? sc_format("%s/spool-%016" PRIx64, sc_stage_folder(stage), reading_hash(sc_ingest_files(node)))
            : sc_format("%s/spool", sc_stage_folder(stage));
    sc_spool *spool = sc_spool_open(path, err);
    if (!spool)
        return NULL;
    sc_intake *intake = SC_NEW(sc_intake, 1);
    *intake = (sc_intake){.stage = stage,
                          .options = sc_live_options_of(node),
                          .spool = spool,
                          .taking = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .version = (uint64_t)(sc_now() * 1e9)}; /* unlike any from before a restart */
    return intake;
}

double sc_intake_expected_until(const sc_intake *intake) {
    double until = 0;
    for (size_t i = 0; i < intake->visitors.count; i++)
        if (!intake->visitors.items[i].informed)
            until = fmax(until, intake->visitors.items[i].expected_until);
    return until;
}

static bool seal(sc_intake *intake, uint64_t bits) {
    sc_error err;
    bool sealed = sc_spool_seal(intake->spool, conditions_hash(intake) | bits, &err);
    if (!sealed)
        sc_stage_abort(intake->stage, &err);
    return sealed;
}

static void *release_when_clients_know(void *argument) {
    sc_intake *intake = argument;
    pthread_mutex_lock(&intake->lock);
    for (double limit = sc_now() + absence_seconds;
         sc_wait_until(&intake->changed, &intake->lock, fmin(limit, sc_intake_expected_until(intake)));)
        continue;
    intake->released = seal(intake, intake->ending | RELEASED);
    pthread_mutex_unlock(&intake->lock);
    pthread_cond_broadcast(&intake->changed);
    return NULL;
}

static void announce_end(sc_intake *intake, sc_ending reason) {
    sc_stage_report(intake->stage, "ended", json_string(ending_texts[reason]));
    pthread_mutex_lock(&intake->lock);
    intake->ending = reason;
    if (!intake->released)
        sc_thread_start(release_when_clients_know, intake);
    pthread_mutex_unlock(&intake->lock);
    pthread_cond_broadcast(&intake->changed);
}

/* With `taking` held. */
static void end(sc_intake *intake, sc_ending reason) {
    if (!sc_spool_look(intake->spool).seal && seal(intake, reason))
        announce_end(intake, reason);
}

void sc_intake_end(sc_intake *intake, sc_ending reason) {
    pthread_mutex_lock(&intake->taking);
    end(intake, reason);
    pthread_mutex_unlock(&intake->taking);
}

bool sc_intake_start(sc_intake *intake, sc_error *err) {
    sc_spool_state state = sc_spool_look(intake->spool);
    sc_ending ending = state.seal & ENDING_BITS;
    if (state.traces && intake->options->listen)
        *SC_APPEND(intake->visitors.items, intake->visitors.count) =
            (sc_visitor){.expected_until = sc_now() + reconnect_seconds};
    if (ending && state.traces && state.seal >> 4 == conditions_hash(intake) >> 4) {
        intake->released = state.seal & RELEASED;
        announce_end(intake, ending);
        return true;
    }
    if (state.seal && !sc_spool_seal(intake->spool, 0, err))
        return false;
    if (state.traces >= trace_limit(intake))
        sc_intake_end(intake, SC_ENDED_BY_COUNT);
    return true;
}

bool sc_intake_add(sc_intake *intake, const sc_spool_traces *traces, sc_error *err) {
    pthread_mutex_lock(&intake->taking);
    bool added = sc_live_admit(intake, traces, err) &&
                 sc_spool_append(intake->spool, traces, trace_limit(intake), err);
    if (sc_spool_look(intake->spool).traces >= trace_limit(intake))
        end(intake, SC_ENDED_BY_COUNT);
    pthread_mutex_unlock(&intake->taking);
    pthread_mutex_lock(&intake->lock); /* so that nobody is between looking at the spool and waiting */
    pthread_cond_broadcast(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
    return added;
}

/* With the lock held. A new one takes the place of one that is gone. */
static sc_visitor *visitor_of(sc_intake *intake, uint64_t client) {
    sc_visitor *vacant = NULL;
    double now = sc_now();
    for (size_t i = 0; i < intake->visitors.count; i++) {
        sc_visitor *known = &intake->visitors.items[i];
        if (known->id == client)
            return known;
        vacant = known->expected_until < now ? known : vacant;
    }
    vacant = vacant ?: SC_APPEND(intake->visitors.items, intake->visitors.count);
    *vacant = (sc_visitor){.id = client};
    return vacant;
}

void sc_intake_greet(sc_intake *intake, uint64_t client, bool leaving) {
    pthread_mutex_lock(&intake->lock);
    sc_visitor *visitor = visitor_of(intake, client);
    visitor->expected_until = sc_now() + absence_seconds;
    visitor->informed |= leaving;
    pthread_mutex_unlock(&intake->lock);
    pthread_cond_broadcast(&intake->changed);
}

void sc_intake_answer(sc_intake *intake, uint64_t client, sc_reply *reply) {
    Sc__Acquisition answer = SC__ACQUISITION__INIT;
    pthread_mutex_lock(&intake->lock);
    sc_ending ending = intake->ending; /* read first, so that with an ending the counts are final */
    Sc__LiveRank rank = intake->rank;
    answer.rank = intake->ranked ? &rank : NULL;
    answer.version = intake->version;
    pthread_mutex_unlock(&intake->lock);
    answer.ended = (char *)ending_texts[ending];
    answer.stored = sc_spool_stored(intake->spool, client);
    answer.traces = sc_spool_look(intake->spool).traces;
    sc_reply_set(reply, &answer);
    if (ending)
        sc_intake_greet(intake, client, true);
}
