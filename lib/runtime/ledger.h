/* The account of some traces: how many, and what each stage on their way had to say about them.
 * It travels with the batches and is committed with a consumer's state, so a replay counts nothing twice. */
#ifndef SC_RUNTIME_LEDGER_H
#define SC_RUNTIME_LEDGER_H

#include "base/bytes.h"
#include "base/error.h"

enum { SC_NAME_SIZE = 64 };

typedef struct {
    char stage[SC_NAME_SIZE], name[SC_NAME_SIZE];
    bool rejection; /* then `name` is the reason */
    int64_t bin;
    size_t count;
} sc_tally;

/* Starts as {0}; owns its tallies, which are kept in order. */
typedef struct {
    size_t traces, rejected;
    sc_tally *tallies;
    size_t tally_count;
} sc_ledger;

void sc_ledger_count(sc_ledger *ledger, const char *stage, const char *name, bool rejection, int64_t bin,
                     size_t count);
void sc_ledger_add(sc_ledger *ledger, const sc_ledger *more);
void sc_ledger_clear(sc_ledger *ledger);

/* The caller frees the bytes. */
sc_bytes sc_ledger_pack(const sc_ledger *ledger);
bool sc_ledger_add_packed(sc_ledger *ledger, const uint8_t *data, size_t size, sc_error *err);

#endif
