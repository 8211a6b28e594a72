/* The traces of one reply, made readable: checked, mapped or aligned, and screened. */
#ifndef SC_RUNTIME_PIECE_H
#define SC_RUNTIME_PIECE_H

#include "proto/stage.pb-c.h"
#include "runtime/batch.h"

/* Starts as {0}. */
typedef struct {
    Sc__Batch *message; /* owned; holds the fields and the flags */
    sc_samples samples;
    bool whole_rows; /* samples are at their own columns, as opposed to the spans being side by side */
    sc_ledger ledger;
    sc_bytes mapping;
    void *copy;
} sc_piece;

/* Takes over the reply to `request`, and may go on pointing into `body`. */
bool sc_piece_open(sc_piece *piece, const sc_request *request, Sc__Batch *reply, sc_bytes body, bool may_map,
                   sc_error *err);
void sc_piece_close(sc_piece *piece);
/* For a mapping that was taken out of a piece, or none. */
void sc_mapping_release(sc_bytes *mapping);

/* Writes the spans of every row side by side. */
void sc_piece_gather(const sc_piece *piece, const sc_request *request, void *to);

typedef enum { SC_ROW_BLANK = 1, SC_ROW_NOT_FINITE = 2 } sc_row_fault;

/* Looks for the faults whose bits are given. Rejects rows with NaN or nothing but zeros, and clips
 * infinities, on the source's account. This is left to the reader so that a mapped file is brought into the
 * cache once, by the process that computes.
 * Meanwhile one thread empties the `spent` mapping, if there is one, which is most of the cost of releasing
 * it. */
void sc_piece_screen(sc_piece *piece, const sc_request *request, unsigned faults, sc_bytes spent);

#endif
