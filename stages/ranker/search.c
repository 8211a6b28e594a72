#include "stages/ranker/search.h"

#include "stages/common/rank_json.h"

#include <math.h>
#include <string.h>

/* From the first usable trace. Sets *found only if the source has both fields. */
static bool read_pair(sc_stage *stage, const sc_node *source, sc_known_pair *pair, bool *found,
                      sc_error *err) {
    const sc_stream *stream = sc_stage_input(stage, source, err);
    if (!stream || stream->field_widths[SC_FIELD_PLAINTEXT] != SC_AES_BLOCK ||
        stream->field_widths[SC_FIELD_CIPHERTEXT] != SC_AES_BLOCK)
        return stream;
    /* Some samples too, so that a format's spare rows of zeros are seen for what they are. */
    sc_read read = {stream, &(sc_range){0, stream->samples}, 1, .positions = {0, SIZE_MAX}, .block = 1};
    bool sound = true;
    for (size_t at = 0; sound && !*found; at++) {
        read.positions = (sc_range){at, at + 1};
        sc_reader *reader = sc_reader_new(stage, &read);
        const sc_batch *batch = sc_reader_done(reader) ? NULL : sc_reader_next(reader, err);
        sound = batch && batch->samples.rows;
        *found = sound && !batch->rejected[0];
        if (*found) {
            memcpy(pair->plaintext, batch->fields[SC_FIELD_PLAINTEXT].data, SC_AES_BLOCK);
            memcpy(pair->ciphertext, batch->fields[SC_FIELD_CIPHERTEXT].data, SC_AES_BLOCK);
        }
        sc_reader_free(reader);
    }
    return !err->kind;
}

static bool report_unverified(sc_stage *stage, const sc_node *source, json_t *search, const char *reason) {
    json_object_set_new(search, "reason", json_string(reason));
    sc_attack_report(stage, source, "search", search);
    sc_stage_note(stage, "The key of '%s' is unknown, so it has no rank. The best key is not verified: %s.",
                  source->name, reason);
    return true;
}

static bool report_untried(sc_stage *stage, const sc_node *source, uint64_t budget, const char *reason) {
    return report_unverified(stage, source, sc_enumeration_json(&(sc_enumeration){0}, budget), reason);
}

bool sc_ranker_search(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, uint64_t budget,
                      sc_error *err) {
    sc_known_pair pair = {sc_stage_target(stage)};
    bool has_pair = false;
    if (pair.target.cipher == SC_KEY_LOAD)
        return report_untried(stage, source, budget, "a loaded key has nothing to be tested against");
    if (scores->n_sboxes < scores->key_bytes)
        return report_untried(stage, source, budget, "only some of its bytes were attacked");
    if (!read_pair(stage, source, &pair, &has_pair, err))
        return false;
    if (!has_pair)
        return report_untried(stage, source, budget, "that needs both plaintexts and ciphertexts");

    sc_enumeration result;
    sc_stage_activity(stage, "trying up to 2^%.3g keys of %s", log2((double)budget), source->name);
    if (!sc_enumerate((sc_score_table){scores->table, scores->n_sboxes, SC_GUESSES}, &pair, budget, &result,
                      err))
        return false;
    json_t *search = sc_enumeration_json(&result, budget);
    if (!result.found)
        return report_unverified(stage, source, search,
                                 "none of the keys tried fits a plaintext and its ciphertext; the ranker's "
                                 "option 'enumerate' sets how many");
    sc_attack_report(stage, source, "search", search);
    sc_stage_note(stage,
                  "The unknown key of '%s' was found and verified against a plaintext and its ciphertext, at "
                  "position %ju in order of score.",
                  source->name, (uintmax_t)result.tried);
    return true;
}
