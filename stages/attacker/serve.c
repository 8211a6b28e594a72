/* Answers to a ranker's calls. They need nothing of the stage's run, so any replica can give them. */
#include "base/memory.h"
#include "proto/attack.pb-c.h"
#include "stages/attacker/attacker.h"

#include <string.h>

enum { MOST_REPLY_BYTES = 32 << 20 };

static sc_victim *find_victim(sc_stage *stage, const char *name, sc_error *err) {
    sc_attacker *attacker = sc_stage_data(stage);
    for (size_t i = 0; i < sc_stage_node(stage)->route_count; i++)
        if (strcmp(attacker->victims[i].source->name, name) == 0)
            return sc_victim_open(&attacker->victims[i], err) ? &attacker->victims[i] : NULL;
    sc_error_set(err, SC_ERROR_RUN, "a call names a source that is not attacked here");
    return NULL;
}

/* The caller holds victim->serving, here and in prepare_round_two(). */
static bool prepare_models(sc_victim *victim, size_t version, sc_error *err) {
    sc_attack_models *models = &victim->served_models;
    if (models->windows && models->version == version)
        return true;
    sc_round_two_free(victim->round_two);
    victim->round_two = NULL;
    return sc_victim_models(victim, (sc_record_query){.index = version, .seconds = SC_FOREVER}, models, err);
}

void sc_victim_keep_models(sc_victim *victim, sc_attack_models *models) {
    pthread_mutex_lock(&victim->serving);
    if (!victim->served_models.windows) {
        victim->served_models = *models;
        *models = (sc_attack_models){0};
    }
    pthread_mutex_unlock(&victim->serving);
}

static bool add_to_round_two(void *context, sc_attack_rows rows, sc_error *err) {
    (void)err;
    sc_round_two_add(context, rows);
    return true;
}

static bool prepare_round_two(sc_victim *victim, size_t version, size_t traces, sc_error *err) {
    if (!prepare_models(victim, version, err))
        return false;
    if (victim->round_two && victim->round_two_traces == traces)
        return true;
    sc_round_two_free(victim->round_two);
    victim->round_two = NULL;
    sc_round_two *round = sc_round_two_new(&victim->layout, victim->served_models.windows, traces, err);
    if (!round || !sc_victim_scan(victim, &victim->served_models, NULL, (sc_range){0, traces},
                                  add_to_round_two, round, err)) {
        sc_round_two_free(round);
        return false;
    }
    victim->round_two = round;
    victim->round_two_traces = traces;
    return true;
}

bool sc_victim_best_right(sc_victim *victim, size_t version, size_t traces, double *table, uint8_t *key,
                          sc_error *err) {
    pthread_mutex_lock(&victim->serving);
    bool ok = prepare_round_two(victim, version, traces, err);
    if (ok)
        sc_round_two_best(victim->round_two, table, key);
    pthread_mutex_unlock(&victim->serving);
    return ok;
}

static bool read_query(const Sc__ColumnQuery *message, sc_column_query *query) {
    *query = (sc_column_query){.column = message->column,
                               .count = message->n_lefts,
                               .lefts = message->lefts,
                               .draws = message->n_draws ? message->draws : NULL,
                               .tilt = {message->delta, message->joint},
                               .seed = message->seed,
                               .batch = message->batch};
    bool draws_fit = message->n_draws == query->count && query->batch && query->batch <= SC_RIGHTS_BATCH;
    return query->column < SC_COLUMNS && message->delta >= 0 && (!query->draws || draws_fit) &&
           sc_column_answer_size(query) <= MOST_REPLY_BYTES / SC_COLUMNS;
}

static bool serve_round_two(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    const Sc__RoundTwoRequest *request = message;
    sc_victim *victim = find_victim(stage, request->source, err);
    if (!victim)
        return false;
    sc_column_query queries[SC_COLUMNS];
    bool ok = sc_victim_has_round_two(victim) && request->attack_traces && request->n_queries == SC_COLUMNS;
    for (size_t q = 0; ok && q < SC_COLUMNS; q++)
        ok = read_query(request->queries[q], &queries[q]);
    if (!ok)
        return sc_fail(err, "a call about round 2 is malformed");
    pthread_mutex_lock(&victim->serving);
    ok = prepare_round_two(victim, request->model_version, request->attack_traces, err);
    if (ok) {
        size_t size = sc_column_answers_size(queries, SC_COLUMNS);
        reply->body = (sc_bytes){sc_resize(NULL, size, 1), size};
        sc_round_two_answer(victim->round_two, queries, SC_COLUMNS, reply->body.data);
    }
    pthread_mutex_unlock(&victim->serving);
    return ok;
}

static bool serve_evidence(sc_stage *stage, const void *message, sc_reply *reply, sc_error *err) {
    const Sc__EvidenceRequest *request = message;
    bool ascending = request->n_bounds >= 2;
    for (size_t i = 1; i < request->n_bounds; i++)
        ascending &= request->bounds[i - 1] < request->bounds[i];
    if (!ascending)
        return sc_fail(err, "a call for evidence is malformed");
    sc_victim *victim = find_victim(stage, request->source, err);
    if (!victim)
        return false;
    pthread_mutex_lock(&victim->serving);
    bool ok = prepare_models(victim, request->model_version, err) &&
              sc_victim_evidence(victim, &victim->served_models, request, reply, err);
    pthread_mutex_unlock(&victim->serving);
    return ok;
}

const sc_method sc_attacker_methods[] = {
    {"evidence", &sc__evidence_request__descriptor, serve_evidence},
    {"round-two", &sc__round_two_request__descriptor, serve_round_two},
    {0},
};
