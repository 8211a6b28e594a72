/* What a live source asks of traces before it stores them, since a stored trace cannot be taken back. The
 * first traces settle the fields and the key, by the rules for a file. */
#include "base/memory.h"
#include "format/fit.h"
#include "stages/ingest/ingest.h"
#include "stages/ingest/live_intake.h"

#include <math.h>
#include <string.h>

static bool feeds(const sc_node *source, const char *type) {
    const sc_pipeline *pipeline = source->pipeline;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        if (strcmp(node->def->name, type) == 0 && sc_node_route(node, source))
            return true;
    return false;
}

static bool check_sufficient(sc_stage *stage, sc_error *err) {
    const sc_ingest *ingest = sc_stage_data(stage);
    const sc_ingest_options *options = sc_stage_options(stage);
    const sc_node *node = sc_stage_node(stage);
    sc_field_id text = sc_target_text_field(sc_stage_target(stage));
    bool attack = node->role == SC_ATTACK, keyed = ingest->key.size || ingest->widths[SC_FIELD_KEY];
    bool labelled =
        attack ? feeds(node, "attacker") : feeds(node, "profiler") && !ingest->widths[SC_FIELD_LABEL];
    if (labelled && sc_stage_target(stage).cipher != SC_KEY_LOAD && !ingest->widths[text])
        return sc_refuse(err, "the traces come without %s, which the pipeline needs", sc_field_names[text]);
    if (!keyed && (attack ? !isnan(options->live.stop.log2_rank_below) : labelled))
        return sc_refuse(err, "the traces come without keys, which %s needs; add them, or the option 'key'",
                         attack ? "stopping at a rank" : "profiling");
    return !attack || !keyed || ingest->key.size || options->fold_keys ||
           sc_refuse(err, "the first traces and their keys are all zeros, so the key is not known");
}

bool sc_live_settle(sc_stage *stage, const sc_spool_traces *first, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    sc_field fields[SC_FIELD_COUNT];
    memcpy(fields, first->fields, sizeof fields);
    for (size_t i = 0; i < options->ignore.count; i++)
        fields[options->ignore.items[i]].width = 0;
    if (ingest->key.data != options->key.data) /* found in first traces that were then refused */
        free(ingest->key.data);
    *ingest = (sc_ingest){.set = sc_traceset_borrow(first->samples, fields, "the first traces"),
                          .rows = {0, first->samples.rows}};
    bool settled = sc_ingest_settle_fields(stage, err) && check_sufficient(stage, err);
    sc_traceset_close(ingest->set);
    ingest->set = NULL;
    if (!options->key.size && (sc_stage_node(stage)->role != SC_ATTACK || options->fold_keys)) {
        free(ingest->key.data); /* later traces may have others */
        ingest->key = (sc_bytes){0};
    }
    return settled;
}

bool sc_live_check_keys(sc_stage *stage, const sc_spool_traces *traces, size_t position, sc_error *err) {
    const sc_ingest *ingest = sc_stage_data(stage);
    sc_field keys = traces->fields[SC_FIELD_KEY];
    size_t row_bytes = traces->samples.cols * sc_dtype_size(traces->samples.type);
    if (!ingest->key.size || !keys.width || keys.width != ingest->widths[SC_FIELD_KEY])
        return true;
    for (size_t row = 0; row < traces->samples.rows; row++) {
        const uint8_t *key = sc_field_row(keys, row);
        if (memcmp(key, ingest->key.data, keys.width) != 0 &&
            !(sc_all_zero(key, keys.width) && sc_all_zero(sc_samples_at(traces->samples, row, 0), row_bytes)))
            return sc_refuse(
                err,
                "trace %zu has another key than the source's one; give each key a source of its own, "
                "or say 'fold_keys: true'",
                position + row);
    }
    return true;
}

bool sc_live_admit(sc_intake *intake, const sc_spool_traces *traces, sc_error *err) {
    sc_spool_state state = sc_spool_look(intake->spool);
    if (state.seal)
        return true; /* and the spool drops them */
    return state.traces ? sc_live_check_keys(intake->stage, traces, state.traces, err)
                        : sc_live_settle(intake->stage, traces, err);
}
