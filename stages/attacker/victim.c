/* One attack source: which of its windows are attacked, and with which models. */
#include "base/memory.h"
#include "stages/attacker/attacker.h"
#include "stages/common/values.h"

#include <string.h>

static size_t key_bytes_of(const sc_stream *stream, sc_target target) {
    size_t bytes = sc_target_key_bytes(target);
    if (bytes)
        return bytes;
    bytes = stream->key_bytes;
    for (size_t w = 0; w < stream->windows.count; w++)
        bytes = SC_MAX(bytes, stream->windows.sboxes[w] + (size_t)1);
    return SC_MIN(bytes, SC_MAX_KEY_BYTES);
}

/* Windows of later rounds serve the profiler alone. */
static void pick_windows(sc_victim *victim, const sc_windows *windows) {
    sc_attack_layout *layout = &victim->layout;
    uint32_t *sboxes = SC_NEW(uint32_t, victim->key_bytes);
    layout->sboxes = sboxes;
    victim->picks = SC_NEW(size_t, victim->key_bytes);
    for (uint32_t sbox = 0; sbox < victim->key_bytes; sbox++)
        for (size_t w = 0; w < windows->count; w++)
            if (windows->sboxes[w] == sbox) {
                victim->picks[layout->count] = w;
                sboxes[layout->count++] = sbox;
                victim->outer_windows += layout->target.cipher != SC_AES256 || sbox < SC_AES_BLOCK;
                break;
            }
}

static bool can_be_attacked(const sc_stream *stream, sc_target target, size_t key_bytes, sc_error *err) {
    sc_field_id text = sc_target_text_field(target);
    if (text != SC_FIELD_COUNT && stream->field_widths[text] < SC_AES_BLOCK)
        return sc_refuse(
            err, "the target needs 16 bytes of %s for each trace, and %s has %zu; give them with '%s'",
            sc_field_names[text], stream->origin, stream->field_widths[text], sc_field_names[text]);
    for (size_t w = 0; w < stream->windows.count; w++)
        if (stream->windows.sboxes[w] < (target.cipher == SC_AES256 ? SC_AES_BLOCK : key_bytes))
            return true;
    return sc_refuse(err, "no window is in the round that the attack starts from; add S-boxes from 0 to 15");
}

static bool describe(sc_victim *victim, sc_error *err) {
    const sc_stream *stream = sc_stage_input(victim->stage, victim->source, err);
    if (!stream)
        return false;
    sc_target target = sc_stage_target(victim->stage);
    victim->key_bytes = key_bytes_of(stream, target);
    if (!can_be_attacked(stream, target, victim->key_bytes, err))
        return sc_wrap(err, "source '%s'", victim->source->name);
    victim->likelihoods = !sc_node_input(sc_stage_node(victim->stage), SC_MODELS);
    /* A fitted model is of the unmasked value, even where it was profiled with known masks. */
    victim->masked = victim->likelihoods && stream->field_widths[SC_FIELD_MASK];
    if (victim->masked &&
        !sc_bytes_check(stream, SC_FIELD_MASK, stream->windows.sboxes, stream->windows.count, err))
        return false;
    victim->layout =
        (sc_attack_layout){.target = target,
                           .length = stream->windows.length,
                           .type = stream->type,
                           .extras = victim->masked || target.intermediate == SC_LAST_ROUND_DISTANCE};
    pick_windows(victim, &stream->windows);
    victim->stream = stream;
    return true;
}

bool sc_victim_open(sc_victim *victim, sc_error *err) {
    pthread_mutex_lock(&victim->opening);
    if (!victim->store && (victim->stream || describe(victim, err)))
        victim->store = sc_windows_open(victim, err);
    bool opened = victim->store;
    pthread_mutex_unlock(&victim->opening);
    return opened;
}

void sc_attack_models_clear(sc_attack_models *models) {
    sc_profile_free(models->profile);
    free(models->windows);
    free(models->bounds);
    memset(models, 0, sizeof *models);
}

bool sc_victim_models(const sc_victim *victim, sc_record_query query, sc_attack_models *models,
                      sc_error *err) {
    const sc_attack_layout *layout = &victim->layout;
    if (victim->likelihoods) {
        if (!models->windows)
            *models = (sc_attack_models){.windows = SC_NEW(sc_window_model, layout->count), .last = true};
        return true;
    }
    query.from = sc_node_input(sc_stage_node(victim->stage), SC_MODELS);
    query.stream = SC_PROFILE_STREAM;
    query.type = &sc__profile__descriptor;
    sc_record record;
    if (!sc_stage_record(victim->stage, &query, &record, err))
        return false;
    if (!record.message)
        return true;
    sc_attack_models_clear(models);
    sc_profile *profile = models->profile = sc_profile_new(record.message, err);
    if (!profile || !sc_profile_covers(profile, &victim->stream->windows, victim->key_bytes, err))
        return sc_wrap(err, "the models of '%s'", query.from->name);
    *models = (sc_attack_models){profile, SC_NEW(sc_window_model, layout->count), record.index, record.last,
                                 sc_profile_bounds(profile, layout->sboxes, layout->count)};
    for (size_t w = 0; w < layout->count; w++)
        models->windows[w] = (sc_window_model){sc_profile_model(profile, layout->sboxes[w]),
                                               sc_profile_silent(profile, layout->sboxes[w], victim->stream)};
    return true;
}

size_t sc_victim_rows(const sc_victim *victim) {
    return sc_victim_has_round_two(victim) ? SC_AES_BLOCK : victim->outer_windows;
}

void sc_victim_spread(const sc_victim *victim, double *values, size_t width) {
    for (size_t row = sc_victim_rows(victim), windows = victim->outer_windows; row > windows; row--) {
        double *to = values + (row - 1) * width;
        if (windows && victim->layout.sboxes[windows - 1] == row - 1)
            memcpy(to, values + --windows * width, width * sizeof *to);
        else
            memset(to, 0, width * sizeof *to);
    }
}
