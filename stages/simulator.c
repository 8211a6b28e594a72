/* A source of simulated traces. */
#include "base/memory.h"
#include "base/random.h"
#include "cipher/aes.h"
#include "runtime/stage.h"
#include "simulate/capture.h"

#include <math.h>

typedef enum { KEYS_RANDOM, KEYS_FIXED } key_choice;

typedef struct {
    size_t traces, samples, rounds, key_bytes, device, shift, jitter, bits;
    int preset, leakage, keys, dtype;
    sc_spacing windows;
    sc_bytes key, plaintext;
    bool known_key, known_masks, fixed_versus_random;
    double noise, colour, differences, gain, offset, full_scale;
} simulator_options;

typedef struct {
    sc_device *device;
    sc_capture capture;
    uint8_t key[SC_MAX_KEY_BYTES];
} simulator;

static const char *const preset_names[] = {"sequential", "masked", "parallel", NULL};
static const char *const leakage_names[] = {"hamming-weight", "per-bit", "identity", "none", NULL};
static const char *const key_choice_names[] = {"random", "fixed", NULL};

static const struct {
    double noise;
    size_t shift, jitter;
} presets[] = {[SC_PRESET_SEQUENTIAL] = {3}, [SC_PRESET_MASKED] = {0.2}, [SC_PRESET_PARALLEL] = {0.8, 8, 6}};
static const double key_load_noise = 8;

/* The fixed input of the TVLA test (Goodwill, Jun, Jaffe and Rohatgi, 2011). */
static const uint8_t tvla_plaintext[SC_AES_BLOCK] = {0xda, 0x39, 0xa3, 0xee, 0x5e, 0x6b, 0x4b, 0x0d,
                                                     0x32, 0x55, 0xbf, 0xef, 0x95, 0x60, 0x18, 0x90};

static const sc_option spacing_table[] = {
    {SC_OPT_SIZE(sc_spacing, start), .required = true, .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "Where the first window starts."},
    {SC_OPT_SIZE(sc_spacing, stride), .required = true, .min = 1, .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "From one window to the next."},
    {SC_OPT_SIZE(sc_spacing, length), .required = true, .min = 1, .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "The length of each."},
    {0},
};

static const sc_option simulator_table[] = {
    {SC_OPT_SIZE(simulator_options, traces), .required = true, .min = 1, .max = 1e12,
     .help = "How many traces to make."},
    {SC_OPT_CHOICE(simulator_options, preset, preset_names), .preset = "sequential",
     .help = "The kind of device: unmasked software, masked software, or masked hardware with jitter that "
             "computes four S-boxes at once."},
    {SC_OPT_CHOICE(simulator_options, leakage, leakage_names),
     .help = "What a byte adds to the power: its Hamming weight (the default for AES), its bits with unequal "
             "weights, its value (the default for key-load), or nothing."},
    {SC_OPT_REAL(simulator_options, noise), .max = 1e6,
     .help =
         "Standard deviation of the Gaussian noise; one bit adds 1 at the strongest sample. By default 3, "
         "0.2 for `masked`, 0.8 for `parallel` and 8 for key-load."},
    {SC_OPT_REAL(simulator_options, colour), .preset = "0", .max = 0.95,
     .help = "Correlation of the noise between neighbouring samples."},
    {SC_OPT_REAL(simulator_options, differences), .preset = "0", .max = 1,
     .help = "How differently the S-boxes leak: 0 all alike, 1 unrelated."},
    {SC_OPT_SIZE(simulator_options, device), .preset = "0",
     .help = "Another number is another chip, with its own bit weights and waveform."},
    {SC_OPT_KEY(simulator_options, key), .help = "One key for all traces."},
    {SC_OPT_CHOICE(simulator_options, keys, key_choice_names),
     .help =
         "A random key for each trace (the default for profiling), or a fixed one, drawn from the seed and "
         "the stage's name unless `key` gives it."},
    {SC_OPT_SIZE(simulator_options, key_bytes), .min = 1, .max = SC_MAX_KEY_BYTES,
     .help = "The length of a loaded key; by default that of `key`, or 16."},
    {SC_OPT_BOOL(simulator_options, known_key), .preset = "true",
     .help = "Whether the ranker is told the fixed key."},
    {SC_OPT_BOOL(simulator_options, known_masks), .preset = "false",
     .help = "Whether each trace comes with the masks of its S-boxes."},
    {SC_OPT_BOOL(simulator_options, fixed_versus_random), .preset = "false",
     .help = "Gives a random half of the traces (group 0) one plaintext, under a fixed key, for the t-test."},
    {SC_OPT_KEY(simulator_options, plaintext),
     .help = "That plaintext; by default the one of the TVLA test."},
    {SC_OPT_SIZE(simulator_options, rounds), .min = 1, .max = 14,
     .help = "How many rounds leak; by default 1, and 2 for AES-256."},
    {SC_OPT_GROUP(simulator_options, windows, spacing_table),
     .help = "Evenly spaced windows in place of the preset's."},
    {SC_OPT_SIZE(simulator_options, samples), .min = 1, .max = SC_MAX_SAMPLES,
     .help = "The length of a trace; by default the preset's, or what the windows need."},
    {SC_OPT_SIZE(simulator_options, shift), .max = SC_MAX_SAMPLES, .unit = "samples",
     .help =
         "Each trace but the first is early or late by up to this much; by default 0, and 8 for `parallel`."},
    {SC_OPT_SIZE(simulator_options, jitter), .max = 1 << 16, .unit = "samples",
     .help = "And by up to this much more before each window; by default 0, and 6 for `parallel`."},
    {SC_OPT_REAL(simulator_options, gain), .preset = "1", .min = -1e9, .max = 1e9,
     .help = "Multiplies signal and noise, as another day's probe would."},
    {SC_OPT_REAL(simulator_options, offset), .preset = "0", .min = -1e9, .max = 1e9,
     .help = "Is added after the gain."},
    {SC_OPT_CHOICE(simulator_options, dtype, sc_dtype_names), .preset = "float32",
     .help = "The type of a sample. Integers hold the converter's codes."},
    {SC_OPT_SIZE(simulator_options, bits), .min = 1, .max = 22,
     .help = "The converter's resolution; by default up to 16 for integers, and no rounding for floats."},
    {SC_OPT_REAL(simulator_options, full_scale), .min = 1e-6, .max = 1e12,
     .help = "Samples are clipped at plus and minus this; by default there is room for signal and noise."},
    {0},
};

static size_t key_bytes_of(const sc_node *node) {
    const simulator_options *options = node->options;
    size_t fixed = sc_target_key_bytes(node->pipeline->target);
    if (fixed || options->key_bytes)
        return fixed ? fixed : options->key_bytes;
    return options->key.size ? SC_MIN(options->key.size, SC_MAX_KEY_BYTES) : SC_AES_BLOCK;
}

static bool has_fixed_key(const sc_node *node) {
    const simulator_options *options = node->options;
    if (options->keys >= 0)
        return options->keys == KEYS_FIXED;
    return node->role == SC_ATTACK || options->key.size || options->fixed_versus_random;
}

static sc_device_settings device_settings(const sc_node *node) {
    const simulator_options *options = node->options;
    sc_target target = node->pipeline->target;
    bool loads_key = target.cipher == SC_KEY_LOAD;
    sc_leakage_shape usual = loads_key ? SC_LEAKS_IDENTITY : SC_LEAKS_WEIGHT;
    return (sc_device_settings){
        .target = target,
        .preset = options->preset,
        .leakage = options->leakage >= 0 ? (sc_leakage_shape)options->leakage : usual,
        .differences = options->differences,
        .number = options->device,
        .sboxes = options->rounds && !loads_key ? options->rounds * SC_AES_BLOCK : key_bytes_of(node),
        .spacing = options->windows,
        .samples = options->samples,
    };
}

static size_t jitter_of(const sc_node *node, const sc_layout *layout) {
    const simulator_options *options = node->options;
    return sc_node_given(node, "jitter") ? options->jitter
                                         : SC_MIN(presets[options->preset].jitter, layout->gap / 2);
}

static void check_keys(const sc_node *node, sc_problems *problems) {
    const simulator_options *options = node->options;
    size_t key_bytes = key_bytes_of(node);
    if (options->key.size && options->key.size != key_bytes)
        sc_node_problem(node, problems, "key", "the key has %zu bytes; give %zu, as %zu hex digits",
                        options->key.size, key_bytes, 2 * key_bytes);
    if (options->key_bytes && options->key_bytes != key_bytes)
        sc_node_problem(node, problems, "key_bytes",
                        "this cipher's keys have %zu bytes; remove 'key_bytes' or set 'cipher: key-load'",
                        key_bytes);
    if (options->keys == KEYS_RANDOM && (options->key.size || node->role == SC_ATTACK))
        sc_node_problem(node, problems, "keys", "%s one key for all traces; remove 'keys: random'",
                        options->key.size ? "'key' gives" : "an attack needs");
    if (options->plaintext.size && !options->fixed_versus_random)
        sc_node_problem(
            node, problems, "plaintext",
            "only a fixed-versus-random set has a fixed plaintext; add 'fixed_versus_random: true'");
    if (options->plaintext.size && options->plaintext.size != SC_AES_BLOCK)
        sc_node_problem(node, problems, "plaintext", "the plaintext has %zu bytes; give 16, as 32 hex digits",
                        options->plaintext.size);
}

static void check_cipher(const sc_node *node, sc_problems *problems) {
    const simulator_options *options = node->options;
    sc_target target = node->pipeline->target;
    if (target.cipher == SC_KEY_LOAD) {
        const char *option = options->preset != SC_PRESET_SEQUENTIAL ? "preset"
                             : options->fixed_versus_random          ? "fixed_versus_random"
                             : options->rounds                       ? "rounds"
                                                                     : NULL;
        if (option)
            sc_node_problem(node, problems, option, "'%s' is for AES, not for key-load; remove it", option);
        return;
    }
    size_t most = sc_target_sboxes(target, key_bytes_of(node)) / SC_AES_BLOCK;
    if (options->rounds > most)
        sc_node_problem(node, problems, "rounds",
                        "this cipher and target have no round %zu; choose at most %zu", options->rounds,
                        most);
}

static void check_layout(const sc_node *node, sc_problems *problems) {
    sc_device_settings device = device_settings(node);
    sc_layout layout = sc_layout_make(device.preset, device.target.cipher, device.sboxes, device.spacing);
    if (!device.samples && layout.samples > SC_MAX_SAMPLES)
        sc_node_problem(
            node, problems, "windows",
            "these windows need %zu samples and a trace holds at most %zu; choose a shorter stride",
            layout.samples, SC_MAX_SAMPLES);
    if (device.samples && device.samples < layout.needed)
        sc_node_problem(node, problems, "samples",
                        "the last window ends at sample %zu; choose at least that, or set 'windows'",
                        layout.needed);
    if (jitter_of(node, &layout) > layout.gap / 2)
        sc_node_problem(node, problems, "jitter",
                        "windows are only %zu samples apart; choose at most %zu, or use 'shift'", layout.gap,
                        layout.gap / 2);
    free(layout.windows);
}

static void simulator_check(sc_node *node, sc_problems *problems) {
    const simulator_options *options = node->options;
    check_keys(node, problems);
    check_cipher(node, problems);
    check_layout(node, problems);
    size_t room = 8 * sc_dtype_size(options->dtype);
    if (options->bits > room)
        sc_node_problem(node, problems, "bits", "%s holds %zu bits; choose a wider 'dtype'",
                        sc_dtype_names[options->dtype], room);
}

/* In the pooler's terms. Of a masked device, the masked S-boxes only. */
static json_t *true_windows(const sc_layout *layout, bool masked) {
    SC_SCOPED const sc_layout_window **by_sbox = SC_NEW(const sc_layout_window *, layout->count);
    for (size_t i = 0; i < layout->count; i++)
        by_sbox[layout->windows[i].sbox] = &layout->windows[i];
    json_t *sboxes = json_array(), *starts = json_array();
    for (size_t sbox = 0; sbox < layout->count; sbox++)
        if (by_sbox[sbox]->masked == masked) {
            json_array_append_new(sboxes, json_integer((json_int_t)sbox));
            json_array_append_new(starts, json_integer((json_int_t)by_sbox[sbox]->start));
        }
    return json_pack("{so so sI}", "sboxes", sboxes, "starts", starts, "length", (json_int_t)layout->length);
}

static bool simulator_open(sc_stage *stage, sc_error *err) {
    (void)err;
    const sc_node *node = sc_stage_node(stage);
    const simulator_options *options = node->options;
    simulator *self = sc_stage_data(stage);
    sc_device_settings settings = device_settings(node);
    self->device = sc_device_new(&settings);

    uint64_t seed = sc_stage_seed(stage, node->name);
    sc_random random = {.seed = sc_seed_named(seed, "key")};
    sc_random_bytes(&random, self->key, sizeof self->key);
    const uint8_t *key = options->key.size ? options->key.data : self->key;
    const uint8_t *plaintext = options->plaintext.size ? options->plaintext.data : tvla_plaintext;
    double noise = settings.target.cipher == SC_KEY_LOAD ? key_load_noise : presets[options->preset].noise;
    self->capture = (sc_capture){
        .seed = seed,
        .key_bytes = key_bytes_of(node),
        .key = has_fixed_key(node) ? key : NULL,
        .fixed_plaintext = options->fixed_versus_random ? plaintext : NULL,
        .noise = isnan(options->noise) ? noise : options->noise,
        .colour = options->colour,
        .shift = sc_node_given(node, "shift") ? options->shift : presets[options->preset].shift,
        .jitter = jitter_of(node, &self->device->layout),
        .gain = options->gain,
        .offset = options->offset,
        .full_scale = isnan(options->full_scale) ? 0 : options->full_scale,
        .bits = options->bits,
        .type = options->dtype,
    };
    sc_stage_report(stage, "windows",
                    true_windows(&self->device->layout, options->preset != SC_PRESET_SEQUENTIAL));
    return true;
}

static bool simulator_describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    (void)err;
    const simulator_options *options = sc_stage_options(stage);
    const simulator *self = sc_stage_data(stage);
    stream->origin = "the simulator";
    stream->type = self->capture.type;
    stream->samples = self->device->samples;
    stream->traces = options->traces;
    stream->key_bytes = self->capture.key_bytes;
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        stream->field_widths[field] = sc_capture_field_width(self->device, &self->capture, field);
    if (sc_stage_node(stage)->role == SC_ATTACK)
        stream->field_widths[SC_FIELD_KEY] = 0;
    if (!options->known_masks)
        stream->field_widths[SC_FIELD_MASK] = 0;
    return true;
}

static bool simulator_read(sc_stage *stage, const sc_request *request, sc_output *out, sc_error *err) {
    (void)err;
    const simulator *self = sc_stage_data(stage);
    sc_capture_output output = {.samples = sc_output_samples(out)};
    for (sc_field_id field = 0; field < SC_FIELD_COUNT; field++)
        if (request->stream->field_widths[field])
            output.fields[field] = sc_output_field(out, field);
    sc_capture_traces(self->device, &self->capture, request->positions, request->spans, request->span_count,
                      output);
    return true;
}

static sc_bytes simulator_key(sc_stage *stage) {
    const simulator_options *options = sc_stage_options(stage);
    simulator *self = sc_stage_data(stage);
    if (!self->capture.key || !options->known_key)
        return (sc_bytes){0};
    return (sc_bytes){(uint8_t *)self->capture.key, self->capture.key_bytes};
}

const sc_stage_def sc_stage_simulator_def = {
    .name = "simulator",
    .summary = "Makes the traces of a simulated device.",
    .options = simulator_table,
    .options_size = sizeof(simulator_options),
    .data_size = sizeof(simulator),
    .produces = SC_TRACES,
    .replicable = true,
    .check = simulator_check,
    .open = simulator_open,
    .describe = simulator_describe,
    .read = simulator_read,
    .key = simulator_key,
};
