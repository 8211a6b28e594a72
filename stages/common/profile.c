#include "stages/common/profile.h"

#include "base/checksum.h"
#include "base/convert.h"
#include "base/memory.h"
#include "base/sorting.h"
#include "cipher/aes.h"
#include "model/gaussian.h"
#include "model/mlp.h"
#include "model/shares.h"
#include "runtime/message.h"

#include <math.h>
#include <string.h>

static const sc_model_kind *const kinds[] = {&sc_gaussian_kind, &sc_shares_kind, &sc_mlp_kind, NULL};

enum { MARKS_PER_DOUBLING = 4096, LEAST_MARKED_BYTES = 32, ENOUGH_MARKED_BYTES = 64 };

static sc_model *unpack(const Sc__FittedModel *fitted, size_t length, sc_error *err) {
    for (const sc_model_kind *const *kind = kinds; *kind; kind++)
        if (!strcmp((*kind)->name, fitted->kind))
            return (*kind)->unpack((sc_bytes){fitted->parameters.data, fitted->parameters.len}, length, err);
    sc_error_set(err, SC_ERROR_INPUT, "the model is of a kind that this version does not know");
    return NULL;
}

static bool check_record(const Sc__Profile *record, sc_error *err) {
    bool sound = record->length && record->length <= SC_MAX_SAMPLES && record->n_windows;
    for (size_t w = 0; sound && w < record->n_windows; w++) {
        const Sc__ProfileWindow *window = record->windows[w];
        sound = window->pool < record->n_pools && window->n_means == record->length &&
                window->n_deviations == record->length && fabs(window->gain) <= 1 &&
                (!window->n_baseline ||
                 (window->n_baseline == record->length &&
                  SC_KERNELS(sc_convert)->all_finite(window->baseline, SC_F64, window->n_baseline)));
    }
    return sound || sc_refuse(err, "the model's windows are malformed");
}

static bool adapt(sc_profile *profile, size_t w, sc_error *err) {
    const Sc__Profile *record = profile->record;
    const Sc__ProfileWindow *window = record->windows[w];
    if (!window->n_baseline && window->gain == 0)
        return true;
    sc_model *model = profile->adapted[w] = unpack(record->pools[window->pool], record->length, err);
    if (model && window->n_baseline)
        model->kind->rebase(model, window->baseline);
    if (model && window->gain != 0)
        model->kind->weaken(model, window->gain);
    return model;
}

sc_profile *sc_profile_new(Sc__Profile *record, sc_error *err) {
    sc_profile *profile = SC_NEW(sc_profile, 1);
    *profile =
        (sc_profile){record, SC_NEW(sc_model *, record->n_pools), SC_NEW(sc_model *, record->n_windows)};
    bool ok = check_record(record, err);
    for (size_t pool = 0; ok && pool < record->n_pools; pool++) {
        profile->models[pool] = unpack(record->pools[pool], record->length, err);
        ok = profile->models[pool];
    }
    for (size_t w = 0; ok && w < record->n_windows; w++)
        ok = adapt(profile, w, err);
    if (ok)
        return profile;
    sc_profile_free(profile);
    return NULL;
}

void sc_profile_free(sc_profile *profile) {
    if (!profile)
        return;
    for (size_t pool = 0; pool < profile->record->n_pools; pool++)
        sc_model_free(profile->models[pool]);
    for (size_t w = 0; w < profile->record->n_windows; w++)
        sc_model_free(profile->adapted[w]);
    free(profile->models);
    free(profile->adapted);
    sc_message_free(profile->record);
    free(profile);
}

/* The number of windows if it has none. */
static size_t window_number(const Sc__Profile *record, uint32_t sbox) {
    if (sbox < record->n_windows && record->windows[sbox]->sbox == sbox)
        return sbox;
    size_t w = 0;
    while (w < record->n_windows && record->windows[w]->sbox != sbox)
        w++;
    return w;
}

static const Sc__ProfileWindow *window_of(const sc_profile *profile, uint32_t sbox) {
    size_t w = window_number(profile->record, sbox);
    return w < profile->record->n_windows ? profile->record->windows[w] : NULL;
}

bool sc_profile_covers(const sc_profile *profile, const sc_windows *windows, size_t sboxes, sc_error *err) {
    if (windows->length != profile->record->length)
        return sc_refuse(err, "the windows have %zu samples, but the model was fitted on windows of %zu",
                         windows->length, (size_t)profile->record->length);
    for (size_t w = 0; w < windows->count; w++)
        if (windows->sboxes[w] < sboxes && !window_of(profile, windows->sboxes[w]))
            return sc_refuse(err, "S-box %u has a window, but was not profiled", windows->sboxes[w]);
    return true;
}

const sc_model *sc_profile_model(const sc_profile *profile, uint32_t sbox) {
    size_t w = window_number(profile->record, sbox);
    if (w == profile->record->n_windows)
        return NULL;
    return profile->adapted[w] ? profile->adapted[w] : profile->models[profile->record->windows[w]->pool];
}

bool sc_profile_silent(const sc_profile *profile, uint32_t sbox, const sc_stream *attack) {
    const Sc__ProfileWindow *window = window_of(profile, sbox);
    return window && window->silent &&
           (!window->telling_traces || (!attack->live && attack->traces < window->telling_traces));
}

sc_profile_fit sc_profile_compare(const sc_profile *profile, uint32_t sbox, sc_samples windows,
                                  const uint8_t *rejected) {
    const Sc__ProfileWindow *window = window_of(profile, sbox);
    if (!window)
        return (sc_profile_fit){.gain = 1};
    size_t length = profile->record->length;
    SC_SCOPED double *x = SC_NEW(double, 3 * length);
    double *sums = x + length, *squares = sums + length, rows = 0, varying = 0, shift = 0, spread = 0;
    for (size_t row = 0; row < windows.rows; row++) {
        if (rejected && rejected[row])
            continue;
        rows++;
        sc_to_f64(sc_samples_at(windows, row, 0), windows.type, length, x);
        for (size_t s = 0; s < length; s++) {
            sums[s] += x[s] - window->means[s];
            squares[s] += (x[s] - window->means[s]) * (x[s] - window->means[s]);
        }
    }
    for (size_t s = 0; rows > 0 && s < length; s++) {
        double variance = window->deviations[s] * window->deviations[s], mean = sums[s] / rows;
        if (variance > 0) {
            varying++;
            shift += mean * mean / variance;
            spread += (squares[s] - sums[s] * mean) / variance;
        }
    }
    if (varying == 0)
        return (sc_profile_fit){.gain = 1};
    /* Neighbouring samples move together, so the margins are those of a single one. */
    double chance = 1 / rows + 1 / fmax((double)profile->record->traces, 1);
    sc_profile_fit fit = {.offset = sqrt(fmax(shift / varying - chance, 0)),
                          .gain = rows < 8 ? 1 : sqrt(fmax(spread, 0) / varying / (rows - 1))};
    double gain_limit = 1.3 + 2 * sqrt(chance);
    fit.poor = fit.offset > 1 + 2 * sqrt(chance) || fit.gain > gain_limit || fit.gain < 1 / gain_limit;
    return fit;
}

/* The deviations, windows x length, raised where a sample hardly varied in the first traces: its window may
 * have had a fixed value, or its noise be below the converter's step. The caller frees them. */
static double *scales_of(const Sc__Profile *record) {
    size_t count = record->n_windows, length = record->length;
    double *scales = SC_NEW(double, (count * length));
    SC_SCOPED double *across = SC_NEW(double, length);
    for (size_t w = 0; w < count; w++)
        for (size_t s = 0; s < length; s++)
            across[s] += record->windows[w]->deviations[s];
    for (size_t w = 0; w < count; w++) {
        const double *deviations = record->windows[w]->deviations;
        double along = 0;
        for (size_t s = 0; s < length; s++)
            along += deviations[s];
        along /= 2.0 * (double)length;
        for (size_t s = 0; s < length; s++)
            scales[w * length + s] = SC_MAX(SC_MAX(deviations[s], along), across[s] / (double)count);
    }
    return scales;
}

double sc_profile_reach(const Sc__Profile *record, const sc_bounds *extremes) {
    SC_SCOPED double *scales = scales_of(record);
    double reach = 0;
    for (size_t w = 0, c = 0; w < record->n_windows; w++)
        for (size_t s = 0; s < record->length; s++, c++) {
            double mean = record->windows[w]->means[s];
            double furthest = SC_MAX(extremes->high[c] - mean, mean - extremes->low[c]);
            if (scales[c] > 0 && furthest > reach * scales[c])
                reach = furthest / scales[c];
        }
    return reach;
}

sc_bounds *sc_profile_bounds(const sc_profile *profile, const uint32_t *sboxes, size_t count) {
    const Sc__Profile *record = profile->record;
    SC_SCOPED double *scales = scales_of(record);
    /* The leakage of one rare value, such as zero, can lie far out. */
    double deviations = fmax(SC_WILD_DEVIATIONS * (record->interference ? SC_INTERFERENCE_TOLERANCE : 1),
                             1.5 * record->reach);
    sc_bounds *bounds = sc_bounds_new(count * record->length);
    for (size_t i = 0, c = 0; i < count; i++) {
        size_t w = window_number(record, sboxes[i]);
        for (size_t s = 0; s < record->length; s++, c++) {
            double scale = scales[w * record->length + s], reach = scale > 0 ? deviations * scale : INFINITY;
            bounds->low[c] = record->windows[w]->means[s] - reach;
            bounds->high[c] = record->windows[w]->means[s] + reach;
        }
    }
    return bounds;
}

uint64_t sc_profile_mark(const sc_batch *batch, size_t row) {
    const sc_windows *windows = &batch->stream->windows;
    sc_field_id text = sc_target_text_field(batch->stream->source->pipeline->target);
    size_t window_bytes = windows->length * sc_dtype_size(batch->samples.type), bytes = 0;
    uint64_t mark = 0;
    bool has_text = text != SC_FIELD_COUNT && batch->fields[text].width;
    if (has_text)
        mark = sc_checksum(sc_field_row(batch->fields[text], row), batch->fields[text].width, 0);
    for (size_t w = 0; w < windows->count && bytes < ENOUGH_MARKED_BYTES; w++)
        if (!has_text || windows->sboxes[w] < SC_AES_BLOCK) { /* an attack may lack the later rounds */
            mark = sc_checksum(sc_samples_at(batch->samples, row, batch->offsets[w]), window_bytes, mark);
            bytes += window_bytes;
        }
    return has_text || bytes >= LEAST_MARKED_BYTES ? mark : 0;
}

bool sc_profile_holds(const sc_profile *profile, uint64_t mark) {
    const Sc__Profile *record = profile->record;
    return mark && sc_find_word(record->marks, record->n_marks, mark);
}

bool sc_profile_marks_position(size_t position) {
    size_t spacing = (size_t)1 << (63 - __builtin_clzll(position / MARKS_PER_DOUBLING | 1));
    return (position & (spacing - 1)) == 0;
}

typedef struct {
    char signature[20];
    uint32_t version;
    uint64_t checksum;
} file_header;

static const file_header this_format = {"sidestream profile\n", 1};

sc_bytes sc_profile_encode(const Sc__Profile *record) {
    file_header header = this_format;
    size_t size = sc__profile__get_packed_size(record);
    sc_bytes file = {sc_alloc(sizeof header + size, 1), sizeof header + size};
    sc__profile__pack(record, file.data + sizeof header);
    header.checksum = sc_checksum(file.data + sizeof header, size, 0);
    memcpy(file.data, &header, sizeof header);
    return file;
}

static bool check_file(sc_bytes file, sc_error *err) {
    file_header header = {0};
    if (file.size >= sizeof header)
        memcpy(&header, file.data, sizeof header);
    if (memcmp(header.signature, this_format.signature, sizeof header.signature) != 0)
        return sc_refuse(err, "this is not a saved model; a profiler writes one to DIR/STAGE/model.profile");
    if (header.version != this_format.version)
        return sc_refuse(err, "the model has format %u, and this version reads format %u; profile again",
                         header.version, this_format.version);
    if (header.checksum != sc_checksum(file.data + sizeof header, file.size - sizeof header, 0))
        return sc_refuse(err, "the model is damaged or cut short: its checksum does not match");
    return true;
}

Sc__Profile *sc_profile_decode(sc_bytes file, sc_error *err) {
    if (!check_file(file, err))
        return NULL;
    return sc_message_unpack(&sc__profile__descriptor, file.data + sizeof(file_header),
                             file.size - sizeof(file_header), err);
}
