/* What an evaluator must know to read the verdict rightly. */
#include "orchestrator/evaluate/evaluation.h"

#include "base/json.h"
#include "base/text.h"

#define say(findings, ...) json_array_append_new(findings, json_sprintf(__VA_ARGS__))

enum { FAR_DOWN_BITS = 80 };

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
    bool one_file = draft->profiling.files.path == draft->attacks[0].files.path;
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
    bool one_file = draft->profiling.files.path == draft->attacks[0].files.path;
    if (!probe->leaking)
        say(findings,
            "No leakage was found%s: in the first %s %straces, no sample correlates with the target %s "
            "beyond "
            "what noise can reach, so only CPA was run. That does not show that the device is secure. The "
            "%skey "
            "or the target may be wrong, the traces too few or misaligned, or the device masked.",
            draft->profiling.key_bytes ? " under the given key" : "", SC_GROUPED(probe->traces),
            one_file ? "" : "profiling ", target, one_file ? "" : "profiling ");
    if (evaluation->key_by_cpa)
        say(findings, "The profiling key was not given, so CPA recovered it from the profiling traces; all "
                      "16 bytes stood out "
                      "from the noise. If you know it, give it with --profiling-key.");
    else if (!draft->profiling.key_bytes)
        say(findings,
            "There is no profiled attack, since the profiling key is unknown, and so a rank may be too high. "
            "CPA found leakage for %zu of its bytes. Give the key with %s.",
            probe->leaking, one_file ? "--key" : "--profiling-key");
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
    if (silent)
        say(findings,
            "The other S-boxes are not shown to be safe: they may be masked, or outside the trace.");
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

/* Without a key, nothing tells AES-256 from AES-128 but that its first half encrypts wrongly. */
static void tell_of_longer_keys(json_t *findings, const json_t *stages, const sc_evaluation *evaluation) {
    const sc_look *look = evaluation->draft.attacks;
    if (!look->key_bytes && look->plaintexts && look->ciphertexts &&
        evaluation->probe.leaking == SC_SUBKEYS &&
        look->files.path == evaluation->draft.profiling.files.path &&
        json_is_false(sc_json_at(stages, "rank-cpa", "attacks", "victim", "search", "verified", NULL)))
        say(findings,
            "CPA is sure of 16 key bytes, and yet they do not fit the ciphertexts. The cipher may be "
            "AES-256, and best_key the first half of its key.");
}

/* CPA is sure of most bytes, and yet the given key is far down. */
static void tell_of_wrong_keys(json_t *findings, const json_t *stages) {
    const char *source;
    json_t *attack, *peak;
    json_object_foreach (sc_json_at(stages, "rank-cpa", "attacks", NULL), source, attack) {
        size_t index, leaking = 0;
        json_array_foreach (sc_json_at(stages, "leakage", "tests", source, "cpa", "peaks", NULL), index, peak)
            leaking += json_is_true(json_object_get(peak, "leaks"));
        if (2 * leaking > SC_SUBKEYS &&
            sc_json_number(json_object_get(attack, "final"), "log2_rank") > FAR_DOWN_BITS)
            say(findings,
                "CPA finds leakage in '%s' for %zu key bytes, but not under the given key. That key may be "
                "wrong: compare it with best_key in result.json. Or the device leaks its texts, and the "
                "trace should be cropped.",
                source, leaking);
    }
}

static void tell_of_unconfirmed(json_t *findings, const json_t *stages) {
    const char *source;
    json_t *attack;
    json_object_foreach (sc_json_at(stages, "rank", "attacks", NULL), source, attack)
        if (json_is_true(sc_json_at(attack, "final", "unconfirmed", NULL)))
            say(findings,
                "The profiled attack on '%s' is unconfirmed: it has the profiling key, and CPA does not "
                "agree. It shows neither a broken device nor a secure one.",
                source);
}

void sc_evaluation_conclude(json_t *result, void *context) {
    const sc_evaluation *evaluation = context;
    json_t *findings = json_array();
    tell_of_timing(findings, evaluation);
    tell_of_leakage(findings, evaluation);
    tell_of_wrong_keys(findings, json_object_get(result, "stages"));
    tell_of_longer_keys(findings, json_object_get(result, "stages"), evaluation);
    if (evaluation->draft.profiled)
        tell_of_profile(findings, json_object_get(result, "stages"), evaluation);
    tell_of_unconfirmed(findings, json_object_get(result, "stages"));
    json_object_set_new(result, "findings", findings);
}
