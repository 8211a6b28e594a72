/* sidestream rank: the rank of a key in scores that any tool made, or the search for an unknown key. */
#include "base/memory.h"
#include "format/npy.h"
#include "orchestrator/commands/command.h"
#include "rank/scale.h"
#include "stages/common/rank_json.h"

#include <math.h>
#include <string.h>

typedef struct {
    sc_bytes key, plaintext, ciphertext;
    int method, scale;
    double bits, delta, enumerate;
    size_t samples, seed;
    bool plain, bootstrap, last_round, json;
} rank_flags;

static const sc_option rank_table[] = {
    {SC_OPT_KEY(rank_flags, key), .unit = "HEX",
     .help = "The known key: two hex digits for each row, or four where rows have over 256 values."},
    {SC_OPT_CHOICE(rank_flags, method, sc_rank_method_names), .preset = "auto",
     .help = "Monte Carlo, certain bounds from histograms, an exact count, or the fastest that suits."},
    {SC_OPT_REAL(rank_flags, bits), .min = 0, .max = 64, .preset = "0.1", .unit = "B",
     .help = "Width of the interval to reach. With 0, every sample of the budget is drawn."},
    {SC_OPT_SIZE(rank_flags, samples), .min = 2, .max = 1e10, .preset = "4194304", .unit = "N",
     .help = "The most Monte Carlo samples to draw."},
    {SC_OPT_SIZE(rank_flags, seed), .preset = "1", .unit = "S", .help = "Seed of the samples."},
    {SC_OPT_CHOICE(rank_flags, scale, sc_scale_names),
     .help = "What the scores are; natural logs unless given. 'linear' is probabilities. 'correlation' is "
             "the Bayesian extension of |r|, 'signed-correlation' that of r, and 'correlation-product' "
             "multiplies the |r|."},
    {SC_OPT_REAL(rank_flags, delta), .unit = "D",
     .help = "Draw samples with this rescaling instead of the best one; 1 switches rescaling off."},
    {SC_OPT_BOOL(rank_flags, plain), .help = "Score each sample alone, as MCRank's Algorithm 1 does."},
    {SC_OPT_BOOL(rank_flags, bootstrap), .help = "Also give the percentile bootstrap's interval."},
    {SC_OPT_KEY(rank_flags, plaintext), .unit = "HEX",
     .help = "With --ciphertext: search for the AES-128 key that links them, in order of score."},
    {SC_OPT_KEY(rank_flags, ciphertext), .unit = "HEX", .help = "The encryption of --plaintext."},
    {SC_OPT_REAL(rank_flags, enumerate), .min = 0, .max = SC_MAX_ENUMERATION_BITS, .preset = "32",
     .unit = "BITS", .help = "The search tries up to 2^BITS keys."},
    {SC_OPT_BOOL(rank_flags, last_round),
     .help = "The rows are of AES-128's round key 10. --key and the key found are still the cipher's key."},
    {SC_OPT_BOOL(rank_flags, json), .help = "Print the result as JSON."},
    {0},
};

static sc_target target_of(const rank_flags *flags) {
    return (sc_target){SC_AES128, flags->last_round ? SC_LAST_ROUND : SC_SBOX_OUTPUT};
}

static bool check_flags(const rank_flags *flags, sc_error *err) {
    bool searching = flags->plaintext.size || flags->ciphertext.size;
    if (!flags->key.size && !searching)
        return sc_refuse(err, "no key to rank; give --key, or --plaintext and --ciphertext to search for it");
    if (searching && (flags->plaintext.size != SC_AES_BLOCK || flags->ciphertext.size != SC_AES_BLOCK))
        return sc_refuse(err, "--plaintext has %zu bytes and --ciphertext %zu; a search needs 16 of each",
                         flags->plaintext.size, flags->ciphertext.size);
    if (flags->last_round && flags->key.size && flags->key.size != SC_AES_BLOCK)
        return sc_refuse(err, "--key has %zu bytes, but --last-round is for AES-128", flags->key.size);
    if ((!isnan(flags->delta) || flags->plain || flags->bootstrap) && flags->method > SC_RANK_MC)
        return sc_refuse(err, "--delta, --plain and --bootstrap are for Monte Carlo; drop --method %s",
                         sc_rank_method_names[flags->method]);
    return true;
}

static bool is_power_of_two(size_t n) {
    return !(n & (n - 1));
}

static bool read_scores(const rank_flags *flags, sc_table *file, sc_error *err) {
    if (file->axes > 2)
        return sc_refuse(err,
                         "the array has %zu axes, but scores are a table of subkeys x values; add up "
                         "per-trace log-likelihoods by key guess first",
                         file->axes);
    if (file->cols > 8 && (is_power_of_two(file->cols - 1) || is_power_of_two(file->cols + 1)))
        fprintf(stderr, "warning: the rows have %zu values; is a column missing, or one of labels left in?\n",
                file->cols);
    if (flags->scale >= 0)
        return sc_scores_to_log(file->values, file->rows, file->cols, flags->scale, err);
    if (file->rows && sc_looks_like_probabilities((sc_score_table){file->values, file->rows, file->cols}))
        return sc_refuse(err, "the rows look like probabilities (in [0, 1], summing to 1), but logs are "
                              "expected; give --scale linear, or --scale log if they are logs");
    return true;
}

/* The caller frees the result. */
static uint16_t *split_key(const rank_flags *flags, sc_score_table table, sc_error *err) {
    size_t width = table.values > 256 ? 2 : 1, size = flags->key.size;
    if (size != table.subkeys * width) {
        sc_error_set(err, SC_ERROR_INPUT,
                     "--key has %zu bytes, but the table's %zu subkeys of %zu values need %zu%s", size,
                     table.subkeys, table.values, table.subkeys * width,
                     size == table.values ? "; if the subkeys are in columns, transpose the table" : "");
        return NULL;
    }
    if (table.values == 255) {
        sc_error_set(err, SC_ERROR_INPUT,
                     "its rows have 255 values, and a byte takes 256; a column is missing or empty");
        return NULL;
    }
    uint8_t last[SC_AES_BLOCK];
    const uint8_t *bytes = flags->key.data;
    if (flags->last_round) {
        sc_target_subkeys(target_of(flags), bytes, size, last);
        bytes = last;
    }
    uint16_t *key = SC_NEW(uint16_t, table.subkeys);
    for (size_t i = 0; i < size; i++)
        key[i / width] = (uint16_t)(key[i / width] << 8 | bytes[i]);
    return key;
}

static void print_method(const sc_rank_result *rank) {
    if (rank->method == SC_RANK_MC)
        printf("Interval  2^%.2f to 2^%.2f, %.3f bits wide: 3 standard errors each way\n"
               "Method    Monte Carlo: %zu samples, %.0f%% above the key, delta %.4g\n",
               rank->log2_low, rank->log2_high, rank->log2_high - rank->log2_low, rank->samples,
               100 * rank->share_above, rank->delta);
    else if (rank->method == SC_RANK_HISTOGRAM)
        printf("Interval  2^%.2f to 2^%.2f, %.3f bits wide: certain\nMethod    histograms of %zu bins\n",
               rank->log2_low, rank->log2_high, rank->log2_high - rank->log2_low, rank->bins);
    else
        printf("Method    exact count: %.15g better, %.15g tied (with the key itself)\n", rank->better,
               rank->tied);
    if (rank->bootstrapped)
        printf("Bootstrap 2^%.2f to 2^%.2f\n", rank->log2_bootstrap_low, rank->log2_bootstrap_high);
}

static void print_rank(const sc_rank_result *rank, double key_bits, const json_t *byte_ranks) {
    enum { SHOWN = 32 };
    printf("Rank      2^%.2f of 2^%.6g keys\n", rank->log2_rank, key_bits);
    print_method(rank);
    printf("Subkeys  ");
    for (size_t j = 0; j < SC_MIN(json_array_size(byte_ranks), SHOWN); j++)
        printf(" %g", json_number_value(json_array_get(byte_ranks, j)));
    puts(json_array_size(byte_ranks) > SHOWN ? " ... (--json lists all)" : "");
}

static bool rank_key(const rank_flags *flags, sc_score_table table, json_t *answer, sc_error *err) {
    SC_SCOPED uint16_t *key = split_key(flags, table, err);
    sc_rank_settings settings = {flags->method,        flags->bits,  flags->samples, flags->seed,
                                 !isnan(flags->delta), flags->delta, flags->plain,   flags->bootstrap};
    sc_rank_result rank;
    if (!key || !sc_rank(table, key, &settings, &rank, err))
        return false;
    double key_bits = (double)table.subkeys * log2((double)table.values);
    json_t *byte_ranks = sc_byte_ranks_json(table, key);
    json_object_update_new(answer, sc_rank_json(&rank));
    json_object_update_new(answer, json_pack("{sf so}", "key_bits", key_bits, "byte_ranks", byte_ranks));
    if (!flags->json)
        print_rank(&rank, key_bits, byte_ranks);
    fflush(stdout);
    if (rank.flag)
        fprintf(stderr, "warning: %s\n", sc_rank_flag_note(rank.flag));
    if (!rank.converged && flags->bits > 0)
        fprintf(stderr, "warning: the budget ran out with the interval %.3g bits wide, not %g; %s\n",
                rank.log2_high - rank.log2_low, flags->bits,
                rank.method == SC_RANK_HISTOGRAM ? "--method mc can go narrower"
                : settings.fixed_delta           ? "raise --samples, or drop --delta"
                                                 : "raise --samples");
    return true;
}

static bool search_key(const rank_flags *flags, sc_score_table table, json_t *answer, sc_error *err) {
    sc_known_pair pair = {target_of(flags)};
    memcpy(pair.plaintext, flags->plaintext.data, SC_AES_BLOCK);
    memcpy(pair.ciphertext, flags->ciphertext.data, SC_AES_BLOCK);
    uint64_t budget = (uint64_t)exp2(flags->enumerate);
    sc_enumeration search;
    if (!sc_enumerate(table, &pair, budget, &search, err))
        return false;
    json_t *found = sc_enumeration_json(&search, budget);
    json_object_set_new(answer, "search", found);
    if (flags->json)
        return true;
    if (search.found)
        printf("Key       %s, verified, at position %ju (2^%.2f)\n",
               json_string_value(json_object_get(found, "found_key")), (uintmax_t)search.position,
               log2((double)search.position));
    else
        printf("Key       not verified: none of the best %ju keys fits; %s\n", (uintmax_t)search.tried,
               search.tried < budget ? "the scores rule out all others" : "--enumerate sets how many to try");
    return true;
}

static bool run_rank(const void *given, sc_words arguments, sc_error *err) {
    const rank_flags *flags = given;
    const char *path = arguments.items[0];
    sc_table file;
    if (!check_flags(flags, err) || !sc_table_load(path, &file, err))
        return false;
    sc_score_table table = {file.values, file.rows, file.cols};
    json_auto_t *answer = json_object();
    bool done = read_scores(flags, &file, err) && (!flags->key.size || rank_key(flags, table, answer, err)) &&
                (!flags->plaintext.size || search_key(flags, table, answer, err));
    free(file.values);
    if (done && flags->json)
        sc_print_json(answer);
    return done || sc_wrap(err, "%s", path);
}

const sc_command sc_command_rank = {
    .name = "rank",
    .arguments = "SCORES",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Ranks a key in a table of scores, or searches for it.",
    .details = "SCORES is a .npy or CSV table with a row for each subkey (up to 4096) and a column for each "
               "of its values (2 to 65536). Higher is likelier, and -inf is an impossible guess.",
    .flags = rank_table,
    .flags_size = sizeof(rank_flags),
    .run = run_rank,
};
