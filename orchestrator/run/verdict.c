#include "orchestrator/run/verdict.h"

#include "base/json.h"
#include "base/memory.h"
#include "stages/common/rank_json.h"

#include <stdbool.h>

typedef struct {
    const char *stage, *source;
    json_t *attack;
    const json_t *point, *rank; /* the rank is the point's own or its joint one */
    bool unconfirmed;
    bool in_reach; /* of a search, and far below what chance gives */
    double work;   /* log2 of the trials for the whole key */
} contender;

typedef SC_LIST(contender) contenders;

static contender size_up(const char *stage, const char *source, json_t *attack, const json_t *point) {
    const double within_reach = 64;
    const json_t *rank = sc_rank_that_counts(point);
    double bits = sc_json_number(rank, "log2_rank"), missed = sc_json_number(point, "bits_not_attacked");
    double attacked = sc_json_number(point, "key_bits") - missed;
    return (contender){stage,
                       source,
                       attack,
                       point,
                       rank,
                       .unconfirmed = json_is_true(json_object_get(point, "unconfirmed")),
                       .in_reach = bits <= within_reach && bits <= attacked / 2,
                       .work = bits + missed};
}

/* A low rank over one byte must not hide an attack that brings the whole key within reach. */
static bool stronger(const contender *a, const contender *b) {
    return a->unconfirmed != b->unconfirmed ? b->unconfirmed
           : a->in_reach != b->in_reach     ? a->in_reach
                                            : a->work < b->work;
}

/* The strongest first, and equals in the pipeline's order. The caller frees the items. */
static contenders line_up(json_t *stages, const char *which, const char *otherwise) {
    contenders all = {0};
    const char *stage, *source;
    json_t *entry, *attack;
    json_object_foreach (stages, stage, entry) {
        json_object_foreach (json_object_get(entry, "attacks"), source, attack) {
            const json_t *point = json_object_get(attack, json_object_get(attack, which) ? which : otherwise);
            if (!json_is_number(json_object_get(point, "log2_rank")))
                continue;
            contender next = size_up(stage, source, attack, point), *at = SC_APPEND(all.items, all.count);
            for (; at > all.items && stronger(&next, at - 1); at--)
                at[0] = at[-1];
            *at = next;
        }
    }
    return all;
}

json_t *sc_lowest_rank(json_t *stages, const char *which) {
    SC_SCOPED contender *best = line_up(stages, which, which).items;
    if (!best || best->unconfirmed)
        return json_null();
    json_t *missed = json_object_get(best->point, "bits_not_attacked");
    return json_pack("{s:f, s:f, s:f, s:s, s:s, s:o*, s:o*, s:O*}", "log2_rank",
                     sc_json_number(best->rank, "log2_rank"), "log2_low",
                     sc_json_number(best->rank, "log2_low"), "log2_high",
                     sc_json_number(best->rank, "log2_high"), "stage", best->stage, "attack", best->source,
                     "joint", best->rank != best->point ? json_true() : NULL, "partial",
                     missed ? json_true() : NULL, "bits_not_attacked", missed);
}

void sc_mark_standings(json_t *stages) {
    contenders all = line_up(stages, "final", "latest");
    for (size_t place = 0; place < all.count; place++) {
        const contender *each = &all.items[place];
        json_object_set_new(each->attack, "standing",
                            json_pack("{sI sb sb}", "place", (json_int_t)place, "joint",
                                      each->rank != each->point, "in_reach", each->in_reach));
    }
    free(all.items);
}
