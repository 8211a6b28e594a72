#include "stages/ranker/aes256.h"

#include "base/memory.h"
#include "proto/attack.pb-c.h"

#include <pthread.h>
#include <string.h>

size_t sc_ranker_aes256_budget(const Sc__Scores *scores, bool final) {
    const size_t most_trace_passes = (size_t)1 << 26, least = 1 << 13, most_on_the_way = 1 << 12;
    size_t affordable = SC_MAX(least, most_trace_passes / SC_MAX(scores->attack_traces, 1));
    size_t most = scores->correlates ? SC_AES256_SAMPLES / 4 : SC_AES256_SAMPLES;
    return final ? SC_MIN(affordable, most) : SC_MIN(affordable / 32, most_on_the_way);
}

typedef struct {
    sc_stage *stage;
    const sc_node *source;
    const Sc__Scores *scores;
} loop;

/* One replica's share of the queries. */
typedef struct {
    const loop *loop;
    size_t replica;
    sc_column_query queries[SC_COLUMNS];
    char *answers[SC_COLUMNS];
    pthread_t thread;
    bool threaded;
    sc_error err;
} callback;

static Sc__ColumnQuery query_message(const sc_column_query *query) {
    Sc__ColumnQuery message = SC__COLUMN_QUERY__INIT;
    message.column = (uint32_t)query->column;
    message.lefts = (uint32_t *)query->lefts;
    message.n_lefts = query->count;
    message.draws = (uint32_t *)query->draws;
    message.n_draws = query->draws ? query->count : 0;
    message.delta = query->tilt.delta;
    message.joint = query->tilt.joint;
    message.seed = query->seed;
    message.batch = (uint32_t)query->batch;
    return message;
}

static void *call_back(void *argument) {
    callback *self = argument;
    Sc__ColumnQuery messages[SC_COLUMNS], *queries[SC_COLUMNS];
    for (size_t c = 0; c < SC_COLUMNS; c++) {
        messages[c] = query_message(&self->queries[c]);
        queries[c] = &messages[c];
    }
    Sc__RoundTwoRequest request = SC__ROUND_TWO_REQUEST__INIT;
    request.source = (char *)self->loop->source->name;
    request.model_version = self->loop->scores->model_version;
    request.attack_traces = self->loop->scores->attack_traces;
    request.queries = queries;
    request.n_queries = SC_COLUMNS;
    sc_stage *stage = self->loop->stage;
    sc_bytes body = {0};
    SC_MESSAGE Sc__RoundTwoReply *reply =
        sc_stage_call_with_body(stage, sc_stage_node(stage)->callback, self->replica, "round-two", &request,
                                &sc__round_two_reply__descriptor, &body, &self->err);
    if (reply && body.size != sc_column_answers_size(self->queries, SC_COLUMNS))
        sc_error_set(&self->err, SC_ERROR_RUN, "the attacker's answer about round 2 is malformed");
    for (size_t c = 0, at = 0; !self->err.kind && at < body.size; c++) {
        size_t size = sc_column_answer_size(&self->queries[c]);
        memcpy(self->answers[c], body.data + at, size);
        at += size;
    }
    free(body.data);
    return NULL;
}

/* The threads only wait, so there is one for each replica however few processors the ranker has. */
static bool ask_replicas(void *context, const sc_column_query *queries, void *answer, sc_error *err) {
    const loop *self = context;
    size_t parts = sc_stage_node(self->stage)->callback->replicas;
    SC_SCOPED callback *calls = SC_NEW(callback, parts);
    char *next = answer;
    for (size_t c = 0; c < SC_COLUMNS; c++)
        for (size_t r = 0; r < parts; r++) {
            size_t first = queries[c].count * r / parts, end = queries[c].count * (r + 1) / parts;
            calls[r].queries[c] = sc_column_query_part(&queries[c], first, end - first);
            calls[r].answers[c] = next;
            next += sc_column_answer_size(&calls[r].queries[c]);
        }
    for (size_t r = 0; r < parts; r++) {
        calls[r].loop = self;
        calls[r].replica = r;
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
