/* A profiler's record, ready to score with. */
#ifndef SC_STAGES_PROFILE_H
#define SC_STAGES_PROFILE_H

#include "model/model.h"
#include "proto/model.pb-c.h"
#include "runtime/batch.h"
#include "stats/wild.h"

/* The stream of Sc__Profile records: one for each rung of the ladder, the last with all traces. */
#define SC_PROFILE_STREAM "models"

typedef struct {
    Sc__Profile *record; /* traces, model, fixed_key */
    sc_model **models;   /* by pool */
    sc_model **adapted;  /* by window; NULL where it has no baseline or gain */
} sc_profile;

/* Takes over the record, even when it fails. The caller owns the result. */
sc_profile *sc_profile_new(Sc__Profile *record, sc_error *err);
void sc_profile_free(sc_profile *profile); /* accepts NULL */

/* Refuses windows of another length, and any of the first `sboxes` S-boxes that has a window but no model. */
bool sc_profile_covers(const sc_profile *profile, const sc_windows *windows, size_t sboxes, sc_error *err);

/* Borrowed. NULL if the S-box was not profiled. */
const sc_model *sc_profile_model(const sc_profile *profile, uint32_t sbox);

/* Whether the S-box showed no leakage, and the attack has too few traces for any that was missed to matter.
 * All its guesses must then score the same. */
bool sc_profile_silent(const sc_profile *profile, uint32_t sbox, const sc_stream *attack);

/* How attack windows differ from the profiling windows of an S-box, beyond what chance explains. */
typedef struct {
    double offset; /* root mean square shift of the samples' means, in standard deviations */
    double gain;   /* ratio of the standard deviations; 1 if there are too few windows to tell */
    bool poor;     /* enough to spoil a template attack */
} sc_profile_fit;

/* A few hundred windows are enough. `rejected` has one flag a row, or is NULL. */
sc_profile_fit sc_profile_compare(const sc_profile *profile, uint32_t sbox, sc_samples windows,
                                  const uint8_t *rejected);

/* For the record's `reach`, from the extremes of the traces that its means and deviations are of. */
double sc_profile_reach(const Sc__Profile *record, const sc_bounds *extremes);
/* Beyond these, a sample in the windows of some profiled S-boxes is unlike any profiling trace's. */
sc_bounds *sc_profile_bounds(const sc_profile *profile, const uint32_t *sboxes, size_t count);

/* A checksum of one trace of a batch read with `.windows = true`; 0 if it holds too little to tell
 * traces apart. */
uint64_t sc_profile_mark(const sc_batch *batch, size_t row);

/* Whether the trace with this mark was used to profile. A profile knows the first 8192 traces of each
 * source, and 4096 evenly spaced ones from each doubling after. */
bool sc_profile_holds(const sc_profile *profile, uint64_t mark);
bool sc_profile_marks_position(size_t position);

/* A record as a file: a signature with the format's version, a checksum, then the record. The caller
 * frees the bytes. */
sc_bytes sc_profile_encode(const Sc__Profile *record);
/* The caller releases the record with sc_message_free(). */
Sc__Profile *sc_profile_decode(sc_bytes file, sc_error *err);

#endif
