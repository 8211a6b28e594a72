/* What the user's files hold, as far as it decides the pipeline. */
#include "orchestrator/evaluate/draft.h"

#include "base/file.h"
#include "base/memory.h"
#include "cipher/aes.h"
#include "leakage/ttest.h"

#include <math.h>
#include <string.h>

enum { JITTER_TRACES = 24, JITTER_SAMPLES = 1 << 18, TEXTS_LOOKED_AT = 128, LEAST_SPLIT = 12 };

static bool look_at_keys(sc_traceset *set, sc_look *look, sc_error *err) {
    size_t width = sc_traceset_describe(set)->fields[SC_FIELD_KEY].width, change;
    if (look->key_bytes || !width)
        return true;
    if (width > SC_DRAFT_MAX_KEY)
        return sc_refuse(
            err,
            "%s: its keys have %zu bytes, so they are not for AES; write a pipeline with 'cipher: key-load'",
            look->files.path, width);
    if (!sc_traceset_read_field(set, SC_FIELD_KEY, (sc_range){0, 1}, look->key, err) ||
        !sc_traceset_first_change(set, SC_FIELD_KEY, (sc_range){0, look->traces}, &change, err))
        return false;
    look->key_bytes = width;
    look->key_in_file = true;
    look->keys_vary = change < look->traces;
    return true;
}

static bool look_at_texts(sc_traceset *set, sc_look *look, sc_error *err) {
    const sc_field_info *fields = sc_traceset_describe(set)->fields;
    look->plaintexts = fields[SC_FIELD_PLAINTEXT].width == SC_AES_BLOCK;
    look->ciphertexts = fields[SC_FIELD_CIPHERTEXT].width == SC_AES_BLOCK;
    look->fixed_versus_random = fields[SC_FIELD_GROUP].width;
    if (!look->plaintexts && !look->ciphertexts)
        return sc_refuse(
            err,
            "%s: found no plaintexts or ciphertexts of 16 bytes in it or beside it; give their file with "
            "--plaintexts or --ciphertexts",
            look->files.path);
    if (!look->plaintexts || look->fixed_versus_random)
        return true;
    uint8_t texts[TEXTS_LOOKED_AT * SC_AES_BLOCK], rejected[TEXTS_LOOKED_AT] = {0}, fixed[SC_AES_BLOCK];
    size_t rows = SC_MIN(look->traces, (size_t)TEXTS_LOOKED_AT);
    if (!sc_traceset_read_field(set, SC_FIELD_PLAINTEXT, (sc_range){0, rows}, texts, err))
        return false;
    size_t repeats = sc_most_frequent_row((sc_field){texts, SC_AES_BLOCK}, rejected, rows, fixed);
    if (repeats == look->traces && !look->keys_vary && repeats > 1)
        return sc_refuse(
            err, "%s: all its %zu traces have the same plaintext, so nothing can be attacked or tested",
            look->files.path, repeats);
    look->fixed_versus_random = repeats >= 4 && 4 * repeats >= rows && 4 * repeats <= 3 * rows;
    return true;
}

static bool look_at_timing(sc_traceset *set, sc_look *look, sc_error *err) {
    sc_dtype type = sc_traceset_describe(set)->type;
    size_t rows = SC_MIN(look->traces, (size_t)JITTER_TRACES),
           cols = SC_MIN(look->samples, (size_t)JITTER_SAMPLES);
    SC_SCOPED void *stored = sc_alloc(rows * cols, sc_dtype_size(type));
    SC_SCOPED double *values = SC_NEW(double, rows *cols);
    if (!sc_traceset_read(set, (sc_range){0, rows}, &(sc_range){0, cols}, 1, stored, err))
        return false;
    sc_to_f64(stored, type, rows * cols, values);
    for (size_t i = 0; i < rows * cols; i++)
        if (!isfinite(values[i]))
            values[i] = i ? values[i - 1] : 0;
    look->jitter_count =
        sc_jitter_find((sc_samples){values, SC_F64, rows, cols, cols * sizeof *values}, look->jitter);
    return true;
}

static bool look_into(sc_traceset_options files, bool attack, sc_bytes key, sc_look *look, sc_error *err) {
    if (key.size && key.size != 16 && key.size != 32)
        return sc_refuse(err, "a key has %zu bytes, and AES takes 16 or 32; check it", key.size);
    files.attack = attack;
    files.key_known = key.size;
    sc_traceset *set = sc_traceset_open(&files, err);
    if (!set)
        return false;
    const sc_traceset_info *info = sc_traceset_describe(set);
    *look =
        (sc_look){files, info->traces, info->samples, .has_roles = info->has_roles, .key_bytes = key.size};
    if (key.size)
        memcpy(look->key, key.data, key.size);
    bool good =
        look_at_keys(set, look, err) && look_at_texts(set, look, err) && look_at_timing(set, look, err);
    sc_traceset_close(set);
    return good;
}

/* Replaces a path, if there is one, by the draft's own copy. */
static bool keep_path(sc_draft *draft, const char **path, bool portable, sc_error *err) {
    if (!*path)
        return true;
    SC_SCOPED char *absolute = portable ? sc_path_absolute(NULL, *path) : NULL;
    *path = sc_pool_format(&draft->paths, "%s", portable ? absolute : *path);
    json_auto_t *name = json_string(*path);
    return name || sc_refuse(err, "%s: a pipeline cannot hold a name that is not UTF-8; rename it", *path);
}

/* Pairs each trace file with the files of its fields. */
static bool gather_files(sc_draft *draft, const char *const *paths, size_t count, const sc_draft_flags *flags,
                         bool portable, sc_traceset_options *files, sc_error *err) {
    const size_t given[] = {
        [SC_FIELD_PLAINTEXT] = flags->plaintexts.count, [SC_FIELD_CIPHERTEXT] = flags->ciphertexts.count};
    for (sc_field_id field = 0; field < SC_COUNT(given); field++)
        if (given[field] && given[field] != count)
            return sc_refuse(err, "%zu --%s for %zu trace files; give one for each, in the same order",
                             given[field], sc_field_names[field], count);
    if (flags->profiling_keys && (flags->profiling_key.size || (count == 1 && flags->key.count)))
        return sc_refuse(err, "the profiling key is given twice; leave out --profiling-keys or the other");
    for (size_t i = 0; i < count; i++) {
        files[i] =
            (sc_traceset_options){.path = paths[i], .unsought = 1 << SC_FIELD_LABEL | 1 << SC_FIELD_MASK};
        sc_field_place *fields = files[i].fields;
        fields[SC_FIELD_PLAINTEXT].path = flags->plaintexts.count ? flags->plaintexts.items[i] : NULL;
        fields[SC_FIELD_CIPHERTEXT].path = flags->ciphertexts.count ? flags->ciphertexts.items[i] : NULL;
        fields[SC_FIELD_KEY].path = i ? NULL : flags->profiling_keys;
        if (!keep_path(draft, &files[i].path, portable, err))
            return false;
        for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
            if (!keep_path(draft, &fields[field].path, portable, err))
                return false;
    }
    return true;
}

static sc_bytes attack_key(const sc_draft_flags *flags, size_t index) {
    return flags->key.count ? flags->key.items[SC_MIN(index, flags->key.count - 1)] : (sc_bytes){0};
}

/* One file has its own two groups, or is cut in two if its key is known, or else is only attacked. */
static bool look_into_one(sc_draft *draft, sc_traceset_options files, const sc_draft_flags *flags,
                          sc_error *err) {
    sc_look *attack = &draft->attacks[draft->attack_count++];
    if (!look_into(files, true, flags->key.count ? attack_key(flags, 0) : flags->profiling_key, attack, err))
        return false;
    if (attack->has_roles) {
        sc_traceset_options attacked = files;
        attacked.fields[SC_FIELD_KEY].path = NULL;
        return look_into(attacked, true, attack_key(flags, 0), attack, err) &&
               look_into(files, false, flags->profiling_key, &draft->profiling, err);
    }
    if (flags->key.count && flags->profiling_key.size)
        return sc_refuse(err, "one file has one key; give --key alone, or name the attack traces too");
    draft->profiling = *attack;
    draft->split =
        attack->key_bytes && attack->traces >= LEAST_SPLIT ? attack->traces - attack->traces / 3 : 0;
    return true;
}

bool sc_draft_start(sc_draft *draft, const char *const *paths, size_t count, const sc_draft_flags *flags,
                    bool portable, sc_error *err) {
    if (flags->key.count > 1 && flags->key.count != count - 1)
        return sc_refuse(err, "%zu keys for %zu attack files; give one for all, or one for each",
                         flags->key.count, SC_MAX(count, 2u) - 1);
    SC_SCOPED sc_traceset_options *files = SC_NEW(sc_traceset_options, count);
    if (!gather_files(draft, paths, count, flags, portable, files, err))
        return false;
    if (count == 1 ? !look_into_one(draft, files[0], flags, err)
                   : !look_into(files[0], false, flags->profiling_key, &draft->profiling, err))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!look_into(files[i], true, attack_key(flags, i - 1), &draft->attacks[draft->attack_count++], err))
            return false;
    sc_look *profiling = &draft->profiling;
    size_t key_bytes = profiling->key_bytes;
    for (const sc_look *attack = draft->attacks; attack < draft->attacks + draft->attack_count; attack++) {
        key_bytes = SC_MAX(key_bytes, attack->key_bytes);
        profiling->plaintexts &= attack->plaintexts;
        profiling->ciphertexts &= attack->ciphertexts;
    }
    sc_intermediate usual = profiling->plaintexts ? SC_SBOX_OUTPUT : SC_LAST_ROUND;
    draft->target = (sc_target){key_bytes == 32 ? SC_AES256 : SC_AES128,
                                flags->target < 0 ? usual : (sc_intermediate)flags->target};
    draft->profiled = profiling->key_bytes && (count > 1 || draft->split || profiling->has_roles);
    draft->pooled = true;
    return true;
}

void sc_draft_clear(sc_draft *draft) {
    sc_pool_clear(&draft->paths);
}
