/* What the parts of the ingest stage share. */
#ifndef SC_STAGES_INGEST_H
#define SC_STAGES_INGEST_H

#include "format/traceset.h"
#include "runtime/stage.h"
#include "stages/ingest/live.h"

typedef struct {
    const char *path, *likelihoods, *dataset;
    sc_range range;
    sc_bytes key;
    const char *files[SC_FIELD_COUNT];     /* a field given as a bare path, */
    sc_field_place places[SC_FIELD_COUNT]; /* or in full */
    SC_LIST(sc_field_id) ignore;
    bool full_checksums, check_key, fold_keys, uneven, overlap;
    sc_orientation traces_in;
    sc_raw_layout raw;
    SC_LIST(size_t) sboxes;
    sc_live_options live;
} sc_ingest_options;

typedef struct {
    sc_traceset *set;
    uint64_t fingerprint;          /* of its files, when they were opened */
    sc_range rows;                 /* of the set: position 0 is rows.first */
    size_t widths[SC_FIELD_COUNT]; /* of the fields that the set has and that are used */
    sc_bytes key;                  /* the one key of all the rows, if they have one */
    uint8_t folded_key[16];
    bool tested;  /* each trace is checked against AES */
    bool swapped; /* the device decrypts, so what the files call the plaintext is the ciphertext */
    sc_windows windows;
    json_t *files; /* for the report */
} sc_ingest;

extern const sc_option sc_ingest_option_table[];
void sc_ingest_check(sc_node *node, sc_problems *problems);
/* Refuses traces that are also another source's, of the other role, where only the open file can tell. */
bool sc_ingest_check_overlap(const sc_node *node, const sc_traceset_info *info, sc_error *err);

/* The files that a stage's options name. */
sc_traceset_options sc_ingest_files(const sc_node *node);

/* Fills in the set, its fingerprint and the list of its files. */
bool sc_ingest_open_files(const sc_node *node, sc_ingest *ingest, sc_error *err);
/* Opens and unpacks them for good. A stage of that name in a process that is forked later takes these, so
 * its options may differ in `range` alone. The node is borrowed. */
bool sc_ingest_hold(const sc_node *node, sc_error *err);

/* [{"path", "bytes", "checksum" or "sampled_checksum"}]: every file if the checksums are full, else of a long
 * list the first and the last, where those of the fields are. The caller releases it. */
json_t *sc_ingest_list_files(const sc_traceset_info *info, bool full, sc_error *err);

/* Decides which fields are used, finds the one key, and tests keys and texts against AES. */
bool sc_ingest_settle_fields(sc_stage *stage, sc_error *err);
void sc_ingest_describe_fields(sc_stage *stage, sc_stream *stream);
/* Fills in the fields of these rows of the set, and rejects those that do not fit their key. */
bool sc_ingest_read_fields(sc_stage *stage, const sc_ingest *ingest, const sc_stream *stream, sc_range rows,
                           sc_output *out, sc_error *err);

bool sc_ingest_open_likelihoods(sc_stage *stage, sc_error *err);
bool sc_ingest_read_likelihoods(sc_stage *stage, const sc_request *request, sc_range rows, sc_output *out,
                                sc_error *err);

#endif
