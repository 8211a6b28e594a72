/* Traces on their way between stages. */
#ifndef SC_RUNTIME_BATCH_H
#define SC_RUNTIME_BATCH_H

#include "runtime/ledger.h"
#include "runtime/pipeline.h"

/* Where each S-box is in a trace. Windows may overlap or coincide. */
typedef struct {
    size_t count, length;
    const uint32_t *sboxes; /* numbered as in sc_target_sboxes() */
    const size_t *starts;
    const uint32_t *pools; /* windows of one pool share a model; pools are numbered from 0 without gaps */
} sc_windows;

/* One source's traces, numbered from 0, as one stage hands them on. */
typedef struct {
    const sc_node *source;
    const char *origin; /* the file or address, for messages */
    sc_dtype type;
    size_t samples;
    size_t traces; /* 0 if live */
    bool live;     /* traces are still arriving, or were: the end is known only when a batch says so */
    bool mappable; /* it lies in one plain file on this machine, so reading it again costs little */
    size_t field_widths[SC_FIELD_COUNT]; /* attack batches never carry keys or labels */
    size_t key_bytes;
    sc_windows windows; /* count is 0 before a pooler */
} sc_stream;

/* The traces at positions [first, first + samples.rows). Rejected traces keep their rows, whose samples
 * then mean nothing. In the others every sample asked for is finite, unless the reader is trusting. */
typedef struct {
    const sc_stream *stream;
    size_t first;
    bool last; /* the stream ends with this batch, which may have no rows */
    sc_samples samples;
    const size_t *offsets; /* for each range asked for, the column of `samples` where it starts */
    sc_field fields[SC_FIELD_COUNT];
    const uint8_t *rejected; /* one flag a row; never NULL */
    sc_ledger ledger;        /* of these rows */
} sc_batch;

/* What a source or a filter is asked for. */
typedef struct {
    const sc_stream *stream;
    sc_range positions;
    const sc_range *spans; /* the samples wanted: in order, apart and inside the trace; maybe none */
    size_t span_count;
    size_t cols; /* their total length */
} sc_request;

/* The answer to a request, being filled in. Rows count from the request's first position. A filter's
 * answer starts with the fields, rejections and tallies of its input. */
typedef struct sc_output sc_output;

/* Room for rows x cols samples of the stream's type: the spans side by side, no padding, not zeroed. */
void *sc_output_samples(sc_output *out);

/* In place of that, for a source: whole rows lie in a file, in the stream's type, the first of them at
 * `offset`, `stride` bytes apart. The reader then maps them and nothing is copied. Returns false, doing
 * nothing, if the reader cannot (another machine) or would not gain (the spans are a small part). */
bool sc_output_refer(sc_output *out, const char *path, size_t offset, size_t stride);

/* Room for rows x the field's width, zeroed. A source fills in every field that it described. */
uint8_t *sc_output_field(sc_output *out, sc_field_id field);

/* Drops a trace, for a short fixed reason ("correlation below the threshold"). The first reason counts.
 * The runtime itself screens a source's samples: NaN or all zeros reject a trace, and infinities are
 * clipped to the trace's finite extremes and counted. */
void sc_output_reject(sc_output *out, size_t row, const char *reason);

/* Adds to bin `bin` of this stage's histogram `name`, which ends up in result.json under
 * stages.STAGE.sources.SOURCE.tallies, counting each trace once however often it is read. */
void sc_output_tally(sc_output *out, const char *name, int64_t bin, size_t count);

#endif
