/* Plaintexts, ciphertexts and keys, and the checks that they belong together: the rank of a wrong key would
 * certify anything. */
#include "stages/ingest/ingest.h"

#include "base/memory.h"
#include "format/fit.h"
#include "format/pool.h"

#include <string.h>

enum { SCANNED_ROWS = 1024 };

static const char *origin(sc_stage *stage) {
    return sc_ingest_files(sc_stage_node(stage)).path;
}

/* How many bytes a row of the field must have; 0 for any number. */
static size_t proper_width(sc_target target, sc_field_id field) {
    return field == SC_FIELD_KEY  ? sc_target_key_bytes(target)
           : field < SC_FIELD_KEY ? SC_AES_BLOCK
                                  : field == SC_FIELD_GROUP;
}

static bool choose_fields(sc_stage *stage, sc_error *err) {
    sc_ingest *ingest = sc_stage_data(stage);
    sc_target target = sc_stage_target(stage);
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        sc_field_info found = sc_traceset_describe(ingest->set)->fields[field];
        size_t proper = proper_width(target, field);
        if (!found.width || (field < SC_FIELD_KEY && target.cipher == SC_KEY_LOAD))
            continue;
        if (field == SC_FIELD_KEY && (proper ? found.width != proper : found.width > SC_MAX_KEY_BYTES))
            return sc_refuse(err,
                             "%s: the keys in %s have %zu bytes, and %s takes %s%zu; set 'cipher', or say "
                             "'ignore: [keys]'",
                             origin(stage), found.where, found.width, sc_cipher_names[target.cipher],
                             proper ? "" : "up to ", proper ? proper : SC_MAX_KEY_BYTES);
        if (!proper || found.width == proper)
            ingest->widths[field] = found.width;
        else if (found.sought)
            sc_stage_note(stage, "%s is not taken for the %s: its rows have %zu bytes, not %zu.", found.where,
                          sc_field_names[field], found.width, proper);
        else
            return sc_refuse(err, "%s: the %s in %s have %zu bytes, not %zu; choose some with 'bytes'",
                             origin(stage), sc_field_names[field], found.where, found.width, proper);
    }
    return true;
}

/* A row that was set aside and never filled says nothing about the key. */
static bool is_blank(sc_traceset *set, size_t row, bool *blank, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    size_t size = info->samples * sc_dtype_size(info->type);
    SC_SCOPED uint8_t *samples = sc_alloc_aligned(size, 1);
    if (!sc_traceset_read(set, (sc_range){row, row + 1}, &(sc_range){0, info->samples}, 1, samples, err))
        return false;
    *blank = sc_all_zero(samples, size);
    return true;
}

/* Sets the key to that of the first filled row, unless it is given, and *odd to the first row with another.
 */
static bool scan_keys(sc_ingest *ingest, size_t *odd, sc_error *err) {
    size_t width = ingest->widths[SC_FIELD_KEY];
    SC_SCOPED uint8_t *keys = SC_NEW(uint8_t, SCANNED_ROWS * width);
    for (*odd = ingest->rows.first; *odd < ingest->rows.end;) {
        sc_range block = {*odd, SC_MIN(*odd + SCANNED_ROWS, ingest->rows.end)};
        if (!sc_traceset_read_field(ingest->set, SC_FIELD_KEY, block, keys, err))
            return false;
        for (const uint8_t *key = keys; *odd < block.end; ++*odd, key += width) {
            bool blank = false;
            if (ingest->key.size == width && memcmp(key, ingest->key.data, width) == 0)
                continue;
            if (sc_all_zero(key, width) && !is_blank(ingest->set, *odd, &blank, err))
                return false;
            if (!blank && ingest->key.size)
                return true;
            if (!blank)
                ingest->key = (sc_bytes){sc_copy(key, width), width};
        }
    }
    return true;
}

static bool find_one_key(sc_stage *stage, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    const char *where = sc_traceset_describe(ingest->set)->fields[SC_FIELD_KEY].where;
    size_t odd = ingest->rows.end;
    ingest->key = options->key;
    if (ingest->widths[SC_FIELD_KEY] && !scan_keys(ingest, &odd, err))
        return false;
    if (odd == ingest->rows.end)
        return true;
    if (options->key.size)
        return sc_refuse(
            err, "%s: 'key' is not the key that %s has for row %zu; remove it, or say 'ignore: [keys]'",
            origin(stage), where, odd);
    free(ingest->key.data);
    ingest->key = (sc_bytes){0};
    return sc_stage_node(stage)->role != SC_ATTACK || options->fold_keys ||
           sc_refuse(
               err,
               "%s: attack traces must share one key, but in %s row %zu has another than the rows before "
               "it; choose a 'range', or say 'fold_keys: true'",
               origin(stage), where, odd);
}

static bool test_keys(sc_stage *stage, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    sc_key_fit fit = {0};
    if (options->check_key && ingest->widths[SC_FIELD_PLAINTEXT] && ingest->widths[SC_FIELD_CIPHERTEXT] &&
        !sc_traceset_test_keys(ingest->set, ingest->rows, ingest->key, &fit, err))
        return false;
    ingest->tested = fit.tested;
    ingest->swapped = fit.decrypted > fit.encrypted;
    size_t misfits = fit.tested - SC_MAX(fit.encrypted, fit.decrypted);
    if (2 * misfits > fit.tested)
        return sc_refuse(
            err,
            "%s: the key does not fit the plaintexts and ciphertexts of %zu of the %zu traces tested, "
            "by encryption or by decryption; check the key and the fields, or say 'check_key: false'",
            origin(stage), misfits, fit.tested);
    if (ingest->swapped)
        sc_stage_note(
            stage,
            "The device decrypts, so its inputs are taken as ciphertexts and its outputs as plaintexts.");
    sc_stage_report(stage, "aes_check",
                    json_string(!fit.tested       ? "not done"
                                : ingest->swapped ? "decryption"
                                                  : "encryption"));
    return true;
}

bool sc_ingest_settle_fields(sc_stage *stage, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    if (!choose_fields(stage, err) || !find_one_key(stage, err) || !test_keys(stage, err))
        return false;
    if (!options->fold_keys)
        return true;
    sc_field_id text = sc_target_text_field(sc_stage_target(stage));
    if (!ingest->widths[text] || (!ingest->widths[SC_FIELD_KEY] && !ingest->key.size))
        return sc_refuse(err, "%s: 'fold_keys' needs %s and keys", origin(stage), sc_field_names[text]);
    sc_target_master_key(sc_stage_target(stage), (uint8_t[SC_AES_BLOCK]){0}, SC_AES_BLOCK,
                         ingest->folded_key);
    sc_stage_note(stage, "The keys are folded into the %s, so the rank is that of a made-up key.",
                  sc_field_names[text]);
    return true;
}

static size_t key_width(const sc_ingest *ingest) {
    return ingest->key.size ? ingest->key.size : ingest->widths[SC_FIELD_KEY];
}

void sc_ingest_describe_fields(sc_stage *stage, sc_stream *stream) {
    const sc_ingest_options *options = sc_stage_options(stage);
    const sc_ingest *ingest = sc_stage_data(stage);
    memcpy(stream->field_widths, ingest->widths, sizeof ingest->widths);
    stream->key_bytes = stream->field_widths[SC_FIELD_KEY] = key_width(ingest);
    if (stream->source->role == SC_ATTACK)
        stream->field_widths[SC_FIELD_KEY] = stream->field_widths[SC_FIELD_LABEL] = 0;
    if (options->fold_keys) /* the other text no longer fits */
        stream->field_widths[SC_FIELD_PLAINTEXT + SC_FIELD_CIPHERTEXT -
                             sc_target_text_field(sc_stage_target(stage))] = 0;
}

static bool fetch(const sc_ingest *ingest, sc_field_id field, sc_range rows, uint8_t *bytes, sc_error *err) {
    if (field < SC_FIELD_KEY && ingest->swapped)
        field = SC_FIELD_PLAINTEXT + SC_FIELD_CIPHERTEXT - field;
    if (field != SC_FIELD_KEY || !ingest->key.size)
        return sc_traceset_read_field(ingest->set, field, rows, bytes, err);
    for (size_t row = 0; row < sc_range_length(rows); row++)
        memcpy(bytes + row * ingest->key.size, ingest->key.data, ingest->key.size);
    return true;
}

static void reject_misfits(uint8_t *const fields[], size_t key_bytes, size_t rows, sc_output *out) {
    sc_key_tester tester = {0};
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *plaintext = fields[SC_FIELD_PLAINTEXT] + row * SC_AES_BLOCK;
        const uint8_t *ciphertext = fields[SC_FIELD_CIPHERTEXT] + row * SC_AES_BLOCK;
        if (!sc_key_encrypts(&tester, fields[SC_FIELD_KEY] + row * key_bytes, key_bytes, plaintext,
                             ciphertext))
            sc_output_reject(out, row,
                             sc_texts_unrecorded(plaintext, ciphertext)
                                 ? "no plaintext or ciphertext was recorded"
                                 : "the key does not fit the ciphertext");
    }
}

static void fold(sc_target target, const uint8_t *folded_key, uint8_t *const fields[], size_t rows) {
    uint8_t *text = fields[sc_target_text_field(target)], *key = fields[SC_FIELD_KEY], subkeys[SC_AES_BLOCK];
    for (size_t row = 0; row < rows; row++, text += SC_AES_BLOCK, key += SC_AES_BLOCK) {
        sc_target_subkeys(target, key, SC_AES_BLOCK, subkeys);
        for (size_t i = 0; i < SC_AES_BLOCK; i++)
            text[i] ^= subkeys[i];
        memcpy(key, folded_key, SC_AES_BLOCK);
    }
}

bool sc_ingest_read_fields(sc_stage *stage, const sc_ingest *ingest, const sc_stream *stream, sc_range rows,
                           sc_output *out, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    size_t count = sc_range_length(rows);
    uint8_t *fields[SC_FIELD_COUNT] = {0};
    SC_POOL unsent = {0};
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        size_t width = field == SC_FIELD_KEY ? key_width(ingest) : ingest->widths[field];
        if (stream->field_widths[field])
            fields[field] = sc_output_field(out, field);
        else if (width && field <= SC_FIELD_KEY && (ingest->tested || options->fold_keys))
            fields[field] = SC_POOL_NEW(&unsent, uint8_t, count * width);
        if (fields[field] && !fetch(ingest, field, rows, fields[field], err))
            return false;
    }
    if (ingest->tested)
        reject_misfits(fields, key_width(ingest), count, out);
    if (options->fold_keys)
        fold(sc_stage_target(stage), ingest->folded_key, fields, count);
    return true;
}
