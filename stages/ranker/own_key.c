#include "stages/ranker/own_key.h"

#include "base/memory.h"

/* A saved model keeps no key, so it may be this one. */
static bool may_be_profiling_key(sc_stage *stage, const Sc__Scores *scores, const uint8_t *subkeys,
                                 bool *same, sc_error *err) {
    const sc_node *profiler = sc_node_input(sc_stage_node(stage)->inputs[0], SC_MODELS);
    sc_bytes key = {0};
    if (profiler && profiler->route_count &&
        !sc_stage_source_key(stage, profiler->routes[0].source, &key, err))
        return false;
    size_t equal = scores->n_sboxes;
    if (key.size == scores->key_bytes) {
        uint8_t profiled[SC_MAX_KEY_BYTES];
        sc_target_subkeys(sc_stage_target(stage), key.data, key.size, profiled);
        for (size_t j = 0; j < scores->n_sboxes; j++)
            equal -= profiled[scores->sboxes[j]] != subkeys[scores->sboxes[j]];
    }
    free(key.data);
    *same = 2 * equal > scores->n_sboxes;
    return true;
}

bool sc_ranker_doubt_own_key(sc_stage *stage, const sc_node *source, const Sc__Scores *scores,
                             const uint8_t *subkeys, json_t *final, sc_error *err) {
    /* Chance alone leaves about 8 bits for each byte. */
    double attacked_bytes = scores->round_two ? scores->key_bytes : (double)scores->n_sboxes;
    bool same = false, low = json_number_value(json_object_get(final, "log2_rank")) < 7 * attacked_bytes;
    if (scores->doubts_own_key && low && !may_be_profiling_key(stage, scores, subkeys, &same, err))
        return false;
    if (same) {
        json_object_set_new(final, "unconfirmed", json_true());
        sc_stage_note(
            stage,
            "The rank of '%s' is unconfirmed, and left out of the verdict. A model profiled under one "
            "key points to that key even on a device that leaks only its plaintext, and CPA on the "
            "profiling traces does not agree. Profile under random keys.",
            source->name);
    }
    return true;
}
