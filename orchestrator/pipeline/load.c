#include "orchestrator/pipeline/load.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "orchestrator/pipeline/change.h"
#include "orchestrator/pipeline/graph.h"
#include "orchestrator/pipeline/options.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#define SC_STAGE(name) extern const sc_stage_def sc_stage_##name##_def;
#include "stages/list.h"
#undef SC_STAGE

#define SC_STAGE(name) &sc_stage_##name##_def,
const sc_stage_def *const sc_stage_defs[] = {
#include "stages/list.h"
    NULL};

enum { LONGEST_NAME = 48 };

typedef struct {
    size_t seed;
    sc_cipher cipher;
    sc_intermediate target;
} pipeline_options;

const sc_option sc_pipeline_options[] = {
    {SC_OPT_SIZE(pipeline_options, seed), .preset = "1",
     .help = "Every random draw of the run follows from it."},
    {SC_OPT_CHOICE(pipeline_options, cipher, sc_cipher_names), .preset = "aes128",
     .help = "What the device computes. With key-load it moves the key's bytes, which leak themselves."},
    {SC_OPT_CHOICE(pipeline_options, target, sc_intermediate_names), .preset = "sbox-output",
     .help = "The value that leaks. The first two come from plaintexts, the others from ciphertexts."},
    {0},
};

typedef struct {
    const char *type, *host;
    sc_words inputs;
    size_t replicas, threads;
} common_options;

const sc_option sc_common_options[] = {
    {SC_OPT_TEXT(common_options, type), .required = true, .neutral = true, .help = "The stage type."},
    {SC_OPT_LIST(SC_OPTION_TEXT, common_options, inputs), .neutral = true,
     .help = "The stages that feed it."},
    {SC_OPT_SIZE(common_options, replicas), .preset = "1", .min = 1, .max = SC_MAX_REPLICAS, .neutral = true,
     .help = "Processes that share its work, where the type can be split."},
    {SC_OPT_SIZE(common_options, threads), .min = 1, .max = 4096, .neutral = true,
     .help = "Cores that each replica uses. By default the replicas on a machine share all its cores."},
    {SC_OPT_TEXT(common_options, host), .neutral = true, .help = "The machine that `deploy` puts it on."},
    {0},
};

const sc_option sc_source_options[] = {
    {SC_OPT_CHOICE(sc_node, role, sc_role_names), .preset = "attack",
     .help =
         "Profiling traces come with their keys. The key of attack traces goes to no profiler or attacker."},
    {SC_OPT_SIZE(sc_node, batch), .min = 1, .neutral = true, .unit = "traces",
     .help = "The most in one message; by default, a few megabytes. It changes no result."},
    {0},
};

const sc_stage_def *sc_stage_def_find(const char *type, char **advice) {
    sc_words names = {0};
    const sc_stage_def *found = NULL;
    for (const sc_stage_def *const *def = sc_stage_defs; *def; def++) {
        *SC_APPEND(names.items, names.count) = (*def)->name;
        found = sc_same_word(type, (*def)->name) ? *def : found;
    }
    *advice = sc_suggest(type, names);
    free(names.items);
    return found;
}

static void check_name(const sc_yaml *stage, sc_problems *problems) {
    const char *name = stage->name;
    size_t allowed = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");
    if (!allowed || name[allowed] || allowed > LONGEST_NAME)
        sc_problem_add(problems, stage->name_at,
                       "'%.60s' cannot name a stage; use up to %d letters, digits, '_' and '-'", name,
                       LONGEST_NAME);
    else if (strcmp(name, "state") == 0 || strcmp(name, "logs") == 0)
        sc_problem_add(problems, stage->name_at,
                       "'%s' is the name of a folder of every run; rename the stage", name);
}

static const sc_stage_def *read_type(const sc_node *node, sc_problems *problems) {
    sc_yaml *type = node->yaml->kind == SC_YAML_MAP ? sc_yaml_child(node->yaml, "type") : NULL;
    SC_SCOPED char *advice = NULL;
    const sc_stage_def *def = sc_stage_def_find(type && type->text ? type->text : "", &advice);
    if (def && type)
        sc_yaml_set_text(&type->text, def->name);
    else if (type && type->text)
        sc_node_problem(node, problems, "type", "there is no type '%.60s'; %s", type->text, advice);
    else
        sc_node_problem(node, problems, NULL, "it has no type; add 'type:', indented below its name, and %s",
                        advice);
    return def;
}

/* Even a stage of unknown type says what it uses, so that its inputs are not reported as feeding nothing. */
static sc_words written_inputs(sc_yaml *stage) {
    const sc_yaml *inputs = stage->kind == SC_YAML_MAP ? sc_yaml_child(stage, "inputs") : NULL;
    sc_words names = {0};
    for (size_t i = 0; inputs && inputs->kind == SC_YAML_LIST && i < inputs->count; i++)
        if (inputs->items[i]->text)
            *SC_APPEND(names.items, names.count) = inputs->items[i]->text;
    stage->parsed = names.items;
    return names;
}

static sc_draft read_stage(sc_pipeline *pipeline, sc_yaml *stage, sc_option_reader reader) {
    sc_draft draft = {.node = {.name = stage->name, .pipeline = pipeline, .yaml = stage}};
    sc_node *node = &draft.node;
    check_name(stage, reader.problems);
    const sc_stage_def *def = node->def = read_type(node, reader.problems);
    if (!def) {
        draft.inputs = written_inputs(stage);
        return draft;
    }
    common_options common = {0};
    node->options = sc_alloc(1, def->options_size);
    sc_option_target targets[] = {{sc_common_options, &common},
                                  {def->read ? sc_source_options : NULL, node},
                                  {def->options, node->options}};
    SC_SCOPED char *owner = sc_format("stage '%s'", node->name);
    reader.owner = owner;
    reader.ignored = NULL;
    reader.hash = sc_seed_named(sc_seed_named(reader.hash, node->name), def->name);
    draft.options_valid = sc_options_read(&reader, stage, targets, SC_COUNT(targets));
    draft.inputs = common.inputs;
    node->produces = def->produces;
    node->replicas = common.replicas;
    node->threads = common.threads;
    node->host = common.host;
    node->settings_hash = reader.hash;
    if (node->replicas > 1 && !def->replicable)
        sc_node_problem(node, reader.problems, "replicas", "type %s cannot be split; remove 'replicas'",
                        def->name);
    return draft;
}

static void read_settings(sc_pipeline *pipeline, sc_option_reader *reader) {
    pipeline_options options = {0};
    sc_options_read(reader, pipeline->yaml, &(sc_option_target){sc_pipeline_options, &options}, 1);
    pipeline->seed = options.seed;
    /* After a wrong value the stages are still checked, against the first choice. */
    pipeline->target = (sc_target){SC_MAX((int)options.cipher, 0), SC_MAX((int)options.target, 0)};
    sc_intermediate last = options.cipher == SC_AES256     ? SC_KEY_ADDITION
                           : options.cipher == SC_KEY_LOAD ? SC_SBOX_OUTPUT
                                                           : SC_DECRYPTION;
    if (pipeline->target.intermediate > last)
        sc_problem_add(reader->problems, sc_yaml_child(pipeline->yaml, "target")->at,
                       "cipher %s has no target '%s'; remove 'target'", sc_cipher_names[options.cipher],
                       sc_intermediate_names[options.target]);
}

static void read_pipeline(sc_pipeline *pipeline, const char *folder, sc_problems *problems) {
    sc_option_reader reader = {problems, "the pipeline", folder, "stages"};
    read_settings(pipeline, &reader);
    sc_yaml *stages = sc_yaml_child(pipeline->yaml, "stages");
    if (stages)
        sc_yaml_drop_nulls(stages);
    if (!stages || stages->kind != SC_YAML_MAP || !stages->count) {
        sc_problem_add(
            problems, stages ? stages->at : pipeline->yaml->at,
            "no stages; under 'stages:', write each as 'NAME:' with its options indented below it");
        return;
    }
    sc_yaml_set_text(&stages->name, "stages");
    if (stages->count > SC_MAX_STAGES) {
        sc_problem_add(problems, stages->name_at, "%zu stages; the limit is %d", stages->count,
                       SC_MAX_STAGES);
        return;
    }
    SC_SCOPED sc_draft *drafts = SC_NEW(sc_draft, stages->count);
    for (size_t i = 0; i < stages->count; i++)
        drafts[i] = read_stage(pipeline, stages->items[i], reader);
    sc_graph_build(pipeline, drafts, stages->count, problems);
}

static char *name_of(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return sc_format("%.*s", (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)), name);
}

sc_pipeline *sc_pipeline_parse(const char *text, size_t size, const char *path, sc_words changes,
                               sc_problems *problems) {
    sc_pipeline *pipeline = SC_NEW(sc_pipeline, 1);
    pipeline->name = name_of(path);
    sc_yaml *root = pipeline->yaml = sc_yaml_parse(text, size, path, true, problems);
    if (root && root->kind != SC_YAML_MAP) {
        sc_problem_add(problems, root->at,
                       "not a pipeline, which has 'stages:'; 'sidestream init' writes one");
    } else if (root) {
        SC_SCOPED char *copy = sc_format("%s", path);
        for (size_t i = 0; i < changes.count; i++)
            sc_pipeline_change(root, changes.items[i], problems);
        read_pipeline(pipeline, dirname(copy), problems);
    }
    if (!problems->count)
        return pipeline;
    sc_pipeline_free(pipeline);
    return NULL;
}

sc_pipeline *sc_pipeline_load(const char *path, const char *const *changes, size_t change_count,
                              sc_error *err) {
    size_t size;
    SC_SCOPED char *inside = sc_format("%s/pipeline.yaml", path);
    if (access(inside, F_OK) == 0) {
        sc_error_set(err, SC_ERROR_INPUT, "%s is a folder; name the pipeline, %s", path, inside);
        return NULL;
    }
    SC_SCOPED char *text = sc_file_read(path, SC_YAML_MAX_BYTES, &size, err);
    if (!text)
        return NULL;
    sc_problems problems = {0};
    sc_pipeline *pipeline =
        sc_pipeline_parse(text, size, path, (sc_words){(const char **)changes, change_count}, &problems);
    sc_problems_print(&problems);
    if (!pipeline)
        sc_refuse(err, "%s has %zu problem%s", path, problems.count, problems.count == 1 ? "" : "s");
    sc_problems_clear(&problems);
    return pipeline;
}

void sc_pipeline_free(sc_pipeline *pipeline) {
    if (!pipeline)
        return;
    for (sc_node *node = pipeline->nodes; node && node < pipeline->nodes + pipeline->node_count; node++) {
        free(node->options);
        free(node->inputs);
        free(node->routes);
    }
    free(pipeline->nodes);
    free((char *)pipeline->name);
    sc_yaml_free(pipeline->yaml);
    free(pipeline);
}

char *sc_pipeline_text(const sc_pipeline *pipeline, bool keys) {
    return sc_yaml_text(pipeline->yaml, keys);
}
