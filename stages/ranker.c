/* Turns each source's scores into the rank of its key, point by point along the curve. */
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "stages/common/rank_json.h"
#include "stages/common/scores.h"
#include "stages/ranker/aes256.h"
#include "stages/ranker/curve.h"
#include "stages/ranker/curves.h"
#include "stages/ranker/own_key.h"
#include "stages/ranker/search.h"
#include "stages/ranker/wrong_key.h"

#include <math.h>
#include <string.h>

typedef struct {
    int method;
    double bits, threshold, enumerate;
    size_t samples;
    bool bootstrap;
    const char *callback;
    bool joint;
    sc_curves_options curves;
} ranker_options;

static const char *const methods[] = {"auto", "mc", "histogram", NULL};

static const sc_option ranker_table[] = {
    {SC_OPT_REAL(ranker_options, bits), .min = 0.001, .max = 64, .preset = "0.1", .unit = "bits",
     .help = "Width of the interval to reach."},
    {SC_OPT_CHOICE(ranker_options, method, methods), .preset = "auto",
     .help =
         "Monte Carlo, certain bounds from histograms, or the fastest that suits (exact for small ranks)."},
    {SC_OPT_SIZE(ranker_options, samples), .min = 2, .max = 1e10, .preset = "4194304",
     .help = "The most Monte Carlo samples to draw for one rank."},
    {SC_OPT_BOOL(ranker_options, bootstrap), .preset = "false",
     .help = "Also give the percentile bootstrap's interval for the final rank."},
    {SC_OPT_REAL(ranker_options, threshold), .min = 0, .max = 8 * SC_MAX_KEY_BYTES, .preset = "32",
     .unit = "bits", .help = "Report the number of traces from which the rank stays below 2^threshold."},
    {SC_OPT_REAL(ranker_options, enumerate), .min = 0, .max = SC_MAX_ENUMERATION_BITS, .preset = "24",
     .unit = "bits",
     .help =
         "For an unknown AES-128 key, try up to 2^enumerate keys against a plaintext and its ciphertext."},
    {SC_OPT_TEXT(ranker_options, callback),
     .help = "The attacker to call back for round 2. AES-256 needs it, and no other cipher takes it."},
    {SC_OPT_BOOL(ranker_options, joint), .preset = "true",
     .help = "With AES-256, also rank by the joint likelihood of both rounds, and judge by the lower rank."},
    {SC_OPT_GROUP(ranker_options, curves, sc_curves_table), .preset = "{}",
     .help =
         "Guessing entropy, success rates and the spread over groups of traces, from an attacker's scores "
         "of up to 64 key bytes. With AES-256 they cover round 1."},
    {0},
};

static bool is_attacker(const sc_node *node) {
    return strcmp(node->def->name, "attacker") == 0;
}

static void check_callback(sc_node *node, const sc_node *input, sc_problems *problems) {
    const char *callback = ((const ranker_options *)node->options)->callback;
    bool aes256 = node->pipeline->target.cipher == SC_AES256;
    bool loops = aes256 && is_attacker(input);
    if (!callback && loops)
        sc_node_problem(node, problems, NULL,
                        "AES-256 attacks round 2 under each guess of round 1; add 'callback: %s'",
                        input->name);
    else if (callback && !loops)
        sc_node_problem(node, problems, "callback", "a callback is only for %s; remove it",
                        aes256 ? "scores from an attacker" : "'cipher: aes256'");
    else if (callback && strcmp(callback, input->name) != 0)
        sc_node_problem(node, problems, "callback",
                        "'%s' is not the attacker that gives the scores; write 'callback: %s'", callback,
                        input->name);
    else if (callback)
        node->callback = input;
}

static void ranker_check(sc_node *node, sc_problems *problems) {
    if (node->input_count != 1) {
        sc_node_problem(node, problems, "inputs", "a ranker takes one scores input; add a ranker for each");
        return;
    }
    if (node->inputs[0]->def)
        check_callback(node, node->inputs[0], problems);
}

/* How far one source has come. */
typedef struct {
    const sc_node *source;
    sc_bytes key; /* as the attack's subkeys; none if unknown */
    bool asked_key, finished;
    size_t next, next_provisional; /* records */
    json_t *curve;
    uint64_t shown_attack; /* the traces behind `latest` */
} track;

/* One record's rank. */
typedef struct {
    sc_rank_result rank;
    json_t *point;   /* for the curve */
    json_t *details; /* what `final` and `latest` add to that */
} ranking;

static void ranking_free(ranking *self) {
    json_decref(self->point);
    json_decref(self->details);
}

static bool check_record(const track *self, const Sc__Scores *scores, sc_error *err) {
    bool sound = scores->n_sboxes && scores->n_table == scores->n_sboxes * SC_GUESSES;
    for (size_t j = 0; sound && j < scores->n_sboxes; j++)
        sound = scores->sboxes[j] < scores->key_bytes;
    if (!sound)
        return sc_fail(err, "the scores of '%s' are malformed", self->source->name);
    if (self->key.data && self->key.size != scores->key_bytes)
        return sc_refuse(err, "the key of '%s' has %zu bytes, but the attack is on %u", self->source->name,
                         self->key.size, scores->key_bytes);
    return true;
}

static bool ask_key(sc_stage *stage, track *self, sc_error *err) {
    sc_bytes key;
    if (!sc_stage_source_key(stage, self->source, &key, err))
        return false;
    if (key.data) {
        self->key = (sc_bytes){SC_NEW(uint8_t, key.size), key.size};
        sc_target_subkeys(sc_stage_target(stage), key.data, key.size, self->key.data);
    }
    free(key.data);
    self->asked_key = true;
    return true;
}

static bool rank_rows(const track *self, const Sc__Scores *scores, const sc_rank_settings *settings,
                      ranking *out, sc_error *err) {
    sc_score_table table = {scores->table, scores->n_sboxes, SC_GUESSES};
    SC_SCOPED uint16_t *key = SC_NEW(uint16_t, table.subkeys);
    for (size_t j = 0; j < table.subkeys; j++)
        key[j] = self->key.data[scores->sboxes[j]];
    if (!sc_rank(table, key, settings, &out->rank, err))
        return sc_wrap(err, "the scores of '%s'", self->source->name);
    out->point = sc_rank_json(&out->rank);
    out->details = json_pack("{so}", "byte_ranks", sc_byte_ranks_json(table, key));
    if (table.subkeys < scores->key_bytes) {
        json_t *subkeys = json_array();
        for (size_t j = 0; j < table.subkeys; j++)
            json_array_append_new(subkeys, json_integer(scores->sboxes[j]));
        json_object_update_new(out->details,
                               json_pack("{so sI}", "subkeys", subkeys, "bits_not_attacked",
                                         8 * (json_int_t)(scores->key_bytes - scores->n_sboxes)));
    }
    return true;
}

static bool rank_aes256(sc_stage *stage, const track *self, const sc_record *record,
                        sc_rank_settings settings, ranking *out, sc_error *err) {
    const ranker_options *options = sc_stage_options(stage);
    sc_aes256_ranks ranks;
    if (!record->last || !sc_node_given(sc_stage_node(stage), "samples"))
        settings.samples = SC_MIN(settings.samples, sc_ranker_aes256_budget(record->message, record->last));
    double start = sc_now();
    if (!sc_ranker_aes256(stage, self->source, record->message, self->key.data, &settings, options->joint,
                          &ranks, err))
        return false;
    if (record->last)
        fprintf(stderr, "the final rank of '%s', with its callbacks, took %.5f s\n", self->source->name,
                sc_now() - start);
    out->rank = ranks.paper;
    out->point = sc_rank_json(&ranks.paper);
    if (options->joint)
        json_object_set_new(out->point, "joint", sc_rank_json(&ranks.joint));
    if (options->joint && record->last && !ranks.joint.converged)
        sc_stage_note(stage,
                      "For '%s', the budget ran out with the joint rank's interval %.3g bits wide, not %g.",
                      self->source->name, ranks.joint.log2_high - ranks.joint.log2_low, options->bits);
    json_t *byte_ranks = json_array();
    for (size_t j = 0; j < SC_COUNT(ranks.byte_ranks); j++)
        json_array_append_new(byte_ranks, json_real(ranks.byte_ranks[j]));
    out->details = json_pack("{so}", "byte_ranks", byte_ranks);
    return true;
}

static bool estimate(sc_stage *stage, const track *self, const sc_record *record, ranking *out,
                     sc_error *err) {
    const ranker_options *options = sc_stage_options(stage);
    const Sc__Scores *scores = record->message;
    sc_rank_settings settings = {options->method, options->bits, options->samples,
                                 sc_seed(sc_stage_seed(stage, self->source->name), record->index),
                                 .bootstrap = options->bootstrap && record->last};
    if (scores->round_two ? !rank_aes256(stage, self, record, settings, out, err)
                          : !rank_rows(self, scores, &settings, out, err))
        return false;
    json_object_update_new(out->point,
                           json_pack("{sI sI}", "profiling_traces", (json_int_t)scores->profiling_traces,
                                     "attack_traces", (json_int_t)scores->attack_traces));
    json_object_set_new(out->details, "key_bits", json_integer(8 * (json_int_t)scores->key_bytes));
    json_object_update(out->details, out->point);
    return true;
}

/* The curve goes back over fewer traces once the model is final; `latest` does not follow it there. */
static void show_latest(sc_stage *stage, track *self, const sc_record *record, json_t *details) {
    const Sc__Scores *scores = record->message;
    if (!record->last && scores->attack_traces < self->shown_attack)
        return;
    self->shown_attack = scores->attack_traces;
    sc_attack_report(stage, self->source, "latest", json_incref(details));
}

static void finish(sc_stage *stage, const track *self, const ranking *final) {
    const ranker_options *options = sc_stage_options(stage);
    const char *name = self->source->name;
    sc_attack_report(stage, self->source, "final", json_incref(final->details));
    sc_attack_report(stage, self->source, "threshold", sc_curve_threshold(self->curve, options->threshold));
    SC_SCOPED char *file = sc_format("%s.curve.csv", name);
    sc_stage_file(stage, file, sc_curve_csv(self->curve));
    if (final->rank.flag)
        sc_stage_note(stage, "For '%s', %s.", name, sc_rank_flag_note(final->rank.flag));
    if (!final->rank.converged)
        sc_stage_note(stage, "For '%s', the budget ran out with the interval %.3g bits wide, not %g.", name,
                      final->rank.log2_high - final->rank.log2_low, options->bits);
}

static bool take_record(sc_stage *stage, track *self, const sc_record *record, bool provisional,
                        sc_error *err) {
    const ranker_options *options = sc_stage_options(stage);
    *(provisional ? &self->next_provisional : &self->next) = record->index + 1;
    self->finished = record->last;
    /* Not sooner: a live source knows its key only once traces have come. */
    if ((!self->asked_key && !ask_key(stage, self, err)) || !check_record(self, record->message, err))
        return false;
    if (!self->key.data)
        return !record->last || sc_ranker_search(stage, self->source, record->message,
                                                 (uint64_t)exp2(options->enumerate), err);

    SC_CLEANUP(ranking_free) ranking result = {0};
    if (!estimate(stage, self, record, &result, err) ||
        (record->last &&
         !sc_ranker_doubt_own_key(stage, self->source, record->message, self->key.data, result.details, err)))
        return false;
    if (record->last)
        sc_ranker_doubt_given_key(stage, self->source, record->message, self->key.data, result.details);
    if (provisional) {
        json_object_set_new(result.details, "provisional", json_true());
    } else {
        json_array_append(self->curve, result.point);
        sc_attack_report(stage, self->source, "curve", json_copy(self->curve));
    }
    show_latest(stage, self, record, result.details);
    if (record->last)
        finish(stage, self, &result);
    return !record->last || !is_attacker(sc_stage_node(stage)->inputs[0]) ||
           sc_ranker_curves(stage, self->source, record->message, self->curve, self->key.data,
                            &options->curves, err);
}

/* Takes the source's next record, or failing that its newest provisional one, if either is there. */
static bool advance(sc_stage *stage, track *self, double seconds, bool *busy, sc_error *err) {
    SC_SCOPED char *provisional = sc_format("%s.provisional", self->source->name);
    const sc_node *from = sc_stage_node(stage)->inputs[0];
    bool live = self->next_provisional && !self->next; /* then the provisional ones are those to wait for */
    const sc_record_query queries[] = {
        {from, self->source->name, &sc__scores__descriptor, self->next, .seconds = live ? 0 : seconds},
        {from, provisional, &sc__scores__descriptor, self->next_provisional, .newest = true,
         .seconds = live ? seconds : 0},
    };
    for (size_t i = 0; i < SC_COUNT(queries); i++) {
        sc_record record;
        if (!sc_stage_record(stage, &queries[i], &record, err))
            return false;
        SC_MESSAGE void *message = record.message;
        if (message) {
            *busy |= i == 0;
            return take_record(stage, self, &record, i == 1, err);
        }
    }
    return true;
}

/* The committed report is all the state there is: each point of a curve stands for one record. */
static track resume(sc_stage *stage, const sc_node *source) {
    json_auto_t *attacks = sc_stage_reported(stage, "attacks");
    json_t *entry = json_object_get(attacks, source->name), *curve = json_object_get(entry, "curve");
    return (track){source, .finished = json_object_get(entry, "final") || json_object_get(entry, "search"),
                   .next = json_array_size(curve), .curve = curve ? json_incref(curve) : json_array()};
}

static bool follow(sc_stage *stage, track *tracks, size_t count, sc_error *err) {
    /* The first unfinished source is waited for, and the others are looked at this often. */
    const double glance_seconds = 0.05;
    for (bool busy = false, unfinished = true; unfinished;) {
        double seconds = busy ? 0 : glance_seconds;
        busy = unfinished = false;
        for (track *self = tracks; self < tracks + count; self++) {
            if (self->finished)
                continue;
            if (!advance(stage, self, unfinished || busy ? 0 : seconds, &busy, err))
                return false;
            unfinished |= !self->finished;
        }
        if (busy && unfinished && sc_stage_commit_due(stage) && !sc_stage_commit(stage, err))
            return false;
    }
    return true;
}

static bool ranker_run(sc_stage *stage, sc_error *err) {
    const sc_node *node = sc_stage_node(stage);
    SC_SCOPED track *tracks = SC_NEW(track, node->route_count);
    for (size_t i = 0; i < node->route_count; i++)
        tracks[i] = resume(stage, node->routes[i].source);
    bool done = follow(stage, tracks, node->route_count, err);
    for (size_t i = 0; i < node->route_count; i++) {
        free(tracks[i].key.data);
        json_decref(tracks[i].curve);
    }
    return done;
}

const sc_stage_def sc_stage_ranker_def = {
    .name = "ranker",
    .summary = "Ranks each attack source's key among all keys, or searches for it if it is unknown.",
    .options = ranker_table,
    .options_size = sizeof(ranker_options),
    .accepts = SC_SCORES,
    .roles = 1 << SC_ATTACK,
    .ends_pipeline = true,
    .check = ranker_check,
    .run = ranker_run,
};
