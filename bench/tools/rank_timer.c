/* Times the rank library on tables of 256 doubles a row, and prints JSON.
 *
 *     rank_timer mc|histogram|auto TABLE KEY BITS
 *     rank_timer trials COUNT                       bare AES-128 key trials, on every thread
 */
#include "base/file.h"
#include "base/hex.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "rank/rank.h"
#include "rank/trial.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { KEYS = 512, ROUNDS_A_JOB = 256, REPEATS = 9 };

static void try_keys(void *keys, size_t index, size_t worker) {
    (void)index, (void)worker;
    for (size_t round = 0; round < ROUNDS_A_JOB; round++)
        if (SC_KERNELS(sc_trial)->search(&(sc_known_pair){0}, keys, KEYS) != KEYS)
            abort();
}

static void time_trials(double count) {
    SC_SCOPED uint8_t *keys = SC_NEW_ALIGNED(uint8_t, KEYS * SC_AES_BLOCK);
    sc_random_bytes(&(sc_random){0}, keys, KEYS * SC_AES_BLOCK);
    double start = sc_now();
    sc_parallel_for((size_t)(count / (KEYS * ROUNDS_A_JOB)), try_keys, keys);
    printf("{\"seconds\": %g}\n", sc_now() - start);
}

static bool time_rank(char **words, sc_error *err) {
    size_t size, key_size;
    uint8_t key[SC_MAX_SUBKEYS];
    SC_SCOPED char *scores = sc_file_read(words[1], sizeof key * 256 * sizeof(double), &size, err);
    if (!scores || !sc_hex_parse(words[2], strlen(words[2]), key, sizeof key, &key_size, err))
        return false;
    sc_score_table table = {(const double *)scores, size / (256 * sizeof(double)), 256};
    sc_rank_settings settings = {.bits = strtod(words[3], NULL)};
    while (settings.method < SC_RANK_EXACT && strcmp(sc_rank_method_names[settings.method], words[0]) != 0)
        settings.method++;
    double best = INFINITY;
    sc_rank_result result;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = sc_now();
        if (!sc_rank_bytes(table, key, &settings, &result, err))
            return false;
        best = fmin(best, sc_now() - start);
    }
    printf("{\"seconds\": %g, \"method\": \"%s\", \"samples\": %zu, \"bins\": %zu, \"log2_rank\": %.6f, "
           "\"log2_low\": %.6f, \"log2_high\": %.6f}\n",
           best, sc_rank_method_names[result.method], result.samples, result.bins, result.log2_rank,
           result.log2_low, result.log2_high);
    return true;
}

int main(int count, char **words) {
    sc_error err = {.message = "wrong arguments"};
    if (count == 3) {
        time_trials(strtod(words[2], NULL));
        return 0;
    }
    if (count == 5 && time_rank(words + 1, &err))
        return 0;
    fprintf(stderr, "rank_timer: %s\n", err.message);
    return 1;
}
