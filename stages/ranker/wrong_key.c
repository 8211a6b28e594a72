#include "stages/ranker/wrong_key.h"

#include "base/memory.h"

/* True log-likelihoods put the right guess so far below the best with a chance under 256 e^-25, or 4e-9. */
#define RULED_OUT_NATS 25.0

static bool is_ruled_out(const double *row, uint8_t guess) {
    for (size_t other = 0; other < SC_GUESSES; other++)
        if (row[other] > row[guess] + RULED_OUT_NATS)
            return true;
    return false;
}

void sc_ranker_doubt_given_key(sc_stage *stage, const sc_node *source, const Sc__Scores *scores,
                               const uint8_t *subkeys, json_t *final) {
    json_auto_t *bytes = json_array();
    for (size_t j = 0; j < scores->n_sboxes; j++)
        if (is_ruled_out(scores->table + j * SC_GUESSES, subkeys[scores->sboxes[j]]))
            json_array_append_new(bytes, json_integer(scores->sboxes[j]));
    if (!json_array_size(bytes))
        return;
    json_object_set(final, "contradicted", bytes);
    sc_stage_note(
        stage,
        "The scores of '%s' all but rule out the given key in %zu of %zu bytes. The key may be wrong "
        "(compare best_key in result.json), the texts may not go with their traces, or the model may "
        "not fit.",
        source->name, json_array_size(bytes), scores->n_sboxes);
}
