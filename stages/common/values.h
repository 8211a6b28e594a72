/* The byte that each S-box handles in a trace whose secrets are known. */
#ifndef SC_STAGES_VALUES_H
#define SC_STAGES_VALUES_H

#include "runtime/batch.h"

/* Own labels and known masks come as one column for each S-box number, one for each of `sboxes`, or, for
 * masks, a single column. This refuses any other width. */
bool sc_bytes_check(const sc_stream *stream, sc_field_id field, const uint32_t *sboxes, size_t count,
                    sc_error *err);

/* Writes bytes[row * count + i], that field's byte for sboxes[i]. */
void sc_batch_bytes(const sc_batch *batch, sc_field_id field, const uint32_t *sboxes, size_t count,
                    uint8_t *bytes);

/* Refuses a stream whose texts and keys cannot give the pipeline's target for those S-boxes. */
bool sc_values_check(const sc_stream *stream, const uint32_t *sboxes, size_t count, sc_error *err);

/* Writes values[row * count + i], the target of sboxes[i]. */
void sc_batch_values(const sc_batch *batch, const uint32_t *sboxes, size_t count, uint8_t *values);

#endif
