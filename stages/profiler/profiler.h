/* What the parts of the profiler share. */
#ifndef SC_STAGES_PROFILER_H
#define SC_STAGES_PROFILER_H

#include "runtime/stage.h"
#include "stages/common/profile.h"

/* The profiling traces of a stage. Its sources count as one stream, in the order of their names. */
typedef struct {
    sc_stage *stage;
    const sc_stream **streams; /* by route */
    size_t stream_count;
    sc_windows windows; /* the same in every stream, but for their starts */
    size_t pool_count;
    sc_labels labels;
} sc_profiling;

/* Writes values[row * windows.count + w], the byte that window w handles, for a batch read with
 * `.windows = true`. */
void sc_profiling_values(const sc_profiling *profiling, const sc_batch *batch, uint8_t *values);

/* What a record says about its traces, gathered in the pass over them. Starts as {0}; owns its marks. */
typedef struct {
    size_t traces; /* usable ones */
    uint64_t *marks;
    size_t mark_count;
    uint64_t key_checksum;
    bool keys_vary;
} sc_census;

void sc_census_observe(sc_census *census, const sc_batch *batch);
void sc_census_clear(sc_census *census);
/* To commit with the positions. The caller frees the bytes. */
sc_bytes sc_census_pack(const sc_census *census);
bool sc_census_add_packed(sc_census *census, sc_bytes packed, sc_error *err);

/* The outcome of one fit. All is borrowed. */
typedef struct {
    const sc_census *census;
    sc_model *const *models; /* by pool */
    const bool *silent;      /* by window, or NULL */
    double information;      /* perceived, on held-out traces: bits a window; NaN if not measured */
    bool last;
} sc_fitted;

/* Publishes the record. With the last, also reports, gives the notes on the key and on silent S-boxes,
 * and saves the model in the run folder; report anything else first, so that it is saved too. */
bool sc_profiling_publish(const sc_profiling *profiling, const sc_fitted *fitted, sc_error *err);

#endif
