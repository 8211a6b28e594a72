#include "stages/ingest/ingest.h"

#include "base/hex.h"
#include "base/memory.h"
#include "cipher/aes.h"
#include "format/names.h"

#include <string.h>

static const char *const orientation_names[] = {"auto", "rows", "columns", NULL};

static const sc_option place_table[] = {
    {SC_OPT_PATH(sc_field_place, path), .help = "A file or a glob; without it, the trace file."},
    {SC_OPT_TEXT(sc_field_place, name), .help = "An array, dataset, parameter or column in that file."},
    {SC_OPT_RANGE(sc_field_place, bytes), .unit = "bytes",
     .help = "The part of each row, such as of a TRS trace's data."},
    {0},
};

static const sc_option raw_table[] = {
    {SC_OPT_CHOICE(sc_raw_layout, type, sc_dtype_names), .as = "dtype", .required = true,
     .help = "The samples' type."},
    {SC_OPT_SIZE(sc_raw_layout, samples), .required = true, .min = 1, .max = SC_MAX_SAMPLES,
     .help = "Samples in each trace."},
    {SC_OPT_BOOL(sc_raw_layout, big_endian), .preset = "false",
     .help = "The high byte of a sample comes first."},
    {SC_OPT_SIZE(sc_raw_layout, header), .preset = "0", .unit = "bytes",
     .help = "Skipped at the start of each file."},
    {SC_OPT_SIZE(sc_raw_layout, before), .preset = "0", .unit = "bytes",
     .help = "Before each trace. They make the array 'data'."},
    {SC_OPT_SIZE(sc_raw_layout, after), .preset = "0", .unit = "bytes",
     .help = "After each trace. They make the array 'trailer'."},
    {0},
};

#define FIELD(id, name, text)                                                                                \
    {SC_OPT_PATH(sc_ingest_options, files[id]), .as = name, .help = text}, {                                 \
        SC_OPT_GROUP(sc_ingest_options, places[id], place_table), .as = name                                 \
    }

const sc_option sc_ingest_option_table[] = {
    {SC_OPT_PATH(sc_ingest_options, path), .help = "A trace file, a project, a folder or a glob."},
    {SC_OPT_PATH(sc_ingest_options, likelihoods),
     .help = "In place of 'path': traces x S-boxes x 256 natural-log likelihoods, from a model of your own."},
    {SC_OPT_TEXT(sc_ingest_options, dataset), .help = "The array of samples, where a file has several."},
    {SC_OPT_RANGE(sc_ingest_options, range), .unit = "traces",
     .help = "Which traces to take; without it, all."},
    {SC_OPT_KEY(sc_ingest_options, key), .help = "The one key of all the traces."},
    FIELD(SC_FIELD_PLAINTEXT, "plaintexts", "Where the plaintexts are, if not under a usual name."),
    FIELD(SC_FIELD_CIPHERTEXT, "ciphertexts", "Where the ciphertexts are, if not under a usual name."),
    FIELD(SC_FIELD_KEY, "keys",
          "Where the keys are, if not under a usual name: one for each trace, or one for all."),
    FIELD(SC_FIELD_LABEL, "labels", "Classes of your own to profile with, a byte for each window."),
    FIELD(SC_FIELD_MASK, "masks", "Known masks, a byte for each S-box."),
    FIELD(SC_FIELD_GROUP, "groups", "Each trace's group in the t-test, 0 or 1."),
    {SC_OPT_LIST(SC_OPTION_CHOICE, sc_ingest_options, ignore), .choices = sc_field_names,
     .help = "Fields not to look for."},
    {SC_OPT_BOOL(sc_ingest_options, check_key), .preset = "true",
     .help = "Where there are plaintexts, ciphertexts and keys, reject traces that do not fit AES, and "
             "refuse the "
             "set if most do not."},
    {SC_OPT_BOOL(sc_ingest_options, fold_keys), .preset = "false",
     .help = "Attack traces of many keys as if they had one: each plaintext is XORed with its key, and the "
             "key to "
             "find is zero."},
    {SC_OPT_BOOL(sc_ingest_options, uneven), .preset = "false",
     .help = "Where counts of rows or lengths of traces disagree, take the least in place of refusing."},
    {SC_OPT_BOOL(sc_ingest_options, overlap), .preset = "false",
     .help =
         "These attack traces may include profiling traces, as CPA allows. An attacker still refuses them."},
    {SC_OPT_CHOICE(sc_ingest_options, traces_in, orientation_names), .preset = "auto",
     .help = "Whether a trace is a row or a column; auto takes rows, but in MATLAB files goes by the number "
             "of plaintexts."},
    {SC_OPT_GROUP(sc_ingest_options, raw, raw_table), .help = "The layout of a raw binary file."},
    {SC_OPT_BOOL(sc_ingest_options, full_checksums), .preset = "false",
     .help = "Report the XXH3 checksum of every file, whole. Otherwise files over 256 KB are only sampled, "
             "and of many "
             "files twelve are listed."},
    {SC_OPT_LIST(SC_OPTION_SIZE, sc_ingest_options, sboxes), .max = SC_MAX_KEY_BYTES - 1,
     .help = "With 'likelihoods': the S-boxes that they are for, if not all."},
    SC_LIVE_OPTIONS(sc_ingest_options),
    {0},
};

sc_traceset_options sc_ingest_files(const sc_node *node) {
    const sc_ingest_options *options = node->options;
    sc_traceset_options files = {.path = options->likelihoods ?: options->path ?: options->live.listen,
                                 .dataset = options->dataset,
                                 .attack = node->role == SC_ATTACK,
                                 .orientation = options->traces_in,
                                 .raw = options->raw,
                                 .unsought = 1 << SC_FIELD_LABEL | 1 << SC_FIELD_MASK,
                                 .key_known = options->key.size,
                                 .uneven = options->uneven};
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        files.fields[field] =
            options->files[field] ? (sc_field_place){options->files[field]} : options->places[field];
    for (size_t i = 0; i < options->ignore.count; i++)
        files.unsought |= 1u << options->ignore.items[i];
    return files;
}

static bool same_file(const char *a, const char *b) {
    SC_SCOPED char *real_a = realpath(a, NULL);
    SC_SCOPED char *real_b = realpath(b, NULL);
    return strcmp(real_a ? real_a : a, real_b ? real_b : b) == 0;
}

/* A source of the other role that takes some of the same rows of the same path. */
static const sc_node *find_overlap(const sc_node *node) {
    const sc_ingest_options *own = node->options;
    for (const sc_node *other = node->pipeline->nodes; other < node && own->path; other++) {
        const sc_ingest_options *its = other->options;
        if (other->def != node->def || other->role == node->role || !its || !its->path ||
            !same_file(own->path, its->path))
            continue;
        bool other_array = own->dataset && its->dataset && strcmp(own->dataset, its->dataset) != 0;
        bool apart = own->range.end && its->range.end &&
                     (own->range.end <= its->range.first || its->range.end <= own->range.first);
        if (!other_array && !apart && !own->overlap && !its->overlap)
            return other;
    }
    return NULL;
}

#define OVERLAP                                                                                              \
    "it takes some of the same traces as '%s', and attacking the profiling traces flatters the attack; "     \
    "give each "                                                                                             \
    "a 'range' of its own"

bool sc_ingest_check_overlap(const sc_node *node, const sc_traceset_info *info, sc_error *err) {
    const sc_node *other = find_overlap(node);
    const sc_ingest_options *its = other ? other->options : NULL;
    return !other || (info->has_roles && !its->dataset) || sc_refuse(err, OVERLAP, other->name);
}

/* Only such files have a group for each role. */
static bool may_have_roles(const char *path) {
    static const char *const plain[] = {".npy", ".trs", ".cwp", ".csv", ".txt", ".trc", ".bin", ".ets"};
    for (size_t i = 0; i < SC_COUNT(plain); i++)
        if (strcasecmp(sc_extension(path), plain[i]) == 0)
            return false;
    return true;
}

static bool is_key_in_hex(const char *text) {
    size_t size;
    sc_error ignored;
    return sc_hex_parse(text, strlen(text), NULL, 0, &size, &ignored) && size >= SC_AES_BLOCK;
}

static void check_keys(const sc_node *node, sc_problems *problems) {
    const sc_ingest_options *options = node->options;
    sc_target target = node->pipeline->target;
    size_t wanted = sc_target_key_bytes(target), given = options->key.size;
    if (given && wanted && given != wanted)
        sc_node_problem(node, problems, "key",
                        "the key has %zu bytes, and %s takes %zu; check it, or set 'cipher'", given,
                        sc_cipher_names[target.cipher], wanted);
    if (given > SC_MAX_KEY_BYTES)
        sc_node_problem(node, problems, "key", "the key has %zu bytes, and the limit is %d", given,
                        SC_MAX_KEY_BYTES);
    /* As a path, it would be shown in messages and in the report. */
    if (options->files[SC_FIELD_KEY] && is_key_in_hex(sc_leaf(options->files[SC_FIELD_KEY])))
        sc_node_problem(node, problems, "keys", "'keys' names a file; for one key in hex, write 'key'");
    if (given && sc_node_given(node, "keys"))
        sc_node_problem(node, problems, "key", "both 'key' and 'keys' are given; remove one");
    if (options->fold_keys && (target.cipher != SC_AES128 || target.intermediate == SC_LAST_ROUND_DISTANCE))
        sc_node_problem(node, problems, "fold_keys",
                        "keys can be folded only for aes128, at a target that depends on text XOR key alone");
}

void sc_ingest_check(sc_node *node, sc_problems *problems) {
    const sc_ingest_options *options = node->options;
    if (!options->path == !options->likelihoods && !options->live.listen)
        sc_node_problem(node, problems, options->path ? "likelihoods" : NULL,
                        "give one of 'path', 'listen' and 'likelihoods'");
    if (options->likelihoods)
        node->produces = SC_LIKELIHOODS;
    if (options->likelihoods && node->role != SC_ATTACK)
        sc_node_problem(node, problems, "role", "likelihoods are for attacking; say 'role: attack'");
    if (options->sboxes.count && !options->likelihoods)
        sc_node_problem(node, problems, "sboxes",
                        "'sboxes' goes with 'likelihoods'; for traces, give it to the pooler");
    check_keys(node, problems);
    sc_live_check(node, problems);
    const sc_node *other = find_overlap(node);
    if (other && !may_have_roles(options->path))
        sc_node_problem(node, problems, "range", OVERLAP, other->name);
}
