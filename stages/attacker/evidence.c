/* What consecutive runs of traces say about the key, for a ranker's curves. */
#include "base/memory.h"
#include "stages/attacker/attacker.h"

enum { MOST_EVIDENCE_BYTES = 32 << 20 };

typedef struct {
    sc_scorer *scorer;
    const uint64_t *next_end, *last_end;
    size_t position;
    size_t *ends;
    sc_run_ends runs;
} cutter;

static bool add_to_runs(void *context, sc_attack_rows rows, sc_error *err) {
    (void)err;
    cutter *self = context;
    self->runs.count = 0;
    while (self->next_end <= self->last_end && *self->next_end <= self->position + rows.count)
        self->ends[self->runs.count++] = *self->next_end++ - self->position;
    sc_scorer_add_runs(self->scorer, rows, self->runs);
    self->runs.evidence += self->runs.count * self->runs.stride;
    self->position += rows.count;
    return true;
}

static bool score_runs(const sc_victim *victim, const sc_attack_models *models, sc_scorer *scorer,
                       const Sc__EvidenceRequest *request, sc_bytes *body, sc_error *err) {
    const uint64_t *bounds = request->bounds;
    size_t count = request->n_bounds - 1, width = sc_evidence_width(sc_scorer_correlates(scorer));
    size_t stride = sc_victim_rows(victim) * width;
    if (count * stride * sizeof(double) > MOST_EVIDENCE_BYTES)
        return sc_fail(err, "a call asks for too much evidence at once");
    double *evidence = sc_resize(NULL, count * stride, sizeof *evidence);
    *body = (sc_bytes){(uint8_t *)evidence, count * stride * sizeof *evidence};
    SC_SCOPED size_t *ends = SC_NEW(size_t, count);
    cutter self = {scorer, bounds + 1, bounds + count, bounds[0], ends, {ends, 0, evidence, stride}};
    if (!sc_victim_scan(victim, models, NULL, (sc_range){bounds[0], bounds[count]}, add_to_runs, &self, err))
        return false;
    for (size_t run = 0; run < count; run++)
        sc_victim_spread(victim, evidence + run * stride, width);
    return true;
}

bool sc_victim_evidence(const sc_victim *victim, const sc_attack_models *models,
                        const Sc__EvidenceRequest *request, sc_reply *reply, sc_error *err) {
    size_t count = request->n_bounds - 1;
    sc_scorer *scorer = sc_scorer_new(&victim->layout, victim->outer_windows);
    sc_scorer_use(scorer, models->windows,
                  (sc_scorer_plan){request->bounds[count] - request->bounds[0], count});
    Sc__EvidenceReply answer = SC__EVIDENCE_REPLY__INIT;
    answer.correlation = sc_scorer_correlates(scorer);
    sc_reply_set(reply, &answer);
    bool ok = score_runs(victim, models, scorer, request, &reply->body, err);
    sc_scorer_free(scorer);
    return ok;
}
