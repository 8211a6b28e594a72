#include "stages/ranker/evidence.h"

#include "base/memory.h"
#include "base/sorting.h"
#include "proto/attack.pb-c.h"

/* The most rows of evidence that a call asks for: 8 MB of likelihoods, or 25 of correlations. */
enum { ROWS_IN_A_CALL = 4096 };

/* Returns the number of bounds, which has room for two a range. */
static size_t cut_into_runs(sc_range *ranges, size_t count, uint64_t *bounds) {
    for (size_t i = 0; i < count; i++) {
        bounds[2 * i] = ranges[i].first;
        bounds[2 * i + 1] = ranges[i].end;
    }
    size_t kept = sc_sort_distinct(bounds, 2 * count);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (sc_range){sc_find_word(bounds, kept, ranges[i].first) - bounds,
                               sc_find_word(bounds, kept, ranges[i].end) - bounds};
    return kept;
}

bool sc_fetch_evidence(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, sc_range *ranges,
                       size_t count, sc_trace_runs *runs, sc_error *err) {
    SC_SCOPED uint64_t *bounds = SC_NEW(uint64_t, 2 * count);
    size_t bound_count = cut_into_runs(ranges, count, bounds), most = ROWS_IN_A_CALL / scores->n_sboxes;
    Sc__EvidenceRequest request = SC__EVIDENCE_REQUEST__INIT;
    request.source = (char *)source->name;
    request.model_version = scores->model_version;
    runs->subkeys = scores->n_sboxes;
    sc_bytes evidence = {0};
    for (size_t first = 0; first + 1 < bound_count; first += most) {
        size_t end = SC_MIN(first + most, bound_count - 1);
        request.bounds = bounds + first;
        request.n_bounds = end - first + 1;
        SC_MESSAGE Sc__EvidenceReply *reply =
            sc_stage_call_with_body(stage, sc_stage_node(stage)->inputs[0], 0, "evidence", &request,
                                    &sc__evidence_reply__descriptor, &evidence, err);
        runs->evidence = (const double *)evidence.data;
        if (!reply)
            return false;
        runs->correlation = reply->correlation;
        if (evidence.size != end * runs->subkeys * sc_evidence_width(runs->correlation) * sizeof(double))
            return sc_fail(err, "the attacker's evidence is malformed");
    }
    return true;
}
