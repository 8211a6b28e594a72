/* A pipeline for some trace files, as `init` and `evaluate` write it. */
#ifndef SC_EVALUATE_DRAFT_H
#define SC_EVALUATE_DRAFT_H

#include "cipher/target.h"
#include "format/pool.h"
#include "format/traceset.h"
#include "leakage/jitter.h"
#include "orchestrator/commands/command.h"

/* The flags that both commands have. */
typedef struct {
    SC_LIST(sc_bytes) key;
    sc_bytes profiling_key;
    SC_LIST(const char *) plaintexts, ciphertexts;
    const char *profiling_keys;
    int target; /* sc_intermediate, or -1 */
} sc_draft_flags;

#define SC_DRAFT_FLAGS(type)                                                                                 \
    {SC_OPT_LIST(SC_OPTION_KEY, type, draft.key), .as = "key", .unit = "HEX",                                \
     .help = "The key of the attack traces, or of the only file. Repeat it to give each ATTACK its own."},   \
        {SC_OPT_KEY(type, draft.profiling_key), .as = "profiling_key", .unit = "HEX",                        \
         .help = "The key of the profiling traces, if their file does not hold it."},                        \
        {SC_OPT_PATH(type, draft.profiling_keys), .as = "profiling_keys", .unit = "FILE",                    \
         .help = "The same as a file, which may hold a key for each trace."},                                \
        {SC_OPT_LIST(SC_OPTION_PATH, type, draft.plaintexts), .as = "plaintexts", .unit = "FILE",            \
         .help = "The plaintexts, if they are not under a usual name. Give it once for each trace file, in " \
                 "order."},                                                                                  \
        {SC_OPT_LIST(SC_OPTION_PATH, type, draft.ciphertexts), .as = "ciphertexts", .unit = "FILE",          \
         .help = "The same for the ciphertexts."},                                                           \
    {                                                                                                        \
        SC_OPT_CHOICE(type, draft.target, sc_intermediate_names),                                            \
            .as = "target", .unit = "NAME",                                                                  \
            .help = "The value to attack, if not the S-box output of the first round."                       \
    }

enum { SC_DRAFT_MAX_ATTACKS = 64, SC_DRAFT_MAX_KEY = 32 };

/* What a look into one trace set showed. */
typedef struct {
    sc_traceset_options files; /* its paths are the draft's */
    size_t traces, samples;
    bool plaintexts, ciphertexts, fixed_versus_random;
    bool has_roles;   /* it holds a profiling group and an attack group */
    size_t key_bytes; /* 0 if unknown */
    bool keys_vary, key_in_file;
    uint8_t key[SC_DRAFT_MAX_KEY];
    sc_jitter jitter[SC_JITTER_PLACES];
    size_t jitter_count;
} sc_look;

typedef struct {
    sc_look profiling, attacks[SC_DRAFT_MAX_ATTACKS];
    size_t attack_count;
    sc_pool paths;
    size_t split; /* where one file is cut into profiling and attack traces; else 0 */
    sc_target target;
    const sc_jitter *alignment; /* the aligner's step, or NULL */
    bool profiled, pooled;      /* CPA always runs */
} sc_draft;

/* Looks into the files, and drafts a pooled profile if their profiling key is known. A `portable` draft has
 * absolute paths, so that it can be run from any folder. */
bool sc_draft_start(sc_draft *draft, const char *const *paths, size_t count, const sc_draft_flags *flags,
                    bool portable, sc_error *err);
void sc_draft_clear(sc_draft *draft);
#define SC_DRAFT __attribute__((cleanup(sc_draft_clear)))

/* The caller frees each text. */

/* The whole pipeline, with comments. Without files, on simulated traces. */
char *sc_draft_text(const sc_draft *draft);
/* A pipeline whose stage "probe" tests the first `traces` of the source "profiling": by correlation if their
 * keys are known, or else by CPA. */
char *sc_draft_probe_text(const sc_draft *draft, size_t traces);
/* One step of an aligner. */
char *sc_draft_step_text(const sc_jitter *jitter);

/* The stage that reads attack file `index`. */
typedef struct {
    char text[32];
} sc_source_name;
sc_source_name sc_draft_attack_name(const sc_draft *draft, size_t index);

#endif
