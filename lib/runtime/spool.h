/* The traces of a live source, on disk: one append-only file of equal, checksummed rows.
 *
 * The file starts with two copies of a mark, written in turn, which says how many rows are known to be
 * on the disk. Past the mark, a bad row is the torn end of a write that was never acknowledged, and is
 * cut off. Before it, a bad or missing row is damage, and is named. Opening reads only past the mark.
 * Every function is safe from any thread. */
#ifndef SC_RUNTIME_SPOOL_H
#define SC_RUNTIME_SPOOL_H

#include "base/error.h"
#include "base/samples.h"

enum {
    SC_SPOOL_WRITERS = 1000, /* the most recent are remembered */
    SC_SPOOL_MAX_FIELD = 4096,
};

/* Set by the first traces. Until then `samples` is 0. */
typedef struct {
    uint64_t type; /* an sc_dtype */
    uint64_t samples;
    uint64_t field_widths[SC_FIELD_COUNT];
} sc_spool_shape;

/* Each writer numbers its own traces from 0. */
typedef struct {
    uint64_t writer, number;
} sc_spool_origin;

typedef struct {
    sc_spool_origin origin; /* of the first */
    sc_samples samples;     /* may be misaligned */
    sc_field fields[SC_FIELD_COUNT];
    const sc_spool_origin *origins; /* if not NULL, one for each trace, and none is a repeat */
} sc_spool_traces;

typedef struct {
    uint64_t identity; /* random, and fixed when the file is made */
    sc_spool_shape shape;
    size_t first_batch; /* how many traces came with the shape */
    size_t traces;      /* on the disk */
    uint64_t seal;      /* 0 while it takes traces */
} sc_spool_state;

typedef struct sc_spool sc_spool;

/* Makes the file if there is none. The caller releases it with sc_spool_close(), which accepts NULL. */
sc_spool *sc_spool_open(const char *path, sc_error *err);
void sc_spool_close(sc_spool *spool);

sc_spool_state sc_spool_look(sc_spool *spool);

/* Appends those that are not repeats, while the spool is unsealed and holds fewer than `limit`. Returns
 * once they are on the disk, after one sync.
 * Refuses a gap in the numbers or another shape. After a failure the same call may be made again. */
bool sc_spool_append(sc_spool *spool, const sc_spool_traces *traces, size_t limit, sc_error *err);

/* How many of a writer's traces are on the disk; 0 for one that is not remembered. */
uint64_t sc_spool_stored(sc_spool *spool, uint64_t writer);

/* Any value but 0 seals it; 0 opens it again. */
bool sc_spool_seal(sc_spool *spool, uint64_t seal, sc_error *err);

/* Gives each row, verified, to `visit`, as one trace that is borrowed for the call. */
typedef void sc_spool_visitor(void *context, size_t position, const sc_spool_traces *trace);
bool sc_spool_read(sc_spool *spool, sc_range positions, sc_spool_visitor *visit, void *context,
                   sc_error *err);

#endif
