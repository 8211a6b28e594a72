/* What an evaluator must know to read the verdict rightly. */
#include "orchestrator/evaluate/evaluation.h"

#include "base/json.h"
#include "base/text.h"
#include "orchestrator/run/verdict.h"

#define say(findings, ...) json_array_append_new(findings, json_sprintf(__VA_ARGS__))

/* So many bytes of two keys are not alike by chance. */
enum { TELLING_BYTES = 3 };

static void tell_of_jitter(json_t *findings, const char *whose, const sc_look *look,
                           const sc_evaluation *evaluation) {
    if (!look->jitter_count)
        return;
    const sc_jitter *used = evaluation->draft.alignment;
    const sc_jitter *jitter = used && look == &evaluation->draft.profiling ? used : look->jitter;
    SC_SCOPED char *step = sc_draft_step_text(used ? used : jitter);
    SC_SCOPED char *remedy =
        used ? sc_format("An aligner with the step %s was added; further steps may lower the rank.", step)
             : sc_format("No alignment is applied, so the rank may be too high; try an aligner with steps "
                         "such as %s.",
                         step);
    say(findings,
        "%s look misaligned (jitter): around samples %zu to %zu, %zu of %zu match the first trace only when "
        "shifted, by %ld to %ld samples. %s",
        whose, jitter->reference.first, jitter->reference.end, jitter->shifted, jitter->compared,
        jitter->least, jitter->most, remedy);
}

static void tell_of_timing(json_t *findings, const sc_evaluation *evaluation) {
    const sc_draft *draft = &evaluation->draft;
    bool one_file = draft->profiling.path == draft->attacks[0].path;
    tell_of_jitter(findings, one_file ? "The traces" : "The profiling traces", &draft->profiling, evaluation);
    for (size_t i = 0; !one_file && i < draft->attack_count; i++) {
        SC_SCOPED char *whose = sc_format("The traces of '%s'", sc_draft_attack_name(draft, i).text);
        tell_of_jitter(findings, whose, &draft->attacks[i], evaluation);
    }
}

static void tell_of_leakage(json_t *findings, const sc_evaluation *evaluation) {
    const sc_draft *draft = &evaluation->draft;
    const sc_probe *probe = &evaluation->probe;
    const char *target = sc_intermediate_names[draft->target.intermediate];
    if (draft->target.intermediate != SC_SBOX_OUTPUT && !evaluation->target_given)
        say(findings, "The target is %s, which suits these traces best.", target);
    if (!probe->leaking)
        say(findings,
            "No leakage was found: in the first %s traces, no sample correlates with the target %s beyond "
            "what noise "
            "can reach, so only CPA was run. That does not show that the device is secure. The key or the "
            "target may be "
            "wrong, the traces too few or misaligned, or the device masked.",
            SC_GROUPED(probe->traces), target);
    if (evaluation->key_by_cpa)
        say(findings, "The profiling key was not given, so CPA recovered it from the profiling traces; all "
                      "16 bytes stood out "
                      "from the noise. If you know it, give it with --profiling-key.");
    else if (!draft->profiling.key_bytes)
        say(findings,
            "There is no profiled attack, since the profiling key is unknown, and so a rank may be too high. "
            "CPA found leakage for %zu of its bytes. Give the key with %s.",
            probe->leaking, draft->profiling.path == draft->attacks[0].path ? "--key" : "--profiling-key");
    if (draft->profiled && draft->split)
        say(findings,
            "The file was split: its first %s traces profile, and the other %s are attacked ('victim'). CPA "
            "uses all "
            "('whole').",
            SC_GROUPED(draft->split), SC_GROUPED(draft->profiling.traces - draft->split));
}

static void tell_of_profile(json_t *findings, const json_t *stages, const sc_evaluation *evaluation) {
    const json_t *windows = sc_json_at(stages, "pool", "windows", NULL);
    size_t count = json_array_size(json_object_get(windows, "sboxes"));
    size_t silent = json_array_size(sc_json_at(stages, "pool", "search", "silent", NULL));
    say(findings, "%zu of %zu S-boxes leak, in windows of %.0f samples. %s", count, count + silent,
        sc_json_number(windows, "length"),
        count == 1 ? "One S-box needs no pooling."
        : evaluation->draft.pooled
            ? "Pooling them does no harm, so one model learns from all."
            : "They leak differently and pooling would hurt, so each has its own model.");
    const char *source;
    json_t *attack;
    json_object_foreach (sc_json_at(stages, "attack", "attacks", NULL), source, attack)
        if (json_is_true(sc_json_at(attack, "fit", "poor", NULL)))
            say(findings,
                "The traces of '%s' do not fit the profile, so a high rank of the profiled attack says "
                "nothing about "
                "the device. Check gain, offset and alignment.",
                source);
}

static size_t alike(const uint8_t *a, const uint8_t *b) {
    size_t count = 0;
    for (size_t i = 0; i < SC_SUBKEYS; i++)
        count += a[i] == b[i];
    return count;
}

/* Under one profiling key, templates can learn the plaintext and will then name that key whatever the device
 * does with it. CPA cannot be fooled so, and must find most of the leaking bytes in the profiling traces. */
static void judge_own_key(json_t *findings, json_t *result, const sc_evaluation *evaluation) {
    const sc_look *look = &evaluation->draft.profiling;
    uint8_t own[SC_DRAFT_MAX_KEY], best[SC_SUBKEYS];
    sc_target_subkeys(evaluation->draft.target, look->key, look->key_bytes, own);
    size_t confirmed = alike(own, evaluation->probe.best_subkeys),
           leaking = SC_MIN(evaluation->probe.leaking, (size_t)SC_SUBKEYS);
    json_t *stages = json_object_get(result, "stages"), *attack;
    const char *source;
    json_object_foreach (sc_json_at(stages, "attack", "attacks", NULL), source, attack) {
        if (!sc_best_subkeys(attack, best) || alike(own, best) < SC_MIN(leaking, (size_t)TELLING_BYTES))
            continue;
        if (2 * confirmed > leaking) {
            say(findings,
                "'%s' has the profiling key. CPA, which needs no profile, confirms that the key leaks.",
                source);
            continue;
        }
        say(findings,
            "The profiled attack on '%s' is unconfirmed, and left out of the verdict. It points to the "
            "profiling key, "
            "as it also would on a device that leaks only its plaintext, and CPA does not agree. Profile "
            "under another key, "
            "or under random keys.",
            source);
        json_object_set_new(attack, "unconfirmed", json_true());
        json_object_set_new(sc_json_at(stages, "rank", "attacks", source, "final", NULL), "unconfirmed",
                            json_true());
        json_object_set_new(result, "lowest", sc_lowest_rank(stages, "final"));
    }
}

void sc_evaluation_conclude(json_t *result, void *context) {
    const sc_evaluation *evaluation = context;
    json_t *findings = json_array();
    tell_of_timing(findings, evaluation);
    tell_of_leakage(findings, evaluation);
    if (evaluation->draft.profiled)
        tell_of_profile(findings, json_object_get(result, "stages"), evaluation);
    if (evaluation->draft.profiled && !evaluation->draft.profiling.keys_vary)
        judge_own_key(findings, result, evaluation);
    if (sc_json_number(json_object_get(result, "lowest"), "log2_rank") > 1)
        say(findings,
            "The rank is that of these attacks on these traces. More traces or a better model can lower it.");
    json_object_set_new(result, "findings", findings);
}
