/* Crops, filters, rectifies and decimates traces, and forms centred products for second-order attacks. */
#include "leakage/transform.h"
#include "base/memory.h"
#include "runtime/stage.h"

#include <math.h>
#include <string.h>

enum { MOST_TAPS = 1 << 14 };

typedef struct {
    double low, high;
    size_t taps;
} band;

typedef struct {
    sc_range first, second;
    SC_LIST(size_t) at;
} product_options;

typedef struct {
    sc_range crop;
    band filter;
    SC_LIST(double) coefficients;
    bool magnitude;
    size_t decimate;
    SC_LIST(product_options) products;
    size_t mean_traces;
} transform_options;

static const sc_option band_table[] = {
    {SC_OPT_REAL(band, low), .max = 0.5, .preset = "0", .unit = "cycles a sample",
     .help = "Frequencies below this are removed."},
    {SC_OPT_REAL(band, high), .max = 0.5, .preset = "0.5", .unit = "cycles a sample",
     .help = "Frequencies above this are removed."},
    {SC_OPT_SIZE(band, taps), .min = 3, .max = MOST_TAPS,
     .help = "The filter's length, an odd number; by default four periods of its lowest edge."},
    {0},
};

static const sc_option product_table[] = {
    {SC_OPT_RANGE(product_options, first), .required = true, .unit = "samples",
     .help = "One share's window."},
    {SC_OPT_RANGE(product_options, second), .unit = "samples",
     .help = "The other's. Without it, the first is passed on centred, for a value that is not masked."},
    {SC_OPT_LIST(SC_OPTION_SIZE, product_options, at), .max = SC_MAX_SAMPLES, .unit = "samples",
     .help = "Repeats the pair, counting both windows from each of these in turn: one for each S-box."},
    {0},
};

static const sc_option option_table[] = {
    {SC_OPT_RANGE(transform_options, crop), .unit = "samples", .help = "First step: the part to keep."},
    {SC_OPT_GROUP(transform_options, filter, band_table),
     .help = "Second step: a band to pass, or a list of coefficients to convolve with. It shifts nothing."},
    {SC_OPT_LIST(SC_OPTION_REAL, transform_options, coefficients), .as = "filter"},
    {SC_OPT_BOOL(transform_options, magnitude), .preset = "false", .help = "Third step: absolute values."},
    {SC_OPT_SIZE(transform_options, decimate), .min = 1, .max = SC_MAX_SAMPLES, .preset = "1",
     .unit = "samples", .help = "Fourth step: each so many become their mean."},
    {SC_OPT_LIST(SC_OPTION_GROUP, transform_options, products), .group = product_table,
     .help = "Last step: the trace becomes, for each pair of windows, every sample of the first times every "
             "sample of the second, both less their means. Windows count in the result of the steps before."},
    {SC_OPT_SIZE(transform_options, mean_traces), .min = 2, .preset = "4096", .unit = "traces",
     .help = "The means of the products come from so many first traces of each source."},
    {0},
};

/* One pair of windows. Their samples are numbered through both, as in `means`. */
typedef struct {
    sc_range windows[2];
    sc_range result;
    size_t first_mean;
} product;

typedef struct {
    sc_shaping shaping;
    double *means;
} source_state;

typedef struct {
    sc_filter filter;
    product *products;
    size_t product_count, mean_count;
    source_state *sources; /* by route */
} transform;

static size_t band_length(const band *filter) {
    double edge = filter->low > 0 ? filter->low : filter->high;
    return filter->taps ? filter->taps : (size_t)fmin(4 / edge, 2 * MOST_TAPS) | 1;
}

static bool has_band(const transform_options *options) {
    return options->filter.low > 0 || options->filter.high < 0.5;
}

static void check(sc_node *node, sc_problems *problems) {
    const transform_options *options = node->options;
    if (has_band(options) && options->filter.low >= options->filter.high)
        sc_node_problem(node, problems, "filter", "it passes nothing; 'low' must be below 'high'");
    else if (options->filter.taps && options->filter.taps % 2 == 0)
        sc_node_problem(node, problems, "filter.taps", "an even number would shift the traces; add one");
    else if ((has_band(options) ? band_length(&options->filter) : options->coefficients.count) > MOST_TAPS)
        sc_node_problem(node, problems, "filter", "it has over %d taps; decimate in a stage before this one",
                        MOST_TAPS);
    if (!options->crop.end && !has_band(options) && !options->coefficients.count && !options->magnitude &&
        options->decimate == 1 && !options->products.count)
        sc_node_problem(node, problems, NULL,
                        "it changes nothing; give crop, filter, magnitude, decimate or products");
}

static bool list_products(const transform_options *options, transform *self, sc_error *err) {
    size_t length = 0;
    for (const product_options *pair = options->products.items;
         pair < options->products.items + options->products.count; pair++)
        for (size_t i = 0; i < SC_MAX(pair->at.count, 1u); i++) {
            size_t at = pair->at.count ? pair->at.items[i] : 0;
            size_t first = sc_range_length(pair->first), second = sc_range_length(pair->second);
            if (length + (double)first * SC_MAX(second, 1u) > SC_MAX_SAMPLES)
                return sc_refuse(err, "the products make over %zu samples a trace; narrow the windows",
                                 SC_MAX_SAMPLES);
            product *next = SC_APPEND(self->products, self->product_count);
            *next = (product){{{at + pair->first.first, at + pair->first.end},
                               {at + pair->second.first, at + pair->second.end}},
                              {length, length + first * SC_MAX(second, 1u)},
                              self->mean_count};
            length = next->result.end;
            self->mean_count += first + second;
        }
    return true;
}

static bool open_stage(sc_stage *stage, sc_error *err) {
    const transform_options *options = sc_stage_options(stage);
    transform *self = sc_stage_data(stage);
    self->sources = SC_NEW(source_state, sc_stage_node(stage)->route_count);
    size_t count = has_band(options) ? band_length(&options->filter) : options->coefficients.count;
    double *taps = has_band(options) ? SC_NEW(double, count) : options->coefficients.items;
    if (has_band(options))
        sc_band_taps(options->filter.low, options->filter.high, count, taps);
    self->filter = sc_filter_new(taps, count);
    return list_products(options, self, err);
}

static source_state *state_of(sc_stage *stage, const sc_stream *stream) {
    const sc_node *node = sc_stage_node(stage);
    return &((transform *)sc_stage_data(stage))->sources[sc_node_route(node, stream->source) - node->routes];
}

static sc_range overlap(sc_range a, sc_range b) {
    size_t first = SC_MAX(a.first, b.first);
    return (sc_range){first, SC_MAX(first, SC_MIN(a.end, b.end))};
}

/* Each product that the spans touch needs one range for each of its windows. */
static void product_needs(const transform *self, const sc_shaping *shaping, sc_range span,
                          sc_ranges *ranges) {
    for (const product *pair = self->products; pair < self->products + self->product_count; pair++)
        for (size_t w = 0; w < 2 && sc_range_length(overlap(pair->result, span)); w++)
            if (sc_range_length(pair->windows[w]))
                *SC_APPEND(ranges->items, ranges->count) = sc_shaping_needs(shaping, pair->windows[w]);
}

/* Writes a pair's shaped windows side by side, for every row, from the ranges at *next. */
static double *shape_pair(const sc_shaping *shaping, const product *pair, const sc_batch *in, size_t *next,
                          size_t *width) {
    *width = sc_range_length(pair->windows[0]) + sc_range_length(pair->windows[1]);
    double *shaped = SC_NEW(double, in->samples.rows **width);
    for (size_t w = 0, column = 0; w < 2 && column < *width; column += sc_range_length(pair->windows[w++])) {
        SC_SCOPED double *scratch = SC_NEW(double, sc_shaping_scratch(shaping, pair->windows[w]));
        size_t offset = in->offsets[(*next)++];
        for (size_t row = 0; row < in->samples.rows; row++)
            if (!in->rejected[row])
                memcpy(shaped + row * *width + column,
                       sc_shaping_apply(shaping, pair->windows[w], sc_samples_at(in->samples, row, offset),
                                        in->samples.type, scratch),
                       sc_range_length(pair->windows[w]) * sizeof *shaped);
    }
    return shaped;
}

static bool settle_means(sc_stage *stage, const sc_stream *input, source_state *state, sc_error *err) {
    const transform_options *options = sc_stage_options(stage);
    const transform *self = sc_stage_data(stage);
    sc_ranges ranges = {0};
    product_needs(self, &state->shaping, (sc_range){0, SIZE_MAX}, &ranges);
    sc_reader *reader = sc_reader_new(
        stage, &(sc_read){input, ranges.items, ranges.count, .positions = {0, options->mean_traces}});
    free(ranges.items);
    state->means = SC_NEW(double, self->mean_count);
    const sc_batch *batch = NULL;
    size_t used = 0;
    while (!sc_reader_done(reader) && (batch = sc_reader_next(reader, err))) {
        for (size_t i = 0, next = 0, width; i < self->product_count; i++) {
            SC_SCOPED double *shaped = shape_pair(&state->shaping, &self->products[i], batch, &next, &width);
            for (size_t row = 0; row < batch->samples.rows; row++)
                for (size_t s = 0; s < width; s++)
                    state->means[self->products[i].first_mean + s] += shaped[row * width + s];
        }
        used += batch->ledger.traces - batch->ledger.rejected;
    }
    sc_reader_free(reader);
    if (batch && !used)
        return sc_refuse(err, "none of the first traces of '%s' is usable, so there are no means",
                         input->source->name);
    for (size_t i = 0; batch && i < self->mean_count; i++)
        state->means[i] /= (double)used;
    return batch;
}

static bool only_crops(const transform *self, const sc_shaping *shaping) {
    return !shaping->filter.count && !shaping->magnitude && shaping->decimate == 1 && !self->product_count;
}

static bool describe(sc_stage *stage, sc_stream *stream, sc_error *err) {
    const transform_options *options = sc_stage_options(stage);
    const transform *self = sc_stage_data(stage);
    source_state *state = state_of(stage, stream);
    state->shaping = (sc_shaping){options->crop.end ? options->crop : (sc_range){0, stream->samples},
                                  self->filter, options->magnitude, options->decimate};
    size_t length = sc_shaping_length(&state->shaping);
    if (options->crop.end > stream->samples)
        return sc_refuse(err, "'crop' ends at sample %zu, but the traces of '%s' have %zu", options->crop.end,
                         stream->source->name, stream->samples);
    if (!length)
        return sc_refuse(err, "'decimate' is %zu, and there are only %zu samples", options->decimate,
                         sc_range_length(state->shaping.crop));
    for (const product *pair = self->products; pair < self->products + self->product_count; pair++)
        if (SC_MAX(pair->windows[0].end, pair->windows[1].end) > length)
            return sc_refuse(
                err, "a window of 'products' ends at sample %zu, but after the steps before it '%s' has %zu",
                SC_MAX(pair->windows[0].end, pair->windows[1].end), stream->source->name, length);
    const sc_stream *input = sc_stage_input(stage, stream->source, err);
    if (!input || (self->product_count && !settle_means(stage, input, state, err)))
        return false;
    stream->samples = self->product_count ? self->products[self->product_count - 1].result.end : length;
    if (!only_crops(self, &state->shaping))
        stream->type = stream->type == SC_F64 || stream->type == SC_I32 ? SC_F64 : SC_F32;
    return true;
}

static void needs(sc_stage *stage, const sc_request *request, sc_ranges *ranges) {
    const transform *self = sc_stage_data(stage);
    const sc_shaping *shaping = &state_of(stage, request->stream)->shaping;
    for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++)
        if (self->product_count)
            product_needs(self, shaping, *span, ranges);
        else
            *SC_APPEND(ranges->items, ranges->count) = sc_shaping_needs(shaping, *span);
}

/* Where the next columns of the answer go. */
typedef struct {
    char *data;
    sc_dtype type;
    size_t stride;
} columns;

static void write_shaped(const transform *self, const sc_shaping *shaping, sc_range span, const sc_batch *in,
                         size_t *next, columns to) {
    SC_SCOPED double *scratch = SC_NEW(double, sc_shaping_scratch(shaping, span));
    size_t offset = in->offsets[(*next)++], n = sc_range_length(span);
    for (size_t row = 0; row < in->samples.rows; row++, to.data += to.stride) {
        const void *from = sc_samples_at(in->samples, row, offset);
        if (only_crops(self, shaping))
            memcpy(to.data, from, n * sc_dtype_size(to.type));
        else
            SC_KERNELS(sc_transform)
                ->store(sc_shaping_apply(shaping, span, from, in->samples.type, scratch), n, to.type,
                        to.data);
    }
}

static void write_products(const source_state *state, const product *pair, sc_range span, const sc_batch *in,
                           size_t *next, columns to) {
    const sc_transform_kernels *kernels = SC_KERNELS(sc_transform);
    sc_range part = overlap(pair->result, span);
    size_t width, first = sc_range_length(pair->windows[0]), second = sc_range_length(pair->windows[1]);
    SC_SCOPED double *shaped = shape_pair(&state->shaping, pair, in, next, &width);
    SC_SCOPED double *all = SC_NEW(double, first *second);
    to.data += (part.first - span.first) * sc_dtype_size(to.type);
    for (double *row = shaped; row < shaped + in->samples.rows * width; row += width, to.data += to.stride) {
        for (size_t s = 0; s < width; s++)
            row[s] -= state->means[pair->first_mean + s];
        kernels->products(row, first, row + first, second, all);
        kernels->store((second ? all : row) + (part.first - pair->result.first), sc_range_length(part),
                       to.type, to.data);
    }
}

static bool process(sc_stage *stage, const sc_request *request, const sc_batch *in, sc_output *out,
                    sc_error *err) {
    (void)err;
    const transform *self = sc_stage_data(stage);
    const source_state *state = state_of(stage, request->stream);
    sc_dtype type = request->stream->type;
    columns to = {sc_output_samples(out), type, request->cols * sc_dtype_size(type)};
    size_t next = 0;
    for (const sc_range *span = request->spans; span < request->spans + request->span_count; span++) {
        if (!self->product_count)
            write_shaped(self, &state->shaping, *span, in, &next, to);
        for (const product *pair = self->products; pair < self->products + self->product_count; pair++)
            if (sc_range_length(overlap(pair->result, *span)))
                write_products(state, pair, *span, in, &next, to);
        to.data += sc_range_length(*span) * sc_dtype_size(type);
    }
    return true;
}

const sc_stage_def sc_stage_transform_def = {
    .name = "transform",
    .summary = "Crops, filters, rectifies and decimates traces, and forms centred products of two windows.",
    .options = option_table,
    .options_size = sizeof(transform_options),
    .data_size = sizeof(transform),
    .accepts = SC_TRACES,
    .produces = SC_TRACES,
    .replicable = true,
    .check = check,
    .open = open_stage,
    .describe = describe,
    .needs = needs,
    .process = process,
};
