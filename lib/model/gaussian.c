/* Scoring with a Gaussian model, and storing one. */
#include "model/gaussian.h"

#include "base/convert.h"
#include "base/memory.h"
#include "model/algebra.h"
#include "model/likelihood.h"

#include <string.h>

enum { BLOCK_ROWS = 64, CACHED_ROWS = 16 };

static size_t features_of(sc_gaussian_shape shape) {
    size_t size = shape.size;
    return shape.quadratic ? size + size * (size + 1) / 2 : shape.projected ? shape.projected : size;
}

static size_t values_of(sc_gaussian_shape shape) {
    return (size_t)shape.size * (1 + shape.projected) + (features_of(shape) + 1) * shape.classes +
           (shape.correlates ? SC_VALUES : 0);
}

sc_gaussian *sc_gaussian_new(sc_gaussian_shape shape, size_t length) {
    size_t count = values_of(shape);
    sc_gaussian *self = sc_alloc(1, sizeof *self + count * sizeof(double) + shape.size * sizeof(uint32_t));
    *self = (sc_gaussian){{&sc_gaussian_kind, length, !shape.quadratic}, shape, features_of(shape), count};
    for (size_t row = 0; shape.quadratic && row <= shape.size; row++)
        self->model.features += sc_padded_points(row ? row : shape.size);
    self->centre = self->values;
    self->projection = self->centre + shape.size;
    self->weights = self->projection + (size_t)shape.size * shape.projected;
    self->bias = self->weights + self->features * shape.classes;
    self->model.prediction = self->prediction = shape.correlates ? self->bias + shape.classes : NULL;
    self->points = (uint32_t *)(self->values + count);
    return self;
}

void sc_gaussian_widen(sc_model *model, const uint32_t *columns, size_t length) {
    sc_gaussian *self = (sc_gaussian *)model;
    for (size_t i = 0; i < self->shape.size; i++)
        self->points[i] = columns[self->points[i]];
    model->length = length;
}

#define PICK(id, ctype, name)                                                                                \
    case id:                                                                                                 \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < size; i++) x[i] =                                     \
            ((const ctype *)window)[points[i]] - centre[i];                                                  \
        break;

enum { MOST_CONVERTED = 512 };

/* The centred points of some windows, in rows of `width`. */
static void pick_points(const sc_gaussian *self, sc_samples windows, sc_range rows, size_t width, double *x) {
    const uint32_t *points = self->points;
    const double *centre = self->centre;
    size_t size = self->shape.size;
    /* Integers are slow to convert one by one. */
    double whole[MOST_CONVERTED];
    bool converted = !sc_dtype_is_float(windows.type) && windows.cols <= SC_MIN(3 * size, MOST_CONVERTED);
    for (size_t row = rows.first; row < rows.end; row++, x += width) {
        const void *window = sc_samples_at(windows, row, 0);
        if (converted) {
            sc_to_f64(window, windows.type, windows.cols, whole);
            window = whole;
        }
        switch (converted ? SC_F64 : (int)windows.type) { SC_DTYPES(PICK) }
    }
}

static void add_products(double *x, size_t size) {
    double *product = x + size;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            *product++ = x[i] * x[j];
}

void sc_model_add_features(const sc_model *model, sc_samples windows, const uint8_t *groups, size_t stride,
                           double *sums) {
    const sc_gaussian *self = (const sc_gaussian *)model;
    size_t size = self->shape.size, width = sc_padded_points(size);
    SC_SCOPED double *x = SC_NEW(double, (windows.rows * width));
    pick_points(self, windows, (sc_range){0, windows.rows}, width, x);
    const sc_likelihood_kernels *kernels = SC_KERNELS(sc_likelihood);
    for (size_t row = 0; row < windows.rows; row++)
        kernels->add_quadratic(x + row * width, size, sums + groups[row * stride] * model->features);
}

/* Takes the padding out of such sums. */
static void close_up(const double *padded, size_t size, double *features) {
    for (size_t row = 0; row <= size; row++) {
        size_t count = row ? row : size;
        features = mempcpy(features, padded, count * sizeof *padded);
        padded += sc_padded_points(count);
    }
}

/* From rows of points, or of quadratic features, to class scores without the bias. `room` takes rows x
 * projected values. */
static void weigh(const sc_gaussian *self, const double *x, size_t rows, double *room, double *scores) {
    if (self->shape.projected)
        sc_multiply(x, self->projection, rows, self->shape.size, self->features, 0, room);
    sc_multiply(self->shape.projected ? room : x, self->weights, rows, self->features, self->shape.classes, 0,
                scores);
}

/* Widens rows of 9 Hamming weights to rows of 256 values, in place. */
static void spread_weights(double *scores, size_t rows) {
    enum { WEIGHTS = 9 };
    for (size_t row = rows; row-- > 0;) {
        double by_weight[WEIGHTS], *out = scores + row * SC_VALUES;
        memcpy(by_weight, scores + row * WEIGHTS, sizeof by_weight);
        for (size_t high = 0; high < 16; high++) {
            static const uint8_t nibble[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
#pragma GCC unroll 16
            for (size_t low = 0; low < 16; low++)
                out[high * 16 + low] = by_weight[nibble[high] + nibble[low]];
        }
    }
}

/* Writes rows of likelihoods, or with `values` one number a row: its information. */
static void score_rows(const sc_gaussian *self, sc_samples windows, const uint8_t *values, float *out) {
    size_t size = self->shape.size, width = self->shape.quadratic ? self->features : size;
    size_t block = self->features > CACHED_ROWS ? BLOCK_ROWS : CACHED_ROWS;
    SC_SCOPED double *bias =
        SC_NEW_ALIGNED(double, SC_VALUES + block * (SC_VALUES + width + self->shape.projected));
    double *scores = bias + SC_VALUES, *x = scores + block * SC_VALUES, *room = x + block * width;
    bool weights = self->shape.classes != SC_VALUES;
    memcpy(bias, self->bias, self->shape.classes * sizeof *bias);
    spread_weights(bias, weights ? 1 : 0);
    for (size_t first = 0; first < windows.rows; first += block) {
        size_t rows = SC_MIN(block, windows.rows - first);
        pick_points(self, windows, (sc_range){first, first + rows}, width, x);
        for (size_t row = 0; self->shape.quadratic && row < rows; row++)
            add_products(x + row * width, size);
        weigh(self, x, rows, room, scores);
        if (weights && !values) {
            SC_KERNELS(sc_likelihood)->level_weights(scores, self->bias, rows, out + first * SC_VALUES);
            continue;
        }
        spread_weights(scores, weights ? rows : 0);
        if (values)
            SC_KERNELS(sc_likelihood)->information(scores, bias, values + first, rows, out + first);
        else
            SC_KERNELS(sc_likelihood)->level(scores, bias, rows, out + first * SC_VALUES);
    }
}

static void score(const sc_model *model, sc_samples windows, float *likelihoods) {
    score_rows((const sc_gaussian *)model, windows, NULL, likelihoods);
}

void sc_gaussian_information(const sc_model *model, sc_samples windows, const uint8_t *values, float *bits) {
    score_rows((const sc_gaussian *)model, windows, values, bits);
}

void sc_model_score_sums(const sc_model *model, size_t groups, const double *counts, const double *sums,
                         const double *offset, double *likelihoods) {
    const sc_gaussian *self = (const sc_gaussian *)model;
    bool quadratic = self->shape.quadratic;
    size_t size = quadratic ? self->features : self->shape.size, classes = self->shape.classes;
    SC_SCOPED double *x = SC_NEW_ALIGNED(double, (groups + 1) * size + groups * self->shape.projected);
    double *centre = x + groups * size;
    for (size_t g = 0; quadratic && g < groups; g++)
        close_up(sums + g * model->features, self->shape.size, x + g * size);
    for (size_t i = 0; !quadratic && i < size; i++)
        centre[i] = self->centre[i] - (offset ? offset[self->points[i]] : 0);
    for (size_t g = 0; !quadratic && g < groups; g++)
        for (size_t i = 0; i < size; i++)
            x[g * size + i] = sums[g * model->length + self->points[i]] - counts[g] * centre[i];
    weigh(self, x, groups, centre + size, likelihoods);
    for (size_t g = 0; g < groups; g++)
        for (size_t c = 0; c < classes; c++)
            likelihoods[g * classes + c] += counts[g] * self->bias[c];
    spread_weights(likelihoods, classes == SC_VALUES ? 0 : groups);
}

void sc_model_project(const sc_model *model, sc_samples windows, double *projected) {
    const sc_gaussian *self = (const sc_gaussian *)model;
    SC_SCOPED double *x = SC_NEW(double, self->shape.size);
    for (size_t row = 0; row < windows.rows; row++) {
        pick_points(self, windows, (sc_range){row, row + 1}, 0, x);
        projected[row] = sc_dot(x, self->projection, self->shape.size);
    }
}

/* The values and the points lie side by side. */
static size_t body_size(sc_gaussian_shape shape) {
    return values_of(shape) * sizeof(double) + shape.size * sizeof(uint32_t);
}

static sc_bytes pack(const sc_model *model) {
    const sc_gaussian *self = (const sc_gaussian *)model;
    sc_bytes bytes = {.size = sizeof self->shape + body_size(self->shape)};
    bytes.data = sc_alloc_aligned(bytes.size, 1);
    memcpy(bytes.data, &self->shape, sizeof self->shape);
    memcpy(bytes.data + sizeof self->shape, self->values, body_size(self->shape));
    return bytes;
}

static bool shape_is_sound(sc_gaussian_shape shape, size_t length) {
    return (shape.classes == SC_VALUES || shape.classes == sc_labels_classes(SC_LABELS_WEIGHT)) &&
           shape.size <= length && shape.projected <= SC_VALUES && !(shape.quadratic && shape.projected) &&
           (!shape.correlates || shape.projected == 1);
}

static sc_model *unpack(sc_bytes bytes, size_t length, sc_error *err) {
    sc_gaussian_shape shape = {0};
    if (bytes.size >= sizeof shape)
        memcpy(&shape, bytes.data, sizeof shape);
    if (shape_is_sound(shape, length) && bytes.size == sizeof shape + body_size(shape)) {
        sc_gaussian *self = sc_gaussian_new(shape, length);
        memcpy(self->values, bytes.data + sizeof shape, body_size(shape));
        bool sound = SC_KERNELS(sc_convert)->all_finite(self->values, SC_F64, self->value_count);
        for (size_t i = 0; i < shape.size; i++)
            sound = sound && self->points[i] < length;
        if (sound)
            return &self->model;
        free(self);
    }
    sc_error_set(err, SC_ERROR_INPUT, "the Gaussian model is malformed");
    return NULL;
}

static void release(sc_model *model) {
    free(model);
}

static void rebase(sc_model *model, const double *baseline) {
    sc_gaussian *self = (sc_gaussian *)model;
    for (size_t i = 0; i < self->shape.size; i++)
        self->centre[i] += baseline[self->points[i]];
}

/* Exact for linear models, whose bias is a square of the means, and right to first order for the others. */
static void weaken(sc_model *model, double gain) {
    sc_gaussian *self = (sc_gaussian *)model;
    sc_scale(self->weights, self->features * self->shape.classes, gain);
    sc_scale(self->bias, self->shape.classes, model->linear ? gain * gain : gain);
    if (self->prediction)
        sc_scale(self->prediction, SC_VALUES, gain);
}

const sc_model_kind sc_gaussian_kind = {"gaussian", score, pack, unpack, release, rebase, weaken};
