#include "orchestrator/page/state.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/pipeline/load.h"
#include "orchestrator/pipeline/tree.h"
#include "orchestrator/run/folder.h"
#include "orchestrator/run/verdict.h"

#include <string.h>

static const char hex_digits[] = "0123456789abcdefABCDEF";
enum { AES_KEY_DIGITS = 32 };

static bool is_key(const char *member, const json_t *value) {
    const char *text = json_string_value(value);
    return text && strstr(member, "key") && !text[strspn(text, hex_digits)];
}

/* Captures are often named after their key. */
static void blot_out_keys(json_t *string) {
    SC_SCOPED char *text = sc_format("%s", json_string_value(string));
    for (char *at = text; *(at += strcspn(at, hex_digits));) {
        size_t digits = strspn(at, hex_digits);
        if (digits >= AES_KEY_DIGITS)
            memset(at, 'x', digits);
        at += digits;
    }
    json_string_set(string, text);
}

static void remove_keys(json_t *value) {
    const char *member;
    size_t index;
    json_t *inner;
    void *next;
    if (json_is_string(value))
        blot_out_keys(value);
    json_object_foreach_safe(value, next, member, inner) {
        if (is_key(member, inner))
            json_object_del(value, member);
        else
            remove_keys(inner);
    }
    json_array_foreach (value, index, inner)
        remove_keys(inner);
}

/* Only the option tables know which values are keys, so the text goes through the loader. A loaded
 * pipeline is never freed; the last is kept until its file changes. */
static const sc_pipeline *pipeline_in(const char *folder) {
    static char *known_text;
    static const sc_pipeline *known;
    SC_SCOPED char *path = sc_format("%s/pipeline.yaml", folder);
    sc_error ignored;
    size_t size;
    char *text = sc_file_read(path, SC_YAML_MAX_BYTES, &size, &ignored);
    if (!text)
        return NULL;
    if (!known_text || strcmp(text, known_text) != 0)
        known = sc_pipeline_load(path, NULL, 0, &ignored);
    free(known_text);
    known_text = text;
    return known;
}

static json_t *describe_pipeline(const sc_pipeline *pipeline, bool keys) {
    SC_SCOPED char *text = sc_pipeline_text(pipeline, keys);
    SC_SCOPED char *seed = sc_format("%zu", pipeline->seed); /* JavaScript's numbers would round it */
    return json_pack("{so ss ss ss}", "text", sc_json_text(text), "seed", seed, "cipher",
                     sc_cipher_names[pipeline->target.cipher], "target",
                     sc_intermediate_names[pipeline->target.intermediate]);
}

json_t *sc_page_state(const char *folder, bool keys) {
    SC_SCOPED char *whole = realpath(folder, NULL);
    sc_error absent;
    json_t *result = sc_result_load(folder, &absent);
    sc_mark_standings(json_object_get(result, "stages"));
    const sc_pipeline *pipeline = pipeline_in(folder);
    json_t *state = json_pack(
        "{so* ss so* so* so*}", "name", whole ? sc_json_text(strrchr(whole, '/') + 1) : NULL, "version",
        SC_VERSION, "result", result, "progress", sc_json_load(folder, "state/status.json", &absent),
        "pipeline", pipeline ? describe_pipeline(pipeline, keys) : NULL);
    if (!keys)
        remove_keys(state);
    return state;
}
