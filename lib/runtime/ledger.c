#include "runtime/ledger.h"

#include "base/memory.h"
#include "proto/stage.pb-c.h"
#include "runtime/message.h"

#include <stdio.h>
#include <string.h>

static int compare(const sc_tally *tally, const char *stage, const char *name, bool rejection, int64_t bin) {
    int order = strncmp(tally->stage, stage, SC_NAME_SIZE - 1);
    order = order ? order : tally->rejection - rejection;
    order = order ? order : strncmp(tally->name, name, SC_NAME_SIZE - 1);
    return order ? order : (tally->bin > bin) - (tally->bin < bin);
}

void sc_ledger_count(sc_ledger *ledger, const char *stage, const char *name, bool rejection, int64_t bin,
                     size_t count) {
    size_t low = 0;
    for (size_t high = ledger->tally_count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare(&ledger->tallies[middle], stage, name, rejection, bin);
        if (order == 0) {
            ledger->tallies[middle].count += count;
            return;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    sc_tally *end = SC_APPEND(ledger->tallies, ledger->tally_count), *tally = &ledger->tallies[low];
    memmove(tally + 1, tally, (size_t)(end - tally) * sizeof *tally);
    *tally = (sc_tally){.rejection = rejection, .bin = bin, .count = count};
    snprintf(tally->stage, sizeof tally->stage, "%s", stage);
    snprintf(tally->name, sizeof tally->name, "%s", name);
}

void sc_ledger_add(sc_ledger *ledger, const sc_ledger *more) {
    ledger->traces += more->traces;
    ledger->rejected += more->rejected;
    for (size_t i = 0; i < more->tally_count; i++) {
        const sc_tally *tally = &more->tallies[i];
        sc_ledger_count(ledger, tally->stage, tally->name, tally->rejection, tally->bin, tally->count);
    }
}

void sc_ledger_clear(sc_ledger *ledger) {
    free(ledger->tallies);
    *ledger = (sc_ledger){0};
}

sc_bytes sc_ledger_pack(const sc_ledger *ledger) {
    SC_SCOPED Sc__Tally *tallies = SC_NEW(Sc__Tally, ledger->tally_count);
    SC_SCOPED Sc__Tally **pointers = SC_NEW(Sc__Tally *, ledger->tally_count);
    for (size_t i = 0; i < ledger->tally_count; i++) {
        sc_tally *from = &ledger->tallies[i];
        sc__tally__init(pointers[i] = &tallies[i]);
        tallies[i].stage = from->stage;
        tallies[i].name = from->name;
        tallies[i].rejection = from->rejection;
        tallies[i].bin = from->bin;
        tallies[i].count = from->count;
    }
    Sc__Ledger message = SC__LEDGER__INIT;
    message.traces = ledger->traces;
    message.rejected = ledger->rejected;
    message.n_tallies = ledger->tally_count;
    message.tallies = pointers;
    return sc_message_pack(&message);
}

bool sc_ledger_add_packed(sc_ledger *ledger, const uint8_t *data, size_t size, sc_error *err) {
    SC_MESSAGE Sc__Ledger *more = sc_message_unpack(&sc__ledger__descriptor, data, size, err);
    if (!more)
        return false;
    ledger->traces += more->traces;
    ledger->rejected += more->rejected;
    for (size_t i = 0; i < more->n_tallies; i++) {
        const Sc__Tally *tally = more->tallies[i];
        sc_ledger_count(ledger, tally->stage, tally->name, tally->rejection, tally->bin, tally->count);
    }
    return true;
}
