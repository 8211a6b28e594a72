/* What an evaluator must know before trusting an attack's result. */
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "stages/attacker/attacker.h"

#include <math.h>
#include <string.h>

bool sc_check_unseen(const sc_victim *victim, const sc_profile *profile, sc_attack_rows rows, sc_error *err) {
    for (size_t r = 0; r < rows.count; r++)
        if (sc_profile_holds(profile, sc_row_mark(&victim->layout, rows, r)))
            return sc_refuse(err,
                             "source '%s' (%s) holds the same traces that were used to profile, so the rank "
                             "would flatter the attack; attack other traces, or split the file with 'range'",
                             victim->source->name, victim->stream->origin);
    return true;
}

void sc_report_fit(const sc_victim *victim, const sc_profile *profile, sc_attack_rows rows) {
    const sc_attack_layout *layout = &victim->layout;
    /* A loaded key shows one value in every trace, so its windows rightly differ from the profile's. */
    if (layout->target.cipher == SC_KEY_LOAD)
        return;
    double offset_squares = 0, log_gains = 0;
    size_t poor = 0;
    for (size_t w = 0; w < layout->count; w++) {
        sc_profile_fit fit =
            sc_profile_compare(profile, layout->sboxes[w], sc_attack_window(layout, rows, w), NULL);
        offset_squares += fit.offset * fit.offset;
        log_gains += log(SC_MAX(fit.gain, 1e-9));
        poor += fit.poor;
    }
    double offset = sqrt(offset_squares / layout->count), gain = exp(log_gains / layout->count);
    sc_attack_report(victim->stage, victim->source, "fit",
                     json_pack("{s:o?, s:o?, s:b, s:I}", "offset", json_real(offset), "gain", json_real(gain),
                               "poor", poor > 0, "poor_windows", (json_int_t)poor));
    if (poor)
        sc_stage_note(victim->stage,
                      "The traces of '%s' do not fit the profile in %zu of %zu windows (offset %.2f standard "
                      "deviations, gain %.2f), so a high rank may come from the mismatch and not from the "
                      "device. Compare with CPA, and check gain, offset and alignment.",
                      victim->source->name, poor, layout->count, offset, gain);
}

static void note_silent(const sc_victim *victim, const Sc__Scores *scores) {
    json_auto_t *subkeys = json_array();
    for (size_t i = 0; i < scores->n_silent; i++)
        json_array_append_new(subkeys, json_integer(scores->silent[i]));
    SC_SCOPED char *list = sc_number_list(subkeys);
    sc_stage_note(victim->stage,
                  "The attack on '%s' learnt nothing of these key bytes, which count as unknown: %s.",
                  victim->source->name, list);
}

static void report_floored(const sc_victim *victim) {
    const sc_ledger *ledger = sc_stage_ledger(victim->stage, victim->source);
    size_t floored = 0;
    for (size_t i = 0; i < ledger->tally_count; i++)
        if (strcmp(ledger->tallies[i].name, "floored likelihoods") == 0)
            floored += ledger->tallies[i].count;
    sc_attack_report(victim->stage, victim->source, "floored", json_integer((json_int_t)floored));
    if (floored)
        sc_stage_note(
            victim->stage,
            "%s of the likelihoods of '%s' had underflowed to 0. They were floored, so that one trace "
            "cannot rule the key out; a log-softmax avoids this.",
            SC_GROUPED(floored), victim->source->name);
}

static void report_wild(const sc_victim *victim, size_t count) {
    sc_attack_report(victim->stage, victim->source, "wild_samples", json_integer((json_int_t)count));
    if (count)
        sc_stage_note(victim->stage,
                      "Wild samples in '%s', far from those of the other traces, were taken for glitches and "
                      "replaced by usual values: %s in all.",
                      victim->source->name, SC_GROUPED(count));
}

void sc_report_gaps(const sc_victim *victim, const Sc__Scores *scores, size_t wild_samples) {
    sc_attack_report(victim->stage, victim->source, "traces",
                     json_integer((json_int_t)scores->attack_traces));
    if (victim->likelihoods)
        report_floored(victim);
    else
        report_wild(victim, wild_samples);
    if (scores->n_silent)
        note_silent(victim, scores);
}
