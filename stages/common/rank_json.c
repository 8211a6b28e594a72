#include "stages/common/rank_json.h"

#include "base/hex.h"
#include "base/json.h"
#include "base/memory.h"

#include <math.h>

/* Leaves out what is not finite. */
static void set_real(json_t *object, const char *name, double value) {
    json_object_set_new(object, name, json_real(value));
}

static json_t *whole_or_real(double value) {
    return value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

/* A JSON reader keeps whole numbers exact only below 2^53, so larger counts are given as logs alone. */
static void set_counts(json_t *object, const sc_rank_result *result) {
    if (result->better < 0x1p53)
        json_object_set_new(object, "better", whole_or_real(result->better));
    if (result->tied < 0x1p53)
        json_object_set_new(object, "tied", whole_or_real(result->tied));
    set_real(object, "log2_better", result->log2_better);
    set_real(object, "log2_tied", result->log2_tied);
}

json_t *sc_rank_json(const sc_rank_result *result) {
    json_t *object = json_object();
    set_real(object, "log2_rank", result->log2_rank);
    set_real(object, "log2_low", result->log2_low);
    set_real(object, "log2_high", result->log2_high);
    json_object_set_new(object, "method", json_string(sc_rank_method_names[result->method]));
    set_real(object, "uncertainty", result->log2_high - result->log2_low);
    json_object_set_new(object, "converged", json_boolean(result->converged));
    if (result->method == SC_RANK_EXACT)
        set_counts(object, result);
    else
        set_real(object, "delta", result->delta);
    if (result->method == SC_RANK_HISTOGRAM)
        json_object_set_new(object, "bins", json_integer((json_int_t)result->bins));
    if (result->method == SC_RANK_MC) {
        json_object_set_new(object, "samples", json_integer((json_int_t)result->samples));
        set_real(object, "share_above", result->share_above);
    }
    if (result->bootstrapped)
        json_object_set_new(object, "bootstrap",
                            json_pack("{sf sf}", "log2_low", result->log2_bootstrap_low, "log2_high",
                                      result->log2_bootstrap_high));
    if (result->flag)
        json_object_set_new(object, "flag",
                            json_string(result->flag == SC_KEY_IMPOSSIBLE ? "impossible" : "below-median"));
    return object;
}

json_t *sc_byte_ranks_json(sc_score_table table, const uint16_t *key) {
    json_t *ranks = json_array();
    for (size_t j = 0; j < table.subkeys; j++)
        json_array_append_new(
            ranks, whole_or_real(sc_rank_in_row(table.scores + j * table.values, table.values, key[j])));
    return ranks;
}

json_t *sc_enumeration_json(const sc_enumeration *result, uint64_t budget) {
    json_t *object = json_pack("{sb sI sI}", "verified", result->found, "tried", (json_int_t)result->tried,
                               "budget", (json_int_t)budget);
    if (result->found) {
        SC_SCOPED char *key = sc_hex_format(result->key, result->key_bytes);
        json_object_set_new(object, "position", json_integer((json_int_t)result->position));
        set_real(object, "log2_position", log2((double)result->position));
        json_object_set_new(object, "found_key", json_string(key));
    }
    return object;
}

const char *sc_rank_flag_note(sc_rank_flag flag) {
    if (flag == SC_KEY_IMPOSSIBLE)
        return "the scores rule the known key out, so the model or the key is probably wrong";
    if (flag == SC_KEY_BELOW_MEDIAN)
        return "the known key is far below the median, in the last thousandth of all keys, so the model or "
               "the key is probably wrong";
    return NULL;
}

const json_t *sc_rank_that_counts(const json_t *point) {
    const json_t *joint = json_object_get(point, "joint");
    return joint && sc_json_number(joint, "log2_rank") < sc_json_number(point, "log2_rank") ? joint : point;
}
