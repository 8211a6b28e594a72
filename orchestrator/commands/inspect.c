/* `sidestream inspect`: what a trace file holds. */
#include "orchestrator/commands/command.h"

#include "base/hex.h"
#include "base/json.h"
#include "format/fit.h"
#include "format/levels.h"
#include "format/pool.h"
#include "stages/common/traceset_json.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    bool json, attack, show_key, uneven;
    const char *dataset, *plaintexts, *ciphertexts, *keys;
} inspect_flags;

static const sc_option inspect_table[] = {
    {SC_OPT_TEXT(inspect_flags, dataset), .unit = "NAME",
     .help = "The array of samples, where a file has several."},
    {SC_OPT_BOOL(inspect_flags, attack),
     .help = "Of a file with a profiling and an attack group, show the latter."},
    {SC_OPT_PATH(inspect_flags, plaintexts), .unit = "FILE",
     .help = "Where the plaintexts are, if they are not found."},
    {SC_OPT_PATH(inspect_flags, ciphertexts), .unit = "FILE", .help = "Where the ciphertexts are."},
    {SC_OPT_PATH(inspect_flags, keys), .unit = "FILE", .help = "Where the keys are."},
    {SC_OPT_BOOL(inspect_flags, uneven), .help = "Where counts or lengths disagree, take the least."},
    {SC_OPT_BOOL(inspect_flags, show_key), .help = "Show a fixed key's value."},
    {SC_OPT_BOOL(inspect_flags, json), .help = "Print JSON."},
    {0},
};

static bool add_field_facts(sc_traceset *set, bool show_key, json_t *result, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    json_object_set_new(result, "key", json_string("unknown"));
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        size_t width = info->fields[field].width, change;
        if (!width)
            continue;
        SC_SCOPED uint8_t *first = SC_NEW(uint8_t, width);
        if (!sc_traceset_first_change(set, field, (sc_range){0, info->traces}, &change, err) ||
            !sc_traceset_read_field(set, field, (sc_range){0, 1}, first, err))
            return false;
        json_t *facts = json_object_get(json_object_get(result, "fields"), sc_field_names[field]);
        SC_SCOPED char *hex = sc_hex_format(first, width);
        json_object_set_new(facts, "fixed", json_boolean(change == info->traces));
        if (field != SC_FIELD_KEY || show_key)
            json_object_set_new(facts, "first", json_string(hex));
        if (field == SC_FIELD_KEY)
            json_object_set_new(result, "key", json_string(change == info->traces ? "fixed" : "varying"));
    }
    sc_key_fit fit;
    if (!sc_traceset_test_keys(set, (sc_range){0, info->traces}, (sc_bytes){0}, &fit, err))
        return false;
    if (fit.tested)
        json_object_set_new(result, "aes_check",
                            json_pack("{s:I, s:I, s:I}", "tested", (json_int_t)fit.tested, "encrypted",
                                      (json_int_t)fit.encrypted, "decrypted", (json_int_t)fit.decrypted));
    return true;
}

static json_t *levels_json(const sc_levels *levels) {
    return json_pack("{s:I, s:o?, s:o?, s:I, s:I, s:I, s:I}", "traces_examined", (json_int_t)levels->traces,
                     "min", json_real(levels->least), "max", json_real(levels->most), "clipped_samples",
                     (json_int_t)levels->clipped, "infinite_samples", (json_int_t)levels->infinite,
                     "nan_samples", (json_int_t)levels->not_numbers, "zero_traces",
                     (json_int_t)levels->blank_traces);
}

static json_t *names_json(const char **names, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, sc_json_text(names[i]));
    return list;
}

/* Text from a file must not steer the terminal. */
static void print_line(const char *label, char *text) {
    for (char *c = text; *c; c++)
        *c = (unsigned char)*c < ' ' ? '?' : *c;
    printf("%-13s %s\n", label, text);
    free(text);
}

static void print_fields(const sc_traceset_info *info, json_t *result) {
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++) {
        json_t *facts = json_object_get(json_object_get(result, "fields"), sc_field_names[field]);
        const char *first = json_string_value(json_object_get(facts, "first"));
        bool fixed = json_is_true(json_object_get(facts, "fixed")), shown = first && fixed;
        if (facts)
            print_line(sc_field_names[field], sc_format("%zu bytes, %s%s%s, in %s", info->fields[field].width,
                                                        fixed ? "fixed" : "varying", shown ? " at " : "",
                                                        shown ? first : "", info->fields[field].where));
        else if (field <= SC_FIELD_KEY)
            print_line(sc_field_names[field], sc_format("not found"));
    }
    int tested, encrypted, decrypted;
    if (json_unpack(result, "{s:{s:i, s:i, s:i}}", "aes_check", "tested", &tested, "encrypted", &encrypted,
                    "decrypted", &decrypted) == 0)
        print_line("AES check",
                   sc_format("%d of the %d traces tested fit, as %s", SC_MAX(encrypted, decrypted), tested,
                             decrypted > encrypted ? "decryption" : "encryption"));
}

static void print_levels(const sc_traceset_info *info, const sc_levels *levels) {
    print_line("values", levels->traces == info->traces
                             ? sc_format("%g to %g", levels->least, levels->most)
                             : sc_format("%g to %g, in %zu of the traces", levels->least, levels->most,
                                         levels->traces));
    double share = 100.0 * (double)levels->clipped / (double)levels->traces / (double)info->samples;
    print_line("clipping", !levels->clipped
                               ? sc_format("none seen")
                               : sc_format("%zu samples (%.2g%%)%s", levels->clipped, share,
                                           levels->infinite ? ", stored as infinities" : " at the extremes"));
    if (levels->not_numbers)
        print_line("NaN", sc_format("%zu samples", levels->not_numbers));
    if (levels->blank_traces)
        print_line("all zero", sc_format("%zu traces", levels->blank_traces));
}

static void print_text(const sc_traceset_info *info, const sc_levels *levels, json_t *result) {
    print_line("format", info->files > 1 ? sc_format("%s, %zu files", info->format, info->files)
                                         : sc_format("%s", info->format));
    print_line("traces", sc_format("%zu", info->traces));
    for (size_t i = 0; i < info->left_out_count; i++)
        print_line("left out", sc_format("%zu (%s)", info->left_out[i].traces, info->left_out[i].reason));
    print_line("samples", sc_format("%zu of %s%s%s", info->samples, sc_dtype_names[info->type],
                                    *info->dataset ? ", in " : "", info->dataset));
    print_levels(info, levels);
    print_fields(info, result);
    for (size_t i = 0; i < info->array_count && info->array_count > 1; i++)
        print_line(i ? "" : "arrays", sc_format("%s", info->arrays[i]));
    if (info->has_roles)
        print_line("note", sc_format("It has a profiling group and an attack group (see --attack)."));
    for (size_t i = 0; i < info->note_count; i++)
        print_line("note", sc_format("%s", info->notes[i]));
}

static bool inspect_set(sc_traceset *set, const inspect_flags *flags, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(set);
    json_t *result = sc_traceset_json(info);
    sc_levels levels;
    bool ok = add_field_facts(set, flags->show_key, result, err) && sc_traceset_levels(set, &levels, err);
    if (ok && flags->json) {
        json_object_update_new(result,
                               json_pack("{s:I, s:I, s:o, s:o, s:o}", "traces", (json_int_t)info->traces,
                                         "files", (json_int_t)info->files, "values", levels_json(&levels),
                                         "arrays", names_json(info->arrays, info->array_count), "notes",
                                         names_json(info->notes, info->note_count)));
        sc_print_json(result);
    } else if (ok) {
        print_text(info, &levels, result);
    }
    json_decref(result);
    return ok;
}

static bool inspect_run(const void *given, sc_words arguments, sc_error *err) {
    const inspect_flags *flags = given;
    sc_traceset_options options = {.path = arguments.items[0],
                                   .dataset = flags->dataset,
                                   .attack = flags->attack,
                                   .fields = {{flags->plaintexts}, {flags->ciphertexts}, {flags->keys}},
                                   .uneven = flags->uneven};
    sc_traceset *set = sc_traceset_open(&options, err);
    bool ok = set && inspect_set(set, flags, err);
    sc_traceset_close(set);
    return ok;
}

const sc_command sc_command_inspect = {
    .name = "inspect",
    .arguments = "FILE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Shows what a trace file, project, folder or glob holds.",
    .details =
        "Shows the format, shape and type, where the plaintexts and keys were found, whether they fit AES, "
        "and whether samples are clipped. Of a large set, the samples of some traces spread over it are "
        "examined.",
    .flags = inspect_table,
    .flags_size = sizeof(inspect_flags),
    .run = inspect_run,
};
