/* Log-likelihoods from the user's own model, handed on as one window of 256 for each S-box. */
#include "stages/ingest/ingest.h"

#include "attack/likelihoods.h"
#include "base/memory.h"

#include <string.h>

enum { VALUES = 256 };

static bool number_windows(const sc_ingest_options *options, size_t count, size_t limit, uint32_t *sboxes,
                           sc_error *err) {
    for (size_t i = 0; i < count; i++) {
        sboxes[i] = (uint32_t)(options->sboxes.count ? options->sboxes.items[i] : i);
        if (sboxes[i] >= limit)
            return sc_refuse(err, "'sboxes' has %u, and the last S-box is %zu", sboxes[i], limit - 1);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (sboxes[earlier] == sboxes[i])
                return sc_refuse(err, "'sboxes' has %u twice", sboxes[i]);
    }
    return true;
}

bool sc_ingest_open_likelihoods(sc_stage *stage, sc_error *err) {
    const sc_ingest_options *options = sc_stage_options(stage);
    sc_ingest *ingest = sc_stage_data(stage);
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    sc_target target = sc_stage_target(stage);
    size_t count = info->samples / VALUES, key_bytes = sc_target_key_bytes(target);
    size_t all = key_bytes          ? key_bytes
                 : ingest->key.size ? ingest->key.size
                                    : SC_MIN(count, SC_MAX_KEY_BYTES);
    size_t wanted = options->sboxes.count ? options->sboxes.count : all;
    if (info->samples % VALUES || (info->axes[1] && info->axes[1] != VALUES))
        return sc_refuse(err, "%s: likelihoods are traces x S-boxes x 256, and its last axis has %zu",
                         options->likelihoods, info->axes[1] ? info->axes[1] : info->samples);
    if (count != wanted)
        return sc_refuse(
            err, "%s has likelihoods for %zu S-boxes, not %zu; check 'cipher', or list them in 'sboxes'",
            options->likelihoods, count, wanted);
    uint32_t *sboxes = SC_NEW(uint32_t, count);
    size_t *starts = SC_NEW(size_t, count);
    for (size_t i = 0; i < count; i++)
        starts[i] = i * VALUES;
    ingest->windows = (sc_windows){count, VALUES, sboxes, starts, SC_NEW(uint32_t, count)};
    return number_windows(options, count, all, sboxes, err);
}

/* Cleans rows that lie `stride` bytes apart, and writes the request's spans of each unless `to` is NULL. */
static bool clean_rows(const sc_ingest *ingest, const sc_request *request, sc_range rows, const uint8_t *from,
                       size_t stride, float *to, size_t *floored, sc_error *err) {
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    size_t window_size = VALUES * sc_dtype_size(info->type);
    SC_SCOPED float *cleaned = SC_NEW_ALIGNED(float, info->samples);
    for (size_t row = rows.first; row < rows.end && (to || !*floored); row++, from += stride) {
        for (size_t window = 0; window < ingest->windows.count; window++)
            if (!sc_likelihoods_clean(from + window * window_size, info->type, cleaned + window * VALUES,
                                      floored, err))
                return sc_wrap(err, "%s: trace %zu, S-box %u", request->stream->origin, row,
                               ingest->windows.sboxes[window]);
        for (size_t i = 0; to && i < request->span_count; i++)
            to = mempcpy(to, cleaned + request->spans[i].first,
                         sc_range_length(request->spans[i]) * sizeof *to);
    }
    return true;
}

bool sc_ingest_read_likelihoods(sc_stage *stage, const sc_request *request, sc_range rows, sc_output *out,
                                sc_error *err) {
    const sc_ingest *ingest = sc_stage_data(stage);
    const sc_traceset_info *info = sc_traceset_describe(ingest->set);
    size_t floored = 0;
    sc_plain_rows source;
    SC_SCOPED uint8_t *stored = NULL;
    if (!sc_traceset_locate(ingest->set, rows, &source)) {
        source.stride = info->samples * sc_dtype_size(info->type);
        source.data = stored = sc_resize(NULL, sc_range_length(rows), source.stride);
        if (!sc_traceset_read(ingest->set, rows, &(sc_range){0, info->samples}, 1, stored, err))
            return false;
    } else if (info->type == SC_F32) { /* rows that cleaning leaves as they are can stay in their file */
        if (!clean_rows(ingest, request, rows, source.data, source.stride, NULL, &floored, err))
            return false;
        if (!floored && sc_output_refer(out, source.path, source.offset, source.stride))
            return true;
        floored = 0;
    }
    if (!clean_rows(ingest, request, rows, source.data, source.stride, sc_output_samples(out), &floored, err))
        return false;
    if (floored)
        sc_output_tally(out, "floored likelihoods", 0, floored);
    return true;
}
