/* Evidence that is added trace by trace: likelihoods, and the sums of profiled correlation. */
#include "attack/gatherer.h"

#include "attack/kernels.h"

#include <string.h>

typedef struct {
    sc_gatherer base;
    sc_samples likelihoods; /* of the block in hand */
    double scores[SC_VALUES];
} by_trace;

/* The model scores a block at once, however many pieces it comes in. */
static void add_likelihoods(sc_gatherer *base, sc_attack_rows block, sc_range piece, float *room) {
    by_trace *self = (by_trace *)base;
    const sc_attack_layout *layout = base->layout;
    if (base->models->silent)
        return;
    if (piece.first == 0)
        self->likelihoods = sc_window_likelihoods(base->models->model,
                                                  sc_attack_window(layout, block, base->windows.first), room);
    const sc_attack_kernels *kernels = SC_KERNELS(sc_attack);
    const uint8_t *table = sc_target_table(layout->target);
    for (size_t r = piece.first; r < piece.end; r++)
        kernels->add_guessed(self->scores, sc_samples_at(self->likelihoods, r, 0), table,
                             *sc_gatherer_text(base, block, r),
                             sc_attack_extra(block, r, base->windows.first));
}

static void read_likelihoods(const sc_gatherer *base, double *evidence) {
    memcpy(evidence, ((const by_trace *)base)->scores, SC_VALUES * sizeof *evidence);
}

static void clear_likelihoods(sc_gatherer *base) {
    memset(((by_trace *)base)->scores, 0, SC_VALUES * sizeof(double));
}

const sc_gatherer_kind sc_gather_by_trace = {sizeof(by_trace), SC_SCORED_ROWS, .add = add_likelihoods,
                                             .read = read_likelihoods, .clear = clear_likelihoods};

typedef struct {
    sc_gatherer base;
    sc_correlation_sums sums;
    sc_projections pending; /* of traces without an extra, which share their predictions */
} correlations;

static void correlate(const sc_gatherer *base, const sc_projections *projections, uint8_t extra,
                      sc_correlation_sums *sums) {
    double by_input[SC_VALUES];
    sc_predictions_by_input(base->models->model->prediction, sc_target_table(base->layout->target), extra,
                            by_input);
    sc_correlation_add(sums, projections, by_input);
}

static void add_projections(sc_gatherer *base, sc_attack_rows block, sc_range piece, float *room) {
    (void)room;
    correlations *self = (correlations *)base;
    if (base->models->silent)
        return;
    sc_attack_rows rows = sc_attack_part(block, piece.first, sc_range_length(piece));
    double projected[SC_SCORED_ROWS];
    sc_model_project(base->models->model, sc_attack_window(base->layout, rows, base->windows.first),
                     projected);
    for (size_t r = 0; r < rows.count; r++) {
        uint8_t text = *sc_gatherer_text(base, rows, r);
        uint8_t extra = sc_attack_extra(rows, r, base->windows.first);
        if (!extra) {
            sc_projections_add(&self->pending, text, projected[r]);
            continue;
        }
        sc_projections alone = {0};
        sc_projections_add(&alone, text, projected[r]);
        correlate(base, &alone, extra, &self->sums);
    }
}

static void read_correlations(const sc_gatherer *base, double *evidence) {
    const correlations *self = (const correlations *)base;
    if (base->models->silent)
        return;
    memcpy(evidence, &self->sums, sizeof self->sums);
    correlate(base, &self->pending, 0, (sc_correlation_sums *)evidence);
}

static void clear_correlations(sc_gatherer *base) {
    *(correlations *)base = (correlations){*base};
}

const sc_gatherer_kind sc_gather_correlations = {sizeof(correlations), SC_SCORED_ROWS, .add = add_projections,
                                                 .read = read_correlations, .clear = clear_correlations};
