#include "orchestrator/run/verdict.h"

#include "base/json.h"

#include <stdbool.h>

static json_t *candidate(const char *stage, const char *attack, const json_t *point) {
    const json_t *joint = json_object_get(point, "joint");
    bool by_joint = joint && sc_json_number(joint, "log2_rank") < sc_json_number(point, "log2_rank");
    const json_t *rank = by_joint ? joint : point;
    json_t *missed = json_object_get(point, "bits_not_attacked");
    return json_pack("{s:f, s:f, s:f, s:s, s:s, s:o*, s:o*, s:O*}", "log2_rank",
                     sc_json_number(rank, "log2_rank"), "log2_low", sc_json_number(rank, "log2_low"),
                     "log2_high", sc_json_number(rank, "log2_high"), "stage", stage, "attack", attack,
                     "joint", by_joint ? json_true() : NULL, "partial", missed ? json_true() : NULL,
                     "bits_not_attacked", missed);
}

/* Of two equal ranks, the one over more of the key says more. */
static bool lower(const json_t *a, const json_t *b) {
    double difference = sc_json_number(a, "log2_rank") - sc_json_number(b, "log2_rank");
    return difference < 0 || (difference == 0 && sc_json_number(a, "bits_not_attacked") <
                                                     sc_json_number(b, "bits_not_attacked"));
}

json_t *sc_lowest_rank(json_t *stages, const char *which) {
    json_t *lowest = NULL, *entry, *attack;
    const char *stage, *source;
    json_object_foreach (stages, stage, entry) {
        json_object_foreach (json_object_get(entry, "attacks"), source, attack) {
            const json_t *point = json_object_get(attack, which);
            bool counts =
                json_object_get(point, "log2_rank") && !json_is_true(json_object_get(point, "unconfirmed"));
            json_t *next = counts ? candidate(stage, source, point) : NULL;
            bool better = next && (!lowest || lower(next, lowest));
            json_decref(better ? lowest : next);
            lowest = better ? next : lowest;
        }
    }
    return lowest ? lowest : json_null();
}
