#include "orchestrator/evaluate/draft.h"

#include "base/hex.h"
#include "base/memory.h"

#include <stdio.h>

sc_source_name sc_draft_attack_name(const sc_draft *draft, size_t index) {
    sc_source_name name = {"victim"};
    if (draft->attack_count > 1)
        snprintf(name.text, sizeof name.text, "victim-%zu", index + 1);
    return name;
}

char *sc_draft_step_text(const sc_jitter *jitter) {
    return sc_format("{reference: [%zu, %zu], search: [%zu, %zu]}", jitter->reference.first,
                     jitter->reference.end, jitter->search.first, jitter->search.end);
}

static void write_head(FILE *out, sc_target target) {
    fprintf(
        out,
        "# Run it with `sidestream run pipeline.yaml`; `sidestream stages TYPE` lists a stage's options.\n"
        "# Ranges are [first, end), counted from 0. Paths are relative to this file.\n"
        "seed: 1\n"
        "cipher: %s\n"
        "target: %s  # sbox-output, key-addition, last-round, last-round-distance or decryption\n"
        "stages:\n",
        sc_cipher_names[target.cipher], sc_intermediate_names[target.intermediate]);
}

/* A JSON string is a YAML string too. */
static void write_path(FILE *out, const char *option, const char *path) {
    json_auto_t *name = json_string(path);
    SC_SCOPED char *quoted = json_dumps(name, JSON_ENCODE_ANY);
    fprintf(out, "    %s: %s\n", option, quoted);
}

static void write_source(FILE *out, const char *name, bool attack, const sc_look *look, sc_range range) {
    fprintf(out, "  %s:\n    type: ingest\n    role: %s\n", name, attack ? "attack" : "profiling");
    write_path(out, "path", look->files.path);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (look->files.fields[field].path)
            write_path(out, sc_field_names[field], look->files.fields[field].path);
    if (range.end)
        fprintf(out, "    range: [%zu, %zu]\n", range.first, range.end);
    SC_SCOPED char *key = sc_hex_format(look->key, look->key_bytes);
    if (!look->key_bytes)
        fputs("    # key: HEX  # with it you get the key's rank; without it, the best guess\n", out);
    else if (!look->key_in_file)
        fprintf(out, "    key: \"%s\"\n", key);
    if (attack && look->keys_vary)
        fputs("    fold_keys: true  # its keys vary, so they are attacked as if they were one\n", out);
}

static void write_simulators(FILE *out) {
    fputs("  # A simulated device. For your own traces, run `sidestream init PROFILING ATTACK`.\n"
          "  clone:\n    type: simulator\n    role: profiling\n    traces: 5000\n"
          "  victim:\n    type: simulator\n    role: attack\n    traces: 200\n",
          out);
}

static void write_aligner(FILE *out, const char *name, const char *inputs, const sc_jitter *jitter) {
    SC_SCOPED char *step = sc_draft_step_text(jitter);
    fprintf(out,
            "  %s:  # shifts each trace to where it best matches the first\n"
            "    type: aligner\n    inputs: [%s]\n    steps:\n      - %s\n",
            name, inputs, step);
}

static void write_profiled_attack(FILE *out, const sc_draft *draft, const char *inputs) {
    fprintf(out,
            "\n  # The profiled attack.\n"
            "  pool:\n    type: pooler\n    inputs: [%s]\n"
            "    windows: auto  # or {start: 110, stride: 96, length: 50}, or {starts: [...], length: 50}\n"
            "    pooling: %s  # true: one model learns from all S-boxes; false: one for each\n"
            "  profile:\n    type: profiler\n    inputs: [pool]\n"
            "    model: pooled-template  # or template, stochastic, correlation, mlp\n"
            "  attack:\n    type: attacker\n    inputs: [pool, profile]\n"
            "  rank:\n    type: ranker\n    inputs: [attack]\n%s",
            inputs, draft->pooled ? "true" : "false",
            draft->target.cipher == SC_AES256 ? "    callback: attack\n" : "");
}

static void write_leakage(FILE *out, const sc_draft *draft, const char *inputs) {
    const sc_look *first = draft->profiled ? &draft->profiling : draft->attacks;
    fprintf(out,
            "\n  # Where the device leaks, and the attack that needs no profile.\n"
            "  leakage:\n    type: leakage\n    inputs: [%s]\n    tests: [snr, %scpa]  # also sost, ttest, "
            "correlation\n"
            "  rank-cpa:\n    type: ranker\n    inputs: [leakage]\n",
            inputs, first->fixed_versus_random ? "ttest, " : "");
}

/* The sources by name, between commas. The caller frees the text. */
static char *source_names(const sc_draft *draft) {
    char *names = sc_format("%s", draft->profiled ? "clone" : "");
    for (size_t i = 0; i < SC_MAX(draft->attack_count, 1u); i++) {
        SC_SCOPED char *before = names;
        names = sc_format("%s%s%s", before, *before ? ", " : "", sc_draft_attack_name(draft, i).text);
    }
    return names;
}

static void write_pipeline(FILE *out, const sc_draft *draft) {
    size_t split = draft->profiled ? draft->split : 0;
    write_head(out, draft->target);
    if (!draft->attack_count)
        write_simulators(out);
    else if (draft->profiled)
        write_source(out, "clone", false, &draft->profiling, (sc_range){0, split});
    for (size_t i = 0; i < draft->attack_count; i++)
        write_source(out, sc_draft_attack_name(draft, i).text, true, &draft->attacks[i],
                     (sc_range){split, split ? draft->attacks[i].traces : 0});
    if (split) {
        write_source(out, "whole", true, draft->attacks, (sc_range){0});
        fputs("    overlap: true  # CPA has no profile, so it may use all traces\n", out);
    }
    SC_SCOPED char *names = source_names(draft);
    const char *inputs = draft->alignment ? "align" : names;
    if (draft->alignment)
        write_aligner(out, "align", names, draft->alignment);
    if (draft->alignment && split)
        write_aligner(out, "align-whole", "whole", draft->alignment);
    if (draft->profiled)
        write_profiled_attack(out, draft, inputs);
    write_leakage(out, draft, !split ? inputs : draft->alignment ? "align-whole" : "whole");
}

static void write_probe(FILE *out, const sc_draft *draft, size_t traces) {
    const sc_look *look = &draft->profiling;
    write_head(out, draft->target);
    /* Only attack traces may lack a key. */
    write_source(out, "profiling", !look->key_bytes, look, (sc_range){0, traces});
    if (draft->alignment)
        write_aligner(out, "align", "profiling", draft->alignment);
    fprintf(out, "  probe: {type: leakage, inputs: [%s], tests: [%s]}\n",
            draft->alignment ? "align" : "profiling", look->key_bytes ? "correlation" : "cpa");
}

static char *text_of(const sc_draft *draft, size_t probed_traces) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (probed_traces)
        write_probe(out, draft, probed_traces);
    else
        write_pipeline(out, draft);
    fclose(out);
    return text;
}

char *sc_draft_text(const sc_draft *draft) {
    return text_of(draft, 0);
}

char *sc_draft_probe_text(const sc_draft *draft, size_t traces) {
    return text_of(draft, traces);
}
