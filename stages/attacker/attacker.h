/* The parts of the attacker. Each attack source has a thread, a store of windows and a curve of its own. */
#ifndef SC_STAGES_ATTACKER_H
#define SC_STAGES_ATTACKER_H

#include "attack/round_two.h"
#include "attack/scorer.h"
#include "proto/attack.pb-c.h"
#include "stages/common/profile.h"
#include "stages/common/scores.h"

#include <pthread.h>

typedef struct {
    bool curve;
} sc_attacker_options;

/* A source's usable traces, to be read again and again. */
typedef struct sc_window_store sc_window_store;

/* One version of the models, by window of a source's layout. */
typedef struct {
    sc_profile *profile; /* NULL for likelihoods */
    sc_window_model *windows;
    size_t version;
    bool last;
    sc_bounds *bounds; /* of the profile; NULL for likelihoods */
} sc_attack_models;

typedef struct {
    sc_stage *stage;
    const sc_node *source;

    pthread_mutex_t opening; /* what follows is set once, by sc_victim_open() */
    const sc_stream *stream;
    sc_attack_layout layout;
    size_t *picks;        /* for each window of the layout, its number in the stream */
    size_t outer_windows; /* the first so many are in the outer round, the rest in round 2 of AES-256 */
    size_t key_bytes;
    bool likelihoods;
    bool masked; /* they are of the masked value, and the masks are known */
    sc_window_store *store;

    pthread_mutex_t serving; /* what follows is kept from one callback to the next */
    sc_attack_models served_models;
    sc_round_two *round_two;
    size_t round_two_traces;
} sc_victim;

typedef struct {
    sc_victim *victims;    /* by route */
    pthread_mutex_t state; /* held to change or commit the stage's state */
    pthread_cond_t ended;
    size_t finished;
    sc_error failure;
} sc_attacker;

static inline bool sc_victim_has_round_two(const sc_victim *victim) {
    return victim->outer_windows < victim->layout.count;
}

/* victim.c */

/* Waits for the source's description. Any thread may call it, at any time. */
bool sc_victim_open(sc_victim *victim, sc_error *err);

/* Replaces *models by the record that `query` asks for, of which `index`, `newest` and `seconds` count.
 * Leaves them as they are if it is not there yet. They start as {0}. */
bool sc_victim_models(const sc_victim *victim, sc_record_query query, sc_attack_models *models,
                      sc_error *err);
void sc_attack_models_clear(sc_attack_models *models);

/* The subkeys that have a row in the source's scores. With round 2, those without a window have one too. */
size_t sc_victim_rows(const sc_victim *victim);
/* Moves `width` doubles for each outer window to its row, in place, and zeroes the other rows. */
void sc_victim_spread(const sc_victim *victim, double *values, size_t width);

/* store.c. All but sc_windows_gather() and sc_windows_pass() are safe from any thread. */

sc_window_store *sc_windows_open(sc_victim *victim, sc_error *err);
size_t sc_windows_traces(sc_window_store *store);

/* Reads the source to its end, enters it in the ledger, and commits from time to time. While the source is
 * live, calls `arrived` after each batch, and at least every 0.1 s. */
bool sc_windows_gather(sc_window_store *store, bool (*arrived)(void *context, sc_error *err), void *context,
                       sc_error *err);

/* Gives `visit` the usable traces in a range, in blocks that depend on the traces and the range alone. What
 * the store lacks, after a restart or in a replica, is read from the source again. */
typedef bool sc_rows_visitor(void *context, sc_attack_rows rows, sc_error *err);
bool sc_windows_scan(sc_window_store *store, sc_range traces, sc_rows_visitor *visit, void *context,
                     sc_error *err);

/* Gathers the traces and scans them all, in one reading unless the run is a resumed one. */
bool sc_windows_pass(sc_window_store *store, sc_rows_visitor *visit, void *context, sc_error *err);

/* wild.c */

/* What scans have shown of the first traces, which spares later ones the search. Starts as {0}. */
typedef struct {
    sc_bounds *extremes; /* the caller frees them */
    size_t traces;       /* that they are of */
    size_t replaced;     /* samples, since the last scan from trace 0 began */
} sc_wild_search;

/* sc_windows_scan(), with each wild sample replaced by a usual one. `search` may be NULL. */
bool sc_victim_scan(const sc_victim *victim, const sc_attack_models *models, sc_wild_search *search,
                    sc_range traces, sc_rows_visitor *visit, void *context, sc_error *err);
/* Whether the traces that were scanned last would be the same under these models. */
bool sc_wild_search_stands(const sc_wild_search *search, const sc_attack_models *models);

/* blocks.c: gives `visit` a range of usable traces, so many at a time, from batches that start at position 0.
 */

typedef struct {
    const sc_victim *victim;
    size_t block;
    sc_range traces;
    sc_rows_visitor *visit;
    void *context;
    size_t seen, waiting; /* usable traces, and those of them that are in `joined` */
    uint8_t *joined;
} sc_blocks;

bool sc_blocks_add(sc_blocks *self, const sc_batch *batch, sc_error *err);
void sc_blocks_end(sc_blocks *self);

/* pack.c */

size_t sc_pack_stride(const sc_attack_layout *layout);
/* The trace's sc_profile_mark(). */
uint64_t sc_row_mark(const sc_attack_layout *layout, sc_attack_rows rows, size_t row);

/* The usable traces of a batch from row `first` on, packed into *room, which the caller frees. */
sc_attack_rows sc_pack_batch(const sc_victim *victim, const sc_batch *batch, size_t first, void **room);
/* The same from row 0, but the windows stay in the batch where they can. */
sc_attack_rows sc_view_batch(const sc_victim *victim, const sc_batch *batch, void **room);
void sc_pack_rows(const sc_attack_layout *layout, sc_attack_rows rows, uint8_t *to);

/* curve.c: the whole attack on one source, from wherever the last commit left it. */
bool sc_victim_attack(sc_victim *victim, sc_error *err);

/* findings.c */

/* Refuses traces that the models were fitted to. */
bool sc_check_unseen(const sc_victim *victim, const sc_profile *profile, sc_attack_rows rows, sc_error *err);
/* Reports how well some traces fit the profile. */
void sc_report_fit(const sc_victim *victim, const sc_profile *profile, sc_attack_rows rows);
/* Reports the traces that were used, the samples that were replaced, the likelihoods that were floored and
 * the subkeys that stay unknown. */
void sc_report_gaps(const sc_victim *victim, const Sc__Scores *scores, size_t wild_samples);

/* evidence.c: answers a request whose bounds ascend. */
bool sc_victim_evidence(const sc_victim *victim, const sc_attack_models *models,
                        const Sc__EvidenceRequest *request, sc_reply *reply, sc_error *err);

/* serve.c: the methods of proto/attack.proto. */

extern const sc_method sc_attacker_methods[];

/* May take over models that the attack has finished with, so that calls need not fetch them again. */
void sc_victim_keep_models(sc_victim *victim, sc_attack_models *models);

/* sc_round_two_best() over the first `traces` traces. */
bool sc_victim_best_right(sc_victim *victim, size_t version, size_t traces, double *table, uint8_t *key,
                          sc_error *err);

#endif
