#include "stages/common/scores.h"

#include "base/hex.h"
#include "base/memory.h"
#include "format/npy.h"

#include <pthread.h>

void sc_attack_report(sc_stage *stage, const sc_node *source, const char *member, json_t *value) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    json_auto_t *before = sc_stage_reported(stage, "attacks");
    json_t *attacks = json_object();
    /* In the order of the sources, not of their threads. */
    const sc_node *node = sc_stage_node(stage);
    for (const sc_route *route = node->routes; route < node->routes + node->route_count; route++) {
        json_t *entry = json_object_get(before, route->source->name);
        if (entry || route->source == source)
            json_object_set_new(attacks, route->source->name, entry ? json_incref(entry) : json_object());
    }
    json_object_set_new(json_object_get(attacks, source->name), member, value);
    sc_stage_report(stage, "attacks", attacks);
    pthread_mutex_unlock(&lock);
}

uint8_t sc_scores_best(const double *row) {
    size_t best = 0;
    for (size_t guess = 1; guess < SC_GUESSES; guess++)
        if (row[guess] > row[best])
            best = guess;
    return (uint8_t)best;
}

static void report_hex(sc_stage *stage, const sc_node *source, const char *member, sc_bytes key) {
    SC_SCOPED char *hex = sc_hex_format(key.data, key.size);
    sc_attack_report(stage, source, member, json_string(hex));
}

static void report_best_key(sc_stage *stage, const sc_node *source, const Sc__Scores *scores) {
    uint8_t subkeys[SC_MAX_KEY_BYTES] = {0}, key[SC_MAX_KEY_BYTES];
    bool known[SC_MAX_KEY_BYTES] = {0};
    for (size_t row = 0; row < scores->n_sboxes; row++) {
        subkeys[scores->sboxes[row]] = sc_scores_best(scores->table + row * SC_GUESSES);
        known[scores->sboxes[row]] = true;
    }
    for (size_t i = 0; i < scores->best_subkeys.len; i++)
        subkeys[i] = scores->best_subkeys.data[i];
    for (size_t i = 0; i < scores->n_silent; i++)
        known[scores->silent[i]] = false;
    json_t *unknown = json_array();
    for (size_t subkey = 0; subkey < scores->key_bytes; subkey++)
        if (!known[subkey])
            json_array_append_new(unknown, json_integer((json_int_t)subkey));

    sc_target target = sc_stage_target(stage);
    bool last_round = sc_target_text_field(target) == SC_FIELD_CIPHERTEXT;
    if (last_round)
        report_hex(stage, source, "best_round_key", (sc_bytes){subkeys, scores->key_bytes});
    if (!last_round || json_array_size(unknown) == 0) {
        sc_target_master_key(target, subkeys, scores->key_bytes, key);
        report_hex(stage, source, "best_key", (sc_bytes){key, scores->key_bytes});
    }
    sc_attack_report(stage, source, "unknown_subkeys", unknown);
}

void sc_scores_report(sc_stage *stage, const sc_node *source, const Sc__Scores *scores) {
    SC_SCOPED char *name = sc_format("%s.scores.npy", source->name);
    sc_stage_file(stage, name, sc_npy_encode(scores->table, SC_F64, SC_SHAPE(scores->n_sboxes, SC_GUESSES)));
    report_best_key(stage, source, scores);
}

void sc_scores_publish(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, bool last) {
    if (last)
        sc_scores_report(stage, source, scores);
    sc_stage_publish(stage, source->name, scores, last);
}

void sc_scores_show(sc_stage *stage, const sc_node *source, const Sc__Scores *scores) {
    SC_SCOPED char *stream = sc_format("%s.provisional", source->name);
    sc_stage_show(stage, stream, scores);
}
