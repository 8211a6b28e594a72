#include "stages/ranker/aes256.h"

#include "base/memory.h"
#include "proto/attack.pb-c.h"

#include <pthread.h>
#include <string.h>

size_t sc_ranker_aes256_budget(const Sc__Scores *scores, bool final) {
    const size_t most_trace_passes = (size_t)1 << 26, least = SC_AES256_SAMPLES / 16;
    size_t affordable = most_trace_passes / SC_MAX(scores->attack_traces, 1);
    return SC_MAX(least, SC_MIN(affordable, SC_AES256_SAMPLES)) / (final ? 1 : 32);
}

typedef struct {
    sc_stage *stage;
    const sc_node *source;
    const Sc__Scores *scores;
} loop;

/* One replica's share of a query. */
typedef struct {
    const loop *loop;
    size_t replica;
    sc_column_query query;
    char *answer;
    pthread_t thread;
    bool threaded;
    sc_error err;
} callback;

static void *call_back(void *argument) {
    callback *self = argument;
    const sc_column_query *query = &self->query;
    Sc__RoundTwoRequest request = SC__ROUND_TWO_REQUEST__INIT;
    request.source = (char *)self->loop->source->name;
    request.model_version = self->loop->scores->model_version;
    request.attack_traces = self->loop->scores->attack_traces;
    request.column = (uint32_t)query->column;
    request.lefts = (uint32_t *)query->lefts;
    request.n_lefts = query->count;
    request.draws = (uint32_t *)query->draws;
    request.n_draws = query->draws ? query->count : 0;
    request.delta = query->tilt.delta;
    request.joint = query->tilt.joint;
    request.seed = query->seed;
    sc_stage *stage = self->loop->stage;
    SC_MESSAGE Sc__RoundTwoReply *reply =
        sc_stage_call(stage, sc_stage_node(stage)->callback, self->replica, "round-two", &request,
                      &sc__round_two_reply__descriptor, &self->err);
    if (reply && reply->values.len == sc_column_answer_size(query))
        memcpy(self->answer, reply->values.data, reply->values.len);
    else if (reply)
        sc_error_set(&self->err, SC_ERROR_RUN, "the attacker's answer about round 2 is malformed");
    return NULL;
}

/* The threads only wait, so there is one for each replica however few processors the ranker has. */
static bool ask_replicas(void *context, const sc_column_query *query, void *answer, sc_error *err) {
    const loop *self = context;
    size_t parts = SC_MIN(sc_stage_node(self->stage)->callback->replicas, query->count);
    SC_SCOPED callback *calls = SC_NEW(callback, parts);
    char *next = answer;
    for (size_t r = 0; r < parts; r++) {
        size_t first = query->count * r / parts, end = query->count * (r + 1) / parts;
        calls[r] = (callback){self, r, sc_column_query_part(query, first, end - first), next};
        next += sc_column_answer_size(&calls[r].query);
        calls[r].threaded =
            r + 1 < parts && pthread_create(&calls[r].thread, NULL, call_back, &calls[r]) == 0;
        if (!calls[r].threaded)
            call_back(&calls[r]);
    }
    bool ok = true;
    for (size_t r = 0; r < parts; r++) {
        if (calls[r].threaded)
            pthread_join(calls[r].thread, NULL);
        if (ok && calls[r].err.kind) {
            *err = calls[r].err;
            ok = false;
        }
    }
    return ok;
}

bool sc_ranker_aes256(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, const uint8_t *key,
                      const sc_rank_settings *settings, bool with_joint, sc_aes256_ranks *ranks,
                      sc_error *err) {
    if (scores->n_sboxes != SC_AES_BLOCK || scores->key_bytes != 2 * SC_AES_BLOCK ||
        !sc_stage_node(stage)->callback)
        return sc_fail(err, "the scores of '%s' are malformed", source->name);
    sc_aes256_attack attack = {scores->table, ask_replicas, &(loop){stage, source, scores}};
    return sc_rank_aes256(&attack, key, settings, with_joint, ranks, err);
}
