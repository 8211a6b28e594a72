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

typedef struct {
    bool in_reach; /* of a search, and far below what chance gives */
    double work;   /* log2 of the trials for the whole key */
} strength;

static strength strength_of(const json_t *rank, const json_t *point) {
    const double within_reach = 64;
    double bits = sc_json_number(rank, "log2_rank"), missed = sc_json_number(point, "bits_not_attacked");
    double attacked = sc_json_number(point, "key_bits") - missed;
    return (strength){bits <= within_reach && bits <= attacked / 2, bits + missed};
}

/* A low rank over one byte must not hide an attack that brings the whole key within reach. The report's
 * verdict.js orders attacks in the same way. */
static bool stronger(strength a, strength b) {
    return a.in_reach != b.in_reach ? a.in_reach : a.work < b.work;
}

json_t *sc_lowest_rank(json_t *stages, const char *which) {
    json_t *lowest = NULL, *entry, *attack;
    const char *stage, *source;
    strength best = {0};
    json_object_foreach (stages, stage, entry) {
        json_object_foreach (json_object_get(entry, "attacks"), source, attack) {
            const json_t *point = json_object_get(attack, which);
            bool counts =
                json_object_get(point, "log2_rank") && !json_is_true(json_object_get(point, "unconfirmed"));
            json_t *next = counts ? candidate(stage, source, point) : NULL;
            bool better = next && (!lowest || stronger(strength_of(next, point), best));
            best = better ? strength_of(next, point) : best;
            json_decref(better ? lowest : next);
            lowest = better ? next : lowest;
        }
    }
    return lowest ? lowest : json_null();
}
