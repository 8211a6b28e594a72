#include "stages/ranker/search.h"

#include "stages/common/rank_json.h"

#include <math.h>
#include <string.h>

/* Takes the pair from the first usable trace, if the source has both fields. */
static bool read_pair(sc_stage *stage, const sc_node *source, sc_known_pair *pair, bool *found,
                      sc_error *err) {
    const sc_stream *stream = sc_stage_input(stage, source, err);
    if (!stream || stream->field_widths[SC_FIELD_PLAINTEXT] != SC_AES_BLOCK ||
        stream->field_widths[SC_FIELD_CIPHERTEXT] != SC_AES_BLOCK)
        return stream;
    /* With its samples, so that a blank trace is seen to be one. */
    sc_reader *reader = sc_reader_new(stage, &(sc_read){stream, &(sc_range){0, stream->samples}, 1,
                                                        .positions = {0, SIZE_MAX}, .block = 1});
    bool sound = true;
    while (sound && !*found && !sc_reader_done(reader)) {
        const sc_batch *batch = sc_reader_next(reader, err);
        sound = batch;
        *found = batch && batch->samples.rows && !batch->rejected[0];
        if (*found) {
            memcpy(pair->plaintext, batch->fields[SC_FIELD_PLAINTEXT].data, SC_AES_BLOCK);
            memcpy(pair->ciphertext, batch->fields[SC_FIELD_CIPHERTEXT].data, SC_AES_BLOCK);
        }
    }
    sc_reader_free(reader);
    return sound;
}

/* Sets *reason to why the key would stay unverified, were none found. */
static bool search(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, uint64_t budget,
                   sc_enumeration *result, const char **reason, sc_error *err) {
    sc_known_pair pair = {sc_stage_target(stage)};
    bool aes256 = pair.target.cipher == SC_AES256, has_pair = false;
    if (pair.target.cipher == SC_KEY_LOAD) {
        *reason = "a loaded key has nothing to be tested against";
    } else if ((aes256 ? scores->best_subkeys.len : scores->n_sboxes) != sc_target_key_bytes(pair.target)) {
        *reason = "only some of its bytes were attacked";
    } else if (!read_pair(stage, source, &pair, &has_pair, err)) {
        return false;
    } else if (!has_pair) {
        *reason = "that needs both plaintexts and ciphertexts";
    } else if (aes256) {
        *reason = "it does not fit a plaintext and its ciphertext";
        *result = sc_try_key(&pair, scores->best_subkeys.data);
    } else {
        *reason =
            "no key that was tried fits a plaintext and its ciphertext; the ranker's option 'enumerate' "
            "sets how many are";
        sc_stage_activity(stage, "trying up to 2^%.3g keys of %s", log2((double)budget), source->name);
        return sc_enumerate((sc_score_table){scores->table, scores->n_sboxes, SC_GUESSES}, &pair, budget,
                            result, err);
    }
    return true;
}

bool sc_ranker_search(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, uint64_t budget,
                      sc_error *err) {
    sc_enumeration result = {0};
    const char *reason;
    if (!search(stage, source, scores, budget, &result, &reason, err))
        return false;
    json_t *entry = sc_enumeration_json(&result, budget);
    if (!result.found)
        json_object_set_new(entry, "reason", json_string(reason));
    sc_attack_report(stage, source, "search", entry);
    return true;
}
