/* Hands an attacker the model that a profiler saved in an earlier run. */
#include "base/checksum.h"
#include "base/file.h"
#include "base/memory.h"
#include "stages/profiler/profiler.h"

enum { MOST_FILE_BYTES = 1 << 30 };

typedef struct {
    const char *path;
} saved_model_options;

static const sc_option saved_model_table[] = {
    {SC_OPT_PATH(saved_model_options, path), .required = true,
     .help = "The file that a profiler left in its run folder, DIR/STAGE/model.profile."},
    {0},
};

static bool read_model(sc_stage *stage, sc_bytes *file, sc_error *err) {
    const saved_model_options *options = sc_stage_options(stage);
    file->data = (uint8_t *)sc_file_read(options->path, MOST_FILE_BYTES, &file->size, err);
    return file->data;
}

static bool identify(sc_stage *stage, uint64_t *hash, sc_error *err) {
    sc_bytes file;
    if (!read_model(stage, &file, err))
        return false;
    *hash = sc_checksum(file.data, file.size, *hash);
    free(file.data);
    return true;
}

/* AES-128 and AES-256 have the same first round, so a model of one serves the other. */
static bool check_target(const Sc__Profile *record, sc_target target, sc_error *err) {
    if (record->cipher > SC_KEY_LOAD || record->intermediate > SC_DECRYPTION)
        return sc_refuse(err, "the model is of a target that this version does not know");
    if ((record->cipher == SC_KEY_LOAD) == (target.cipher == SC_KEY_LOAD) &&
        record->intermediate == target.intermediate)
        return true;
    return sc_refuse(err, "the model is of '%s' in %s, but this pipeline attacks '%s' in %s",
                     sc_intermediate_names[record->intermediate], sc_cipher_names[record->cipher],
                     sc_intermediate_names[target.intermediate], sc_cipher_names[target.cipher]);
}

static bool run(sc_stage *stage, sc_error *err) {
    const saved_model_options *options = sc_stage_options(stage);
    sc_bytes file;
    if (!read_model(stage, &file, err))
        return false;
    Sc__Profile *record = sc_profile_decode(file, err);
    free(file.data);
    sc_profile *profile = record ? sc_profile_new(record, err) : NULL;
    bool ok = profile && check_target(record, sc_stage_target(stage), err);
    if (ok) {
        sc_profile_report(stage, record);
        sc_stage_publish(stage, SC_PROFILE_STREAM, record, true);
    }
    sc_profile_free(profile);
    return ok || sc_wrap(err, "%s", options->path);
}

const sc_stage_def sc_stage_saved_model_def = {
    .name = "saved-model",
    .summary = "Uses a model that a profiler saved in an earlier run.",
    .options = saved_model_table,
    .options_size = sizeof(saved_model_options),
    .produces = SC_MODELS,
    .identify = identify,
    .run = run,
};
