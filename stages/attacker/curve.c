/* The attack on one source: each model against all its traces, then the last model at each rung. */
#include "attack/ladder.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "stages/attacker/attacker.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* A few traces are shown almost at once. In a flood, each show would take time from storing them. */
static const double least_pause = 0.01, longest_pause = 0.05, pause_a_trace = 1e-4;

typedef struct {
    sc_victim *victim;
    sc_attack_models models;
    sc_scorer *scorer;
    sc_wild_search wild;
    bool whole_curve;
    size_t points, published; /* of the curve: passed so far, and published before this process began */
    double shown_at;
    size_t shown_traces;
    Sc__Scores scores; /* with round 2, `sboxes` goes on to 31 */
} attack;

/* A row that prefers no guess names its subkey as silent, whether the profile or the traces made it so. */
static void list_silent(Sc__Scores *scores) {
    scores->n_silent = 0;
    for (size_t row = 0; row < scores->n_sboxes; row++) {
        size_t guess = 0;
        while (guess < SC_GUESSES && scores->table[row * SC_GUESSES + guess] == 0)
            guess++;
        if (guess == SC_GUESSES)
            scores->silent[scores->n_silent++] = scores->sboxes[row];
    }
}

static Sc__Scores *current_scores(attack *self) {
    Sc__Scores *scores = &self->scores;
    sc_scorer_scores(self->scorer, scores->table);
    sc_victim_spread(self->victim, scores->table, SC_GUESSES);
    list_silent(scores);
    scores->profiling_traces = self->models.profile ? self->models.profile->record->traces : 0;
    scores->doubts_own_key = self->models.profile && self->models.profile->record->doubts_own_key;
    scores->correlates = sc_scorer_correlates(self->scorer);
    scores->attack_traces = sc_scorer_traces(self->scorer);
    scores->model_version = self->models.version;
    return scores;
}

static bool publish(attack *self, const Sc__Scores *scores, bool last, sc_error *err) {
    sc_stage *stage = self->victim->stage;
    sc_attacker *attacker = sc_stage_data(stage);
    pthread_mutex_lock(&attacker->state);
    sc_stage_publish(stage, self->victim->source->name, scores, last);
    bool ok = !sc_stage_commit_due(stage) || sc_stage_commit(stage, err);
    pthread_mutex_unlock(&attacker->state);
    return ok;
}

/* Moves on to the next point of the curve, and says whether it has still to be published. */
static bool point_is_new(attack *self) {
    return self->points++ >= self->published;
}

static bool add_rows(void *context, sc_attack_rows rows, sc_error *err) {
    (void)err;
    sc_scorer_add(((attack *)context)->scorer, rows);
    return true;
}

static void use_models(attack *self, size_t traces) {
    sc_scorer_use(self->scorer, self->models.windows, (sc_scorer_plan){traces});
    if (!sc_wild_search_stands(&self->wild, &self->models))
        sc_scorer_clear(self->scorer);
}

static bool score_all(attack *self, sc_error *err) {
    sc_range missing = {sc_scorer_traces(self->scorer), sc_windows_traces(self->victim->store)};
    return missing.first == missing.end ||
           sc_victim_scan(self->victim, &self->models, &self->wild, missing, add_rows, self, err);
}

static bool show_provisional(void *context, sc_error *err) {
    attack *self = context;
    size_t traces = sc_windows_traces(self->victim->store);
    double pause = fmin(least_pause + pause_a_trace * (double)(traces - self->shown_traces), longest_pause);
    double early = self->shown_at + pause - sc_now();
    if (early > 2 * least_pause || (early > 0 && pause == longest_pause))
        return true;
    if (early > 0)
        usleep((useconds_t)(1e6 * early));
    double start = sc_now();
    size_t wanted = self->models.windows ? self->models.version + 1 : 0;
    if (!self->models.last &&
        !sc_victim_models(self->victim, (sc_record_query){.index = wanted, .newest = true}, &self->models,
                          err))
        return false;
    if (!self->models.windows)
        return true;
    bool refitted = self->models.version >= wanted;
    if (refitted)
        use_models(self, SIZE_MAX);
    if (traces == 0 || (!refitted && traces == sc_scorer_traces(self->scorer)))
        return true;
    if (!score_all(self, err))
        return false;
    sc_scores_show(self->victim->stage, self->victim->source, current_scores(self));
    self->shown_at = start;
    self->shown_traces = traces;
    return true;
}

static bool climb_ladder(void *context, sc_attack_rows rows, sc_error *err) {
    attack *self = context;
    const sc_profile *profile = self->models.profile;
    if (profile && !sc_check_unseen(self->victim, profile, rows, err))
        return false;
    if (profile && sc_scorer_traces(self->scorer) == 0)
        sc_report_fit(self->victim, profile, rows);
    for (size_t first = 0; first < rows.count;) {
        /* A rung is published only now that a trace follows it; the last point is conclude()'s. */
        size_t done = sc_scorer_traces(self->scorer);
        bool at_rung = done && sc_attack_rung(done - 1) == done;
        if (self->whole_curve && at_rung && point_is_new(self) &&
            !publish(self, current_scores(self), false, err))
            return false;
        size_t count = SC_MIN(rows.count - first, sc_attack_rung(done) - done);
        sc_scorer_add(self->scorer, sc_attack_part(rows, first, count));
        first += count;
    }
    return true;
}

/* The user's file and best key cover both rounds of AES-256; the record has the first alone. */
static bool conclude(attack *self, sc_error *err) {
    sc_victim *victim = self->victim;
    Sc__Scores scores = *current_scores(self), whole = scores;
    sc_victim_keep_models(victim, &self->models);
    uint8_t best[2 * SC_AES_BLOCK];
    uint32_t silent[2 * SC_AES_BLOCK];
    double table[2 * SC_AES_BLOCK * SC_GUESSES];
    if (scores.round_two) {
        memcpy(table, scores.table, scores.n_table * sizeof *table);
        if (!sc_victim_best_right(victim, scores.model_version, scores.attack_traces, table, best, err))
            return false;
        whole.table = table;
        whole.n_sboxes = sizeof best;
        whole.silent = silent;
        list_silent(&whole);
        whole.best_subkeys = scores.best_subkeys = (ProtobufCBinaryData){sizeof best, best};
    }
    sc_scores_report(victim->stage, victim->source, &whole);
    sc_report_gaps(victim, &whole, self->wild.replaced);
    return !point_is_new(self) || publish(self, &scores, true, err);
}

static bool follow_models(attack *self, sc_error *err) {
    sc_victim *victim = self->victim;
    sc_range all = {0, sc_windows_traces(victim->store)};
    sc_scorer_clear(self->scorer); /* of what was added as it came */
    for (size_t version = 0;; version++) {
        sc_record_query query = {.index = version, .seconds = SC_FOREVER};
        if (!sc_victim_models(victim, query, &self->models, err))
            return false;
        use_models(self, all.end);
        if (self->models.last)
            break;
        if (self->whole_curve && point_is_new(self) &&
            !(score_all(self, err) && publish(self, current_scores(self), false, err)))
            return false;
    }
    sc_scorer_clear(self->scorer);
    return sc_victim_scan(victim, &self->models, &self->wild, all, climb_ladder, self, err) &&
           conclude(self, err);
}

static bool add_up_likelihoods(attack *self, sc_error *err) {
    if (!sc_victim_models(self->victim, (sc_record_query){0}, &self->models, err))
        return false;
    use_models(self, SIZE_MAX);
    return sc_windows_pass(self->victim->store, climb_ladder, self, err) && conclude(self, err);
}

static Sc__Scores empty_scores(const sc_victim *victim) {
    Sc__Scores scores = SC__SCORES__INIT;
    scores.round_two = sc_victim_has_round_two(victim);
    scores.key_bytes = (uint32_t)victim->key_bytes;
    scores.n_sboxes = sc_victim_rows(victim);
    scores.n_table = scores.n_sboxes * SC_GUESSES;
    scores.table = SC_NEW(double, scores.n_table);
    scores.silent = SC_NEW(uint32_t, victim->key_bytes);
    scores.sboxes = SC_NEW(uint32_t, victim->key_bytes);
    for (uint32_t row = 0; row < (scores.round_two ? victim->key_bytes : scores.n_sboxes); row++)
        scores.sboxes[row] = scores.round_two ? row : victim->layout.sboxes[row];
    return scores;
}

bool sc_victim_attack(sc_victim *victim, sc_error *err) {
    if (!sc_victim_open(victim, err))
        return false;
    const sc_attacker_options *options = sc_stage_options(victim->stage);
    attack self = {.victim = victim,
                   .scorer = sc_scorer_new(&victim->layout, victim->outer_windows),
                   .whole_curve = options->curve,
                   .published = sc_stage_published(victim->stage, victim->source->name),
                   .scores = empty_scores(victim)};
    bool ok =
        victim->likelihoods && !victim->stream->live
            ? add_up_likelihoods(&self, err)
            : sc_windows_gather(victim->store, show_provisional, &self, err) && follow_models(&self, err);
    sc_scorer_free(self.scorer);
    sc_attack_models_clear(&self.models);
    free(self.wild.extremes);
    free(self.scores.table);
    free(self.scores.silent);
    free(self.scores.sboxes);
    return ok;
}
